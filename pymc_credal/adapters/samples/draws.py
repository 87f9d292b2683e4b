"""Vertices from the draws of fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import as_names, repeated
from pymc_credal.adapters.containers import named_fits
from pymc_credal.adapters.convergence import convergence_warnings
from pymc_credal.adapters.fits import PREDICTIVE_GROUPS, is_group, missing_group, open_fit
from pymc_credal.adapters.samples.labelled import LabelledSample
from pymc_credal.adapters.samples.stacking import as_dataset, chunk_large, stack_draws
from pymc_credal.adapters.selection import (
    infer_sample_dims,
    named_dims,
    pointwise_dims,
    select_coords,
    select_vars,
)
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_vertex_count


@dataclass(frozen=True)
class Selection:
    """Which draws to take from a fit; see `CredalSet.from_draws`."""

    var_names: Any = None
    filter_vars: str | None = None
    group: str = "posterior"
    over: str | None = None
    coords: Mapping[str, Any] | None = None
    sample_dims: Any = None
    obs_dims: Any = None


def read_draws(fits: Any, selection: Selection) -> dict[str, LabelledSample]:
    """One vertex for each fit, or for each fit and label along ``selection.over``."""
    named = named_fits(fits, "fits")
    vertices: list[tuple[str, LabelledSample]] = []
    variables = {}
    for name, fit in named.items():
        where = f'the {selection.group} of fit "{name}"'
        fit = as_dataset(fit) if is_group(fit) or isinstance(fit, xr.DataArray) else fit
        with open_fit(fit, f'fit "{name}"', lone=selection.group) as groups:
            if not isinstance(selection.group, str) or selection.group not in groups:
                raise missing_group(str(selection.group), groups, f'fit "{name}"')
            dataset = _choose_variables(groups, selection, where)
            variables[name] = [str(variable) for variable in dataset.data_vars]
            if selection.var_names is None:
                _check_same_variables(variables, name)
            sample_dims = infer_sample_dims(dataset, selection.sample_dims, where)
            obs_dims = _observation_dims(dataset, groups, sample_dims, selection, where)
            dataset = chunk_large(select_coords(dataset, selection.coords, where), sample_dims)
            # Chains that are compared need not agree, and a prior has none.
            pooled = selection.over != "chain" and not selection.group.startswith("prior")
            warnings = (
                convergence_warnings(groups, f'fit "{name}"', selection.coords) if pooled else []
            )
            for label, part in _split(dataset, selection.over, where):
                vertex = name if label is None else f"{name}/{label}" if len(named) > 1 else label
                sample = _stack(part, where, sample_dims, obs_dims)
                vertices.append((vertex, replace(sample, warnings=tuple(warnings))))
        check_vertex_count(len(vertices), "fits")
    if (twice := repeated(name for name, _ in vertices)) is not None:
        raise InputError(f'Two vertices would be named "{twice}". Rename the fits or the labels.')
    return dict(vertices)


def _choose_variables(
    groups: Mapping[str, xr.Dataset], selection: Selection, where: str
) -> xr.Dataset:
    dataset = groups[selection.group]
    names = select_vars(dataset, selection.var_names, selection.filter_vars, where)
    if selection.var_names is None and selection.group in PREDICTIVE_GROUPS:
        # Imputation and deterministics leave more than the outcomes in a predictive group.
        names = [name for name in names if name in groups.get("observed_data", ())] or names
    if not names:
        raise InputError(f"{where} has no variables. Pass a fit with draws.")
    return dataset[names]


def _check_same_variables(variables: Mapping[str, list[str]], latest: str) -> None:
    first, *_ = variables
    if odd := set(variables[first]) ^ set(variables[latest]):
        shared = [name for name in variables[first] if name in variables[latest]]
        raise InputError(
            f'Fits "{first}" and "{latest}" have different variables: {listing(sorted(odd))} are '
            "in only one. "
            + (
                f"Choose among the shared ones, as in var_names={shared[:12]}."
                if shared
                else "They share none, so rename those that mean the same."
            )
        )


def _observation_dims(
    dataset: xr.Dataset,
    groups: Mapping[str, xr.Dataset],
    sample_dims: tuple[str, ...],
    selection: Selection,
    where: str,
) -> tuple[str, ...]:
    """The dimensions whose entries become rows: none, unless the draws are predictive."""
    if selection.obs_dims is not None:
        allowed = [str(dim) for dim in dataset.dims if dim not in sample_dims]
        wanted = as_names(selection.obs_dims)  # With none, each draw is one row.
        return wanted and named_dims("obs_dims", wanted, allowed, where)
    if selection.group not in PREDICTIVE_GROUPS:
        return ()
    pointwise = groups.get("log_likelihood", xr.Dataset())
    found = {}
    for name, array in dataset.data_vars.items():
        sizes = {str(dim): size for dim, size in array.sizes.items() if dim not in sample_dims}
        skipped = {*sample_dims, "chain", "draw", "sample"}
        density = pointwise[name].sizes if name in pointwise else {}
        counted = {str(dim): size for dim, size in density.items() if dim not in skipped}
        # In doubt they come first; with no pointwise log likelihood, every dimension counts.
        found[name] = tuple(pointwise_dims(sizes, counted) or list(sizes)[: len(counted) or None])
    if len({frozenset(dims) for dims in found.values()}) > 1:
        shown = listing(f"{name}({', '.join(dims)})" for name, dims in found.items())
        raise InputError(
            f"The variables of {where} do not share their observations: {shown}. Choose some "
            "that do with var_names=, or name the dimensions that count them with obs_dims=."
        )
    return next(iter(found.values()))


def _split(dataset: xr.Dataset, over: Any, where: str) -> Iterator[tuple[str | None, xr.Dataset]]:
    """The dataset whole, or its part at each label of a dimension or coordinate."""
    if over is None:
        yield None, dataset
        return
    choices = [*dataset.dims, *(name for name, coord in dataset.coords.items() if coord.ndim == 1)]
    if not isinstance(over, str) or over not in choices:
        raise InputError(
            f"over={over!r} is no dimension or coordinate of the chosen variables of {where}, "
            f"which have: {listing(dict.fromkeys(choices))}."
        )
    (dim,) = dataset[over].dims
    if lacking := [name for name, array in dataset.data_vars.items() if dim not in array.dims]:
        raise InputError(
            f'over="{over}" is no dimension of {listing(lacking)} in {where}. Choose variables '
            "that all have it, with var_names=."
        )
    if over not in dataset.coords:  # Else a chain would forget which one it was.
        dataset = dataset.assign_coords({over: dataset[over].values})
    codes, labels = pd.factorize(dataset[over].values)
    if (codes < 0).any():
        raise InputError(f'over="{over}" has missing labels in {where}. Fill them in.')
    check_vertex_count(len(labels), f'{where} over "{over}"')
    for label, places in zip(pd.Index(labels), rows_by_code(codes, len(labels)), strict=True):
        text = f"chain {label}" if over == "chain" else str(label)
        yield text, dataset.isel({dim: int(places[0]) if len(labels) == len(codes) else places})


def _stack(
    dataset: xr.Dataset, where: str, sample_dims: tuple[str, ...], obs_dims: tuple[str, ...]
) -> LabelledSample:
    """Stack what `coords` and `over` have left of the dimensions."""
    left = [dim for dim in sample_dims if dim in dataset.dims]
    if left in ([], ["chain"]) and left != list(sample_dims):
        raise InputError(f"over= or coords= leaves one draw of {where}. Keep its draws together.")
    return stack_draws(dataset, where, left, [dim for dim in obs_dims if dim in dataset.dims])
