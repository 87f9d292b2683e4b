"""A finding's mend as a term over the check's observations, beside what the model already has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pymc_credal.backend.bases import beyond
from pymc_credal.backend.estimates.moves import Term, UntoldError
from pymc_credal.backend.models.absorption import FEW_LEVELS
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.records import Array, Covariate, Predictive
from pymc_credal.faults import columns
from pymc_credal.faults.record import Mended

VAGUE = 30  # times its fitted size: the prior sd of a coefficient that a refit would leave free
MAX_VALUES = 2**24  # of a term's columns; past this only its fitted sum is refitted

OTHER_ROWS = "its rows are not those of the check"


@dataclass(frozen=True)
class Placed:
    series: int
    term: Term


def place(found: Mended, check: ModelCheck, known: Mapping[str, Array]) -> Placed:
    """`known` holds the model's own columns along each covariate."""
    site = found.site
    series, matrix = _series(found, check), found.mend.columns
    # A few coefficients are left free, and many are shrunk as the mend shrinks them.
    is_few = matrix.shape[1] <= columns.N_FEW and site.views[0].kind.along != "curve"
    sd = VAGUE * max(np.abs(found.coefficients).max(), found.scatter) if is_few else found.scatter
    if len(check.observed) * matrix.shape[1] > MAX_VALUES:
        matrix, sd = found.term[:, None], VAGUE
    if len(matrix) < len(check.observed):
        matrix = matrix[_nearest(site.along, covariates_of(check.data), len(check.observed))]
    own = [known[name] for name in site.about if name in known]
    # A curve, or a slope for each group, holds the model's line once more. That stays the model's.
    if own and found.mend.columns.shape[1] > 1 and site.fault.topic == "mean":
        rest = beyond(matrix, own)
        matrix = matrix if rest is None else rest.astype(float)
    return Placed(series, Term(matrix, np.full(matrix.shape[1], sd)))


def among_effects(found: Mended) -> tuple[Array, Array]:
    """The (effect,) term, and the (effect, column) lines that the model has for those effects."""
    site, subject, term = found.site, found.site.subject, found.term
    lines = {one.about: one.matrix for one in subject.directions}
    if found.mend.columns.shape[1] > 1 and (own := lines.get(site.about[:1])) is not None:
        term = term - own @ np.linalg.lstsq(own, term)[0]
    level = np.ones((len(term), int(bool(site.about))))
    return term, np.hstack([level, *lines.values()])


def covariates_of(data: Predictive) -> dict[str, Covariate]:
    return {one.name: one for one in (*data.time_covariates, *data.covariates)}


def known_columns(check: ModelCheck, weights: Array) -> dict[str, Array]:
    """By covariate, the lines, squares and few levels that the fit has, each (row, column)."""
    covariates, found = covariates_of(check.data), {}
    held = {(one.kind, *one.about) for one in check.test(weights).absorption.directions}
    for name, covariate in covariates.items():
        parts = []
        if ("levels", name) in held or (covariate.in_model and covariate.levels is not None):
            if len(np.unique(covariate.values)) <= FEW_LEVELS:
                parts.append(columns.centred(columns.indicators(covariate)[0])[:, 1:])
        elif covariate.levels is None:
            x = columns.line(covariate.values)[0]
            parts += [x] * (("line", name) in held or covariate.in_model)
            parts += [np.square(x) - 1] * (("parabola", name) in held)
        if parts:
            found[name] = np.column_stack(parts)
    return found


def _series(found: Mended, check: ModelCheck) -> int:
    """A node has rows and names of its own, so the data themselves say which outcome it is."""
    subject, observed = found.site.subject, check.observed
    if subject.rows.max() >= len(observed):
        raise UntoldError(OTHER_ROWS)
    is_same = np.isclose(observed[subject.rows], subject.scores.values[:, None], 1e-5, 0).all(0)
    is_named = np.array(check.outcomes) == subject.name
    if not is_same.any():
        raise UntoldError(OTHER_ROWS)
    return int((is_same * (1 + is_named)).argmax())


def _nearest(along: Sequence[Covariate], covariates: Mapping[str, Covariate], count: int) -> Array:
    """For each row, the most alike among the sample that the mend was fitted to."""
    if not along:
        return np.zeros(count, int)
    if any(one.name not in covariates for one in along):
        raise UntoldError(OTHER_ROWS)
    units = [1e-3 if one.levels is not None else np.ptp(one.values) or 1 for one in along]
    sample, first = np.unique(
        np.column_stack([one.values for one in along]) / units, axis=0, return_index=True
    )
    rows = np.column_stack([covariates[one.name].values for one in along]) / units
    return np.asarray(first[KDTree(sample).query(rows)[1]])
