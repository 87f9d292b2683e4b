"""Signs that draws are not what they were taken for, from how near they lie to the data.

A model that was fitted to the data predicts them about as well as it predicts its own replicates.
Much better means parameters that the fit does not show. No better than chance means other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_credal.backend.features import Support
from pymc_credal.backend.models.tiles import Piece, Slab, sweep, thin
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive
from pymc_credal.backend.scores import mid_ranks

N_DRAWS = 400  # half of them give the predictions, and the others the replicates
UNUSUAL = 0.05  # of the replicates
BY_CHANCE = 3.0  # standard errors of a correlation
LEAST_VARIANCE = 0.25  # of a count's residual, so that sure predictions do not take over


@dataclass(frozen=True)
class Closeness:
    is_too_close: bool
    follows_data: bool  # residuals rise with the predictions, as under effects that are shrunk
    is_unrelated: bool


def closeness(
    data: Predictive, model: int, supports: Sequence[Support], options: Options
) -> Closeness:
    squares, parts = sweep(partial(_rows, supports), data, [model], options, "Reading")
    n_rows, n_parameters = len(data.observed), data.influences[model].n_parameters
    # Fitted residuals have the variance 1 - h, where replicates have 1 + h.
    leverage = min(n_parameters / n_rows, 0.5)
    fitted = squares[:, 0] * (1 + leverage) / (1 - leverage)
    is_close = fitted < np.quantile(squares[:, 1:], UNUSUAL / len(squares), axis=1)

    rows = np.concatenate(parts, axis=2)
    values, means, other_means, residuals = np.apply_along_axis(mid_ranks, 2, rows)
    is_related = np.abs(_correlation(values, means)) > BY_CHANCE
    # Outliers may turn a fitted line away from the ranks, but not from the residuals themselves.
    falls = np.maximum(_correlation(residuals, means), _correlation(rows[3], rows[1])) < -BY_CHANCE
    means_vary = _correlation(other_means, means) > BY_CHANCE
    return Closeness(
        is_too_close=bool((is_close & is_related).any()),
        follows_data=bool((_correlation(residuals, means) > BY_CHANCE).any()),
        is_unrelated=bool((means_vary & falls & ~is_related).any()),
    )


def _correlation(first: Array, second: Array) -> Array:
    """Of (series, row) arrays, in standard errors."""
    x, y = (one / (np.abs(one).max(axis=1, keepdims=True) + 1e-300) for one in (first, second))
    x, y = (one - one.mean(axis=1, keepdims=True) for one in (x, y))
    return np.asarray(
        (x * y).sum(axis=1) / (x.std(axis=1) * y.std(axis=1) + 1e-30) / x.shape[1] ** 0.5
    )


def _rows(supports: Sequence[Support], slab: Slab) -> Piece:
    """Each (series, data set) sum of squared residuals; and (4, series, row): the data, the mean of
    each half of the draws, and the data's residuals from the second mean."""
    values = slab.beside(thin(slab.draws[0], N_DRAWS))
    half = (1 + values.shape[2]) // 2
    errors = values - values[:, :, -1:]
    unit = np.abs(errors).max(axis=2, keepdims=True) + 1e-150
    errors /= unit
    is_integer = np.array([support.integer for support in supports])[:, None, None]
    floor = np.square(LEAST_VARIANCE**0.5 * is_integer / unit) + 1e-12
    first, second = (
        part.mean(axis=2, keepdims=True) for part in (errors[:, :, 1:half], errors[:, :, half:])
    )
    scales = np.sqrt(errors[:, :, half:].var(axis=2, keepdims=True) + floor)
    residuals = (errors[:, :, :half] - second) / scales
    means = [values[:, :, -1:] + unit * one for one in (first, second)]
    rows = np.stack([values[:, :, :1], *means, residuals[:, :, :1]])[..., 0]
    return np.square(residuals).sum(axis=1), [rows]
