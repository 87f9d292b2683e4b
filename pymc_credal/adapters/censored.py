"""What `censored=` says of each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError, listing

#: By a label in lower case. The numbers are Bambi's codes.
SIDES = {
    **dict.fromkeys(("none", "false", "f", "no", "n", "0"), 0),
    **dict.fromkeys(("right", "true", "t", "yes", "y", "1"), 1),
    **dict.fromkeys(("left", "-1"), -1),
}


def stated_sides(
    censored: Any,
    n_outcomes: int,
    grid: cov.Grid,
    scopes: Sequence[cov.Scope],
    warnings: list[str],
) -> list[Covariate]:
    """`censored=` as one covariate that holds each row's side, or as none."""
    found = cov.read_covariates(censored, "censored", grid, scopes, warnings)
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
        warnings.append(
            f'censored="{status.name}" was read as true for the censored rows. If it is true for '
            "the events instead, pass its negation."
        )
    sides = np.full(len(known), np.nan)
    sides[known] = np.array([SIDES[label.lower()] for label in labels])[codes]
    return [Covariate(status.name, sides)]


def marks_censored(covariate: Covariate, censoring: Array) -> bool:
    is_censored = censoring.any(axis=1)
    values = np.unique(covariate.values[is_censored])
    # A few censored rows go unseen when their bound lies beyond all draws.
    alike = np.isin(covariate.values, values)
    is_most = is_censored.sum() >= max(5, 0.9 * alike.sum())
    return bool(len(values) <= 2 and not alike.all() and is_most)


def refuse_as_covariate(covariates: Sequence[Covariate], argument: str, censoring: Array) -> None:
    """Whether a row was censored is part of its outcome."""
    for covariate in (one for one in covariates if marks_censored(one, censoring)):
        raise InputError(
            f'{argument}="{covariate.name}" says which rows are censored. That is part of the '
            "outcome, so even a true model would be rejected. Leave it out."
        )
