"""Fits, or arrays of draws, as observations that are each paired with their own draws."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.arguments import check_nan_policy
from pymc_credal.adapters.chunks import as_cube, join, select_along
from pymc_credal.adapters.convergence import convergence_doubts
from pymc_credal.adapters.labels import flat_labels, sizes
from pymc_credal.adapters.missing import complete_rows
from pymc_credal.adapters.posterior import looks_multilevel
from pymc_credal.adapters.predictive import censoring
from pymc_credal.adapters.predictive.censoring import read_status
from pymc_credal.adapters.predictive.encoding import (
    check_draws,
    encode_data,
    encode_draws,
    with_ties,
)
from pymc_credal.adapters.predictive.influence import HELD_OUT, read_influence
from pymc_credal.adapters.predictive.labelled import (
    LabelledPredictive,
    check_observation_count,
)
from pymc_credal.adapters.predictive.outcomes import read_outcomes
from pymc_credal.adapters.predictive.pairing import SharedData, SharedVariable, pair_models
from pymc_credal.adapters.predictive.scopes import (
    apply_coords,
    date_coordinates,
    note_stale_constants,
    scope_of,
)
from pymc_credal.adapters.predictive.sources import (
    CheckArguments,
    FittedModel,
    open_sources,
)
from pymc_credal.backend.records import Array, Chunked, Predictive
from pymc_credal.errors import InputError
from pymc_credal.limits import (
    MAX_COLUMNS,
    MIN_DRAWS,
    check_limit,
)

__all__ = ["LabelledPredictive", "check_observation_count", "read_predictive"]
MAX_LOOKED = 4  # fits in which group effects are looked for
MULTILEVEL = (
    "This looks like a multilevel model. Its group effects absorb faults in their own distribution "
    "and missed group-level covariates. To check those, use check_nodes(fit, model=model)."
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
    asides: list[str] = []
    sources = open_sources(fits, arguments, stack, asides)
    shared = pair_models(sources, read_outcomes(sources, arguments, notes), arguments, notes)
    fitted = _is_fitted(shared, arguments)
    _check_sizes(sources, shared)
    for source in sources if arguments.group != "prior_predictive" else ():
        notes += convergence_doubts(source.groups, f'model "{source.name}"', arguments.coords)

    scopes = [scope_of(source, index, shared, arguments) for index, source in enumerate(sources)]
    grid = replace(scopes[shared.lead].grid, axes=shared.axes)
    labels = grid.labels()
    chosen, columns = apply_coords(arguments, sources, shared, scopes, notes)
    given = cov.read_covariates(arguments.given, "given", grid, scopes, notes)
    by = cov.read_covariates(arguments.by, "by", grid, scopes, notes)
    unit = cov.read_covariates(arguments.unit, "unit", grid, scopes, notes)
    if shared.unseen and arguments.group == "posterior_predictive":
        note_stale_constants([*given, *by], arguments, scopes, notes)

    names = [_column_names(v)[kept] for v, kept in zip(shared.variables, columns, strict=True)]
    encoded = [encode_data(*parts) for parts in zip(shared.variables, columns, names, strict=True)]
    outcomes = tuple(map(str, np.concatenate(names)))
    levels = tuple(known for table, known in encoded for _ in range(table.shape[1]))
    table = np.hstack([table for table, _ in encoded])
    gaps = {f'The outcome "{n}"': ~np.isfinite(c) for n, c in zip(outcomes, table.T, strict=True)}
    gaps |= {f'given="{c.name}"': cov.missing(c) for c in given}
    gaps |= {f'by="{c.name}"': cov.missing(c) for c in by}
    gaps |= {f'unit="{c.name}"': cov.missing(c) for c in unit}
    status = read_status(arguments, sources, shared, len(outcomes), grid, scopes, notes)
    gaps |= {f'censored="{c.name}"': cov.missing(c) for c in status}
    rows, n_omitted = complete_rows(gaps, labels, chosen, arguments.nan_policy)
    check_observation_count(len(rows), n_omitted)
    table, labels = table[rows], labels[rows]
    given, by, unit = ([cov.take_covariate(c, rows) for c in one] for one in (given, by, unit))
    cov.refuse_outcomes(given, "given", table)
    cov.refuse_outcomes(by, "by", table)
    cov.refuse_outcomes(unit, "unit", table)

    obs_sizes = sizes(shared.axes)
    draws, probes, influences = [], [], []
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
        if source.model is not None and not shared.unseen and arguments.group != "predictions":
            censoring.refuse_rows_in_potentials(source.model.graph, [o.name for o, _ in versions])
        influences.append(
            read_influence(source, versions, list(obs_sizes), rows, labels, arguments.loo, asides)
            if fitted
            else HELD_OUT
        )
    if fitted and any(looks_multilevel(source.posterior) for source in sources[:MAX_LOOKED]):
        asides.append(MULTILEVEL)
    table, draws = with_ties(table, shared.variables, draws, probes)
    data = Predictive(
        observed=table,
        draws=tuple(draws),
        n_levels=tuple(len(known or ()) for known in levels),
        influences=tuple(influences),
        covariates=tuple(given),
        clocks=date_coordinates(grid, scopes[shared.lead], given, rows),
        censoring=status[0].values[rows, None].astype(np.int8) if status else None,
    )
    return LabelledPredictive(
        data=data,
        models=tuple(source.name for source in sources),
        outcomes=outcomes,
        levels=levels,
        observations=labels,
        bare=tuple(fitted and source.is_bare for source in sources),
        n_omitted=n_omitted,
        warnings=tuple(dict.fromkeys(notes)),
        by=by[0] if by else None,
        notes=tuple(asides),
        unit=unit[0] if unit else None,
    )


def _is_fitted(shared: SharedData, arguments: CheckArguments) -> bool:
    """Whether the data may be those that the models were fitted to."""
    if arguments.loo and shared.unseen:
        raise InputError(
            "loo=True needs the data that the model was fitted to, but observed differs from "
            "observed_data. Held-out data need no loo=True."
        )
    return arguments.group == "posterior_predictive" and not shared.unseen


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
