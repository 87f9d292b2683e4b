"""Censoring that a model shows: in Bambi's response, or in a Potential."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.models.pairing import SharedData
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.potentials import potentials_with_rows
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError


def bambi_sides(
    sources: Sequence[FittedModel], shared: SharedData, scopes: Sequence[cov.Scope]
) -> list[Covariate]:
    """As `stated_sides`, from the first Bambi model with a censored response."""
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
