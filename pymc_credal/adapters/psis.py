"""Pareto-smoothed importance weights (Vehtari et al., JMLR 2024), through ArviZ."""

import math
from typing import Any

import numpy as np

from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError

#: With fewer draws the tail has under five points, which ArviZ refuses to fit.
_MIN_SMOOTHED_DRAWS = 25


def psis_weights(log_ratios: Any) -> tuple[Array, Array]:
    """Weights (..., draw) proportional to a smoothed `exp(log_ratios)`, and Pareto k (...).

    The weights sum to 1 over the draws. Where no tail can be fitted they are left unsmoothed:
    k is then 0 if the largest ratios are all equal, and infinite if nothing is known.
    """
    from arviz_stats.base import array_stats

    ratios = np.asarray(log_ratios, dtype=np.float64)
    rows = ratios.reshape(-1, ratios.shape[-1])
    largest = rows.max(axis=1, keepdims=True)
    if not np.isfinite(largest).all():
        raise InputError(
            "The importance ratios hold NaN or infinite values, so the draws cannot be "
            "reweighted. Check the fit's log densities."
        )
    log_weights = rows - largest
    n_draws = rows.shape[1]
    n_tail = int(3 * math.sqrt(n_draws)) if n_draws > 225 else max(n_draws // 5, 2)
    flat = (log_weights > -1e-10).sum(axis=1) >= min(n_tail, n_draws)
    pareto_k = np.where(flat, 0.0, np.inf)
    fitted = np.flatnonzero(~flat)
    if fitted.size and n_draws >= _MIN_SMOOTHED_DRAWS:
        with np.errstate(all="ignore"):
            # psislw takes log likelihoods, and negates them.
            smoothed, k = array_stats.psislw(-log_weights[fitted], axis=-1)
        sound = np.isfinite(k) & np.isfinite(smoothed.max(axis=1))
        log_weights[fitted[sound]], pareto_k[fitted[sound]] = smoothed[sound], k[sound]
    weights = np.exp(log_weights, out=log_weights)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights.reshape(ratios.shape), pareto_k.reshape(ratios.shape[:-1])


def pareto_k_threshold(n_draws: int) -> float:
    """The Pareto k above which ArviZ distrusts weights made from this many draws."""
    return min(1 - 1 / math.log10(n_draws), 0.7)
