"""The names that each model knows along its observations, for `given=`, `by=` and `coords=`."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from pandas.api.types import infer_dtype

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.constants import constants_of, table_grid
from pymc_credal.adapters.labels import broadcast_values, sizes
from pymc_credal.adapters.models.imputed import imputed_cells
from pymc_credal.adapters.models.pairing import SharedData
from pymc_credal.adapters.models.sources import CheckArguments, FittedModel
from pymc_credal.adapters.selection import coords_items, selected
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError, listing

_DATE_TYPES = ("datetime64", "datetime", "date", "period")


def date_coordinates(
    grid: cov.Grid, scope: cov.Scope, given: Sequence[Covariate], rows: Array
) -> tuple[Covariate, ...]:
    """The observations' date coordinates, which give neighbours unasked."""
    types = {str(name): infer_dtype(coord.to_numpy()) for name, coord in scope.coords.items()}
    names = {name for name in types if types[name] in _DATE_TYPES}
    found = [
        cov.take_covariate(clock, rows)
        for name in sorted(names - {covariate.name for covariate in given} - scope.outcomes)
        for clock in cov.read_covariates(name, "given", grid, [scope], [])
    ]
    return tuple(clock for clock in found if not cov.missing(clock).any())


def scope_of(
    source: FittedModel, index: int, shared: SharedData, arguments: CheckArguments
) -> cov.Scope:
    """The covariates and coordinates that a model brings."""
    outcome, to_common = shared.variables[0].versions[index]
    common = sizes(shared.axes)
    axes = tuple(axis for axis in outcome.axes if to_common.names.get(axis.name) in common)
    grid = cov.Grid(axes, *imputed_cells(source, outcome))
    if source.model is not None and source.model.table_rows is not None:
        grid = table_grid(source.model, axes)
    positions = xr.Variable(list(sizes(axes)), np.arange(len(grid)).reshape(*map(len, axes)))
    rows = broadcast_values(to_common.apply(positions), common).ravel()
    known = constants_of(source.groups, arguments.group, source.model if shared.own_rows else None)
    own_dims = {*sizes(axes), *sizes(grid.whole)}
    own_dims |= {a for a, b in outcome.draws_to_axes.names.items() if b in own_dims}
    coords = {
        name: coord
        for holder in (source.groups.get(known.group), outcome.draws, outcome.stored)
        if holder is not None
        for name, coord in holder.coords.items()
        if coord.dims and set(coord.dims) <= own_dims
    }
    outcomes = {str(name) for name in source.draws.data_vars if name not in known.arrays}
    outcomes |= set(shared.names_in(index))
    title = f'{known.group} of model "{source.name}"'
    return cov.Scope(title, grid, rows, known.arrays, coords, known.outcomes | outcomes)


def apply_coords(
    arguments: CheckArguments,
    sources: Sequence[FittedModel],
    shared: SharedData,
    scopes: Sequence[cov.Scope],
    warnings: list[str],
) -> tuple[Array, list[Array]]:
    """A mask of the observations that `coords=` keeps, and each variable's columns."""
    chosen = np.ones(len(scopes[0].rows), dtype=bool)
    masks = [
        xr.Variable(list(sizes(v.columns)), np.ones([*map(len, v.columns)], bool))
        for v in shared.variables
    ]
    for key, wanted in coords_items(arguments.coords):
        used = any(key in source.sample_coords for source in sources)
        for index, variable in enumerate(shared.variables):
            for axis in (axis for axis in variable.columns if axis.name == key):
                masks[index] = masks[index] & xr.Variable(key, selected(axis.labels, wanted, key))
                used = True
        if not used:
            found = (scope.find(key, f'coords["{key}"]', warnings) for scope in scopes)
            values = next((columns[key] for columns in found if key in columns), None)
            if values is None:
                known = [*sources[0].sample_dims, *shared.obs_dims, *scopes[0].coords]
                known += [axis.name for v in shared.variables for axis in v.columns]
                raise InputError(
                    f'coords has "{key}", which is none of: {listing(dict.fromkeys(known))}.'
                )
            chosen &= selected(values, wanted, key)
    return chosen, [np.flatnonzero(mask.to_numpy()) for mask in masks]


def warn_of_stale_constants(
    covariates: Sequence[Covariate],
    arguments: CheckArguments,
    scopes: Sequence[cov.Scope],
    warnings: list[str],
) -> None:
    by_name = any(
        isinstance(value, str | list | tuple) for value in (arguments.given, arguments.by)
    )
    stored = [
        c.name for c in covariates if any(c.name.split("[")[0] in s.constants for s in scopes)
    ]
    if by_name and stored:
        warnings.append(
            f"observed differs from observed_data, but {listing(stored)} comes from constant_data, "
            "which may describe the training data. Pass the values to be sure."
        )
