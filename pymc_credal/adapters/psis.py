"""Pareto-smoothed importance weights (Vehtari et al., JMLR 2024).

These are ArviZ's numbers, which a test confirms. ArviZ fits one observation at a time, and that
would take most of a model check's time, so here all rows are fitted at once.
"""

import math
from typing import Any

import numpy as np
from scipy.special import softmax

from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError

_MIN_TAIL = 5  # points, to fit a tail to


def psis_weights(log_ratios: Any, efficiency: float = 1.0) -> tuple[Array, Array]:
    """Weights (..., draw) proportional to a smoothed `exp(log_ratios)`, and Pareto k (...).

    The weights sum to 1 over the draws. Where no tail can be fitted they are left unsmoothed:
    k is then 0 if the largest ratios are all equal, and infinite if nothing is known.
    `efficiency` is the draws' effective number over their number.
    """
    ratios = np.ascontiguousarray(log_ratios, dtype=np.float64)
    rows = ratios.reshape(-1, ratios.shape[-1])
    largest = rows.max(axis=1, keepdims=True)
    if not np.isfinite(largest).all():
        raise InputError(
            "The importance ratios hold NaN or infinite values, so the draws cannot be "
            "reweighted. Check the fit's log densities."
        )
    weights, n_draws = np.exp(rows - largest), rows.shape[1]
    n_tail = int(3 * math.sqrt(n_draws / efficiency) if n_draws * efficiency > 225 else n_draws / 5)
    flat = (weights > 1 - 1e-10).sum(axis=1) >= min(max(n_tail, 2), n_draws)
    pareto_k = np.where(flat, 0.0, np.inf)
    if n_tail >= _MIN_TAIL:
        top = np.argpartition(weights, -n_tail - 1, axis=1)[:, -n_tail - 1 :]
        top = np.take_along_axis(top, np.take_along_axis(weights, top, 1).argsort(axis=1), 1)
        with np.errstate(all="ignore"):
            smoothed, k = _smooth_tails(np.take_along_axis(weights, top, 1))
        sound = np.flatnonzero(~flat & np.isfinite(k) & np.isfinite(smoothed).all(axis=1))
        weights[sound[:, None], top[sound, 1:]], pareto_k[sound] = smoothed[sound], k[sound]
    weights /= weights.sum(axis=1, keepdims=True)
    return weights.reshape(ratios.shape), pareto_k.reshape(ratios.shape[:-1])


def _smooth_tails(ordered: Array) -> tuple[Array, Array]:
    """Fit a generalised Pareto law to each row's excess over its first, and give its quantiles."""
    excess, count = ordered[:, 1:] - ordered[:, :1], ordered.shape[1] - 1
    # Zhang and Stephens (2009): the posterior mean, on a grid, of the shape over the scale.
    quartile, n_grid = excess[:, [int(count / 4 + 0.5) - 1]], 30 + int(math.sqrt(count))
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(n_grid / np.arange(0.5, n_grid))) / (3 * quartile)
    shapes = _mean_logs(grid, excess)
    posterior = softmax(count * (np.log(-grid / shapes) - shapes - 1), axis=1)
    best = (posterior * grid).sum(axis=1, keepdims=True)
    shape = np.log1p(-best * excess).mean(axis=1, keepdims=True)
    scale = -shape / best
    k = np.where(quartile > excess[:, :1], (count * shape + 5) / (count + 10), np.nan)  # toward 1/2
    quantiles = np.expm1(-k * np.log1p(-np.arange(0.5, count) / count)) / k
    return np.minimum(ordered[:, :1] + scale * quantiles, ordered[:, -1:]), k[:, 0]


def _mean_logs(grid: Array, excess: Array) -> Array:
    """(row, point): the mean of log(1 - point * excess). Products save most of the logarithms."""
    points = np.ascontiguousarray(grid.T)
    totals = np.zeros(points.shape)
    for part in np.array_split(np.ascontiguousarray(excess.T), -(-excess.shape[1] // 16)):
        product = np.ones(totals.shape)
        for column in part:
            product *= 1 - points * column
        totals += np.log(product)
    means: Array = totals.T / excess.shape[1]
    return means


def pareto_k_threshold(n_draws: int) -> float:
    """The Pareto k above which ArviZ distrusts weights made from this many draws."""
    return min(1 - 1 / math.log10(n_draws), 0.7)
