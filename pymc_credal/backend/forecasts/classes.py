"""Fixed mixtures of a classifier's members: which to test, and the test of one.

A mixture's test is exact, since labels are redrawn from its own prediction.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pymc_credal import limits
from pymc_credal.backend import pvalues
from pymc_credal.backend.bases import Context
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.candidates import MAX_ALONE, largest_p, most_promising, vertex_weights
from pymc_credal.backend.forecasts.adaptive import class_game
from pymc_credal.backend.forecasts.betting import Game
from pymc_credal.backend.forecasts.records import Forecasts
from pymc_credal.backend.forecasts.rounding import unrounded
from pymc_credal.backend.forecasts.search import Search, spread_out
from pymc_credal.backend.forecasts.sets import Ensemble, even_weights
from pymc_credal.backend.forecasts.shipping import FittedWeights, fit_weights
from pymc_credal.backend.forecasts.views import N_BINS, ErrorFeatures, contexts_of, draw_jitter
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Verdict
from pymc_credal.backend.stacking import FLOOR, stacking_weights

SETTLED = 0.2  # a p-value above this, and above alpha, leaves the search nothing to decide
BATCH_CELLS = 2**21
HOPELESS = 1e-3  # times the least p-value: a mixture proved to be this unlikely needs no replicates


def brier_scores(chances: Array, labels: Array) -> Array:
    """(case,): the squared error of (case, class) chances."""
    scores: Array = np.square(chances).sum(axis=1) + 1 - 2 * chances[np.arange(len(labels)), labels]
    return scores


@dataclass(frozen=True)
class ClassMixtures:
    data: Forecasts
    options: Options
    _tests: dict[bytes, Verdict] = field(default_factory=dict)

    @property
    def by_replicates(self) -> bool:
        """Labels cannot be redrawn if they depend on each other in an unknown way."""
        return self.data.units is None

    @property
    def n_members(self) -> int:
        return self.ensemble.n_members

    @property
    def scoring_weights(self) -> Array:
        """Weights that predict well, calibrated or not."""
        return self.fitted.weights

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.data.probabilities, self.data.rounding)

    @cached_property
    def likeliest(self) -> Array:
        return stacking_weights(self._likelihoods)

    @cached_property
    def fitted(self) -> FittedWeights:
        def best_on(rows: Array | slice) -> Array:
            everyone = isinstance(rows, slice)
            return self.likeliest if everyone else stacking_weights(self._likelihoods[rows], 1e-4)

        # A timid ensemble's log loss falls as members are dropped, and its accuracy with it.
        scores = self.losses, self._brier_scores
        return fit_weights(best_on, scores, self._likelihoods.shape, self.data.units, self.options)

    def losses(self, weights: Array, rows: Array | slice = slice(None)) -> Array:
        """(case,): the log loss."""
        losses: Array = -np.log(np.maximum(self._likelihoods[rows] @ weights, FLOOR))
        return losses

    def _brier_scores(self, weights: Array, rows: Array | slice) -> Array:
        chances = Ensemble(self.data.probabilities[rows]).mixture(weights)
        return brier_scores(chances, self.data.labels[rows])

    def candidates(self) -> Iterator[Verdict]:
        """The likeliest, even and fitted mixtures, each member, and the best of a search."""
        yield self.test(self.likeliest)
        if (n_members := self.n_members) == 1:
            return
        yield self.test(even_weights(n_members))
        alone = [vertex_weights(member, n_members) for member in self._promising()]
        yield from map(self.test, alone)
        yield self.test(self.fitted.weights)
        if largest_p(self._tests.values()).p_value > max(SETTLED, self.options.alpha):
            return
        starts = [self.likeliest, even_weights(n_members), min(alone, key=self._misfit)]
        starts += spread_out(starts, self.options)
        jitter = draw_jitter(self.data.probabilities[:, 0].shape, self.options.rng("jitter"))
        search = Search(self.ensemble, self.data.labels, self._contexts, jitter)
        yield self.test(search.best(starts, self.options), jitter)

    def chances(self, weights: Array) -> Array:
        """(case, class): a mixture, with any rounding undone."""
        if not self.data.rounding:
            return self.ensemble.mixture(weights)
        return unrounded(self._as_stated(weights), self.data.labels, self.data.rounding)

    def _as_stated(self, weights: Array) -> Array:
        return np.asarray(
            weights.astype(self.data.probabilities.dtype) @ self.data.probabilities, float
        )

    def test(self, weights: Array, jitter: Array | None = None) -> Verdict:
        if (key := weights.tobytes()) not in self._tests:
            self._tests[key] = (
                self._resample(weights, jitter)
                if self.by_replicates
                else self.game(weights).verdict(0, weights)
            )
        return self._tests[key]

    def game(self, weights: Array) -> Game:
        mixed = self._as_stated(weights) if self.data.rounding else self.ensemble.mixture(weights)
        alone = Ensemble(mixed[:, None], self.data.rounding)
        return class_game(alone, self.data, replace(self.options, progressbar=False))

    def game_of_sets(self) -> Game:
        return class_game(self.ensemble, self.data, self.options)

    @cached_property
    def _likelihoods(self) -> Array:
        return self.ensemble.of_class(self.data.labels)

    @cached_property
    def _contexts(self) -> list[Context]:
        return contexts_of(self.data.covariates, self.options)

    def _promising(self) -> list[int]:
        members = range(self.n_members)
        if len(members) <= MAX_ALONE:
            return list(members)
        features = (ErrorFeatures(self.ensemble.member(j), self._contexts) for j in members)
        return most_promising(np.array([one.statistics(self.data.labels)[-1] for one in features]))

    def _misfit(self, weights: Array) -> tuple[float, float]:
        test = self.test(weights)
        return -test.p_value, float(test.view_statistics.sum())

    def _resample(self, weights: Array, jitter: Array | None) -> Verdict:
        (n_cases, _, n_classes), count = self.data.probabilities.shape, self.options.n_resamples
        width = 8 * N_BINS + 3 * sum(one.detail.shape[1] + 1 for one in self._contexts)
        # A replicate has a count for each class and bin, so with many classes they come in batches.
        batch = min(max(BATCH_CELLS // n_classes, n_cases) // (2 * N_BINS) + 1, count)
        limits.check_memory(
            8 * n_classes * (batch * width + 8 * n_cases),
            f"Testing {n_cases:,} cases of {n_classes:,} classes",
            'Pass fewer cases, merge rare classes, or use weights="adaptive".',
        )
        features = ErrorFeatures(self.chances(weights), self._contexts, jitter)
        views, statistics = features.views, features.statistics(self.data.labels)
        # The likeliest mixture always gets replicates, so that a rejection has some to show.
        least, may_skip = 1 / (1 + count), not np.array_equal(weights, self.likeliest)
        if may_skip and features.tail_bound(self.data.labels) < HOPELESS * least:
            unknown = np.full(len(statistics), np.nan)
            return Verdict(
                least, np.nan, np.zeros(0), least, views.with_summed, unknown, statistics, weights
            )
        rng, batches = self.options.rng("labels"), np.diff([*range(0, count, batch), count])
        sizes = [
            views.sizes(features.replicates(n, rng) - features.expected) for n in batches.tolist()
        ]
        evidence = pvalues.to_evidence(statistics, np.hstack(sizes), views.resolution)
        return pvalues.combine(views.with_summed, statistics, evidence, weights)
