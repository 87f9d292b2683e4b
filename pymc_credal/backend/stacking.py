"""The mixture with the best log score."""

import numpy as np

from pymc_credal.backend.records import Array


def stacking_weights(likelihoods: Array) -> Array:
    """The weights that give (case, member) likelihoods the best log score, by EM."""
    relative = likelihoods + 1e-12
    weights = np.full(relative.shape[1], 1 / relative.shape[1])
    for power in [2, 2, 2, 1] * 25:  # doubled steps converge faster, and plain ones steady them
        weights = weights * ((1 / (relative @ weights)) @ relative) ** power
        weights /= weights.sum()
    return weights
