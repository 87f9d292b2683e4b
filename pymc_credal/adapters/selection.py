"""ArviZ's arguments that choose from a group: variables, dimensions and coordinates."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import as_names, repeated
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing


def infer_sample_dims(
    data: xr.DataArray | xr.Dataset, sample_dims: Hashable | Sequence[Hashable], argument: str
) -> tuple[str, ...]:
    """The dimensions that count draws: `sample_dims` if it is not None, else by convention."""
    dims = [str(dim) for dim in data.dims]
    if sample_dims is not None:
        return named_dims("sample_dims", sample_dims, dims, argument)
    found: list[str] = [dim for dim in ("chain", "draw") if dim in dims]
    # az.extract stacks chain and draw; the attribute that it copies still names them.
    found += [
        dim
        for dim in dims
        if dim not in found
        and any(level in data.coords and data[level].dims == (dim,) for level in ("chain", "draw"))
    ]
    if "sample" in dims and set(found) <= {"chain"}:
        found.append("sample")
    stated = as_names(data.attrs.get("sample_dims", ()))
    if stated and set(stated) <= set(dims):
        found += [dim for dim in stated if dim not in found]
    elif found == ["chain"]:
        found = []
    if not found:
        raise InputError(
            f"{argument} has no draw or sample dimension; it has: {listing(dims)}. "
            "Name those that count draws with sample_dims=."
        )
    return tuple(found)


def select_vars(
    names: Iterable[Hashable], var_names: Any, filter_vars: str | None, argument: str
) -> list[str]:
    """Those of the variables' `names` that are chosen, as in ArviZ: exact, "like" or "regex".

    "~" excludes. Unlike ArviZ, a name that matches nothing is always an error, and exclusions do
    not cancel the inclusions given beside them.
    """
    if filter_vars not in (None, "like", "regex"):
        raise InputError(f'filter_vars={filter_vars!r} must be None, "like" or "regex".')
    present = list(dict.fromkeys(map(str, names)))
    if var_names is None:
        return present
    included: list[str] = []
    excluded: list[str] = []
    for name in as_names(var_names):
        negated = name.startswith("~") and name not in present
        matches = _matches(name[1:] if negated else name, present, filter_vars)
        if not matches:
            raise InputError(
                f'var_names="{name}" matches nothing in {argument}, which has: {listing(present)}.'
            )
        (excluded if negated else included).extend(matches)
    pool = included or (present if excluded else [])
    chosen = [name for name in dict.fromkeys(pool) if name not in excluded]
    if not chosen:
        raise InputError(
            f"var_names={var_names!r} leaves no variable of {argument}, which has: "
            f"{listing(present)}."
        )
    return chosen


def _matches(pattern: str, names: list[str], filter_vars: str | None) -> list[str]:
    if filter_vars is None:
        return [name for name in names if name == pattern]
    try:
        regex = re.compile(pattern if filter_vars == "regex" else re.escape(pattern))
    except re.error as error:
        raise InputError(f'var_names="{pattern}" is no regular expression: {error}.') from error
    return [name for name in names if regex.search(name)]


def select_coords(dataset: xr.Dataset, coords: Any, where: str) -> xr.Dataset:
    """``dataset.sel(coords)``, with errors that list what there is."""
    for dim, labels in coords_items(coords):
        if dim not in dataset.dims and dim not in dataset.xindexes:
            raise InputError(
                f'coords: "{dim}" is no dimension of the chosen variables of {where}, which '
                f"have: {listing(dataset.dims)}."
            )
        try:
            dataset = dataset.sel({dim: labels})
        except (KeyError, IndexError, TypeError, ValueError, pd.errors.InvalidIndexError) as error:
            raise InputError(
                f'coords: {labels!r} cannot be selected along "{dim}" of {where}, which has: '
                f"{listing(dataset[dim].values)}."
            ) from error
    return dataset


def selected(values: Any, wanted: Any, name: str) -> Array:
    """A mask of the `values`, which may repeat, that one entry of ``coords=`` picks."""
    index = pd.Index(np.asarray(values))
    if not isinstance(wanted, slice):
        wanted = np.atleast_1d(wanted)
        wanted = wanted.astype(object) if wanted.dtype == bool else wanted  # labels, not a mask
    picks = select_coords(xr.Dataset(coords={name: index.unique()}), {name: wanted}, "the data")
    if not picks.sizes[name]:
        raise InputError(f'coords picks nothing of "{name}", which has: {listing(index.unique())}.')
    return np.asarray(index.isin(picks.indexes[name]))


def coords_items(coords: Any) -> list[tuple[str, Any]]:
    """The entries of ``coords=``, which may be None."""
    if not isinstance(coords, Mapping | None):
        raise InputError('coords must be a dict of labels, such as coords={"school": ["A", "B"]}.')
    return list((coords or {}).items())


def named_dims(argument: str, value: Any, dims: Collection[str], where: str) -> tuple[str, ...]:
    """The dimensions that an argument such as ``obs_dims=`` names, which must be among `dims`."""
    wanted = as_names(value)
    if not wanted or repeated(wanted) is not None or not set(wanted) <= set(dims):
        raise InputError(
            f"{argument}={list(wanted)} must name distinct dimensions of {where}, which has: "
            f"{listing(dims)}."
        )
    return wanted


def pointwise_dims(sizes: Mapping[str, int], density: Mapping[str, int]) -> list[str]:
    """Which of a variable's dimensions its log likelihood has too, by name or else by size.

    They count its observations. None are returned if the log likelihood leaves them in doubt.
    """
    if set(density) <= set(sizes):
        return [dim for dim in sizes if dim in density]
    if len(density) == len(sizes):
        return list(sizes)
    alike = [dim for dim, size in sizes.items() if size in density.values()]
    return alike if len(alike) == len(density) else []
