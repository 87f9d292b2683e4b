"""Fits, or arrays of draws, as observations that are each paired with their own draws."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.arguments import check_nan_policy
from pymc_credal.adapters.chunks import as_cube, join, take
from pymc_credal.adapters.labels import flat_labels, sizes, spread
from pymc_credal.adapters.predictive.encoding import check_draws, encode_data, encode_draws
from pymc_credal.adapters.predictive.influence import leverage, loo_weights, scalars
from pymc_credal.adapters.predictive.outcomes import imputed_cells, read_outcomes
from pymc_credal.adapters.predictive.pairing import Paired, Pairing, pair_models
from pymc_credal.adapters.predictive.sources import Request, Source, open_sources
from pymc_credal.backend.records import Array, Chunked, Covariate, Predictive, Relation
from pymc_credal.errors import InputError, TooSmallError, listing
from pymc_credal.limits import MAX_COLUMNS, MAX_ROWS, MIN_DRAWS, MIN_POINTS, check_limit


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
        check_size(len(rows))
        data = self.data
        return replace(
            self,
            data=replace(
                data,
                observed=data.observed[rows],
                draws=tuple(take(draws, rows) for draws in data.draws),
                covariates=tuple(cov.take_covariate(c, rows) for c in data.covariates),
                weights=data.weights and tuple(take(weights, rows) for weights in data.weights),
            ),
            observations=self.observations[rows],
            pareto_k=None if self.pareto_k is None else self.pareto_k[:, rows],
            by=self.by and cov.take_covariate(self.by, rows),
        )


def check_size(count: int, n_omitted: int = 0) -> None:
    """Refuse too few or too many observations."""
    check_limit(count, MAX_ROWS, "Observations", "Check a random subset.")
    if count < MIN_POINTS:
        after = f" after omitting {n_omitted:,} with missing values" if n_omitted else ""
        raise TooSmallError(
            f"A test needs at least {MIN_POINTS} observations, and the data have {count}{after}."
        )


@contextmanager
def read_predictive(fits: Any, **arguments: Any) -> Iterator[LabelledPredictive]:
    """Validate a `Request`'s fields. Files stay open, for Dask, until the exit."""
    with ExitStack() as stack:
        yield read_request(fits, Request(**arguments), stack)


def read_request(fits: Any, request: Request, stack: ExitStack) -> LabelledPredictive:
    """Open, pair, choose the rows, and only then read the draws."""
    check_nan_policy(request.nan_policy)
    if request.loo and request.group != "posterior_predictive":
        raise InputError(f'loo=True reweights the posterior_predictive, not "{request.group}".')
    if not isinstance(request.coords, Mapping | None):
        raise InputError('coords must be a dict of labels, such as {"county": ["A", "B"]}.')
    notes: list[str] = []
    sources = open_sources(fits, request, stack)
    pairing = pair_models(sources, read_outcomes(sources, request, notes), request, notes)
    relation = _relation(pairing, request)
    _check_sizes(sources, pairing)

    scopes = [_scope(source, index, pairing, request) for index, source in enumerate(sources)]
    grid = replace(scopes[pairing.lead].grid, axes=pairing.axes)
    labels = grid.labels()
    chosen, columns = _apply_coords(request, sources, pairing, scopes, notes)
    given = cov.read_covariates(request.given, "given", grid, scopes, notes)
    by = cov.read_covariates(request.by, "by", grid, scopes, notes)
    if pairing.unseen and request.group == "posterior_predictive":
        _note_stale_constants([*given, *by], request, scopes, notes)

    names = [_column_names(v)[kept] for v, kept in zip(pairing.variables, columns, strict=True)]
    encoded = [encode_data(*parts) for parts in zip(pairing.variables, columns, names, strict=True)]
    outcomes = tuple(map(str, np.concatenate(names)))
    levels = tuple(known for table, known in encoded for _ in range(table.shape[1]))
    table = np.hstack([table for table, _ in encoded])
    gaps = {f'The outcome "{n}"': ~np.isfinite(c) for n, c in zip(outcomes, table.T, strict=True)}
    gaps |= {f'given="{c.name}"': cov.missing(c) for c in given}
    gaps |= {f'by="{c.name}"': cov.missing(c) for c in by}
    rows, n_omitted = cov.complete_rows(gaps, labels, chosen, request.nan_policy)
    check_size(len(rows), n_omitted)
    table, labels = table[rows], labels[rows]
    given, by = ([cov.take_covariate(c, rows) for c in group] for group in (given, by))
    cov.refuse_outcomes(given, "given", table)
    cov.refuse_outcomes(by, "by", table)

    obs_sizes = sizes(pairing.axes)
    draws, loo, leverages = [], [], []
    for index, source in enumerate(sources):
        cubes = [
            encode_draws(take(take(_cube(source, index, v, obs_sizes), rows), kept, 2), known, v)
            for v, kept, (_, known) in zip(pairing.variables, columns, encoded, strict=True)
        ]
        draws.append(join(cubes))
        check_draws(draws[-1], table, source.title, outcomes, labels, notes)
        versions = [variable.versions[index] for variable in pairing.variables]
        if relation == "loo":
            loo.append(loo_weights(source, versions, list(obs_sizes), rows, labels, notes))
        if relation != "whole":
            leverages.append(leverage(source, versions, obs_sizes))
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


def _relation(pairing: Pairing, request: Request) -> Relation:
    if request.loo and pairing.unseen:
        raise InputError(
            "loo=True needs the data that the model was fitted to, but observed differs from "
            "observed_data. Held-out data need no loo=True."
        )
    if request.group != "posterior_predictive" or pairing.unseen:
        return "whole"
    return "loo" if request.loo else "training"


def _check_sizes(sources: Sequence[Source], pairing: Pairing) -> None:
    check_size(math.prod(map(len, pairing.axes)))
    n_columns = sum(variable.data.shape[1] for variable in pairing.variables)
    check_limit(n_columns, MAX_COLUMNS, "Outcomes per observation", "See obs_dims= and var_names=.")
    if not all(variable.data.shape[1] for variable in pairing.variables):
        raise InputError("The data have a dimension of length 0, so there is nothing to check.")
    for source in sources:
        count = math.prod(source.draws.sizes[dim] for dim in source.sample_dims)
        if count < MIN_DRAWS:
            raise InputError(
                f"{source.title} has {count} draws, and a test needs at least {MIN_DRAWS}. "
                "Draw more; a few hundred is best."
            )


def _scope(source: Source, index: int, pairing: Pairing, request: Request) -> cov.Scope:
    """The covariates and coordinates that a model brings."""
    outcome, to_common = pairing.variables[0].versions[index]
    common = sizes(pairing.axes)
    axes = tuple(axis for axis in outcome.axes if to_common.names.get(axis.name) in common)
    grid = cov.Grid(axes, *imputed_cells(source, outcome))
    positions = xr.Variable(list(sizes(axes)), np.arange(len(grid)).reshape(*map(len, axes)))
    rows = spread(to_common.apply(positions), common).ravel()
    group = "predictions_constant_data" if request.group == "predictions" else "constant_data"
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
    outcomes |= {variable.versions[index][0].name for variable in pairing.variables}
    title = f'{group} of model "{source.name}"'
    return cov.Scope(title, grid, rows, constants.data_vars, coords, frozenset(outcomes))


def _apply_coords(
    request: Request,
    sources: Sequence[Source],
    pairing: Pairing,
    scopes: Sequence[cov.Scope],
    notes: list[str],
) -> tuple[Array, list[Array]]:
    """A mask of the observations that `coords=` keeps, and each variable's columns."""
    chosen = np.ones(len(scopes[0].rows), dtype=bool)
    masks = [
        xr.Variable(list(sizes(v.columns)), np.ones([*map(len, v.columns)], bool))
        for v in pairing.variables
    ]
    for key, wanted in (request.coords or {}).items():
        used = any(key in source.sample_coords for source in sources)
        for index, variable in enumerate(pairing.variables):
            for axis in (axis for axis in variable.columns if axis.name == key):
                masks[index] = masks[index] & xr.Variable(
                    key, cov.selected(axis.labels, wanted, key)
                )
                used = True
        if not used:
            found = (scope.find(key, f'coords["{key}"]', notes) for scope in scopes)
            values = next((columns[key] for columns in found if key in columns), None)
            if values is None:
                known = [*sources[0].sample_dims, *sizes(pairing.axes), *scopes[0].coords]
                known += [axis.name for v in pairing.variables for axis in v.columns]
                raise InputError(
                    f'coords has "{key}", which is none of: {listing(dict.fromkeys(known))}.'
                )
            chosen &= cov.selected(values, wanted, key)
    return chosen, [np.flatnonzero(mask.to_numpy()) for mask in masks]


def _note_stale_constants(
    covariates: Sequence[Covariate], request: Request, scopes: Sequence[cov.Scope], notes: list[str]
) -> None:
    by_name = any(isinstance(value, str | list | tuple) for value in (request.given, request.by))
    stored = [
        c.name for c in covariates if any(c.name.split("[")[0] in s.constants for s in scopes)
    ]
    if by_name and stored:
        notes.append(
            f"observed differs from observed_data, but {listing(stored)} comes from constant_data, "
            "which may describe the training data. Pass the values to be sure."
        )


def _column_names(variable: Paired) -> Array:
    if not variable.columns:
        return np.array([variable.name])
    return np.array([f"{variable.name}[{label}]" for label in flat_labels(variable.columns)])


def _cube(source: Source, index: int, variable: Paired, obs_sizes: dict[str, int]) -> Chunked:
    outcome, to_common = variable.versions[index]
    draws = to_common.apply(outcome.draws_to_axes.apply(outcome.draws.variable))
    return as_cube(
        draws, source.sample_dims, list(obs_sizes), source.title, [*sizes(variable.columns)]
    )
