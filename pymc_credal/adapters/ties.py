"""Point masses that rounding has split: float32 against float64, or k * 0.1 against k / 10.

Ranks and standardised distances magnify any gap, so a split mass would reject a true null. Here
its parts are made equal, and the backend may compare with ==.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pymc_credal.adapters.chunks import slabs
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Chunked
from pymc_credal.limits import check_memory

#: Values to look at: enough to meet a mass of 0.1% several times.
PROBE_CELLS = 2**13
#: Repeats that mark a point mass. Continuous float32 values do collide, but in pairs.
REPEATS = 4
#: Relative errors of a few operations in single precision, and of a few dozen in double.
SINGLE, DOUBLE = 2.0**-22, 2.0**-46


def tie(arrays: Sequence[Chunked], probes: Sequence[Array], known: Any = ()) -> list[Chunked]:
    """The arrays with their split point masses joined. Those that need no change are not copied.

    `probes` has some values of each array, which show whether anything is split. `known` has
    further values that may be point masses.
    """
    floats = [array.dtype for array in arrays if array.dtype.kind == "f"]
    if not floats:
        return list(arrays)
    coarsest = min(floats, key=lambda dtype: dtype.itemsize)
    pool = np.concatenate([probe.ravel() for probe in probes], dtype=np.float64)
    pool = pool[np.isfinite(pool)]
    rounded = _rounded(pool, coarsest)
    values, counts = np.unique(rounded, return_counts=True)
    masses = values[counts >= REPEATS]
    if not len(masses):
        return list(arrays)
    tolerance = _split_tolerance(values, counts)
    coarse = np.concatenate([probe.ravel() for probe in probes if probe.dtype == coarsest])
    joined_by_rounding = np.isin(np.intersect1d(masses, rounded[rounded != pool]), coarse)
    if not tolerance and not joined_by_rounding.any():
        return list(arrays)
    anchors = np.union1d(values, _rounded(np.ravel(known), coarsest))
    anchors = np.unique(_to_whole(anchors, tolerance))
    anchors = anchors[np.diff(anchors, prepend=-np.inf) > tolerance * np.abs(anchors)]
    snap = partial(_snap, precision=coarsest, anchors=anchors, tolerance=tolerance)
    return [
        _apply(snap, array)
        if array.dtype.kind == "f" and not np.array_equal(snap(probe), probe, equal_nan=True)
        else array
        for array, probe in zip(arrays, probes, strict=True)
    ]


def _rounded(values: Array, precision: Any) -> Array:
    """Values as a coarser type would hold them, unless they are too large for it."""
    with np.errstate(over="ignore"):
        coarse = values.astype(precision)
    return np.where(np.isfinite(coarse), coarse, values).astype(np.float64)


def _split_tolerance(values: Array, counts: Array) -> float:
    """The relative gap within which some point mass has a twin among these sorted values, or 0."""
    whole = values == np.round(values)
    # A fraction that float32 can hold exactly has almost surely been through it.
    tolerance = np.where(~whole & (_rounded(values, np.float32) == values), SINGLE, DOUBLE)
    reach = tolerance * np.abs(values)
    close = (np.diff(values) <= np.maximum(reach[1:], reach[:-1])) & ~(whole[1:] & whole[:-1])
    first = np.flatnonzero(np.append(True, ~close))
    last = np.append(first[1:], len(values)) - 1
    # A long run of close values is a fine lattice, whose points are all distinct.
    narrow = values[last] - values[first] <= 2 * np.maximum.reduceat(reach, first)
    split = (last > first) & narrow & (np.maximum.reduceat(counts, first) >= REPEATS)
    return float(np.maximum.reduceat(tolerance, first)[split].max(initial=0))


def _to_whole(values: Array, tolerance: float) -> Array:
    whole = np.round(values)
    return np.where(np.abs(values - whole) <= tolerance * np.abs(values), whole, values)


def _snap(values: Array, precision: Any, anchors: Array, tolerance: float) -> Array:
    """Round, then move each fraction to an anchor within reach. Whole numbers are exact."""
    with np.errstate(invalid="ignore"):  # Infinities stay, for nan_policy to find.
        moved = _to_whole(_rounded(values, precision), tolerance)
        reach = 2 * tolerance * np.abs(moved)
        anchor = anchors[np.searchsorted(anchors, moved + reach, side="right") - 1]
        near = (np.abs(anchor - moved) <= reach) & (moved % 1 > 0)
    return np.where(near, anchor, moved).astype(values.dtype)


def _apply(snap: Any, array: Chunked) -> Chunked:
    if is_dask(array):
        return array.map_blocks(snap, dtype=array.dtype)
    remedy = "Compute all values in one way and one dtype."
    check_memory(array.nbytes, "Joining values that differ only by rounding", remedy)
    result = np.empty_like(array)
    for part in slabs(len(array), array[:1].nbytes):
        result[part] = snap(array[part])
    return result
