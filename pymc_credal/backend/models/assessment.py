"""What a model's draws show about themselves: dependence and leverage."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pymc_credal.backend.models.regimes import Assessment, psis_works
from pymc_credal.backend.models.tiles import MAX_DRAWS, Piece, Slab, sweep, thin
from pymc_credal.backend.neighbours import Neighbourhood, products
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive

N_DRAWS = 400  # in which dependence is looked for
N_SERIES = 4  # likewise, of the outcomes
CLEAR = 4  # standard errors, for the draws to count as dependent


@dataclass(frozen=True)
class Summary:
    """One pass over a model's draws. Scores are the draws, standardised for each observation."""

    gram: Array  # (series, draw, draw): scores of the first half of the draws by the second's
    n_varying: Array  # (series,): observations whose draws vary
    scores: Array  # (row, series, draw) for the rows that have neighbours
    #: (observation, 4) under leave-one-out: the variance of the log weights, the noise that
    #: they add to a mean, the squared residual, and its product with the shift of the mean.
    left_out: Array


def assess(data: Predictive, model: int, near: Neighbourhood, options: Options) -> Assessment:
    influence = data.influences[model]
    if influence.whole or not influence.n_parameters:
        return Assessment(influence.whole)
    weighted = psis_works(influence)
    summary = _summarise(data, model, near, weighted, options)
    dependent = partial(_looks_dependent, summary, near)
    if not weighted:
        found = Assessment(dependent(influence.n_parameters))
    else:
        variance, noise, squares, pulled = summary.left_out.T
        # Leaving an observation out moves its mean by its residual times the share of its variance
        # that the parameters cause. Doubled, that sum bounds the correlation they can explain.
        shared = 2 * max(pulled.sum(), 0) / np.clip(squares.mean(), 1e-3, 1) + 2
        found = Assessment(
            dependent(min(shared, influence.n_parameters)), *_leverage(variance, noise, squares)
        )
    return found if found.dependent else replace(found, pulls=_pulls(summary, near))


def _pulls(summary: Summary, near: Neighbourhood) -> dict[str, float]:
    """The parameters make neighbours' draws as alike as they make their residuals unlike."""
    scores = summary.scores.reshape(len(summary.scores), -1) if near.near else summary.scores
    return {
        one.name: max(float(products(one, scores).mean()), 0) / one.pairs.shape[1] ** 0.5
        for one in near.near
        if one.in_time and one.pairs.size
    }


def is_plainly_dependent(
    data: Predictive, model: int, near: Neighbourhood, options: Options
) -> bool:
    """Whether forecasts share more noise between cases than a few parameters would give them."""
    return _looks_dependent(
        _summarise(data, model, near, False, options), near, len(data.observed) ** 0.5
    )


def _leverage(variance: Array, noise: Array, squares: Array) -> tuple[float, Array]:
    """The mean leverage, and how much each observation inflates the variance of a sum."""
    # In a normal linear model, a point of leverage h has a mean variance of h - h² / 2.
    capped = np.minimum(variance, 0.5)
    leverage = min(1 - float(np.sqrt(1 - 2 * capped.mean())), 0.9)
    # Left-out residuals are correlated, which adds at most h / (1 - h) to a sum's variance.
    # An observation's part in that follows its own leverage, which a large residual overstates.
    own = np.minimum(variance / np.maximum(squares, 1), 0.5)
    correlation = leverage / (1 - leverage) * own / max(own.mean(), 1e-30)
    return leverage, (1 + correlation) * (1 + 2 * noise)


def _looks_dependent(summary: Summary, near: Neighbourhood, shared: float) -> bool:
    """Whether the draws are more correlated than `shared` parameters can explain.

    Each parameter adds one direction of correlation, and at most doubles the variance along it.
    """
    half = summary.gram.shape[1]
    # One correlation from each half of the draws: their product is unbiased, even along a chain.
    squares = np.square(summary.gram).sum(axis=(1, 2)) / half**2 - summary.n_varying
    if (squares > shared + CLEAR * np.sqrt(2) * summary.n_varying / half).any():
        return True
    # Weak dependence is lost in that sum, but still shifts the views that look along it.
    scores = summary.scores.reshape(len(summary.scores), len(summary.gram) * 2 * half)
    for neighbours in (*near.near, *near.grouped):
        if count := neighbours.pairs.shape[1]:
            totals = products(neighbours, scores).reshape(len(summary.gram), -1)
            error = totals.std(axis=1) / np.sqrt(2 * half)
            pairs_per_row = max(count / len(np.unique(neighbours.pairs)), 1)
            if (np.abs(totals.mean(axis=1)) > pairs_per_row * shared + CLEAR * error).any():
                return True
    return False


def _summarise(
    data: Predictive, model: int, near: Neighbourhood, weighted: bool, options: Options
) -> Summary:
    totals, parts = sweep(
        _summarise_slab, data, [model], options, "Reading", by_row=[near.rows], weighted=weighted
    )
    return Summary(*totals, *(np.concatenate(column) for column in zip(*parts, strict=True)))


def _summarise_slab(slab: Slab, has_neighbours: Array) -> Piece:
    count = min(N_DRAWS, len(slab.draws[0]) // 2 * 2)
    some = _errors(slab, count)
    first, second = (_standardised(half) for half in np.split(some, 2, axis=2))
    n_varying = (first.any(axis=2) & second.any(axis=2)).sum(axis=1)
    gram = (first.swapaxes(1, 2) @ second).astype(np.float64)
    scores = np.concatenate([first, second], axis=2)[:, has_neighbours].swapaxes(0, 1)
    left_out = _left_out(some, slab.weights[0]) if slab.weights else np.zeros((0, 4))
    return [gram, n_varying], [(scores, left_out)]


def standard_draws(slab: Slab, count: int) -> Array:
    """(series, observation, draw), for a few of the series."""
    return _standardised(_errors(slab, count))


def _errors(slab: Slab, count: int) -> Array:
    """Draws less the observed value, and at most 1, so that float32 will do."""
    values = thin(slab.beside(thin(slab.draws[0], count)), N_SERIES)
    errors = values[:, :, 1:] - values[:, :, :1]
    return np.asarray(errors / (np.abs(errors).max(axis=2, keepdims=True) + 1e-300), np.float32)


def _standardised(values: Array) -> Array:
    """Mean 0 and variance 1 along the last axis, with far values drawn in; 0 if constant."""
    scaled = values - values[..., :1]
    scaled -= scaled.mean(axis=-1, keepdims=True)
    reach = 3 * np.abs(scaled).mean(axis=-1, keepdims=True)
    np.clip(scaled, -reach, reach, out=scaled)
    scaled -= scaled.mean(axis=-1, keepdims=True)
    scores: Array = scaled / (np.sqrt(np.square(scaled).mean(axis=-1, keepdims=True)) + 1e-20)
    return scores


def _left_out(errors: Array, all_weights: Array) -> Array:
    """The columns of `Summary.left_out`, from (series, observation, draw) draws less the data."""
    # Uneven weights leave fewer effective draws to centre the features than the null assumes.
    uneven = 2 * np.einsum("si,si->i", all_weights, all_weights, dtype=np.float64)
    noise = np.maximum(np.minimum(uneven, 0.5) - 2 / min(len(all_weights), MAX_DRAWS), 0)

    weights = thin(all_weights, errors.shape[2]).T + np.float32(1e-30)
    variance = np.log(weights).var(axis=1)
    spread = errors.var(axis=2) + 1e-6
    inside, outside = errors.mean(axis=2), (errors * weights).sum(axis=2) / weights.sum(axis=1)
    squares, pulled = outside * inside / spread, (outside - inside) * inside / spread
    return np.stack([variance, noise, np.minimum(squares, 9).mean(axis=0), pulled.sum(axis=0)], 1)
