"""Bootstrap intervals for the weights of a mixture of models."""

import numpy as np

from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.records import (
    Array,
)
from pymc_credal.backend.stacking import stacking_weights

N_REFITS, MANY_MODELS = 60, 128  # behind the weights' intervals; with more models, a quarter
MAX_RESAMPLED = 5_000  # observations in a refit


def weight_intervals(check: ModelCheck, weights: Array) -> Array:
    """(model, bound) percentile intervals, from refitting to resampled observations."""
    if len(weights) == 1:
        return np.ones((1, 2))
    rng, counts = check.options.rng("intervals"), check.likelihoods
    # The counts are noisy too, which is all that tells equal models apart.
    size = min(len(counts), MAX_RESAMPLED)
    refits = [
        stacking_weights(rng.poisson(counts[rng.integers(len(counts), size=size)]), tolerance=1e-3)
        for _ in range(N_REFITS if len(weights) <= MANY_MODELS else N_REFITS // 4)
    ]
    alpha = check.options.alpha
    lower, upper = np.quantile(refits, [alpha / 2, 1 - alpha / 2], axis=0)
    return np.column_stack([np.minimum(lower, weights), np.maximum(upper, weights)])
