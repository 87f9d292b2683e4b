"""Missing values: finding them, and what ``nan_policy`` does with their rows."""

from collections.abc import Mapping

import numpy as np

from pymc_credal.adapters.chunks import slabs
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.errors import InputError, listing

DROPPED = "drop those rows"


def finite_mask(values: Chunked) -> Array:
    """For each row, whether it is free of NaN and infinity; no temporary has the array's size."""
    within = tuple(range(1, values.ndim))
    parts = [slice(None)] if is_dask(values) else slabs(len(values), values[:1].nbytes)
    return np.concatenate([np.asarray(np.isfinite(values[p]).all(axis=within)) for p in parts])


def first_nonfinite(values: Chunked, finite: Array) -> tuple[int, ...]:
    """Where an array first holds NaN or infinity, given its `finite_mask`."""
    row = int(finite.argmin())
    return row, *map(int, np.argwhere(~np.isfinite(np.asarray(values[row])))[0])


def refuse_missing(nan_policy: str, finding: str, effect: str = DROPPED) -> None:
    """Raise, unless missing values are allowed. `effect` is what then becomes of them."""
    if nan_policy == "raise":
        raise InputError(f'{finding}. Mend them, or pass nan_policy="omit" to {effect}.')


def complete_rows(
    gaps: Mapping[str, Array], labels: Array, chosen: Array, nan_policy: str
) -> tuple[Array, int]:
    """The chosen rows where nothing is missing, and how many were dropped.

    `gaps` maps a description to a mask of missing rows; `chosen` is a mask too.
    """
    keep = chosen.copy()
    for what, gap in gaps.items():
        if (where := gap & chosen).any():
            share = f"{where.sum():,} of {chosen.sum():,} observations: {listing(labels[where], 5)}"
            refuse_missing(nan_policy, f"{what} is NaN, infinite or masked at {share}")
        keep &= ~gap
    return np.flatnonzero(keep), int(chosen.sum() - keep.sum())
