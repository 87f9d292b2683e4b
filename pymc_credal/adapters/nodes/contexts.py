"""The covariates of each node: those given for it, and those that reach it through its groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.censored import marks_censored
from pymc_credal.adapters.constants import constants_of, table_grid
from pymc_credal.adapters.discovery import find_columns
from pymc_credal.adapters.fits import Groups
from pymc_credal.adapters.labels import sizes
from pymc_credal.adapters.nodes.membership import Membership
from pymc_credal.adapters.nodes.variables import RandomVariable
from pymc_credal.adapters.pymc_models import ModelAdapter
from pymc_credal.adapters.screening import Search, merged, usable
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError, listing

#: By node, and then by name. Each has a value for every row of the node's grid.
Contexts = dict[str, dict[str, Covariate]]


def scopes_of(
    model: ModelAdapter, groups: Groups, variables: Mapping[str, RandomVariable]
) -> dict[str, cov.Scope]:
    """The names that each node knows: the model's data, and the coordinates of its rows."""
    known, scopes = constants_of(groups, "posterior", model), {}
    for name in (name for name, one in variables.items() if one.role != "prior"):
        grid = variables[name].layout.grid
        if model.table_rows is not None and variables[name].role == "observed":
            grid = table_grid(model, grid.axes)
        rows = np.arange(len(grid))
        scopes[name] = cov.Scope(
            "the data of the model", grid, rows, known.arrays, {}, known.outcomes
        )
    return scopes


def place_given(
    given: Any,
    variables: Mapping[str, RandomVariable],
    scopes: Mapping[str, cov.Scope],
    warnings: list[str],
) -> Contexts:
    """Put each covariate on the nodes whose rows it is for."""
    contexts: Contexts = {name: {} for name in variables}
    if given is None or not scopes:
        return contexts
    longest = max(len(scope.grid) for scope in scopes.values())
    for name, values in cov.entries(given, "given", longest):
        entry = name if values is None else {name: values}
        array = next(iter(scopes.values())).constants.get(name) if values is None else values
        own_dims = set(getattr(array, "dims", ())) or {
            getattr(getattr(array, "index", 0), "name", name)
        }
        for node, found in _placed(entry, own_dims, variables, scopes, warnings).items():
            if twice := contexts[node].keys() & {one.name for one in found}:
                raise InputError(f"given has {listing(twice)} twice. Give each name once.")
            contexts[node] |= {one.name: _complete(one, variables) for one in found}
    return contexts


def _placed(
    entry: Any,
    dims: set[Any],
    variables: Mapping[str, RandomVariable],
    scopes: Mapping[str, cov.Scope],
    warnings: list[str],
) -> dict[str, list[Covariate]]:
    """On the nodes that have one of its `dims`; else on the data, else on effects of its size."""
    named = [n for n, s in scopes.items() if dims & {*sizes(s.grid.axes), *sizes(s.grid.whole)}]
    by_role = ([n for n in scopes if variables[n].role == role] for role in ("observed", "effects"))
    errors = []
    for nodes in [named] if named else by_role:
        found = {}
        for node in nodes:
            try:
                found[node] = cov.read_covariates(
                    entry, "given", scopes[node].grid, [scopes[node]], warnings
                )
            except InputError as error:
                errors.append(error)
        if found:
            return found
    raise errors[0]


def _complete(covariate: Covariate, variables: Mapping[str, RandomVariable]) -> Covariate:
    if (gaps := cov.missing(covariate)).any():
        raise InputError(
            f'given="{covariate.name}" is NaN, infinite or masked in {gaps.sum():,} of '
            f"{len(gaps):,} rows. Fill those in, or leave the covariate out."
        )
    for one in variables.values():
        if one.role == "observed" and len(one.layout.cells) == len(gaps):
            cov.refuse_outcomes([covariate], "given", one.value.ravel()[one.layout.cells])
    return covariate


def with_found(
    given: Mapping[str, Covariate],
    variable: RandomVariable,
    scope: cov.Scope,
    model: ModelAdapter,
    sides: Array | None,
    discover: bool,
) -> Search:
    """An observed node's covariates, with those that the model and its coordinates hold."""
    cells = variable.layout.cells
    if variable.value.size != cells.size:
        return Search(tuple(given.values()))
    outcomes = variable.value.ravel()[cells].astype(float)
    columns = find_columns(scope, model, [variable.name], with_stored=False) if discover else []
    search = usable(columns, np.arange(len(cells)), outcomes)
    found = (one for one in search.covariates if sides is None or not marks_censored(one, sides))
    return merged(list(given.values()), replace(search, covariates=tuple(found)), outcomes[:, 0])


def share_covariates(
    contexts: Contexts, links: Sequence[Membership], variables: Mapping[str, RandomVariable]
) -> Contexts:
    """Give rows their groups and their groups' covariates; then groups what their rows share."""
    contexts = {node: dict(own) for node, own in contexts.items()}
    for link in (link for link in links if (link.groups >= 0).all()):
        own = contexts[link.child]
        for name, covariate in contexts[link.parent].items():
            own.setdefault(name, cov.take_covariate(covariate, link.groups))
        own |= _as_factor(link.groups, variables[link.parent], own)
    for link in reversed(links):
        n_groups = len(variables[link.parent].layout.cells)
        for name, covariate in contexts[link.child].items():
            if (shared := _shared(covariate, link.groups, n_groups)) is not None:
                contexts[link.parent].setdefault(name, shared)
    return contexts


def _as_factor(
    groups: Array, parent: RandomVariable, known: Mapping[str, Covariate]
) -> dict[str, Covariate]:
    """The groups as levels, unless a covariate already is that. A code for them becomes it."""
    count, axis = len(np.unique(groups)), parent.layout.grid.axes[0]
    if not 1 < count <= cov.MAX_LEVEL_SHARE * len(groups):
        return {}
    name = parent.name if axis.automatic or axis.name in known else axis.name
    for one in known.values():
        distinct = np.unique(one.values)
        if len(distinct) == count == np.unique([one.values, groups], axis=1).shape[1]:
            if one.levels is not None:
                return {}
            if distinct[0] in (0, 1) and (np.diff(distinct) == 1).all():
                name = one.name
    labels = tuple(map(str, parent.layout.grid.labels()))
    source = known[name].source if name in known else "graph"
    factor = Covariate(name, groups, labels, in_model=True, source=source, priority=1)
    return {name: cov.take_covariate(factor, np.arange(len(groups)))}


def _shared(covariate: Covariate, groups: Array, n_groups: int) -> Covariate | None:
    """One value for each group, if its rows agree, and the values are more than its name."""
    values, groups = covariate.values[groups >= 0], groups[groups >= 0]
    # The data say nothing of a group with no rows, so any value will do for it.
    by_group = np.full(n_groups, np.sort(values)[len(values) // 2])
    by_group[groups] = values
    is_name = len(covariate.levels or ()) > cov.MAX_LEVEL_SHARE * len(np.unique(groups))
    if is_name or (by_group[groups] != values).any():
        return None
    return replace(covariate, values=by_group)
