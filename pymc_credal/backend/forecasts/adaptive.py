"""Is the truth in each case's set? These are the bets against it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pymc_credal.backend.bases import Context
from pymc_credal.backend.forecasts.betting import IMPOSSIBLE, Game, Strategy
from pymc_credal.backend.forecasts.records import Forecasts
from pymc_credal.backend.forecasts.sets import CredalSets
from pymc_credal.backend.forecasts.views import N_BINS, basis_of, bins_of, cells_of, contexts_of
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, View

FIXED_STAKES = (-0.5, -0.25, -0.1, 0.1, 0.25, 0.5)
LEARNED_STAKES = (0.25, 0.5, 1.0)
NEGLIGIBLE = 1e-6  # a chance that no data set of a usual size can tell from 0
#: Against a tolerance t, the best stake on labels of no chance that occur at the rate r is about
#: log(r / t). Small ones give the tightest widening, and large ones the most evidence.
IMPOSSIBLE_STAKES = (0.1, 0.3, 1.0, 3.0)
#: Tolerances at which bets against the lower bounds take aim. Each leaves alone the bounds that
#: are broken by less, which would swamp those that are broken most.
AIMS = (0.0, 0.25, 0.6)
LOWER, UPPER = View("lower bound", share=0.5), View("upper bound", share=0.5)


def class_game(sets: CredalSets, data: Forecasts, options: Options) -> Game:
    """Bets on the labels of `data`, against these sets."""
    mean, labels = sets.centre, data.labels
    # A bet that stakes much on a rounded 0 is dear, since its chance may be far larger.
    logs = np.log(np.maximum(mean, max(NEGLIGIBLE, 4 * data.rounding)))
    classes, confidence = np.divmod(cells_of(mean), 2 * N_BINS)
    coarse = confidence % N_BINS // 4

    def learned(view: View, learn: partial[Array]) -> Strategy:
        return Strategy(view, LEARNED_STAKES, learn)

    strategies = [
        Strategy(View("sharpness", share=2), FIXED_STAKES, logs),
        learned(View("class"), partial(_learn_cells, classes, mean, labels)),
        learned(View("confidence"), partial(_learn_cells, confidence // 2, mean, labels)),
        learned(
            View("probability", "class"),
            partial(_learn_cells, classes * (N_BINS // 4) + coarse, mean, labels),
        ),
        # Bets that follow the mean are dear where one member strays. These follow the bounds.
        learned(UPPER, partial(_learn_too_often, bins_of(sets.upper) // 2, sets.upper, labels)),
        *_against_lower(bins_of(sets.lower) // 2, sets.lower, labels, AIMS),
        *_against_lower(classes, sets.lower, labels, AIMS[1:2]),
    ]
    if (negligible := sets.upper <= NEGLIGIBLE).any():
        strategies.append(Strategy(IMPOSSIBLE, IMPOSSIBLE_STAKES, negligible.astype(float)))
    for context in contexts_of(data.covariates, options):
        strategies += [
            learned(View("class", context.name), partial(_learn_classes, context, mean, labels)),
            learned(
                View("sharpness", context.name), partial(_learn_slope, context, logs, mean, labels)
            ),
        ]
    ruled_out = sets.upper == 0
    return Game(
        sets, labels, strategies, data.units, options, ruled_out if ruled_out.any() else None
    )


def range_strategies(
    chances: Array, scores: Array, labels: Array, contexts: Sequence[Context]
) -> list[Strategy]:
    """Bets on ordered ranges of a number, which have these (range,) chances and normal scores."""
    shape = len(labels), len(chances)
    base, ranges = np.broadcast_to(chances, shape), np.broadcast_to(np.arange(shape[1]), shape)
    location, spread = np.broadcast_to(scores, shape), np.broadcast_to(scores**2 / 2, shape)
    strategies = [
        Strategy(View("location", share=2), FIXED_STAKES, location),
        Strategy(View("spread", share=2), FIXED_STAKES, spread),
        Strategy(View("shape"), LEARNED_STAKES, partial(_learn_cells, ranges, base, labels)),
        *_against_lower(ranges, base, labels, AIMS),
    ]
    return strategies + [
        Strategy(
            View(aspect, context.name),
            LEARNED_STAKES,
            partial(_learn_slope, context, values, base, labels),
        )
        for context in contexts
        for aspect, values in (("mean", location), ("spread", spread))
    ]


def _against_lower(
    cells: Array, lower: Array, labels: Array, aims: Sequence[float]
) -> list[Strategy]:
    return [
        Strategy(LOWER, LEARNED_STAKES[::2], partial(_learn_too_seldom, cells, lower, aim, labels))
        for aim in aims
    ]


def _learn_too_seldom(cells: Array, lower: Array, aim: float, labels: Array, seen: Array) -> Array:
    bets: Array = np.minimum(_steps(cells, (1 - aim) * lower, labels, seen), 0)[cells]
    return bets


def _learn_too_often(cells: Array, upper: Array, labels: Array, seen: Array) -> Array:
    bets: Array = np.maximum(_steps(cells, upper, labels, seen), 0)[cells]
    return bets


def _learn_cells(cells: Array, mean: Array, labels: Array, seen: Array) -> Array:
    bets: Array = _steps(cells, mean, labels, seen)[cells]
    return bets


def _steps(cells: Array, chances: Array, labels: Array, seen: Array) -> Array:
    """(cell,): a log bet on each cell, from how often the seen labels fell in it."""
    size, codes, chances = cells.max() + 1, cells[seen].ravel(), chances[seen].ravel()
    expected = np.bincount(codes, chances, size)
    observed = np.bincount(cells[seen, labels[seen]], minlength=size)
    variance = np.bincount(codes, chances * (1 - chances), size)
    # Pooling the two variances keeps the step modest for a class that was given no chance.
    return _shrunk(observed - expected, variance + np.abs(observed - expected) / 4)


def _shrunk(excess: Array, variance: Array) -> Array:
    # A Newton step, shrunk to nothing where the excess is within one standard error.
    step: Array = excess / (variance + 2) * np.maximum(1 - variance / (excess**2 + 1e-12), 0)
    return step


def _learn_classes(context: Context, mean: Array, labels: Array, seen: Array) -> Array:
    basis, residuals = basis_of(context), -mean[seen]
    residuals[np.arange(len(residuals)), labels[seen]] += 1
    variance = np.square(basis[seen]).T @ (mean[seen] * (1 - mean[seen]))
    bets: Array = basis @ _shrunk(basis[seen].T @ residuals, variance)
    return bets


def _learn_slope(context: Context, values: Array, mean: Array, labels: Array, seen: Array) -> Array:
    basis, centred = basis_of(context), values - (mean * values).sum(axis=1, keepdims=True)
    variance = np.square(basis[seen]).T @ (mean * np.square(centred)).sum(axis=1)[seen]
    slopes = basis @ _shrunk(basis[seen].T @ centred[seen, labels[seen]], variance)
    bets: Array = slopes[:, None] * centred
    return bets
