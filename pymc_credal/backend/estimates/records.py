"""The quantities that a user estimates, and the scale on which each is moved and widened."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array, Chunked

#: An interval that is widened on the log or the logit scale stays within its quantity's bounds.
#: Draws that reach down to zero have a long tail in logs, so their interval is only cut off there.
IDENTITY, LOG, LOGIT, POSITIVE = "identity", "log", "logit", "positive"
SCALES: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    LOG: (np.log, np.exp),
    LOGIT: (logit, expit),
    POSITIVE: (np.asarray, partial(np.maximum, 0)),
}


@dataclass(frozen=True)
class Density:
    """One observed variable's pointwise log likelihood."""

    values: Chunked  # (draw, row, outcome), for all rows of the fit
    positions: Array  # (draw,): among the estimates' draws


@dataclass(frozen=True)
class Estimands:
    """Those of one fit."""

    labels: tuple[str, ...]
    draws: Array  # (draw, estimate)
    scales: tuple[str, ...]
    rows: Array  # (observation,): among the rows of the fit
    densities: tuple[Density, ...] = ()
    why_no_density: str = ""
    #: For each predictive draw, the one of `draws` that it was made from; None if that is unknown.
    behind_predictive: Array | None = None

    @cached_property
    def unbounded(self) -> Array:
        """The draws, each estimate on its own scale."""
        return self.to_scale(self.draws)

    def to_scale(self, values: Array) -> Array:
        return self._rescaled(values, 0)

    def from_scale(self, values: Array) -> Array:
        return self._rescaled(values, 1)

    def _rescaled(self, values: Array, way: int) -> Array:
        """Estimates are on the last axis."""
        values = np.array(values, float)
        for name, functions in SCALES.items():
            own = np.array(self.scales, str) == name
            with np.errstate(over="ignore"):
                values[..., own] = functions[way](values[..., own])
        return values
