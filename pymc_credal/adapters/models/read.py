"""Fits, or arrays of draws, as observations that are each paired with their own draws."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.arguments import check_nan_policy
from pymc_credal.adapters.censored import stated_sides
from pymc_credal.adapters.chunks import as_cube, join, select_along
from pymc_credal.adapters.convergence import Sampling, assess_sampling
from pymc_credal.adapters.discovery import find_columns
from pymc_credal.adapters.fitted_graph import FittedGraph
from pymc_credal.adapters.labels import column_names, sizes
from pymc_credal.adapters.missing import complete_rows
from pymc_credal.adapters.models import censoring
from pymc_credal.adapters.models.bambi_fits import refuse_unread_responses
from pymc_credal.adapters.models.caveats import model_caveats
from pymc_credal.adapters.models.encoding import check_draws, encode_data, encode_draws, with_ties
from pymc_credal.adapters.models.estimands import read_estimands
from pymc_credal.adapters.models.found import with_found
from pymc_credal.adapters.models.influence import HELD_OUT, read_influence
from pymc_credal.adapters.models.labelled import LabelledPredictive, Origin, check_observation_count
from pymc_credal.adapters.models.likelihood import masked_rows
from pymc_credal.adapters.models.outcomes import read_outcomes
from pymc_credal.adapters.models.pairing import SharedData, SharedVariable, pair_models
from pymc_credal.adapters.models.recording import as_recorded
from pymc_credal.adapters.models.scopes import (
    apply_coords,
    date_coordinates,
    scope_of,
    warn_of_stale_constants,
)
from pymc_credal.adapters.models.sources import CheckArguments, FittedModel, open_sources
from pymc_credal.adapters.posterior import looks_multilevel
from pymc_credal.adapters.pymc_models import CIRCULAR, OF_TRIALS
from pymc_credal.adapters.screening import Search, usable
from pymc_credal.backend.records import Array, Chunked, Predictive
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_COLUMNS, MIN_DRAWS, check_limit

__all__ = [
    "LabelledPredictive",
    "as_recorded",
    "check_observation_count",
    "read_models",
    "with_found",
]
MAX_SEARCHED = 4  # fits in which covariates and group effects are looked for
MULTILEVEL = (
    "This looks like a multilevel model, whose group effects hide faults in their own distribution "
    "and missed covariates of the groups. To check those too, pass one fit with model=."
)


@contextmanager
def read_models(fits: Any, **arguments: Any) -> Iterator[LabelledPredictive]:
    """Read fits by the fields of `CheckArguments`. Files stay open, for Dask, until the exit."""
    with ExitStack() as stack:
        yield _read(fits, CheckArguments(**arguments), stack)


def _read(fits: Any, arguments: CheckArguments, stack: ExitStack) -> LabelledPredictive:
    """Open, pair, choose the rows, and only then read the draws."""
    check_nan_policy(arguments.nan_policy)
    if arguments.loo and arguments.group != "posterior_predictive":
        raise InputError(f'loo=True reweights the posterior_predictive, not "{arguments.group}".')
    warnings: list[str] = []
    notes: list[str] = []
    sources, shared = _paired(fits, arguments, stack, warnings, notes)
    if arguments.loo and shared.unseen:
        raise InputError(
            "loo=True needs the data that the model was fitted to, but observed differs from "
            "observed_data. Held-out data need no loo=True."
        )
    fitted = arguments.group == "posterior_predictive" and shared.own_rows
    _check_sizes(sources, shared)
    samplings = [
        Sampling()
        if arguments.group == "prior_predictive"
        else assess_sampling(source.groups, f'model "{source.name}"', arguments.coords)
        for source in sources
    ]
    warnings += [text for one in samplings for text in one.warnings]
    notes += [text for one in samplings for text in one.notes]

    scopes = [scope_of(source, index, shared, arguments) for index, source in enumerate(sources)]
    grid = replace(scopes[shared.lead].grid, axes=shared.axes)
    labels = grid.labels()
    chosen, columns = apply_coords(arguments, sources, shared, scopes, warnings)
    found = cov.read_arguments(arguments, grid, scopes, warnings)
    if shared.unseen and arguments.group == "posterior_predictive":
        warn_of_stale_constants(found["given"] + found["by"], arguments, scopes, warnings)

    names = [
        np.take(column_names(v.name, v.columns), kept).tolist()
        for v, kept in zip(shared.variables, columns, strict=True)
    ]
    encoded = [encode_data(*parts) for parts in zip(shared.variables, columns, names, strict=True)]
    outcomes = tuple(name for own in names for name in own)
    levels = tuple(known for table, known in encoded for _ in range(table.shape[1]))
    table = np.hstack([table for table, _ in encoded])
    gaps = {f'The outcome "{n}"': ~np.isfinite(c) for n, c in zip(outcomes, table.T, strict=True)}
    status = stated_sides(arguments.censored, len(outcomes), grid, scopes, warnings)
    if arguments.censored is None and shared.own_rows:
        status = censoring.declared_sides(sources, shared, scopes)
    gaps |= cov.gaps_of(found | {"censored": status})
    masked = chosen & (fitted and _masked(sources, shared))
    rows, n_omitted = complete_rows(gaps, labels, chosen & ~masked, arguments.nan_policy)
    if masked.any():
        n_omitted += int(masked.sum())
        notes.append(
            f"{masked.sum():,} observations were left out as masked, since their log likelihood "
            f"is always 0: {listing(labels[masked], 5)}."
        )
    check_observation_count(len(rows), n_omitted)
    table, labels = table[rows], labels[rows]
    taken = cov.take_checked(found, rows, table)
    given, by, unit = taken["given"], taken["by"], taken["unit"]

    draws, probes, influences, caveats = [], [], [], []
    for index, source in enumerate(sources):
        cubes = []
        for variable, kept, (_, known) in zip(shared.variables, columns, encoded, strict=True):
            cube = select_along(_cube(source, index, variable, shared.obs_dims), rows)
            cubes.append(encode_draws(select_along(cube, kept, 2), known, variable))
        draws.append(join(cubes))
        probes.append(check_draws(draws[-1], table, source.title, outcomes, labels, warnings))
        versions, own_names = shared.versions_of(index), shared.names_in(index)
        refuse_unread_responses(source, own_names)
        own = (
            model_caveats(source, own_names, found["given"] + found["by"])
            if shared.own_rows
            else ()
        )
        caveats.append((*samplings[index].caveats, *own))
        influences.append(
            read_influence(source, versions, shared.obs_dims, rows, labels, arguments.loo, notes)
            if fitted
            else HELD_OUT
        )
    graph = _graph(sources, shared, arguments)
    if (
        fitted
        and graph is None
        and any(looks_multilevel(source.posterior) for source in sources[:MAX_SEARCHED])
    ):
        notes.append(MULTILEVEL)
    table, draws = with_ties(table, shared.variables, draws, probes)
    lead = scopes[shared.lead]
    dates = date_coordinates(grid, lead, given, rows) if arguments.discover is None else ()
    data = Predictive(
        observed=table,
        draws=tuple(draws),
        n_levels=tuple(len(known or ()) for known in levels),
        influences=tuple(influences),
        covariates=tuple(given),
        time_covariates=dates,
        censoring=status[0].values[rows, None].astype(np.int8) if status else None,
        of_trials=frozenset(map(outcomes.index, _with_law(OF_TRIALS, sources, shared, names))),
    )
    return LabelledPredictive(
        data=data,
        models=tuple(source.name for source in sources),
        outcomes=outcomes,
        levels=levels,
        observations=labels,
        origins=tuple(_origin(source, fitted) for source in sources),
        caveats=tuple(caveats),
        angles=_with_law(CIRCULAR, sources, shared, names),
        n_omitted=n_omitted,
        warnings=tuple(dict.fromkeys(warnings)),
        by=by[0] if by else None,
        notes=tuple(dict.fromkeys(notes)),
        unit=unit[0] if unit else None,
        search=_search(sources, scopes, shared, arguments, rows, table),
        graph=graph,
        estimands=read_estimands(arguments.estimates, sources, shared, rows, fitted),
    )


def _paired(
    fits: Any, arguments: CheckArguments, stack: ExitStack, warnings: list[str], notes: list[str]
) -> tuple[list[FittedModel], SharedData]:
    """Data that the user passes may turn out to be the fitted ones, which a model then redraws."""

    def paired(own_rows: bool) -> tuple[list[FittedModel], SharedData]:
        warnings.clear()
        sources = open_sources(fits, arguments, own_rows, stack, notes)
        outcomes = read_outcomes(sources, arguments, warnings)
        return sources, pair_models(sources, outcomes, arguments, warnings)

    sources, shared = paired(own_rows=arguments.observed is None)
    is_stored = any(source.model is not None and not source.is_redrawn for source in sources)
    if arguments.observed is not None and shared.own_rows and is_stored:
        return paired(own_rows=True)
    return sources, shared


def _with_law(
    laws: Collection[str],
    sources: Sequence[FittedModel],
    shared: SharedData,
    names: list[list[str]],
) -> frozenset[str]:
    """Of each variable's column `names`, those to which some model gives one of these laws."""
    return frozenset(
        name
        for variable, own in zip(shared.variables, names, strict=True)
        for source, (outcome, _) in zip(sources, variable.versions, strict=True)
        if source.model is not None and source.model.has_law(outcome.name, laws)
        for name in own
    )


def _graph(
    sources: Sequence[FittedModel], shared: SharedData, arguments: CheckArguments
) -> FittedGraph | None:
    source, is_part = sources[0], arguments.by is not None or arguments.coords is not None
    if sources[1:] or is_part or not source.is_redrawn:
        return None
    if source.model is None or source.free_draws is None:
        return None
    outcomes = tuple(variable.name for variable in shared.variables)
    return FittedGraph(source.model, source.groups, source.free_draws, outcomes)


def _search(
    sources: Sequence[FittedModel],
    scopes: Sequence[cov.Scope],
    shared: SharedData,
    arguments: CheckArguments,
    rows: Array,
    table: Array,
) -> Search:
    if not arguments.discover:
        return Search()
    # If the data are new but the draws are not predictions, the constant data are of other rows.
    with_stored = shared.own_rows or arguments.group == "predictions"
    columns = []
    for index, (source, scope) in enumerate(zip(sources[:MAX_SEARCHED], scopes, strict=False)):
        model = source.model if shared.own_rows else None
        columns += find_columns(scope, model, shared.names_in(index), with_stored)
    return usable(columns, rows, table)


def _masked(sources: Sequence[FittedModel], shared: SharedData) -> Array | bool:
    masked: Array | bool = False
    for index, source in enumerate(sources):
        masked = masked | masked_rows(source, shared.versions_of(index), shared.obs_dims)
    return masked


def _origin(source: FittedModel, fitted: bool) -> Origin:
    if not fitted:
        return "held out"
    if source.is_redrawn:
        return "confirmed" if source.is_confirmed else "model"
    return "bare" if source.is_bare else "stored"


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


def _cube(
    source: FittedModel, index: int, variable: SharedVariable, obs_dims: Sequence[str]
) -> Chunked:
    outcome, to_common = variable.versions[index]
    draws = to_common.apply(outcome.draws_to_axes.apply(outcome.draws.variable))
    return as_cube(draws, source.sample_dims, obs_dims, source.title, [*sizes(variable.columns)])
