"""Which observations are censored: as the user says, as Bambi knows, or as the draws show."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.predictive.pairing import SharedData
from pymc_credal.adapters.predictive.sources import CheckArguments, FittedModel
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError, listing

#: By a label in lower case. The numbers are Bambi's codes.
SIDES = {"none": 0, "false": 0, "0": 0, "right": 1, "true": 1, "1": 1, "left": -1, "-1": -1}
#: Operations that only a distribution function needs.
_CUMULATIVE = re.compile("erf|gammainc|betainc|log1mexp", re.IGNORECASE)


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
        return _stated(arguments.censored, n_outcomes, grid, scopes, notes)
    for source, scope, (outcome, _) in zip(
        sources, scopes, shared.variables[0].versions, strict=True
    ):
        if (sides := _bambi_status(source, outcome.name)) is not None:
            return [Covariate("censored", sides[scope.rows])]
    return []


def _stated(
    censored: Any,
    n_outcomes: int,
    grid: cov.Grid,
    scopes: Sequence[cov.Scope],
    notes: list[str],
) -> list[Covariate]:
    """`censored=` as one covariate that holds each row's side, or as none."""
    found = cov.read_covariates(censored, "censored", grid, scopes, notes)
    if not found:
        return []
    if len(found) > 1 or n_outcomes > 1:
        raise InputError(
            f"censored has {len(found)} column(s) and the check {n_outcomes} outcome(s), but it "
            "takes one of each. Choose the outcome with var_names=, and pass its indicator."
        )
    (status,) = found
    known = ~cov.missing(status)
    values, codes = np.unique(status.values[known], return_inverse=True)
    labels = [f"{v:g}" if status.levels is None else status.levels[v] for v in values]
    if unknown := [label for label in labels if label.lower() not in SIDES]:
        raise InputError(
            f"censored has the values {listing(unknown, 5)}. Pass true for the right-censored "
            'rows, or the labels "none", "left" and "right". Intervals cannot be checked.'
        )
    if "event" in status.name.lower() and not {"none", "right", "left"} & set(labels):
        notes.append(
            f'censored="{status.name}" was read as true for the censored rows. If it is true for '
            "the events instead, pass its negation."
        )
    sides = np.full(len(known), np.nan)
    sides[known] = np.array([SIDES[label.lower()] for label in labels])[codes]
    return [Covariate(status.name, sides)]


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


def refuse_as_covariate(covariates: Sequence[Covariate], argument: str, censoring: Array) -> None:
    """Whether a row was censored is part of its outcome."""
    is_censored = censoring.any(axis=1)
    for covariate in covariates:
        values = np.unique(covariate.values[is_censored])
        # A few censored rows go unseen when their bound lies beyond all draws.
        alike = np.isin(covariate.values, values)
        if len(values) <= 2 and not alike.all() and is_censored.sum() >= max(5, 0.9 * alike.sum()):
            raise InputError(
                f'{argument}="{covariate.name}" says which rows are censored. That is part of the '
                "outcome, so even a true model would be rejected. Leave it out."
            )


def refuse_rows_in_potentials(graph: Any, names: Sequence[str]) -> None:
    """Refuse a model whose likelihood for some rows is a `Potential`, as censored rows' often is.

    Such a term depends on all parameters of the outcome, and on data or a distribution function.
    A prior's does not do both.
    """
    from pytensor.graph import ancestors

    if not graph.potentials:
        return
    free = set(graph.free_RVs)
    lengths = {length for shape in graph.eval_rv_shapes().values() for length in shape}
    for potential in graph.potentials:
        nodes = set(ancestors([potential], blockers=free))
        operations = " ".join(str(node.owner.op) for node in nodes - free if node.owner)
        inputs = (node.eval() for node in nodes if not node.owner and hasattr(node, "ndim"))
        has_rows = any(x.size > 1 and max(x.shape) not in lengths for x in inputs)
        if not (has_rows or _CUMULATIVE.search(operations) or "cens" in potential.name.lower()):
            continue
        for rv in (rv for rv in graph.observed_RVs if rv.name in names):
            if free & set(ancestors([rv], blockers=free)) <= nodes:
                raise InputError(
                    f'model holds part of the likelihood of "{rv.name}" in the Potential '
                    f'"{potential.name}", as for censored rows. The fit then has only the other '
                    "rows, which are no fair sample, so no check of them is valid. Keep all rows "
                    f'in one variable: pm.Censored("{rv.name}", dist, lower=None, '
                    "upper=np.where(event, np.inf, time), observed=time). If the Potential holds "
                    "no rows, leave model= out."
                )
