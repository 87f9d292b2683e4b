"""Fits, or arrays of draws, as observations that are each paired with their own draws."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.arguments import check_nan_policy
from pymc_credal.adapters.chunks import as_cube, join, select_along
from pymc_credal.adapters.convergence import convergence_doubts
from pymc_credal.adapters.labels import broadcast_values, flat_labels, sizes
from pymc_credal.adapters.missing import complete_rows
from pymc_credal.adapters.predictive.encoding import (
    check_draws,
    encode_data,
    encode_draws,
    with_ties,
)
from pymc_credal.adapters.predictive.leverage import leverage, scalars
from pymc_credal.adapters.predictive.loo import loo_weights
from pymc_credal.adapters.predictive.outcomes import imputed_cells, read_outcomes
from pymc_credal.adapters.predictive.pairing import SharedData, SharedVariable, pair_models
from pymc_credal.adapters.predictive.sources import (
    CheckArguments,
    FittedModel,
    bambi_columns,
    open_sources,
)
from pymc_credal.adapters.selection import coords_items, selected
from pymc_credal.backend.records import Array, Chunked, Covariate, Predictive, Relation
from pymc_credal.errors import InputError, TooSmallError, listing
from pymc_credal.limits import (
    MAX_COLUMNS,
    MAX_ROWS,
    MIN_DRAWS,
    MIN_POINTS,
    check_limit,
)


@dataclass(frozen=True)
class LabelledPredictive:
    """What the backend takes, with the names that the result needs."""

    data: Predictive
    models: tuple[str, ...]
    outcomes: tuple[str, ...]  # one name for each outcome column
    levels: tuple[tuple[str, ...] | None, ...]  # for each outcome column, if it is categorical
    observations: Array  # (observation,) int or str
    pareto_k: Array | None = None  # (model, observation)
    n_omitted: int = 0
    warnings: tuple[str, ...] = ()
    by: Covariate | None = None

    def subset(self, rows: Array) -> "LabelledPredictive":
        """The observations at some positions. Raises `TooSmallError` if they are too few."""
        check_observation_count(len(rows))
        data = self.data
        return replace(
            self,
            data=replace(
                data,
                observed=data.observed[rows],
                draws=tuple(select_along(draws, rows) for draws in data.draws),
                covariates=tuple(cov.take_covariate(c, rows) for c in data.covariates),
                weights=data.weights
                and tuple(select_along(weights, rows) for weights in data.weights),
            ),
            observations=self.observations[rows],
            pareto_k=None if self.pareto_k is None else self.pareto_k[:, rows],
            by=self.by and cov.take_covariate(self.by, rows),
        )


def check_observation_count(count: int, n_omitted: int = 0) -> None:
    """Refuse too few or too many observations."""
    check_limit(count, MAX_ROWS, "Observations", "Check a random subset.")
    if count < MIN_POINTS:
        after = f" after omitting {n_omitted:,} with missing values" if n_omitted else ""
        raise TooSmallError(
            f"A test needs at least {MIN_POINTS} observations, and the data have {count}{after}."
        )


@contextmanager
def read_predictive(fits: Any, **arguments: Any) -> Iterator[LabelledPredictive]:
    """Read fits by the fields of `CheckArguments`. Files stay open, for Dask, until the exit."""
    with ExitStack() as stack:
        yield _read(fits, CheckArguments(**arguments), stack)


def _read(fits: Any, arguments: CheckArguments, stack: ExitStack) -> LabelledPredictive:
    """Open, pair, choose the rows, and only then read the draws."""
    check_nan_policy(arguments.nan_policy)
    if arguments.loo and arguments.group != "posterior_predictive":
        raise InputError(f'loo=True reweights the posterior_predictive, not "{arguments.group}".')
    notes: list[str] = []
    sources = open_sources(fits, arguments, stack)
    shared = pair_models(sources, read_outcomes(sources, arguments, notes), arguments, notes)
    relation = _relation(shared, arguments)
    _check_sizes(sources, shared)
    for source in sources if arguments.group != "prior_predictive" else ():
        notes += convergence_doubts(source.groups, f'model "{source.name}"', arguments.coords)

    scopes = [_scope(source, index, shared, arguments) for index, source in enumerate(sources)]
    grid = replace(scopes[shared.lead].grid, axes=shared.axes)
    labels = grid.labels()
    chosen, columns = _apply_coords(arguments, sources, shared, scopes, notes)
    given = cov.read_covariates(arguments.given, "given", grid, scopes, notes)
    by = cov.read_covariates(arguments.by, "by", grid, scopes, notes)
    if shared.unseen and arguments.group == "posterior_predictive":
        _note_stale_constants([*given, *by], arguments, scopes, notes)

    names = [_column_names(v)[kept] for v, kept in zip(shared.variables, columns, strict=True)]
    encoded = [encode_data(*parts) for parts in zip(shared.variables, columns, names, strict=True)]
    outcomes = tuple(map(str, np.concatenate(names)))
    levels = tuple(known for table, known in encoded for _ in range(table.shape[1]))
    table = np.hstack([table for table, _ in encoded])
    gaps = {f'The outcome "{n}"': ~np.isfinite(c) for n, c in zip(outcomes, table.T, strict=True)}
    gaps |= {f'given="{c.name}"': cov.missing(c) for c in given}
    gaps |= {f'by="{c.name}"': cov.missing(c) for c in by}
    rows, n_omitted = complete_rows(gaps, labels, chosen, arguments.nan_policy)
    check_observation_count(len(rows), n_omitted)
    table, labels = table[rows], labels[rows]
    given, by = ([cov.take_covariate(c, rows) for c in group] for group in (given, by))
    cov.refuse_outcomes(given, "given", table)
    cov.refuse_outcomes(by, "by", table)

    obs_sizes = sizes(shared.axes)
    draws, probes, loo, leverages = [], [], [], []
    for index, source in enumerate(sources):
        cubes = [
            encode_draws(
                select_along(select_along(_cube(source, index, v, obs_sizes), rows), kept, 2),
                known,
                v,
            )
            for v, kept, (_, known) in zip(shared.variables, columns, encoded, strict=True)
        ]
        draws.append(join(cubes))
        probes.append(check_draws(draws[-1], table, source.title, outcomes, labels, notes))
        versions = [variable.versions[index] for variable in shared.variables]
        if relation == "loo":
            loo.append(loo_weights(source, versions, list(obs_sizes), rows, labels, notes))
        if relation != "whole":
            leverages.append(leverage(source, versions, obs_sizes))
    table, draws = with_ties(table, shared.variables, draws, probes)
    data = Predictive(
        observed=table,
        draws=tuple(draws),
        n_levels=tuple(len(known or ()) for known in levels),
        relation=relation,
        covariates=tuple(given),
        weights=tuple(weights for weights, _ in loo) or None,
        leverage=tuple(leverages) or None,
        scalars=max(scalars(source, obs_sizes) for source in sources),
    )
    return LabelledPredictive(
        data=data,
        models=tuple(source.name for source in sources),
        outcomes=outcomes,
        levels=levels,
        observations=labels,
        pareto_k=np.stack([pareto_k for _, pareto_k in loo]) if loo else None,
        n_omitted=n_omitted,
        warnings=tuple(dict.fromkeys(notes)),
        by=by[0] if by else None,
    )


def _relation(shared: SharedData, arguments: CheckArguments) -> Relation:
    if arguments.loo and shared.unseen:
        raise InputError(
            "loo=True needs the data that the model was fitted to, but observed differs from "
            "observed_data. Held-out data need no loo=True."
        )
    if arguments.group != "posterior_predictive" or shared.unseen:
        return "whole"
    return "loo" if arguments.loo else "training"


def _check_sizes(sources: Sequence[FittedModel], shared: SharedData) -> None:
    check_observation_count(math.prod(map(len, shared.axes)))
    n_columns = sum(variable.data.shape[1] for variable in shared.variables)
    check_limit(n_columns, MAX_COLUMNS, "Outcomes per observation", "See obs_dims= and var_names=.")
    if not all(variable.data.shape[1] for variable in shared.variables):
        raise InputError("The data have a dimension of length 0, so there is nothing to check.")
    for source in sources:
        count = math.prod(source.draws.sizes[dim] for dim in source.sample_dims)
        if count < MIN_DRAWS:
            raise InputError(
                f"{source.title} has {count} draws, and a test needs at least {MIN_DRAWS}. "
                "Draw more; a few hundred is best."
            )


def _scope(
    source: FittedModel, index: int, shared: SharedData, arguments: CheckArguments
) -> cov.Scope:
    """The covariates and coordinates that a model brings."""
    outcome, to_common = shared.variables[0].versions[index]
    common = sizes(shared.axes)
    axes = tuple(axis for axis in outcome.axes if to_common.names.get(axis.name) in common)
    grid = cov.Grid(axes, *imputed_cells(source, outcome))
    positions = xr.Variable(list(sizes(axes)), np.arange(len(grid)).reshape(*map(len, axes)))
    rows = broadcast_values(to_common.apply(positions), common).ravel()
    group = "predictions_constant_data" if arguments.group == "predictions" else "constant_data"
    constants = source.groups.get(group, xr.Dataset())
    own_dims = {*sizes(axes), *sizes(grid.whole)}
    own_dims |= {a for a, b in outcome.draws_to_axes.names.items() if b in own_dims}
    coords = {
        name: coord
        for holder in (constants, outcome.draws, outcome.stored)
        if holder is not None
        for name, coord in holder.coords.items()
        if coord.dims and set(coord.dims) <= own_dims
    }
    observed = [*source.groups.get("observed_data", ()), *source.draws.data_vars]
    outcomes = {str(name) for name in observed if name not in constants}
    outcomes |= {variable.versions[index][0].name for variable in shared.variables}
    title = f'{group} of model "{source.name}"'
    fitted_rows = not shared.unseen and arguments.group != "predictions"
    columns, responses = bambi_columns(source) if fitted_rows else ({}, set())
    known: dict[Any, xr.DataArray] = {**columns, **constants.data_vars}
    return cov.Scope(title, grid, rows, known, coords, frozenset(outcomes | responses))


def _apply_coords(
    arguments: CheckArguments,
    sources: Sequence[FittedModel],
    shared: SharedData,
    scopes: Sequence[cov.Scope],
    notes: list[str],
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
            found = (scope.find(key, f'coords["{key}"]', notes) for scope in scopes)
            values = next((columns[key] for columns in found if key in columns), None)
            if values is None:
                known = [*sources[0].sample_dims, *sizes(shared.axes), *scopes[0].coords]
                known += [axis.name for v in shared.variables for axis in v.columns]
                raise InputError(
                    f'coords has "{key}", which is none of: {listing(dict.fromkeys(known))}.'
                )
            chosen &= selected(values, wanted, key)
    return chosen, [np.flatnonzero(mask.to_numpy()) for mask in masks]


def _note_stale_constants(
    covariates: Sequence[Covariate],
    arguments: CheckArguments,
    scopes: Sequence[cov.Scope],
    notes: list[str],
) -> None:
    by_name = any(
        isinstance(value, str | list | tuple) for value in (arguments.given, arguments.by)
    )
    stored = [
        c.name for c in covariates if any(c.name.split("[")[0] in s.constants for s in scopes)
    ]
    if by_name and stored:
        notes.append(
            f"observed differs from observed_data, but {listing(stored)} comes from constant_data, "
            "which may describe the training data. Pass the values to be sure."
        )


def _column_names(variable: SharedVariable) -> Array:
    if not variable.columns:
        return np.array([variable.name])
    return np.array([f"{variable.name}[{label}]" for label in flat_labels(variable.columns)])


def _cube(
    source: FittedModel, index: int, variable: SharedVariable, obs_sizes: dict[str, int]
) -> Chunked:
    outcome, to_common = variable.versions[index]
    draws = to_common.apply(outcome.draws_to_axes.apply(outcome.draws.variable))
    return as_cube(
        draws, source.sample_dims, list(obs_sizes), source.title, [*sizes(variable.columns)]
    )
