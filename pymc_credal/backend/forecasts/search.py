"""Look for a calibrated mixture of a classifier's members.

A mixture's errors are seen through its own predictions, so the problem is not convex, and the
calibrated mixture may lie far from the one with the best score. Hence Gauss-Newton steps that let
the predictions move too, from starts all over the simplex.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.alignment import align
from pymc_credal.backend.bases import Context
from pymc_credal.backend.forecasts.sets import Ensemble
from pymc_credal.backend.forecasts.views import ErrorFeatures
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array

N_SPREAD = 6  # starts beside those with a reason; with two members, none is over 0.1 from the next
N_POOL = 128  # random mixtures from which they are chosen
MAX_STEPS = 12
STEP_SIZES = (1, 0.4, 0.1)
PROGRESS = 0.97  # a descent ends with a step that leaves more of the loss than this
SAME_PLACE = 0.02  # the weight that must move for two mixtures to differ
MAX_SCREENED = 2**17  # cases × classes on which all starts are tried; the best goes on with all


def spread_out(known: Sequence[Array], options: Options) -> list[Array]:
    """Mixtures that lie far from the known ones, and from each other."""
    n_members = len(known[0])
    # With many members, a flat Dirichlet law would give nothing but nearly even mixtures.
    pool = options.rng("starts").dirichlet(np.full(n_members, min(1, 4 / n_members)), N_POOL)
    gaps, chosen = np.min([np.abs(pool - one).sum(axis=1) for one in known], axis=0), []
    for _ in range(N_SPREAD):
        chosen.append(pool[gaps.argmax()])
        gaps = np.minimum(gaps, np.abs(pool - chosen[-1]).sum(axis=1))
    return chosen


@dataclass(frozen=True)
class _Point:
    weights: Array
    features: ErrorFeatures
    errors: Array  # (feature,), scaled so that their squares add up to the loss

    @property
    def loss(self) -> float:
        return float(self.errors @ self.errors)


@dataclass(frozen=True)
class Search:
    ensemble: Ensemble
    labels: Array
    contexts: Sequence[Context]
    jitter: Array  # see `cells_of`

    def best(self, starts: Sequence[Array], options: Options) -> Array:
        """The weights of the least miscalibrated mixture that any descent reaches."""
        n_cases, n_classes = self.jitter.shape
        if n_cases * n_classes > MAX_SCREENED >= n_classes * len(starts):
            rows = options.rng("scouts").choice(n_cases, MAX_SCREENED // n_classes, replace=False)
            starts = [self._on(rows).best(starts, options)]
        ends: list[tuple[float, Array]] = []
        for start in starts:
            ends.append(self._descend(start, [weights for _, weights in ends]))
        return min(ends, key=lambda end: end[0])[1]

    def _on(self, rows: Array) -> "Search":
        contexts = [
            replace(one, trend=one.trend[rows], detail=one.detail[rows]) for one in self.contexts
        ]
        ensemble = Ensemble(self.ensemble.probabilities[rows])
        return Search(ensemble, self.labels[rows], contexts, self.jitter[rows])

    def _descend(self, start: Array, ends: Sequence[Array]) -> tuple[float, Array]:
        here = self._point(start)
        for _ in range(MAX_STEPS):
            if any(np.abs(here.weights - end).sum() / 2 < SAME_PLACE for end in ends):
                break
            direction = self._linear_optimum(here) - here.weights
            trials = (self._point(here.weights + size * direction) for size in STEP_SIZES)
            before, here = here, next((one for one in trials if one.loss < here.loss), here)
            if here.loss >= PROGRESS * before.loss:
                break
        return here.loss, here.weights

    def _point(self, weights: Array) -> _Point:
        features = ErrorFeatures(self.ensemble.mixture(weights), self.contexts, self.jitter)
        return _Point(weights, features, features.views.joint(features.errors(self.labels)))

    def _linear_optimum(self, here: _Point) -> Array:
        """The best weights, if the errors were linear in them."""
        members = map(self.ensemble.member, range(self.ensemble.n_members))
        slopes = here.features.views.joint(here.features.slopes(self.labels, members))
        at_vertices = here.errors + slopes - here.weights @ slopes
        return align(np.zeros((1, len(here.errors))), at_vertices).right
