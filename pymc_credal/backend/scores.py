"""Ranks, their normal scores, and smooth features of a normal score."""

import functools

import numpy as np
from scipy.special import eval_hermitenorm, ndtri

from pymc_credal.backend.records import Array

N_CODES = 64
SCORES = (np.arange(N_CODES) - (N_CODES - 1) / 2) / 10  # the grid on which features are tabulated


def code_of(probability: Array) -> Array:
    """The nearest point of the grid to each probability's normal score."""
    codes: Array = np.clip(10 * ndtri(probability) + N_CODES / 2, 0, N_CODES - 1)
    return codes.astype(np.uint8)


def mid_ranks(values: Array) -> Array:
    """The share of the values that lie below each, with half of those that equal it."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    shares: Array = (np.cumsum(counts) - counts / 2)[codes] / codes.size
    return shares


def normal_score(probability: Array) -> Array:
    """Finite, even for 0 and 1."""
    return np.asarray(ndtri(np.clip(probability, 1e-16, 1 - 1e-16)))


@functools.cache
def tables() -> dict[str, Array]:
    """(code, k) for each feature: Hermite polynomials, and leading features of Gaussian kernels.

    A fit absorbs location and spread, so the finer shape is looked at with those two taken out.
    """
    root = np.exp(-(SCORES**2) / 4)[:, None]
    root /= np.linalg.norm(root)
    hermite = np.linalg.qr(root * eval_hermitenorm(np.arange(4), SCORES[:, None]))[0]
    hermite *= np.sign(hermite[-1])

    def kernel_features(bandwidth: float, n_removed: int, count: int) -> Array:
        gram = np.exp(-0.5 * np.square(np.subtract.outer(SCORES, SCORES) / bandwidth))
        beyond = np.eye(N_CODES) - hermite[:, :n_removed] @ hermite[:, :n_removed].T
        values, vectors = np.linalg.eigh(beyond @ (root * gram * root.T) @ beyond)
        features: Array = vectors[:, -count:] * np.sqrt(values[-count:] / np.linalg.norm(values))
        features *= np.sign(features[-1])  # so that each rises at the top, on any platform
        return features

    columns = {
        "score": hermite[:, [1]],
        "square": hermite[:, [2]],
        "size": root * np.abs(SCORES)[:, None],
        "skew": hermite[:, [3]],
        "tails": kernel_features(1.2, 3, 2)[:, [0]],
        "shape": kernel_features(0.4, 3, 8),
        "coarse": kernel_features(0.7, 1, 3),
        "whole": kernel_features(0.4, 1, 8),
    }
    return {name: (column / root).astype(np.float32) for name, column in columns.items()}


def at_scores(feature: str, scores: Array) -> Array:
    """A feature's (score, k) values, between the points of the grid too."""
    columns = [np.interp(scores, SCORES, column) for column in tables()[feature].T]
    return np.stack(columns, axis=-1, dtype=np.float32)


@functools.lru_cache(256)
def at_ranks(feature: str, count: int, stretch: float = 1.0) -> Array:
    """A feature at every mid-rank among `count` values. Row r is for the share r / (2 count).

    The feature "share" is that share itself, standardised. `stretch` multiplies the normal score.
    """
    shares = np.arange(2 * count + 1) / (2 * count)
    if feature == "share":
        return np.asarray(np.sqrt(12) * (shares[:, None] - 0.5), np.float32)
    return at_scores(feature, stretch * ndtri(shares))


def over_ranges(feature: str, below: Array, through: Array, count: int, stretch: float) -> Array:
    """A feature's mean over the ranks after `below`, up to `through`: what a tie leaves open."""
    table = at_ranks(feature, count, stretch)
    means, tied = table.take(below + through, axis=0), np.nonzero(through - below > 1)
    totals = np.vstack([np.zeros(table.shape[1]), np.cumsum(table[1::2], axis=0, dtype=np.float64)])
    low, high = below[tied], through[tied]
    means[tied] = (totals[high] - totals[low]) / (high - low)[:, None]
    return means


def rank_ranges(values: Array, first_reference: int = 0) -> tuple[Array, Array]:
    """For each of (row, column) values, how many reference draws lie below, and at or below.

    The references are the columns from `first_reference` on.
    """
    n_rows, width = values.shape
    order = np.argsort(values, axis=1)
    flat = (order + width * np.arange(n_rows)[:, None]).ravel()
    is_rival = order >= first_reference
    through = np.cumsum(is_rival, axis=1, dtype=np.int32).ravel()
    below = through - is_rival.ravel()
    ordered = values.ravel()[flat].reshape(values.shape)
    opens_tie = np.ones(values.shape, bool)
    opens_tie[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    if not opens_tie.all():
        starts = np.flatnonzero(opens_tie)
        lengths = np.diff(starts, append=len(flat))
        below = np.repeat(below[starts], lengths)
        through = np.repeat(through[starts + lengths - 1], lengths)
    counts = np.empty((2, len(flat)), np.int32)
    counts[0, flat], counts[1, flat] = below, through
    return counts[0].reshape(values.shape), counts[1].reshape(values.shape)


def count_reached(cuts: Array, values: Array) -> Array:
    """How many cuts lie at or below each value. For a few dozen cuts, this beats a search."""
    counts = np.zeros(values.shape, np.min_scalar_type(len(cuts)))
    for cut in cuts:
        counts += values >= cut
    return counts


def thresholds(pooled: Array) -> Array:
    """Cut points that give raw values the codes of their mid-ranks in a pooled sample."""
    distinct, firsts = np.unique(pooled, return_index=True)
    codes = code_of(mid_ranks(pooled.ravel())[firsts])
    # Values beyond all draws go to the end codes, even when the draws are discrete.
    cuts: Array = np.r_[distinct, np.nextafter(distinct[-1], np.inf)]
    return cuts[np.searchsorted(codes, np.arange(1, N_CODES))]
