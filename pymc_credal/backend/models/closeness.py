"""Signs that draws are not what they were taken for, from how near they lie to the data.

A model that was fitted to the data predicts them about as well as it predicts its own replicates.
Much better means parameters that the fit does not show. No better than chance means other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_credal.backend import scores
from pymc_credal.backend.features import Support
from pymc_credal.backend.models.tiles import Piece, Slab, sweep, thin
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Predictive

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
    sums = sweep(partial(_sums, supports), data, [model], options, "Reading")[0]
    n_rows, n_parameters = len(data.observed), data.influences[model].n_parameters
    squares, x, xx, xm, m, mm, r, rm = sums / n_rows
    # Fitted residuals have the variance 1 - h, where replicates have 1 + h.
    leverage = min(n_parameters / n_rows, 0.5)
    fitted = squares[:, 0] * (1 + leverage) / (1 - leverage)
    correlations = (xm - x * m) / np.sqrt(np.maximum((xx - x * x) * (mm - m * m), 1e-12))
    seen, expected = correlations[:, 0], correlations[:, 1:]
    least = np.minimum(expected.min(axis=1), expected.mean(axis=1) / 2)
    is_related = np.abs(seen) >= BY_CHANCE / np.sqrt(n_rows)
    is_close = fitted < np.quantile(squares[:, 1:], UNUSUAL / len(squares), axis=1)
    slopes = rm - r * m
    return Closeness(
        is_too_close=bool((is_close & is_related).any()),
        follows_data=bool((slopes[:, 0] > slopes[:, 1:].max(axis=1)).any()),
        is_unrelated=bool(((seen < least) & ~is_related & (least > 0)).any()),
    )


def _sums(supports: Sequence[Support], slab: Slab) -> Piece:
    """(8, series, data set): moments of residuals r, and of the codes of values x and means m."""
    values = slab.beside(thin(slab.draws[0], N_DRAWS))
    half = (1 + values.shape[2]) // 2
    found = []
    for own, support in zip(values, supports, strict=True):
        assert support.cuts is not None
        errors = own - own[:, -1:]
        unit = np.abs(errors).max(axis=1, keepdims=True) + 1e-150
        errors /= unit
        floor = np.square(LEAST_VARIANCE**0.5 * support.integer / unit) + 1e-12
        variances = errors[:, half:].var(axis=1, keepdims=True) + floor
        r = (errors[:, :half] - errors[:, half:].mean(axis=1, keepdims=True)) / np.sqrt(variances)
        codes = scores.count_reached(support.cuts, own).astype(float)
        x, m = np.broadcast_arrays(codes[:, :half], codes[:, half:].mean(axis=1, keepdims=True))
        found.append(np.sum([r * r, x, x * x, x * m, m, m * m, r, r * m], axis=1))
    return np.stack(found, axis=1), []
