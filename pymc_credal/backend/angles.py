"""Angles, whose residuals wrap around."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.records import Array, Chunked

NEAR = 0.02  # radians from the cut, which continuous draws on both sides must come within


def are_angles(observed: Array, draws: Array) -> bool:
    """Whether the draws fill one turn, from 0 or from -π, up to both ends and no further."""
    low, high = min(observed.min(), draws.min()), max(observed.max(), draws.max())
    return any(
        -1e-6 < low - start < NEAR and -1e-6 < start + 2 * np.pi - high < NEAR
        for start in (-np.pi, 0)
    )


def direction(parts: Sequence[Chunked], axis: int) -> Chunked:
    """The mean direction of some arrays together, along an axis that is kept."""
    east, north = (
        sum(of(part).sum(axis, keepdims=True) for part in parts) for of in (np.cos, np.sin)
    )
    return np.arctan2(north, east)


def unwrapped(angles: Chunked, centres: Chunked) -> Chunked:
    """The same angles, within half a turn of the centres."""
    return angles - 2 * np.pi * np.rint((angles - centres) / (2 * np.pi))
