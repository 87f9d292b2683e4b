"""Is the truth in each case's set? Bet against it, and turn the winnings into a p-value.

For positive bets b(case, class) fixed before the labels that they are scored on, the product of
b(label) / max over members of E b has mean at most 1 under the null, at any sample size.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import logsumexp, ndtr

from pymc_credal.backend import scores
from pymc_credal.backend.contexts import Context
from pymc_credal.backend.forecasts.constant import contexts_of
from pymc_credal.backend.forecasts.views import N_BINS, Ensemble, basis_of, cells_of
from pymc_credal.backend.models.tiles import MAX_DRAWS, Piece, Slab, sweep, thin
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import (
    FITTED,
    Array,
    Covariate,
    Forecasts,
    Predictive,
    Verdict,
    View,
)
from pymc_credal.backend.stacking import stacking_weights
from pymc_credal.errors import SolverError
from pymc_credal.progress import track

FIXED_STAKES = (-0.5, -0.25, -0.1, 0.1, 0.25, 0.5)
LEARNED_STAKES = (0.25, 0.5, 1.0)
MIN_P_VALUE = 1e-300
#: For regression, the class of each score code, and the normal score of each class.
CLASS_OF_CODE = np.clip((np.arange(scores.N_CODES) - 4) // 4, 0, 13)
CLASS_SCORES = np.bincount(CLASS_OF_CODE, scores.SCORES) / np.bincount(CLASS_OF_CODE)

#: Gives log bets (case, class) for all cases, having seen the labels of the masked cases only.
Learner = Callable[[Array], Array]


def bet_on_classes(data: Forecasts, options: Options) -> Verdict:
    n_members = data.probabilities.shape[1]
    mean = Ensemble(data.probabilities).mixture(np.full(n_members, 1 / n_members))
    logs, cells = np.log(np.maximum(mean, 1e-6)), cells_of(mean)
    learners: list[tuple[View, Learner]] = [
        (view, partial(_learn_cells, codes, mean, data.labels))
        for view, codes in [
            (View("class"), cells // (2 * N_BINS)),
            (View("confidence"), cells % (2 * N_BINS) // 2),
            (View("probability", "class"), cells // (2 * N_BINS) * 8 + cells % N_BINS // 4),
        ]
    ]
    for context in contexts_of(data.covariates, options):
        learners += [
            (View("class", context.name), partial(_learn_classes, context, mean, data.labels)),
            (
                View("sharpness", context.name),
                partial(_learn_slope, context, logs, mean, data.labels),
            ),
        ]
    return _play(data, [(View("sharpness", share=2), logs)], learners, options)


def bet_on_scores(data: Forecasts, options: Options) -> Verdict:
    """Bet on regression forecasts that `discretise` has made."""
    edges = np.r_[-np.inf, (CLASS_SCORES[1:] + CLASS_SCORES[:-1]) / 2, np.inf]
    # The bets may not depend on which value is the observed one, so they ignore the members.
    base = np.broadcast_to(np.diff(ndtr(edges)), data.probabilities[:, 0].shape)
    location = np.broadcast_to(CLASS_SCORES, base.shape)
    fixed = [
        (View("location", share=2), location),
        (View("spread", share=2), np.square(location) / 2),
    ]
    classes = np.broadcast_to(np.arange(base.shape[1]), base.shape)
    learners: list[tuple[View, Learner]] = [
        (View("shape"), partial(_learn_cells, classes, base, data.labels))
    ]
    for context in contexts_of(data.covariates, options):
        learners += [
            (View(kind, context.name), partial(_learn_slope, context, values, base, data.labels))
            for kind, (_, values) in zip(("mean", "spread"), fixed, strict=True)
        ]
    return _play(data, fixed, learners, options)


def discretise(data: Predictive, options: Options) -> Forecasts:
    """Turn draws into chances of ranges of the pooled normal score.

    Each member's chances count the observed value as one more draw. That keeps the mean of a bet
    at most 1 however few the draws are, as in conformal prediction.
    """
    parts = sweep(_discretise, data, range(len(data.draws)), options, "Ranking")[1]
    chances, labels, fitted = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Forecasts(chances, labels, (Covariate(FITTED, fitted), *data.covariates))


def _discretise(slab: Slab) -> Piece:
    members = [thin(draws, MAX_DRAWS) for draws in slab.draws]
    values = slab.beside(np.concatenate(members))[0]
    classes = CLASS_OF_CODE[
        scores.code_of(np.add(*scores.rank_ranges(values)) / 2 / values.shape[1])
    ]
    ends = 1 + np.cumsum([len(draws) for draws in members])
    cells = classes + len(CLASS_SCORES) * np.arange(len(values))[:, None]
    counts = [
        np.bincount(
            np.r_[cells[:, 0], cells[:, draws].ravel()], minlength=len(values) * len(CLASS_SCORES)
        )
        for draws in map(slice, np.r_[1, ends], ends)
    ]
    table = np.stack([count.reshape(len(values), -1) for count in counts], axis=1)
    fitted = np.quantile(values, [0.25, 0.5, 0.75], axis=1).mean(axis=0)
    return 0, [(table / table.sum(axis=2, keepdims=True), classes[:, 0], fitted)]


def _play(
    data: Forecasts,
    fixed: Sequence[tuple[View, Array]],
    learners: Sequence[tuple[View, Learner]],
    options: Options,
) -> Verdict:
    ensemble, cases = Ensemble(data.probabilities), np.arange(len(data.labels))
    slack = np.finfo(data.probabilities.dtype).eps * 4  # so that rounding never wins a bet

    def winnings(log_bets: Array) -> Array:
        log_bets = log_bets - log_bets.max(axis=1, keepdims=True)
        price = ensemble.expect(np.exp(log_bets)).max(axis=1)
        gains: Array = log_bets[cases, data.labels] - np.log(price) - slack
        return gains

    logs: dict[View, list[float]] = {}
    for view, log_bets in fixed:
        logs[view] = [winnings(stake * log_bets).sum() for stake in FIXED_STAKES]
    first = options.rng("halves").permutation(len(cases)) < len(cases) / 2
    for view, learn in track(learners, len(learners), options.label("Betting")):
        # Each half is scored with what the other taught. The two are averaged, never multiplied.
        log_bets = np.clip(np.where(first[:, None], learn(~first), learn(first)), -4, 4)
        for stake in LEARNED_STAKES:
            gains = winnings(stake * log_bets)
            logs.setdefault(view, []).extend([gains[first].sum(), gains[~first].sum()])

    by_view = np.array([logsumexp(values) - np.log(len(values)) for values in logs.values()])
    if not np.isfinite(by_view).all():
        raise SolverError("An e-value is NaN or inf, so there is no p-value.")
    shares = np.array([view.share for view in logs])
    weighted = by_view + np.log(shares / shares.sum())
    log_e = float(logsumexp(weighted))
    return Verdict(
        p_value=max(float(np.exp(-max(log_e, 0))), MIN_P_VALUE),
        statistic=log_e,
        null=np.zeros(0),
        min_p_value=MIN_P_VALUE,
        views=tuple(logs),
        view_p_values=np.maximum(np.exp(-np.maximum(weighted, 0)), MIN_P_VALUE),
        view_statistics=by_view,
        weights=stacking_weights(ensemble.of_class(data.labels)),
    )


def _shrunk(excess: Array, variance: Array) -> Array:
    # A Newton step, shrunk to nothing where the excess is within one standard error.
    step: Array = excess / (variance + 2) * np.maximum(1 - variance / (excess**2 + 1e-12), 0)
    return step


def _learn_cells(cells: Array, mean: Array, labels: Array, seen: Array) -> Array:
    size = cells.max() + 1
    expected = np.bincount(cells[seen].ravel(), mean[seen].ravel(), size)
    observed = np.bincount(cells[seen, labels[seen]], minlength=size)
    variance = np.bincount(cells[seen].ravel(), (mean[seen] * (1 - mean[seen])).ravel(), size)
    # Pooling the two variances keeps the step modest for a class that was given no chance.
    bets: Array = _shrunk(observed - expected, variance + np.abs(observed - expected) / 4)[cells]
    return bets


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
