"""Which observations are censored: as the user says, as Bambi knows, or as the draws show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.censored import stated_sides
from pymc_credal.adapters.potentials import potentials_with_rows
from pymc_credal.adapters.predictive.pairing import SharedData
from pymc_credal.adapters.predictive.sources import CheckArguments, FittedModel
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError


def read_status(
    arguments: CheckArguments,
    sources: Sequence[FittedModel],
    shared: SharedData,
    n_outcomes: int,
    grid: cov.Grid,
    scopes: Sequence[cov.Scope],
    notes: list[str],
) -> list[Covariate]:
    """The side on which each row is censored, by `censored=` or by a Bambi model."""
    if arguments.censored is not None or shared.unseen or arguments.group == "predictions":
        return stated_sides(arguments.censored, n_outcomes, grid, scopes, notes)
    for source, scope, (outcome, _) in zip(
        sources, scopes, shared.variables[0].versions, strict=True
    ):
        if (sides := _bambi_status(source, outcome.name)) is not None:
            return [Covariate("censored", sides[scope.rows])]
    return []


def _bambi_status(source: FittedModel, name: str) -> Array | None:
    """The sides of a ``censored()`` response, in the model's order: Bambi draws it uncensored."""
    if source.model is None or source.model.bambi is None:
        return None
    for rv in source.model.graph.observed_RVs:
        if rv.name == name and type(rv.owner.op).__name__ == "CensoredRV":
            lower, upper = (np.isfinite(bound.eval()) for bound in rv.owner.inputs[1:3])
            return np.asarray(upper.astype(float) - lower)
    return None


def refuse_unmarked(outcomes: Sequence[str]) -> None:
    """Bambi names a censored response after its term, so the omission can be seen."""
    for name in (name for name in outcomes if name.startswith("censored(")):
        raise InputError(
            f'"{name}" is censored, but its draws are not, and the fit does not say which rows '
            "are. Pass the status column with censored=, or the Bambi model with model=."
        )


def refuse_rows_in_potentials(graph: Any, names: Sequence[str]) -> None:
    for potential, rv in (pair for pair in potentials_with_rows(graph) if pair[1].name in names):
        raise InputError(
            f'model holds part of the likelihood of "{rv.name}" in the Potential '
            f'"{potential.name}", as for censored rows. The fit then has only the other '
            "rows, which are no fair sample, so no check of them is valid. Keep all rows "
            f'in one variable: pm.Censored("{rv.name}", dist, lower=None, '
            "upper=np.where(event, np.inf, time), observed=time). If the Potential holds "
            "no rows, leave model= out."
        )
