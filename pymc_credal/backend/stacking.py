"""The mixture with the best log score."""

import numpy as np
from scipy.optimize import minimize

from pymc_credal.backend.records import Array

FLOOR = 1e-12  # of a likelihood, so that a case which no member allows favours none


def stacking_weights(likelihoods: Array, tolerance: float = 1e-7) -> Array:
    """The simplex weights that give (case, member) likelihoods the best log score."""
    relative = np.asarray(likelihoods, np.float64) + FLOOR
    relative /= relative.mean(axis=1, keepdims=True)

    # With this penalty the best non-negative weights add up to 1, so bounds are all it takes.
    def loss(weights: Array) -> tuple[float, Array]:
        mixed = relative @ weights + FLOOR
        return weights.sum() - np.log(mixed).mean(), 1 - (1 / mixed) @ relative / len(mixed)

    even = np.full(relative.shape[1], 1 / relative.shape[1])
    bounds, precision = [(0, None)] * len(even), {"ftol": tolerance**2, "gtol": tolerance}
    best: Array = minimize(loss, even, jac=True, bounds=bounds, options=precision).x
    return best / float(best.sum())
