"""Normal scores of mid-ranks, held as one of 64 codes, and the features of those codes."""

import functools

import numpy as np
from scipy.special import eval_hermitenorm, ndtri

from pymc_credal.backend.records import Array

N_CODES = 64
SCORES = (np.arange(N_CODES) - (N_CODES - 1) / 2) / 10  # the normal score of each code

# Columns of `feature_table`. The first few are crossed with contexts.
LOCATION, SPREAD, COARSE = [0], [1], [2, 3, 4, 5]
SKEW, TAILS, SHAPE, WHOLE = [6], [7], list(range(8, 16)), list(range(16, 26))
OUTLIERS = [26]  # for the codes of `studentised`
N_CROSSED = 6
STEP = 0.125  # standard deviations between the codes of `studentised`


def code_of(probability: Array) -> Array:
    codes: Array = np.clip(10 * ndtri(probability) + N_CODES / 2, 0, N_CODES - 1)
    return codes.astype(np.uint8)


@functools.cache
def feature_table() -> Array:
    """(code, feature): Hermite polynomials, and leading features of Gaussian kernels.

    A fit absorbs location and spread, so the finer shape is looked at with those two taken out.
    Each group of columns has a covariance of unit Frobenius norm under normal scores.
    """
    root = np.exp(-(SCORES**2) / 4)[:, None]
    root /= np.linalg.norm(root)
    hermite = np.linalg.qr(root * eval_hermitenorm(np.arange(5), SCORES[:, None]))[0]
    hermite *= np.sign(hermite[-1])

    def kernel_features(bandwidth: float, n_removed: int, count: int) -> Array:
        gram = np.exp(-0.5 * np.square(np.subtract.outer(SCORES, SCORES) / bandwidth))
        beyond = np.eye(N_CODES) - hermite[:, :n_removed] @ hermite[:, :n_removed].T
        values, vectors = np.linalg.eigh(beyond @ (root * gram * root.T) @ beyond)
        features: Array = vectors[:, -count:] * np.sqrt(values[-count:] / np.linalg.norm(values))
        return features

    def unit(features: Array) -> Array:
        scaled: Array = features / np.linalg.norm(features, axis=0)
        return scaled

    columns = [
        hermite[:, 1:3],
        kernel_features(0.7, 1, len(COARSE)),
        unit(kernel_features(1.2, 3, 2)[:, ::-1]),
        kernel_features(0.4, 3, len(SHAPE)),
        kernel_features(0.4, 1, len(WHOLE)),
    ]
    # Geary's (1935) contrast of absolute and squared residuals, which is 0 for normal ones.
    size = STEP * (np.arange(N_CODES) + 0.5)
    geary = (size - (1 + size**2) / np.sqrt(2 * np.pi)) / np.sqrt(1 - 3 / np.pi)
    table: Array = np.c_[np.hstack(columns) / root, geary]
    return table


def studentised(values: Array, columns: slice) -> Array:
    """Codes of absolute residuals, in standard deviations of the draws in `columns`.

    Ranks cannot tell a near miss from a gross one; these can. As with ranks, one of those draws
    trades places with the observed value in column 0.
    """
    centred = values - values[:, [columns.start]]
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    centred -= centred[:, columns].mean(axis=1, keepdims=True)
    own, observed, count = centred[:, columns], centred[:, :1], columns.stop - columns.start
    squares = np.square(centred)
    variance = squares[:, columns].mean(axis=1, keepdims=True)
    shift = (observed - own) / count
    swapped = variance + (squares[:, :1] - squares[:, columns]) / count - np.square(shift)
    ratios = squares / (variance + 1e-24)
    ratios[:, columns] = np.square(own - shift) / (np.maximum(swapped, 0) + 1e-24)
    codes: Array = np.minimum(np.sqrt(ratios) / STEP, N_CODES - 1).astype(np.uint8)
    return codes


class Ranker:
    """Ranks each row of (observation, 1 + draw) values. Column 0 is the observed value."""

    def __init__(self, values: Array) -> None:
        self.values = values
        n_rows, width = values.shape
        self._order = np.argsort(values, axis=1)
        self._flat = (self._order + width * np.arange(n_rows)[:, None]).ravel()
        self._ordered = ordered = values.ravel()[self._flat].reshape(values.shape)
        opens = np.ones(values.shape, bool)
        opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        self._ties = None if opens.all() else np.flatnonzero(opens)

    def cut(self, cuts: Array) -> Array:
        """Codes of all values, from fixed cut points. Sorted values are much faster to place."""
        codes = np.empty(self.values.shape, np.uint8)
        codes.ravel()[self._flat] = np.searchsorted(cuts, self._ordered.ravel(), "right")
        return codes

    def among(self, columns: slice) -> Array:
        """Codes of all values, each ranked among the draws in `columns`.

        One of those draws is ranked among the others and the observed value. So every value has
        the same number of rivals, and under a true model the data look exactly like a draw.
        """
        member = (self._order >= columns.start) & (self._order < columns.stop)
        count = columns.stop - columns.start
        through = np.cumsum(member, axis=1, dtype=np.int32).ravel()
        before = through - member.ravel()
        if self._ties is None:
            twice_sorted = before + through
        else:
            ends = np.r_[self._ties[1:], len(through)]
            twice_sorted = np.repeat(before[self._ties] + through[ends - 1], ends - self._ties)
        twice = np.empty(self.values.shape, np.int32)
        twice.ravel()[self._flat] = twice_sorted
        own, observed = self.values[:, columns], self.values[:, :1]
        twice[:, columns] += (own > observed).view(np.int8) - (own < observed).view(np.int8)
        codes: Array = _codes_of_ranks(count)[twice]
        return codes


@functools.lru_cache(16)
def _codes_of_ranks(count: int) -> Array:
    return code_of((np.arange(2 * count + 1) + 1) / (2 * count + 2))


def thresholds(pooled: Array) -> Array:
    """Cut points that give raw values the codes of their mid-ranks in a pooled sample."""
    distinct, counts = np.unique(pooled, return_counts=True)
    codes = code_of((np.cumsum(counts) - counts / 2) / counts.sum())
    # Values beyond all draws go to the end codes, even when the draws are discrete.
    cuts: Array = np.r_[distinct, np.nextafter(distinct[-1], np.inf)]
    return cuts[np.searchsorted(codes, np.arange(1, N_CODES))]
