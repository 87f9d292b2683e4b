"""Confidence intervals for the mixture's weights, by inverting a test at fixed weights.

At the true weights the gap is noise alone, along any direction. Each weight gets the direction
that tells its vertex from the others, and keeps every value at which that part of the gap could
be noise. No estimate is resampled, so a weight of zero is like any other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.records import Array
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.backend.samples.nulls import Resampler, independent_count, student_factor

MAX_PINNED = 48  # the heaviest vertices; the others get all of [0, 1]
#: Floors on the eigenvalues, as shares of the largest. A high one trades noise for a known bias.
RIDGES = np.array([1, 0.1, 0.01, 1e-3, 1e-4, 1e-6])
OFFSETS = np.geomspace(1e-6, 1, 500)  # from the estimate, of the weights that are tried


@dataclass(frozen=True)
class Contrasts:
    """Directions for one vertex's weight, one for each ridge."""

    responses: Array  # (ridge, vertex): what each vertex, at a weight of 1, adds to the gap
    covariances: Array  # (ridge, noisy vertex, noisy vertex): of the responses' errors


def weight_intervals(resampler: Resampler, pair: HullPair, signed: Array) -> Array:
    """(vertex, bound) for the left, then the right. `signed` (sample,) is the nearest mixture.

    The weights are read together, so their intervals hold together, by Bonferroni's inequality.
    """
    members = np.concatenate(pair)
    weights, on_left = np.abs(signed[members]), np.arange(len(members)) < len(pair[0])
    is_free = np.where(on_left, *map(len, pair)) > 1
    bounds: Array = np.c_[~is_free, np.ones(len(members))]
    pinned = np.flatnonzero(is_free)[np.argsort(-weights[is_free], kind="stable")[:MAX_PINNED]]
    if not len(pinned):
        return bounds
    noisy = np.union1d(pinned, np.flatnonzero(weights))
    counts = np.array([independent_count(resampler.samples[index]) for index in members])
    alpha = resampler.options.alpha / len(pinned)
    z = -ndtri(alpha / 2)
    contrasts = _contrasts(resampler, pair, pinned, noisy, alpha)
    for vertex, found in zip(pinned, contrasts, strict=True):
        facing = on_left != on_left[vertex]
        n_facing = 1 / np.sum(np.square(weights[facing]) / counts[facing])
        bounds[vertex] = _invert(found, vertex, weights, facing, noisy, n_facing, z)
    return bounds


def _contrasts(
    resampler: Resampler, pair: HullPair, pinned: Array, noisy: Array, alpha: float
) -> list[Contrasts]:
    embedding, members = resampler.embedding, np.concatenate(pair)
    sides = np.repeat([1.0, -1.0], list(map(len, pair)))
    scale = embedding.views.joint(np.ones(embedding.core.stop, np.float32))
    means = embedding.means[members, embedding.core]
    points = sides[:, None] * (means - means.mean(axis=0)) * scale

    def errors(place: int) -> Array:
        own: Array = resampler.samples[members[place]].errors[:, embedding.core]
        return own * (float(sides[place]) * scale)

    # A vertex's own noise inflates its squared size, and would pull its weight toward even.
    noise = resampler.covariances(members, (errors(i)[:, None] for i in range(len(members))))[0]
    gram = points @ points.T - noise
    same_side = sides[:, None] == sides
    centring = np.eye(len(members)) - same_side / same_side.sum(axis=1)
    values, vectors = np.linalg.eigh(centring @ gram @ centring)
    largest = max(np.abs(values).max(), embedding.views.resolution**2, 1e-100)
    floored = np.maximum(values / largest, RIDGES[:, None])
    mixes = (vectors[pinned, None] / floored) @ (vectors.T @ centring)  # (pinned, ridge, vertex)
    directions = (mixes @ points).reshape(-1, points.shape[1]).T.astype(np.float32)

    along = (
        student_factor(resampler.samples[members[i]], alpha) * (errors(i) @ directions)[..., None]
        for i in noisy
    )
    covariances = np.split(resampler.covariances(members[noisy], along), len(pinned))
    return list(map(Contrasts, mixes @ gram, covariances))


def _invert(
    found: Contrasts,
    vertex: int,
    weights: Array,
    facing: Array,
    noisy: Array,
    n_facing: float,
    z: float,
) -> tuple[float, float]:
    """The least and the greatest weight of one vertex that the best contrast allows."""
    estimate, is_own = weights[vertex], np.arange(len(weights)) == vertex
    own, beside = found.responses[:, vertex], found.responses[:, ~facing & ~is_own]
    across = found.responses[:, facing]
    slopes = own - (beside.max(axis=1) + beside.min(axis=1)) / 2
    at_estimate = (found.covariances @ weights[noisy] @ weights[noisy]).clip(0) ** 0.5
    lengths = np.ptp(beside, axis=1) + np.ptp(across, axis=1) + 2 * z * at_estimate
    best = np.argmax(slopes / (lengths + 1e-9 * np.abs(slopes) + 1e-300))

    tried = np.clip(estimate + np.r_[-OFFSETS[::-1], 0, OFFSETS], 0, 1)
    rest = ((weights + 1e-6) * (~facing & ~is_own))[noisy]
    ends = (weights * facing)[noisy] + np.array([is_own[noisy], rest / rest.sum()])
    shares = np.c_[tried, 1 - tried]
    variances = np.sum(shares @ (ends @ found.covariances[best] @ ends.T) * shares, axis=1)
    # As in Wilson's interval: a sample with no row from a vertex does not show its variance.
    unseen = np.maximum(tried * (1 - tried) - estimate * (1 - estimate), 0)
    margins = z * np.sqrt(variances.clip(0) + unseen * slopes[best] ** 2 / n_facing)
    # The other weights may be any that suit.
    least = shares @ [own[best], beside[best].min()] + across[best].min()
    most = shares @ [own[best], beside[best].max()] + across[best].max()
    lowest = np.argmax((most >= -margins) | (tried >= estimate))
    highest = np.flatnonzero((least <= margins) | (tried <= estimate))[-1]
    return tried[max(lowest - 1, 0)], tried[min(highest + 1, len(tried) - 1)]
