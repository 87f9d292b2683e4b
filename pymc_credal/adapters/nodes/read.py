"""Fits and their models, as nodes that can be scored given their parents."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.censored import refuse_as_covariate, stated_sides
from pymc_credal.adapters.containers import named_fits
from pymc_credal.adapters.convergence import assess_sampling
from pymc_credal.adapters.detached import Draws, count_of, draws_at
from pymc_credal.adapters.fits import Groups, missing_group, open_fit
from pymc_credal.adapters.fitted_graph import FittedGraph, draws_of
from pymc_credal.adapters.interpreter import quietly
from pymc_credal.adapters.nodes.contexts import (
    Contexts,
    place_given,
    scopes_of,
    share_covariates,
    with_found,
)
from pymc_credal.adapters.nodes.membership import memberships
from pymc_credal.adapters.nodes.variables import RandomVariable, read_variables
from pymc_credal.adapters.potentials import potential_caveats, sharing_parameters
from pymc_credal.adapters.precision import same_values
from pymc_credal.adapters.pymc_models import OF_TRIALS, ModelAdapter, named_models
from pymc_credal.adapters.selection import select_vars
from pymc_credal.backend.lattice import Rounding
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Caveat, Conditional, Covariate, Node
from pymc_credal.errors import InputError, listing


@dataclass(frozen=True)
class NodeArguments:
    """What to read; the fields are the arguments of `check_nodes`."""

    var_names: Any = None
    filter_vars: str | None = None
    given: Any = None
    censored: Any = None
    discover: bool = True


@dataclass(frozen=True)
class LabelledGraph:
    """One model, as the backend takes it, with the names that the result needs."""

    name: str
    nodes: tuple[Node, ...]
    labels: dict[str, Array]  # of each node's rows
    skipped: dict[str, str]  # the reason, by name
    n_draws: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    caveats: tuple[Caveat, ...]
    unused: dict[str, str]  # why, for each column that was found and left out
    coarse: dict[str, Rounding]  # observed nodes whose rounding no continuous law can describe


def read_nodes(
    fits: Any, model: Any, arguments: NodeArguments, options: Options
) -> Iterator[LabelledGraph]:
    named = named_fits(fits, "fits")
    models = named_models(_in_context() if model is None else model, list(named))
    if lacking := [name for name in named if name not in models]:
        raise InputError(f"model lacks {listing(lacking)}. Pass a model for each of the fits.")
    if len(models) > 1:
        _check_same_data(models)
    for name, fit in named.items():
        what = "fits" if len(named) == 1 else f'fit "{name}"'
        with open_fit(fit, what, lone="posterior") as groups:
            graph = _read(name, groups, models[name], arguments, options.rng("nodes"), what)
        yield graph


def _in_context() -> Any:
    import pymc as pm

    if (model := pm.Model.get_context(error_if_none=False)) is None:
        raise InputError("model is missing. Pass model=, or call this inside `with model:`.")
    return model


@quietly()
def _check_same_data(models: Mapping[str, ModelAdapter]) -> None:
    from pymc.backends.arviz import find_observations

    def sorted_data(model: ModelAdapter) -> Array:
        return np.sort(
            np.concatenate([[], *map(np.ravel, find_observations(model.graph).values())])
        )

    (first, ours), *others = ((name, sorted_data(model)) for name, model in models.items())
    for name, theirs in others:
        if ours.shape != theirs.shape or not same_values(ours, theirs):
            raise InputError(
                f'The models "{first}" and "{name}" observe different data, so they are no '
                "rivals. Check them one by one."
            )


@quietly()
def _read(
    name: str,
    groups: Groups,
    model: ModelAdapter,
    arguments: NodeArguments,
    rng: np.random.Generator,
    what: str,
) -> LabelledGraph:
    if "posterior" not in groups:
        raise missing_group("posterior", groups, what)
    if not model.graph.free_RVs:
        raise InputError("model has no free variable. Pass the model that was fitted.")
    draws, sampling = draws_of(model, groups, what), assess_sampling(groups, f'model "{name}"')
    graph = read_graph(name, FittedGraph(*model.unfolded(groups, what), draws), arguments, rng)
    if not graph.nodes:
        reasons = listing((f'"{node}", as {why}' for node, why in graph.skipped.items()), 4)
        raise InputError(f"No node of the model for {what} can be checked: {reasons}.")
    return replace(
        graph,
        warnings=(*sampling.warnings, *graph.warnings),
        notes=(*sampling.notes, *graph.notes),
        caveats=(*sampling.caveats, *graph.caveats),
    )


@quietly()
def read_graph(
    name: str, fitted: FittedGraph, arguments: NodeArguments, rng: np.random.Generator
) -> LabelledGraph:
    model, groups, draws, title = fitted.model, fitted.groups, fitted.draws, f'model "{name}"'
    warnings: list[str] = []
    variables, skipped = read_variables(model.graph, draws, rng)
    names = [*variables, *skipped]
    wanted = select_vars(names, arguments.var_names, arguments.filter_vars, "the model's nodes")
    others = {rv.name for rv in model.graph.observed_RVs if fitted.outcomes} - set(fitted.outcomes)
    wanted = [node for node in wanted if node not in others]
    skipped = {node: reason for node, reason in skipped.items() if node in wanted}

    scopes = scopes_of(model, groups, variables)
    contexts = place_given(arguments.given, variables, scopes, warnings)
    chosen = [variable for variable in variables.values() if variable.name in wanted]
    stated = _stated_sides(arguments.censored, chosen, scopes, warnings)
    unused: dict[str, str] = {}
    for variable in (one for one in variables.values() if one.role == "observed"):
        own = variable.name
        sides = variable.sides(draws) if variable.has_bounds else stated.get(own)
        sides = sides if sides is not None and sides.any() else None
        if sides is not None:
            refuse_as_covariate(list(contexts[own].values()), "given", sides)
        search = with_found(contexts[own], variable, scopes[own], model, sides, arguments.discover)
        contexts[own] = {one.name: one for one in search.covariates}
        unused |= search.unused
    contexts = share_covariates(contexts, list(memberships(variables, draws)), variables)
    nodes = tuple(
        _node(variable, stated.get(variable.name), contexts, draws) for variable in chosen
    )
    labels = {one.name: one.layout.grid.labels()[one.layout.scored] for one in chosen}
    notes = tuple(note for one in chosen for note in one.notes)
    caveats = tuple(_caveats(model, chosen, skipped, title))
    coarse = {one.name: one.rounding for one in chosen if one.rounding and one.rounding.is_coarse}
    return LabelledGraph(
        name,
        nodes,
        labels,
        skipped,
        count_of(draws),
        tuple(dict.fromkeys(warnings)),
        notes,
        caveats,
        unused,
        coarse,
    )


def _caveats(
    model: ModelAdapter, chosen: list[RandomVariable], skipped: Mapping[str, str], title: str
) -> Iterator[Caveat]:
    observed = [rv.name for rv in model.graph.observed_RVs]
    yield from potential_caveats(sharing_parameters(model.graph, observed), title)
    unchecked = [name for name in observed if name in skipped]
    if unchecked and not any(one.role == "observed" for one in chosen):
        yield Caveat(
            f'No data were checked: "{unchecked[0]}" was skipped, as {skipped[unchecked[0]]}. '
            "Give a CustomDist dist= or random=, or use check_model with draws of your own.",
            of_rejection=False,
        )


def _stated_sides(
    censored: Any,
    chosen: list[RandomVariable],
    scopes: Mapping[str, cov.Scope],
    warnings: list[str],
) -> dict[str, Array]:
    """(row, 1) sides by `censored=`, for the one observed node. `pm.Censored` knows its own."""
    observed = [one for one in chosen if one.role == "observed"]
    if censored is None or all(one.has_bounds for one in observed):
        return {}
    count, scope = sum(len(one.layout.series) for one in observed), scopes[observed[0].name]
    found = stated_sides(censored, count, scope.grid, [scope], warnings)
    if not found:
        return {}
    if cov.missing(found[0]).any():
        raise InputError("censored has missing values. Say for every row whether it is censored.")
    return {observed[0].name: found[0].values[:, None]}


def _node(variable: RandomVariable, sides: Array | None, contexts: Contexts, draws: Draws) -> Node:
    variable = variable if sides is None else variable.censored_by(sides[:, 0])
    layout, law = variable.layout, variable.law
    censored = variable.has_bounds or sides is not None
    covariates = [
        cov.take_covariate(one, layout.scored) for one in contexts[variable.name].values()
    ]
    # A process has an order of its own; several of them side by side need their groups given.
    is_one_process = layout.steps is not None and len(np.unique(layout.steps)) == len(layout.steps)
    time_covariates = [Covariate("step", np.asarray(layout.steps, float))] if is_one_process else []
    return Node(
        variable.name,
        variable.role,
        partial(_conditional, variable, draws),
        len(layout.scored),
        layout.series,
        law.n_references,
        upward=law.by_density,
        censored=censored,
        # In a censored row, or given earlier elements, a centre depends on the node's own values.
        has_fitted=not (censored or variable.graph.op.ndim_supp),
        of_trials=type(variable.graph.op).__name__ in OF_TRIALS,
        covariates=tuple(covariates),
        time_covariates=tuple(
            one for one in time_covariates if one.name not in contexts[variable.name]
        ),
    )


def _conditional(
    variable: RandomVariable, draws: Draws, positions: Array, count: int
) -> Conditional:
    found = variable.law.at(draws_at(draws, positions), count)
    centres = np.broadcast_to(found.centres, found.values[:, :1].shape)
    parts = found.values, centres, found.scores, found.references
    return Conditional(*map(variable.layout.arrange, parts))
