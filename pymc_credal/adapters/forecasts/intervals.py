"""Lower and upper probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.containers import named_parts
from pymc_credal.adapters.forecasts.classes import ROUNDING, SUM_ERROR
from pymc_credal.adapters.forecasts.members import Members, from_members
from pymc_credal.adapters.labels import Dimension
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing

BOUNDS = ("lower", "upper")
_FORM = 'kind="interval" takes {"lower": ..., "upper": ...}, each shaped (case, class) or (case,)'


def named_bounds(probabilities: Any) -> dict[str, Any]:
    """The two entries of a dict, Dataset or table, the lower one first."""
    if isinstance(probabilities, list | tuple):
        raise InputError(f"probabilities is a list, but {_FORM}.")
    parts = named_parts(probabilities, "probabilities") or {}
    if set(parts) != set(BOUNDS):
        raise InputError(f"probabilities has the names: {listing(parts)}. But {_FORM}.")
    return {name: parts[name] for name in BOUNDS}


def read_bounds(
    arrays: Mapping[str, xr.DataArray], truth: Dimension, member_dims: Any, warnings: list[str]
) -> Members:
    if member_dims is not None:
        raise InputError('member_dims has no meaning with kind="interval". Leave one out.')
    if any(array.ndim > 2 for array in arrays.values()):
        raise InputError(f"probabilities has more than two dimensions, but {_FORM}.")
    members = from_members(arrays, truth, None, warnings)
    if members.names != BOUNDS:
        raise InputError(f"probabilities has a dimension of members or draws, but {_FORM}.")
    return Members(members.values, members.case, ("intervals",), members.classes)


def check_bounds(values: Array, cases: Array) -> Array:
    """Validate (case, 2, class) bounds, and return a mask of the cases with a NaN.

    A class axis of length 1 holds the bounds of the second of two classes.
    """
    lower, upper = values[:, 0], values[:, 1]
    faults = {
        "a bound lies outside 0 to 1. Pass probabilities, not logits or percentages": (
            (values < -ROUNDING) | (values > 1 + SUM_ERROR)
        ).any(axis=(1, 2)),
        "a lower bound is above its upper bound. Check that the two are not swapped": (
            lower > upper + ROUNDING
        ).any(axis=1),
        "the lower bounds sum to more than 1. Round them down, not up": (
            lower.sum(axis=1, dtype=np.float64) > 1 + SUM_ERROR
        ),
        "the upper bounds sum to less than 1. Check that no class is left out": (
            (upper.sum(axis=1, dtype=np.float64) < 1 - SUM_ERROR) & (values.shape[2] > 1)
        ),
    }
    for fault, found in faults.items():
        if found.any():
            raise InputError(
                f"probabilities allows no distribution in case {cases[found.argmax()]}: {fault}."
            )
    gaps: Array = np.isnan(values).any(axis=(1, 2))
    return gaps
