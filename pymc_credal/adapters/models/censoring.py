"""Censoring that a model shows."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.detached import Detached
from pymc_credal.adapters.models.pairing import SharedData
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.simulating import data_of
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError


def declared_sides(
    sources: Sequence[FittedModel], shared: SharedData, scopes: Sequence[cov.Scope]
) -> list[Covariate]:
    """As `stated_sides`, from the first model that censors the one outcome."""
    if len(shared.variables) > 1 or shared.variables[0].data.shape[1] > 1:
        return []
    for source, scope, (outcome, _) in zip(
        sources, scopes, shared.variables[0].versions, strict=True
    ):
        if (sides := _sides(source, outcome.name)) is not None:
            return [Covariate("censored", sides[scope.rows])]
    return []


def _sides(source: FittedModel, name: str) -> Array | None:
    """In the model's order. A limit that holds whatever the outcome is only a point mass."""
    graph = source.model and source.model.graph
    for rv in graph.observed_RVs if graph else ():
        if rv.name == name and type(rv.owner.op).__name__ == "CensoredRV":
            node, values = Detached(graph, rv, np.random.default_rng(0)), data_of(graph, rv)
            if node.needs(bounds := node.dist.owner.inputs[1:3]):
                return None
            lower, upper = (bound[0] for bound in node.constant_or_function(bounds)({}))
            sides = (values >= upper) * 1.0 - (values <= lower)
            is_open = [np.isinf(bound) | (values == bound) for bound in (lower, upper)]
            follows_outcome = any(
                own.all() and (sides == s).any() for s, own in zip((-1, 1), is_open, strict=True)
            )
            return np.ravel(sides) if follows_outcome else None
    return None


def refuse_unmarked(outcomes: Sequence[str]) -> None:
    """Bambi names a censored response after its term, so the omission can be seen."""
    for name in (name for name in outcomes if name.startswith("censored(")):
        raise InputError(
            f'"{name}" is censored, but its draws are not, and the fit does not say which rows '
            "are. Pass the status column with censored=, or the Bambi model with model=."
        )
