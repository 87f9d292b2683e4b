"""The weights to return: the even ones, unless cases left out favour others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.forecasts.sets import even_weights
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Verdict

N_FOLDS = 5
#: With this many units for each member, fitting the weights costs about 1 / (2 × 100) in log loss.
PLENTY = 100
SHARES = np.array([0.25, 0.5, 0.75, 1])  # of the way from the even weights to the best ones
#: Standard errors of a gain, for it to count. Gains are skewed, with many small wins and a rare
#: large loss: at 2, a fifth of forests left the even weights, and lost up to 0.08 in accuracy.
CLEAR = 3

Rows = Array | slice
#: (case,) losses of some weights on some cases.
Losses = Callable[[Array, Rows], Array]


@dataclass(frozen=True)
class FittedWeights:
    best: Array  # (member,): those that score best on the cases at hand
    weights: Array  # (member,): the same, drawn towards the even ones as far as is prudent
    folds: list[tuple[Rows, Array]]  # some cases, and the weights as fitted without them
    has_plenty: bool  # so many cases that choosing among the members flatters none

    def scored_on(self, weights: Array) -> list[tuple[Rows, Array]]:
        """Cases and weights from which to score a mixture, so that fitting does not flatter it."""
        return self.folds if np.array_equal(weights, self.weights) else [(slice(None), weights)]


def fit_weights(
    best_on: Callable[[Rows], Array],
    scores: Sequence[Losses],
    shape: tuple[int, ...],
    units: Array | None,
    options: Options,
) -> FittedWeights:
    """Cross-validate how far to go from the even weights. `shape` counts cases and members."""
    even, units = even_weights(shape[1]), np.arange(shape[0]) if units is None else units
    if len(even) == 1:
        return FittedWeights(even, even, [(slice(None), even)], True)
    n_units = int(units.max()) + 1
    fold_of = (options.rng("folds").permutation(n_units) % N_FOLDS)[units]
    folds = [(fold_of == fold, best_on(fold_of != fold)) for fold in range(N_FOLDS)]
    has_plenty = n_units >= PLENTY * len(even)
    share = 1.0 if has_plenty else _prudent_share(scores, folds, units)

    def drawn_in(weights: Array) -> Array:
        return share * weights + (1 - share) * even

    best = best_on(slice(None))
    return FittedWeights(
        best, drawn_in(best), [(rows, drawn_in(weights)) for rows, weights in folds], has_plenty
    )


def _prudent_share(
    scores: Sequence[Losses], folds: Sequence[tuple[Array, Array]], units: Array
) -> float:
    """Of the shares that clearly gain in every score, the least that is nearly the best; or 0."""
    gains = np.array([_gains(losses, folds, units) for losses in scores])
    means, errors = gains.mean(axis=2), gains.std(axis=2, ddof=1) / np.sqrt(gains.shape[2])
    clear = (means > CLEAR * errors).all(axis=0)
    if not clear.any():
        return 0.0
    # Breiman's rule of one standard error, in the first score.
    mean, error = means[0, clear], errors[0, clear]
    return float(SHARES[clear][mean >= mean.max() - error[mean.argmax()]][0])


def _gains(losses: Losses, folds: Sequence[tuple[Array, Array]], units: Array) -> Array:
    """(share, unit): the gain over the even weights, on cases left out."""
    even, gains = even_weights(len(folds[0][1])), np.empty((len(SHARES), len(units)))
    for rows, weights in folds:
        own = [losses(share * weights + (1 - share) * even, rows) for share in SHARES]
        gains[:, rows] = losses(even, rows) - own
    return np.array([np.bincount(units, gain) for gain in gains])


def choose_weights(
    tests: Sequence[Verdict], fitted: FittedWeights, losses: Losses, alpha: float
) -> Array:
    """The best-scoring mixture that passes, or else the fitted one.

    A mixture that scores worse than the even one is never chosen: a handful of a forest's trees
    can be calibrated, and far less accurate.
    """
    even = even_weights(len(fitted.weights))
    passing = [test.weights for test in tests if test.p_value > alpha]
    if any(np.array_equal(weights, fitted.weights) for weights in passing):
        return fitted.weights
    if not fitted.has_plenty:
        passing = [weights for weights in passing if np.array_equal(weights, even)]

    def score(weights: Array) -> float:
        return float(losses(weights, slice(None)).mean())

    best = min(passing, key=score, default=fitted.weights)
    return best if score(best) <= score(even) else fitted.weights
