"""The null of a sum that has been averaged over the posterior.

One draw's sum has the covariance V of its replicates. By the law of total variance, its average
over the posterior has V - W, where W is the covariance over the draws. For a score, that is the
observed information of Louis (1982).
"""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array

#: The least share of V that is kept. W is noisy, and an average that the data hardly move is far
#: from normal; with less, the level fails for few or weakly known groups.
FLOOR = 0.4
NEGLIGIBLE = 1e-8  # of the largest variance: a direction with less is rounding


@dataclass(frozen=True)
class Averaged:
    mean: Array  # (number,), less what the null expects
    replicates: Array  # (replicate, number)
    unknown: float  # the share of the variance that the data leave open: W / V


def averaged(own: Array, replicates: Array) -> Averaged:
    """From the node's (draw, number) sums and its (replicate, number) ones."""
    centre = replicates.mean(axis=0, dtype=np.float64)
    replicates, mean = replicates - centre, own.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(replicates.T @ replicates / len(replicates))
    used = variances > NEGLIGIBLE * max(variances.max(), 0)
    if not used.any():
        return Averaged(mean - centre, replicates, 0.0)
    axes, scales = axes[:, used], np.sqrt(variances[used])

    # In coordinates where V = I. Dividing by the number of draws, not by one less, leaves the
    # Monte Carlo error of the mean in the null.
    white = (own - mean) @ axes / scales
    within, turn = np.linalg.eigh(white.T @ white / len(own))
    shrink = (turn * np.sqrt(kept_share(within))) @ turn.T
    shrunk = replicates @ ((axes / scales) @ shrink @ (axes * scales).T)
    return Averaged(mean - centre, shrunk, float(own.var(axis=0).sum() / variances.sum()))


def kept_share(within: Array) -> Array:
    """Of the variance V = 1, given W."""
    return np.asarray(np.maximum(1 - within, FLOOR))
