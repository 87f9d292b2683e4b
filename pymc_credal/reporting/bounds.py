"""Credal sets and their bounds as tables."""

from typing import Any

import pandas as pd
import xarray as xr

from pymc_credal.api.credal_set import CredalSet
from pymc_credal.errors import InputError

ENDS = ["lower", "upper", "lower_mcse", "upper_mcse", "lower_vertex", "upper_vertex"]


def is_set_or_bounds(obj: Any) -> bool:
    is_bounds = isinstance(obj, xr.Dataset) and {*ENDS, "value", "mcse"} <= set(obj.data_vars)
    return is_bounds or isinstance(obj, CredalSet)


def as_bounds(obj: Any) -> xr.Dataset:
    """With a dimension for each thing that is bounded, even if there is only one."""
    if not is_set_or_bounds(obj):
        raise InputError(
            f"bounds is a {type(obj).__name__}. Pass a CredalSet, or what its expectation, "
            "probability or quantile returned."
        )
    bounds: xr.Dataset = obj.expectation() if isinstance(obj, CredalSet) else obj
    lone = [
        name
        for name in ("column", "quantile", "output")
        if bounds.get(name, xr.DataArray([])).ndim == 0
    ]
    bounds = bounds.expand_dims(lone)
    return bounds if bounds["lower"].ndim else bounds.expand_dims(output=[quantity_of(bounds)])


def quantity_of(bounds: xr.Dataset) -> str:
    return str(bounds.attrs.get("quantity", "value"))


def bounds_table(obj: Any, kind: str) -> pd.DataFrame:
    if kind not in ("tests", "vertex"):
        raise InputError(
            f'kind="{kind}" is for the result of a test. For a credal set or its bounds, leave it '
            'out or pass "vertex".'
        )
    bounds = as_bounds(obj)
    dims = sorted(map(str, bounds["lower"].dims))
    if kind == "vertex":
        return bounds[["value", "mcse"]].to_dataframe([*dims, "vertex"])
    return bounds[ENDS].to_dataframe(dims)
