"""Is some fixed mixture calibrated? Test promising mixtures one by one; the largest p stands.

Each mixture's test is exact, since labels are redrawn from its own prediction. The search over
mixtures is not convex, so it starts from several places.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pymc_credal import limits
from pymc_credal.backend import pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.candidates import MAX_ALONE, conclude, largest_p, most_promising
from pymc_credal.backend.contexts import Context, contexts
from pymc_credal.backend.forecasts.views import N_BINS, Ensemble, ErrorFeatures
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Covariate, Forecasts, Verdict
from pymc_credal.backend.stacking import stacking_weights
from pymc_credal.progress import track

N_STEPS = 4


def contexts_of(covariates: Sequence[Covariate], options: Options) -> list[Context]:
    rng = options.rng("contexts")
    return [context for covariate in covariates for context in contexts(covariate, rng)]


def best_of(candidates: Iterable[Verdict], n_members: int, options: Options) -> Verdict:
    """The largest p-value, with the weights of the first mixture that passes."""
    total = min(n_members, MAX_ALONE) + 2
    tests = list(track(candidates, total, options.label("Testing mixtures")))
    passing = next((test for test in tests if test.p_value > options.alpha), largest_p(tests))
    return conclude(tests, passing.weights)


def classifier_candidates(data: Forecasts, options: Options) -> Iterator[Verdict]:
    """Tests of the likeliest mixture, of each member, and of the best that a search finds."""
    ensemble, given = Ensemble(data.probabilities), contexts_of(data.covariates, options)
    n_cases, n_members, n_classes = data.probabilities.shape
    width = 8 * N_BINS + 3 * sum(one.detail.shape[1] + 1 for one in given)
    limits.check_memory(
        8 * n_classes * (options.n_resamples * width + 8 * n_cases),
        f"Testing {n_cases:,} cases of {n_classes:,} classes",
        'Lower n_resamples, merge rare classes, or use weights="adaptive".',
    )

    def test(weights: Array) -> Verdict:
        features = ErrorFeatures(ensemble.mixture(weights), given)
        statistics = _statistics(features, data.labels)
        noise = features.replicates(options.n_resamples, options.rng("labels")) - features.expected
        evidence = pvalues.to_evidence(
            statistics, features.views.sizes(noise), features.views.resolution
        )
        return pvalues.combine(features.views.with_summed, statistics, evidence, weights)

    likeliest = stacking_weights(ensemble.of_class(data.labels))
    yield test(likeliest)
    if n_members == 1:
        return
    members = (ErrorFeatures(ensemble.member(member), given) for member in range(n_members))
    order = most_promising(np.array([_statistics(one, data.labels)[-1] for one in members]))
    for member in order:
        yield test(np.eye(1, n_members, member)[0])
    starts = [likeliest, np.full(n_members, 1 / n_members), np.eye(1, n_members, order[0])[0]]
    visited = [step for start in starts for step in _descend(ensemble, data.labels, given, start)]
    yield test(min(visited, key=lambda step: step[0])[1])


def regression_candidates(check: ModelCheck) -> Iterator[Verdict]:
    """The model check's candidates, each with its own fitted value as context, and the even one."""
    yield check.test(check.weights).verdict
    yield from check.candidates()
    if (n_members := len(check.weights)) > 1:
        yield check.test(np.full(n_members, 1 / n_members)).verdict


def _statistics(features: ErrorFeatures, labels: Array) -> Array:
    return features.views.sizes((features.of_labels(labels) - features.expected)[None])[:, 0]


def _descend(
    ensemble: Ensemble, labels: Array, given: Sequence[Context], weights: Array
) -> Iterator[tuple[float, Array]]:
    # With the context held still the alignment is convex; then the context follows the weights.
    for step in range(N_STEPS):
        features = ErrorFeatures(ensemble.mixture(weights), given)
        yield float(_statistics(features, labels)[-1]), weights
        if step < N_STEPS - 1:
            members = np.stack(
                [features.of_chances(ensemble.member(j)) for j in range(len(weights))]
            )
            observed = features.of_labels(labels)[None]
            aligned = align(features.views.joint(observed), features.views.joint(members)).right
            weights = aligned if step == 0 else (weights + aligned) / 2
