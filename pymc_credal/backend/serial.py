"""Whether rows in their given order depend on their neighbours, as in a chain or in clusters.

Sorted rows, and a few long runs, are alike at short range too. But autocorrelation that lasts
cannot be told from a trend. Only that which fades in time to leave about 20 blocks counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtri

from pymc_credal.backend.records import Array

MIN_BLOCKS = 20
MIN_LENGTH = 2  # of a block
MIN_ROWS = MIN_LENGTH * MIN_BLOCKS
MAX_ROWS = 2_048  # that are looked at in one go
FALSE_ALARM = 0.002  # the chance that independent rows look dependent, in each of two ways
#: Lags, as shares of the rows, at which 20 runs have a correlation of 1/3, and 10 runs of 2/3.
FAR_LAGS = 1 / 45, 1 / 22
FADED = 0.55  # of the autocorrelation at short range
FEW_RUNS = 10
CANCELLED = 0.3  # of the variance of independent rows
MAX_SCORE = 2.5  # of one series in the pooled score, so that a plain chain does not taint the rest
#: Without this many twentieths of the rows, this share of the autocorrelation must be left.
N_ODD_STRETCHES, LEFT = 3, 0.25
WANDER_LAG = 4
#: A block must show this share of the long-run variance. Bets have the slack for the rest.
CAPTURED = 0.7


@dataclass(frozen=True)
class Autocorrelation:
    """How much rows resemble those before them."""

    log_p_value: float = 0.0  # for the strongest of several lags and features
    score: float = 0.0  # of all features at lag 1; standard normal for independent rows
    #: Whether it is no mere trend, nor a few runs. That is costly, and seldom needs asking.
    is_local: Callable[[], bool] = lambda: False


def subsamples(n_rows: int) -> list[slice]:
    """The first rows, for short memories; then ever sparser ones, for long memories."""
    widest, strides = -(-n_rows // MAX_ROWS), [1]
    while strides[-1] < widest:
        strides.append(min(64 * strides[-1], widest))
    return [slice(0, MAX_ROWS * stride, stride) for stride in strides]


def dependent(series: Sequence[Sequence[Array]], are_continuous: bool = True) -> list[bool]:
    """For each series, given the (row, feature) features of its `subsamples`.

    Series that are tested together were mostly made alike, so their evidence is also pooled.
    """
    found = [[measure(features, are_continuous) for features in own] for own in series]
    firsts = [own[0] if own else Autocorrelation() for own in found]
    scores = np.array([one.score for one in firsts])
    if _are_high(scores):
        scores *= [one.is_local() for one in firsts]
    is_common, limit = _are_high(scores), np.log(FALSE_ALARM / max(sum(map(len, found)), 1))
    return [
        bool(is_common and score > 1) or any(o.log_p_value < limit and o.is_local() for o in own)
        for own, score in zip(found, scores, strict=True)
    ]


def _are_high(scores: Array) -> bool:
    return bool(scores.clip(max=MAX_SCORE).sum() > -ndtri(FALSE_ALARM) * np.sqrt(len(scores)))


def measure(features: Array, are_continuous: bool) -> Autocorrelation:
    """Of bounded (row, feature) features. A label less a sorted chance creeps, but is no chain."""
    features = _standardised(features)
    n_rows, n_features = features.shape
    if n_rows < MIN_ROWS or not n_features:
        return Autocorrelation()
    # A weak and long memory shows only in the mean over many lags.
    reaches = (3 ** np.arange(1 + int(np.log(n_rows / 30) / np.log(3)))).tolist()
    products = _products(features, [(1, reach) for reach in reaches])
    by_feature = np.array([_scores(part) for part in products])
    summed = np.array([_scores(part.sum(axis=1)) for part in products])
    logs = np.minimum(log_ndtr(-summed), log_ndtr(-by_feature.max(axis=1)) + np.log(n_features))
    best = int(logs.argmin())
    leading = by_feature[best] >= by_feature[best].max() / 2
    if not leading.any():
        return Autocorrelation(score=float(summed[0]))
    is_longest = best == len(reaches) - 1 > 1
    is_local = partial(_is_local, features[:, leading], reaches[best], is_longest, are_continuous)
    return Autocorrelation(float(logs[best] + np.log(2 * len(reaches))), float(summed[0]), is_local)


def _is_local(features: Array, reach: int, is_longest: bool, are_continuous: bool) -> bool:
    first, last = (max(round(len(features) * share), 2) for share in FAR_LAGS)
    near, far = (one.mean(axis=1) for one in _products(features, [(1, reach), (first, last)]))
    fades = bool(far.mean() < FADED * near.mean())
    if is_longest:  # A faint trend shows at the longest reach, and fades by luck.
        fades &= bool(_scores(near[-len(far) :] - far) > 2)
    if not (fades or (are_continuous and _wanders(features))):
        return False
    return not _cancels(features) and _is_widespread(features, near, reach)


def block_length(features: Array) -> int:
    """The shortest run of rows whose sum shows most of the features' long-run variance."""
    features = _standardised(features)
    if not features.size:
        return MIN_LENGTH
    lengths = np.unique(np.geomspace(1, max(len(features) // FEW_RUNS, 2), 24).round().astype(int))
    variances = _run_variances(features, lengths)
    # Less one standard error, so that the noise of the longest runs does not set the aim.
    long_run = np.max(variances * (1 - np.sqrt(2 * lengths / len(features))))
    return max(int(lengths[np.argmax(variances >= CAPTURED * long_run)]), MIN_LENGTH)


def _run_variances(features: Array, lengths: Array) -> Array:
    """(length,): that of a run's sum, over what it would be for independent rows."""
    sums = np.cumsum(features, axis=0)
    return np.array([np.square(sums[n:] - sums[:-n]).mean() / n for n in lengths])


def _is_widespread(features: Array, products: Array, reach: int) -> bool:
    """Whether correlation is left without its strongest stretches. One odd run is a finding."""
    stretches = np.arange(len(features)) * MIN_BLOCKS // len(features)
    strongest = np.argsort(np.bincount(stretches[reach:], products))[-N_ODD_STRETCHES:]
    rest = features[~np.isin(stretches, strongest)]
    (left,) = _products(rest - rest.mean(axis=0), [(1, reach)])
    return bool(left.mean() > LEFT * products.mean())


def _cancels(features: Array) -> bool:
    """Whether long runs vary far less than independent rows would, as the cycles of a design do."""
    lengths = np.linspace(len(features) / 30, len(features) / FEW_RUNS, 24).round().astype(int)
    return bool(_run_variances(features, np.unique(lengths)).min() < CANCELLED)


def _standardised(features: Array) -> Array:
    varying = features[:, np.ptp(features, axis=0) > 1e-9]
    centred = varying - varying.mean(axis=0)
    scaled: Array = centred / np.sqrt(np.square(centred).mean(axis=0))
    return scaled


def _products(features: Array, lags: Sequence[tuple[int, int]]) -> list[Array]:
    """For each first and last lag, (row, feature): each value times the mean at those lags."""
    sums = np.zeros((1 + len(features), features.shape[1]), order="F")
    np.cumsum(features, axis=0, out=sums[1:])
    found = []
    for first, last in lags:
        products = sums[last - first + 1 : -first] - sums[: -last - 1]
        products *= features[last:]
        products /= last - first + 1
        products += 1 / (len(features) - 1)  # Centring leaves independent rows this far below zero.
        found.append(products)
    return found


def _scores(products: Array) -> Array:
    # Divided by their own size, since two rare values side by side would fool a normal test.
    scores: Array = products.sum(axis=0) / np.sqrt(
        np.einsum("i...,i...->...", products, products) + 1e-30
    )
    return scores


def _wanders(features: Array) -> bool:
    """Whether rows drift apart at more places than a few runs have ends, as in a slow chain."""
    start = features[:-WANDER_LAG]
    near, far = np.abs(features[1 : 1 - WANDER_LAG] - start), np.abs(features[WANDER_LAG:] - start)
    at_ends, noise = (WANDER_LAG - 1) * FEW_RUNS / len(start), 3 / np.sqrt(len(start))
    return bool(np.sign(far - near).mean() > at_ends + noise)
