"""An ensemble's class probabilities, in any layout, as one (case, member, class) array."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import as_names, vertex_names
from pymc_credal.adapters.chunks import as_cube, thin
from pymc_credal.adapters.forecasts.classes import sums_to_one
from pymc_credal.adapters.labels import (
    Dimension,
    axes_of,
    flat_labels,
    mark_order_conflicts,
    match,
    shape_text,
    sizes,
)
from pymc_credal.adapters.selection import named_dims
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_CATEGORIES, MAX_VERTICES, check_limit, check_memory

DRAW_DIMS = ("chain", "draw", "sample")
MEMBER_DIMS = ("member", "members", "model", "estimator", "ensemble", "realization")
_CASE_DIMS = ("case", "obs", "observation", "__obs__")
_CLASS_DIMS = ("class", "classes", "category", "label")


@dataclass(frozen=True)
class Members:
    values: Array  # (case, member, class); a lone class is the second of two
    case: Dimension
    names: tuple[str, ...]
    classes: Dimension | None


def peek(array: xr.DataArray) -> Array:
    """A few evenly spread rows, as floats, from which to tell what an array holds."""
    if array.dtype.kind not in "biufO":
        raise InputError(f"probabilities has dtype {array.dtype}. Pass real numbers.")
    dims = [str(dim) for dim in array.dims]
    few = thin(array.variable, dims[:-1], 512) if array.size > 2**16 else {}
    return _real(array.variable.isel(few).to_numpy()).astype(np.float64)


def _real(values: Array) -> Array:
    if values.dtype in (np.float32, np.float64):
        return values
    check_memory(8 * values.size, "Converting probabilities", "Pass them as float32.")
    try:
        if values.dtype == object:
            return np.where(pd.isna(values), np.nan, values).astype(np.float64)
        if values.dtype.kind in "biuf":
            return values.astype(np.float32)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"probabilities holds {listing(values.ravel()[:3])}, which are not all real numbers. Pass "
        "probabilities, such as those of predict_proba."
    )


def case_axis(
    array: xr.DataArray, truth: Dimension, members: Sequence[str], what: str
) -> Dimension:
    """The dimension that counts cases: the first of a plain array, else by name or by size."""
    axes = axes_of(array, members)
    if axes and (axes[0].bare or axes[0].pandas):
        found = list(axes[:1])
    else:
        found = [a for a in axes if a.name == truth.name] or [
            a for a in axes if a.name in _CASE_DIMS
        ]
        found = found or [a for a in axes if len(a) == len(truth)]
        for reserved in ((*MEMBER_DIMS, *_CLASS_DIMS, "chain", "draw"), ("sample",)):
            found = [a for a in found if a.name not in reserved] or found
    if len(found) > 1:
        raise InputError(
            f'{what} has shape {shape_text(axes_of(array))}. Name one dimension "case".'
        )
    if not found or len(found[0]) != len(truth):
        raise InputError(
            f"{what} has shape {shape_text(axes_of(array))}, but there are {len(truth):,} labels. "
            "Each case needs one label, and a plain array must have the cases first."
        )
    return found[0]


def _stated_dims(array: xr.DataArray, member_dims: Any) -> list[str]:
    wanted = () if member_dims is None else as_names(member_dims)
    dims = [str(dim) for dim in array.dims]
    return list(wanted and named_dims("member_dims", wanted, dims, "probabilities"))


def _member_names(axes: Sequence[Dimension]) -> tuple[str, ...]:
    check_limit(math.prod(map(len, axes)), MAX_VERTICES, "Members in probabilities", "Pass fewer.")
    return tuple(vertex_names(flat_labels(axes), "probabilities")) if axes else ("model",)


def from_array(
    array: xr.DataArray,
    truth: Dimension,
    member_dims: Any,
    binary: bool,
    warnings: list[str],
    limit: int = MAX_VERTICES,
) -> Members:
    """Read one array; `binary` says that the labels allow there to be just two classes."""
    stated = _stated_dims(array, member_dims)
    case = case_axis(array, truth, stated, "probabilities")
    rest = axes_of(array, [case.name])
    dims = stated or [a.name for a in rest if a.name in (*MEMBER_DIMS, *DRAW_DIMS)]
    free = [axis for axis in rest if axis.name not in dims]
    classes = _class_axis(array, free, bool(dims), binary)
    dims = [axis.name for axis in rest if axis is not classes]
    dims.sort(key=lambda dim: DRAW_DIMS.index(dim) if dim in DRAW_DIMS else -1)
    count = math.prod(array.sizes[dim] for dim in dims)
    if count == 0 or array.size == 0:
        raise InputError(f"probabilities has shape {array.shape}. Pass at least one member.")
    if count > limit and set(dims) & set(DRAW_DIMS):
        array = array.assign_coords({dim: array[dim] for dim in dims if dim not in array.coords})
        array = array.isel(thin(array.variable, dims, limit))
        kept = math.prod(array.sizes[dim] for dim in dims)
        warnings.append(f"The {count:,} draws were thinned evenly to {kept:,} members.")
    by_name = {axis.name: axis for axis in axes_of(array)}
    names = _member_names([by_name[dim] for dim in dims])
    check_limit(len(classes or ()), MAX_CATEGORIES, "Classes in probabilities", "Merge rare ones.")
    cube = as_cube(array.variable, [case.name], dims, "probabilities")
    if not isinstance(cube, np.ndarray):
        check_memory(cube.nbytes, "Loading probabilities", "Pass fewer members or cases.")
    return Members(_real(np.asarray(cube)), case, names, classes)


def _class_axis(
    array: xr.DataArray, free: list[Dimension], has_members: bool, binary: bool
) -> Dimension | None:
    """Which of the dimensions left counts classes; None for the positive class of two."""
    named = [axis for axis in free if axis.name in _CLASS_DIMS]
    if named or not free:
        return named[0] if named else None
    if len(free) == 1:
        # (case, class) from one member, or (case, member) for the positive class.
        table = has_members or not binary or len(free[0]) == 1 or _is_distribution(array, free[0])
        if not table and len(free[0]) == 2 and within_unit(array):
            raise InputError(
                "The two columns of probabilities do not sum to 1. If they are two members' "
                "probabilities of the positive class, pass probabilities[:, :, None] or a dict."
            )
        return free[0] if table else None
    if free[0].bare and len(free) == 2:
        return free[1]
    summing = [axis for axis in free if not axis.bare and _is_distribution(array, axis)]
    if len(summing) != 1:
        cause = "its values do not sum to 1 along exactly one dimension (are they logits?)"
        raise InputError(
            f"probabilities has shape {shape_text(axes_of(array))}, and {cause}. Shape it (case, "
            "member, class), or name the members' dimensions with member_dims=."
        )
    return summing[0]


def within_unit(array: xr.DataArray) -> bool:
    values = peek(array)
    return not ((values < 0) | (values > 1)).any()


def _is_distribution(array: xr.DataArray, axis: Dimension) -> bool:
    others = [str(dim) for dim in array.dims if dim != axis.name]
    few = array.isel(thin(array.variable, others, 512)).compute().transpose(..., axis.name)
    values = _real(few.to_numpy())
    values = values[~np.isnan(values).any(axis=-1)]
    return bool(2 * sums_to_one(values).sum() >= len(values))


def from_members(
    arrays: Mapping[str, xr.DataArray], truth: Dimension, member_dims: Any, warnings: list[str]
) -> Members:
    """Stack members that came one by one, matching their cases and classes by label."""
    parts = {}
    for name, array in arrays.items():
        case_axis(array, truth, (), f'probabilities["{name}"]')
        parts[name] = from_array(
            array, truth, member_dims, False, warnings, MAX_VERTICES // len(arrays)
        )
    names = [
        name if len(part.names) == 1 else f"{name}: {inner}"
        for name, part in parts.items()
        for inner in part.names
    ]
    check_limit(len(names), MAX_VERTICES, "Members in probabilities", "Pass fewer.")
    case = next((p.case for p in parts.values() if p.case.indexed), next(iter(parts.values())).case)
    first = next((p for p in parts.values() if p.classes and not p.classes.counted), None)
    first = first or next(iter(parts.values()))
    (case,) = mark_order_conflicts([case], [[part.case] for part in parts.values()])
    columns = [[part.classes] for part in parts.values() if part.classes]
    classes = first.classes and mark_order_conflicts([first.classes], columns)[0]
    shape = (len(case), len(names), first.values.shape[2])
    dtype = np.result_type(*(part.values.dtype for part in parts.values()))
    check_memory(math.prod(shape) * dtype.itemsize, "Stacking the members", "Pass one array.")
    values, start = np.empty(shape, dtype), 0
    for name, part in parts.items():
        what, table = f'probabilities["{name}"]', part.values
        if table.shape[2] != shape[2]:
            raise InputError(
                f"{what} has {table.shape[2]} columns, and another member {shape[2]}. Give every "
                "member a column for every class, with zeros for one that it never saw."
            )
        for axis, own, common in ((0, part.case, case), (2, part.classes, classes)):
            if own is not None and common is not None:
                order = match([own], [common], what, "the other members", warnings).orders
                table = np.take(table, order[own.name], axis) if order else table
        values[:, start : start + table.shape[1]] = table
        start += table.shape[1]
    return Members(values, case, tuple(vertex_names(names, "probabilities")), classes)


def split_draws(array: xr.DataArray, truth: Dimension, member_dims: Any) -> dict[str, xr.DataArray]:
    """Regression: (case, member, draw) or (case, draw) as each member's draws, uncopied."""
    stated = _stated_dims(array, member_dims)
    case = case_axis(array, truth, stated, "probabilities")
    rest = axes_of(array, [case.name])
    draws = [axis.name for axis in rest if axis.name in DRAW_DIMS and axis.name not in stated]
    dims = stated or [a.name for a in rest if a.name in MEMBER_DIMS]
    others = [axis.name for axis in rest if axis.name not in dims + draws]
    if not draws:
        if not others or len(others) > (2 if case.bare and not dims else 1):
            raise InputError(
                f"probabilities has shape {shape_text(axes_of(array))}. For regression, shape it "
                '(case, member, draw), or name one dimension "draw" and pass member_dims=.'
            )
        array = array.rename({others.pop(): "draw"})
    axes = [axis for axis in rest if axis.name in (dims or others)]
    names = _member_names(axes)
    cells = np.ndindex(*sizes(axes).values())
    return {
        name: array.isel(dict(zip(sizes(axes), cell, strict=True)), drop=True)
        for name, cell in zip(names, cells, strict=True)
    }
