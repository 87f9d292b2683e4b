"""Which columns a fit evidently holds, when there is no model to ask.

The draws follow such a column, and the residuals do not. A column that was made from the outcome
may pass the first test, since the outcome follows the covariates, but then it fails the second.
"""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.bases import contexts
from pymc_credal.backend.models.absorption import least_ratio
from pymc_credal.backend.models.assessment import N_SERIES, standard_draws
from pymc_credal.backend.models.tiles import MAX_DRAWS, Piece, Slab, sweep, thin
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Covariate, Predictive

UNRELATED = 2.5  # standard errors, within which the residuals do not follow a column


def held_as(
    data: Predictive, model: int, columns: Sequence[Covariate], options: Options
) -> list[set[str]]:
    """Whether the model holds each column as a "line", as "levels", as both or not at all."""
    bases = [
        (place, "line" if one.trend.size else "levels", one.trend if one.trend.size else one.detail)
        for place, column in enumerate(columns)
        for one in contexts(column, options.rng("bases"))
    ]
    found: list[set[str]] = [set() for _ in columns]
    if not bases:
        return found
    matrices = [matrix for *_, matrix in bases]
    sums = sweep(_sums, data, [model], options, "Reading", by_row=matrices)[0]
    for (place, kind, matrix), draws, residuals, variances in zip(
        bases, sums[::3], sums[1::3], sums[2::3], strict=True
    ):
        ratios = np.square(draws).mean(axis=2).sum(axis=0) / np.square(matrix).sum()
        is_followed = (ratios > least_ratio(draws.shape[2])).any()
        # A fit zeroes one weighting of its residuals, which depends on its family.
        sizes = np.square(residuals).sum(axis=0) / (variances.sum(axis=0) + 1e-300)
        bound = 1 + (UNRELATED**2 - 1) / matrix.shape[1] ** 0.5
        if is_followed and (sizes.min(axis=1) < bound).all():
            found[place].add(kind)
    return found


def _sums(slab: Slab, *matrices: Array) -> Piece:
    """For each matrix: (column, series, draw) sums, and (column, series, weighting) ones, twice."""
    scores = standard_draws(slab, MAX_DRAWS)
    values = thin(slab.beside(thin(slab.draws[0], MAX_DRAWS)), N_SERIES).clip(-1e70, 1e70)
    errors = values[:, :, 0] - values[:, :, 1:].mean(axis=2)
    ranks = (values[:, :, 1:] < values[:, :, :1]).mean(axis=2)
    ranks -= (values[:, :, 1:] > values[:, :, :1]).mean(axis=2)
    residuals = np.stack([errors, errors / (values[:, :, 1:].std(axis=2) + 1e-70), ranks], axis=2)
    return [
        np.tensordot(left, right, (0, 1)).astype(np.float64)
        for matrix in matrices
        for left, right in [(matrix, scores), (matrix, residuals), (matrix**2, residuals**2)]
    ], []
