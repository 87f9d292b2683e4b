"""Quantile forecasts: reading them with their levels, and telling them from draws."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.chunks import every_few
from pymc_credal.adapters.containers import labelled, standard
from pymc_credal.adapters.forecasts.members import (
    DRAW_DIMS,
    Members,
    from_array,
    from_members,
    peek,
)
from pymc_credal.adapters.labels import Dimension
from pymc_credal.adapters.ties import PROBE_CELLS, tie
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MIN_DRAWS

LEVEL_DIMS = ("quantile", "quantiles", "level", "levels")
AS_QUANTILES = 'If they are quantiles, pass kind="quantile" and levels=.'
MIN_RISES = 30  # without one fall, which draws in any order would show but once in a billion


def read_quantiles(
    arrays: Mapping[str, xr.DataArray],
    several: bool,
    truth: Dimension,
    member_dims: Any,
    levels: Any,
    warnings: list[str],
) -> tuple[Members, Array]:
    """The members' (case, member, level) quantiles and their levels, both in rising order."""
    tables = {name: _as_table(array) for name, array in arrays.items()}
    if several:
        members = from_members(tables, truth, member_dims, warnings)
    else:
        members = from_array(tables["model"], truth, member_dims, False, warnings)
    found = _levels(levels, members)
    order = np.argsort(found)
    return replace(members, values=members.values[:, :, order]), found[order]


def _as_table(array: xr.DataArray) -> xr.DataArray:
    """An array whose levels lie where the reader of members looks for classes."""
    if set(array.dims) & set(DRAW_DIMS[:2]):
        raise InputError(
            'probabilities has a dimension of draws, but kind="quantile". Pass kind="regression".'
        )
    named = [dim for dim in array.dims if dim in LEVEL_DIMS]
    if not named and array.ndim > 2 and not str(array.dims[-1]).startswith("<"):
        raise InputError(
            f"probabilities has the dimensions {listing(array.dims)}. Name the one that counts "
            'the levels "quantile".'
        )
    exact = array.copy(data=array.data.astype(np.float64)) if array.dtype.kind in "iu" else array
    return exact.rename({named[0]: "class"}) if named else exact


def _levels(levels: Any, members: Members) -> Array:
    """The level of each column, from `levels=` or the columns' own labels."""
    count = members.values.shape[2]
    own = None if members.classes is None else _as_levels(members.classes.labels)
    if levels is None:
        if own is None:
            raise InputError(
                f'kind="quantile" needs the level of each of the {count} quantiles. Pass them, as '
                "in levels=[0.1, 0.5, 0.9]."
            )
        return own
    listed = np.ravel(standard(levels, "levels"))
    stated = _as_levels(listed)
    if stated is None or len(stated) != count:
        raise InputError(
            f"levels must be {count} different numbers between 0 and 1, one for each quantile on "
            f"the last axis of probabilities, but it has: {listing(listed)}."
        )
    if own is not None and not np.allclose(np.sort(own), np.sort(stated)):
        raise InputError(
            f"levels has {listing(stated)}, but the quantiles in probabilities are labelled "
            f"{listing(own)}. Make them agree."
        )
    return stated if own is None else own  # A column's own label outranks its position.


def _as_levels(labels: Any) -> Array | None:
    numbers = pd.to_numeric(pd.Series(list(labels), dtype=object), errors="coerce")
    usable = numbers.is_unique and ((numbers > 0) & (numbers < 1)).all()
    return numbers.to_numpy(np.float64) if usable else None


def read_outcomes(values: Array, column: pd.Series) -> tuple[Array, Array]:
    """Quantiles and outcomes as float64, through the coarser type, so that ties stay ties."""
    if column.dtype.kind not in "iuf":
        raise InputError(
            f'labels has dtype {column.dtype}, but kind="quantile" needs numbers. Convert them.'
        )
    outcomes = column.to_numpy()
    coarser = np.float32 if np.float32 in (values.dtype, outcomes.dtype) else np.float64
    arrays = [array.astype(coarser).astype(np.float64) for array in (values, outcomes)]
    # The dtype hides a rounding that came before, as when one member of several was float32.
    probes = [every_few(array, max(PROBE_CELLS // array[0].size, 16)) for array in arrays]
    values, outcomes = tie(arrays, probes, known=arrays[1])
    return values, outcomes


def check_quantiles(values: Array, levels: Array, cases: Array, members: tuple[str, ...]) -> Array:
    """Refuse crossed (case, member, level) quantiles, and mask the cases with NaN or infinity."""
    crossed = values[:, :, 1:] < values[:, :, :-1]
    if crossed.any():
        case, member, level = np.argwhere(crossed)[0]
        raise InputError(
            f"probabilities has crossed quantiles in {crossed.any(axis=(1, 2)).sum():,} cases: in "
            f'case {cases[case]} of member "{members[member]}", the one at {levels[level]:g} is '
            f"above the one at {levels[level + 1]:g}. Check levels=, and that the shape is (case, "
            "member, level); if so, sort each forecast with np.sort(quantiles, axis=-1)."
        )
    gaps: Array = ~np.isfinite(values).all(axis=(1, 2))
    return gaps


def check_sorted_draws(members: Mapping[str, Any], truth: Dimension, are_draws: bool) -> list[str]:
    """Refuse draws that are in order, as quantiles are; or warn, if they were called draws."""
    for name, member in members.items():
        count = _count_if_sorted(labelled(member, "probabilities"), truth)
        finding = f'The {count} values of member "{name}" in probabilities are sorted in each case'
        if count and are_draws and count >= MIN_DRAWS:
            return [f"{finding}. Read as draws, quantiles get a wrong p-value. {AS_QUANTILES}"]
        if count:
            shuffle = 'If they are draws, pass kind="regression".' * (not are_draws)
            raise InputError(
                f"{finding}, so they look like quantiles. {AS_QUANTILES} {shuffle}".strip()
            )
    return []


def _count_if_sorted(array: xr.DataArray, truth: Dimension) -> int:
    """How many values each case has, if they never fall or never rise; else 0."""
    if array.dtype.kind not in "iuf":
        return 0
    named = [dim for dim in array.dims if dim in ("draw", *LEVEL_DIMS)]
    others = [dim for dim in array.dims if array.sizes[dim] != len(truth)]
    dim = (named or others or array.dims)[0]
    with np.errstate(invalid="ignore"):
        steps = np.diff(peek(array.transpose(..., dim)), axis=-1)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return array.sizes[dim] if min(rises, falls) == 0 and rises + falls >= MIN_RISES else 0
