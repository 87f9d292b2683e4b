"""Quantile forecasts: an outcome falls between two quantiles with a chance that is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.candidates import most_promising, vertex_weights
from pymc_credal.backend.forecasts.adaptive import range_strategies
from pymc_credal.backend.forecasts.betting import Game
from pymc_credal.backend.forecasts.records import Quantiles
from pymc_credal.backend.forecasts.search import spread_out
from pymc_credal.backend.forecasts.sets import Ensemble, even_weights
from pymc_credal.backend.forecasts.shipping import FittedWeights, fit_weights
from pymc_credal.backend.forecasts.views import contexts_of
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Covariate, Verdict

ROUNDING = 1e-12  # relative: an average of equal quantiles must still tie with the outcome
SMOOTHING = 0.02  # of the typical error: rounds the corner of the pinball loss for the solver


def label_ranges(lowest: Array, highest: Array, outcomes: Array) -> Array:
    """(case, 2): the fewest and the most true quantiles that can lie below each outcome.

    The true ones lie between the (case, level) `lowest` and `highest`. A tie may go either way.
    """
    column, slack = outcomes[:, None], ROUNDING * np.abs(outcomes[:, None])
    fewest, most = (highest < column - slack).sum(axis=1), (lowest <= column + slack).sum(axis=1)
    return np.column_stack([fewest, most])


def quantile_game(data: Quantiles, members: Array, options: Options) -> Game:
    """Bets that each true quantile lies within those of (case, member, level) `members`."""
    ranges = label_ranges(members.min(axis=1), members.max(axis=1), data.outcomes)
    edges = np.r_[0, data.levels, 1]
    chances, densities = np.diff(edges), np.exp(-np.square(ndtri(edges)) / 2) / np.sqrt(2 * np.pi)
    scores = -np.diff(densities) / chances  # the mean of a standard normal in each range
    fitted = Covariate(FITTED, data.fitted(members.mean(axis=1)))
    given = contexts_of((fitted, *data.covariates), options)
    # Bets learn from an outcome that may be in several ranges as from the one nearest the median.
    training_labels = np.clip(np.abs(scores).argmin(), *ranges.T)
    strategies = range_strategies(chances, scores, training_labels, given)
    sets = Ensemble(np.broadcast_to(chances, (len(ranges), 1, len(chances))))
    return Game(sets, ranges, strategies, data.units, options)


def pinball_losses(quantiles: Array, levels: Array, outcomes: Array) -> Array:
    """(case,): the pinball loss of (case, level) quantiles, averaged over the levels."""
    errors = outcomes[:, None] - quantiles
    losses: Array = (errors * (levels - (errors < 0))).mean(axis=1)
    return losses


@dataclass(frozen=True)
class QuantileMixtures:
    """Fixed weighted averages of the members' quantiles. Ties rule out replicates, so it bets."""

    data: Quantiles
    options: Options
    by_replicates = False

    @property
    def n_members(self) -> int:
        return int(self.data.values.shape[1])

    @property
    def scoring_weights(self) -> Array:
        """Weights that predict well, calibrated or not."""
        return self.fitted.weights

    @cached_property
    def fitted(self) -> FittedWeights:
        shape = self.data.values.shape[:2]
        return fit_weights(self._best_weights, [self.losses], shape, self.data.units, self.options)

    def losses(self, weights: Array, rows: Array | slice = slice(None)) -> Array:
        data = self.data
        return pinball_losses(weights @ data.values[rows], data.levels, data.outcomes[rows])

    def candidates(self) -> Iterator[Verdict]:
        yield self.test(self.fitted.weights)
        if (n_members := self.n_members) == 1:
            return
        alone = [vertex_weights(member, n_members) for member in range(n_members)]
        order = most_promising(np.array([self.losses(one).mean() for one in alone]))
        known = [self.fitted.best, even_weights(n_members), *(alone[member] for member in order)]
        yield from map(self.test, [*known, *spread_out(known, self.options)])

    def test(self, weights: Array) -> Verdict:
        return self.game(weights).verdict(0, weights)

    def game(self, weights: Array) -> Game:
        average = (weights @ self.data.values)[:, None]
        return quantile_game(self.data, average, replace(self.options, progressbar=False))

    def game_of_sets(self) -> Game:
        return quantile_game(self.data, self.data.values, self.options)

    def _best_weights(self, rows: Array | slice) -> Array:
        """The weights with the least pinball loss on some cases."""
        errors = self.data.outcomes[rows, None, None] - self.data.values[rows]
        errors = errors / (np.abs(errors.mean(axis=1)).mean() or 1)
        levels, even = self.data.levels, even_weights(errors.shape[1])

        def loss(raw: Array) -> tuple[float, Array]:
            total = raw.sum() + 1e-300
            mixed = raw / total @ errors
            value = levels * mixed + SMOOTHING * np.logaddexp(0, -mixed / SMOOTHING)
            slopes = np.einsum("cl,cml->m", levels - expit(-mixed / SMOOTHING), errors) / mixed.size
            # Only the proportions matter, and the last terms hold the total at 1.
            gradient = (slopes - slopes @ raw / total) / total + 2 * (total - 1)
            return value.mean() + (total - 1) ** 2, gradient

        best: Array = minimize(loss, even, jac=True, bounds=[(0, None)] * len(even)).x
        return best / float(best.sum())
