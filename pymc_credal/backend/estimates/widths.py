"""The sampling variance of a posterior mean, whether or not the model is true.

It is the sum of the squared influences of independent units. Each square is the product of the two
halves of the draws, which cancels their Monte Carlo noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.fft import dct
from scipy.special import stdtrit

from pymc_credal.backend.records import Array

MIN_GROUPS = 8  # with fewer, the variance of their sums says next to nothing
MIN_TIMES = 20  # likewise, for a few slow cosines
MAX_TIMES = 2_048  # runs of consecutive times, into which more are merged


@dataclass(frozen=True)
class Width:
    unit: str  # what was taken to be independent
    variance: Array  # (estimate,)
    freedom: Array

    def reach(self, alpha: float) -> Array:
        """Half the length of an interval."""
        return np.asarray(stdtrit(self.freedom, 1 - alpha / 2) * np.sqrt(self.variance))


def by_row(influence: Array, unit: str) -> Width:
    """`influence` is (2, estimate, row) here and below."""
    count = influence.shape[2]
    centred = influence - influence.mean(axis=2, keepdims=True)
    return _of_units(unit, centred, count / (count - 1), count - 1)


def by_group(influence: Array, codes: Array, unit: str) -> Width | None:
    """Rows of one group may depend on each other. None if the groups are too few."""
    sums = _sums(influence, codes)
    return by_row(sums, unit) if sums.shape[2] >= MIN_GROUPS else None


def along(influence: Array, times: Array, unit: str) -> Width | None:
    """Rows that are near in time may depend on each other, but the slowest cosines hardly do.

    Their number is that of Lazarus, Lewis, Stock and Watson (2018).
    """
    distinct, codes = np.unique(times, return_inverse=True)
    if len(distinct) < MIN_TIMES:
        return None
    sums = _sums(influence, codes * min(len(distinct), MAX_TIMES) // len(distinct))
    count = round(0.4 * sums.shape[2] ** (2 / 3))
    slow = dct(sums, norm="ortho", axis=2)[..., 1 : 1 + count]
    return _of_units(unit, slow, sums.shape[2] / count, count)


def widest(widths: Sequence[Width], alpha: float) -> tuple[Array, Array, Array]:
    """For each estimate: the largest variance, its unit, and the longest reach."""
    variances = np.array([one.variance for one in widths])
    units = np.array([one.unit for one in widths])[variances.argmax(axis=0)]
    return variances.max(axis=0), units, np.max([one.reach(alpha) for one in widths], axis=0)


def _sums(influence: Array, codes: Array) -> Array:
    distinct, codes = np.unique(codes, return_inverse=True)
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    sums = members @ influence.reshape(-1, len(codes)).T
    return np.asarray(sums.T.reshape(2, -1, len(distinct)))


def _of_units(unit: str, parts: Array, factor: float, most: int) -> Width:
    variance = factor * np.maximum((parts[0] * parts[1]).sum(axis=1), 0)
    # Satterthwaite's degrees of freedom: few, if a few units hold most of the variance.
    squares = np.square(parts.mean(axis=0))
    shares = squares / (squares.sum(axis=1, keepdims=True) + 1e-300)
    freedom = 2 / np.maximum(np.square(shares).sum(axis=1) - 1 / parts.shape[2], 1e-12)
    return Width(unit, variance, np.minimum(freedom, most))
