"""Regression forecasts that come as draws: their ranges, the bets on them, and their mixtures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from pymc_credal.backend import scores
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.forecasts.adaptive import range_strategies
from pymc_credal.backend.forecasts.betting import Game
from pymc_credal.backend.forecasts.records import Draws, Forecasts
from pymc_credal.backend.forecasts.sets import Ensemble, even_weights
from pymc_credal.backend.forecasts.views import contexts_of
from pymc_credal.backend.models.assessment import is_plainly_dependent
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.tiles import MAX_DRAWS, Piece, Slab, sweep, thin, uniforms
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Covariate, Predictive, Verdict
from pymc_credal.backend.stacking import stacking_weights

#: The class of each score code, and the normal score of each class.
CLASS_OF_CODE = np.clip((np.arange(scores.N_CODES) - 4) // 4, 0, 13)
CLASS_SCORES = np.bincount(CLASS_OF_CODE, scores.SCORES) / np.bincount(CLASS_OF_CODE)


@dataclass(frozen=True)
class DrawMixtures:
    """Fixed mixtures of the members. Each gets the model check, or with units the bets."""

    data: Draws
    options: Options

    @property
    def by_replicates(self) -> bool:
        return self.data.units is None

    @property
    def n_members(self) -> int:
        return len(self.data.predictive.draws)

    @property
    def scoring_weights(self) -> Array:
        """Weights that predict well, calibrated or not."""
        return stacking_weights(Ensemble(self.ranges.probabilities).of_class(self.ranges.labels))

    @cached_property
    def check(self) -> ModelCheck:
        return ModelCheck(self.data.predictive, self.data.outcomes, self.data.kinds, self.options)

    @cached_property
    def ranges(self) -> Forecasts:
        """Each member's chances of the ranges that the outcome may fall in."""
        return discretise(self.data.predictive, self.data.units, self.options)

    def candidates(self) -> Iterator[Verdict]:
        """The model check's, each with its own fitted value as context, and the even mixture."""
        fitted = self.check.weights
        others = (test.weights for test in self.check.candidates())
        yield self.test(fitted)
        yield from (self.test(one) for one in others if not np.array_equal(one, fitted))
        if len(fitted) > 1:
            yield self.test(even_weights(len(fitted)))

    def test(self, weights: Array) -> Verdict:
        if self.by_replicates:
            return self.check.test(weights).verdict
        return self.game(weights).verdict(0, weights)

    def game(self, weights: Array) -> Game:
        options = replace(self.options, progressbar=False)
        mixed = discretise(self.data.predictive, self.data.units, options, weights)
        return score_game(mixed, options)

    def game_of_sets(self) -> Game:
        return score_game(self.ranges, self.options)

    def has_dependent_cases(self, weights: Array) -> bool:
        """Whether neighbours' errors are alike, or the leading member's draws show it."""
        check = self.check
        tested = check.test(weights).verdict
        pairs = zip(tested.views, tested.view_p_values, strict=True)
        if any(view.aspect == "neighbours" and p <= check.options.alpha for view, p in pairs):
            return True
        leading = int(weights.argmax())
        return is_plainly_dependent(check.data, leading, check.neighbourhood, check.options)


def score_game(data: Forecasts, options: Options) -> Game:
    """Bets on the forecasts that `discretise` has made."""
    edges = np.r_[-np.inf, (CLASS_SCORES[1:] + CLASS_SCORES[:-1]) / 2, np.inf]
    # The bets may not depend on which value is the observed one, so they ignore the members.
    given = contexts_of(data.covariates, options)
    strategies = range_strategies(np.diff(ndtr(edges)), CLASS_SCORES, data.labels, given)
    return Game(Ensemble(data.probabilities), data.labels, strategies, data.units, options)


def discretise(
    data: Predictive, units: Array | None, options: Options, weights: Array | None = None
) -> Forecasts:
    """Turn draws into chances of ranges of the pooled normal score: each member's, or a mixture's.

    Each member's chances count the observed value as one more draw. That keeps the mean of a bet
    at most 1 however few the draws are, as in conformal prediction.
    """
    members = list(range(len(data.draws)))
    visit: Callable[[Slab], Piece] = _discretise
    if weights is not None:
        members = np.flatnonzero(weights).tolist()
        visit = partial(
            _discretise_mixture, weights[members], int(options.rng("owners").integers(2**63))
        )
    parts = sweep(visit, data, members, options, "Ranking")[1]
    chances, labels, fitted = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Forecasts(chances, labels, (Covariate(FITTED, fitted), *data.covariates), units)


def _discretise_mixture(weights: Array, seed: int, slab: Slab) -> Piece:
    count = min(MAX_DRAWS, *map(len, slab.draws))
    chance = uniforms([seed], slab.start, (len(slab.observed), count)).T
    owners = np.searchsorted(np.cumsum(weights)[:-1], chance)
    draws = np.stack([thin(own, count) for own in slab.draws])
    mixed = np.take_along_axis(draws, owners[None, :, :, None], axis=0)[0]
    return _discretise(replace(slab, draws=[mixed]))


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
