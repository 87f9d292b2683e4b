"""How far apart the hulls are, at the middle bandwidth, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.records import Array, Variables, Verdict
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.backend.samples.nulls import Resampler, student_factor, studentise

SHARES = np.array([0.25, 0.5, 1])  # of a side's weight, moved to one vertex
HELD, PASSING = 64, 10  # samples of either side whose replicates are in memory at once


@dataclass(frozen=True)
class Effect:
    """The distance, and replicates of bounds on its error. Their quantiles give the interval."""

    distance: float
    radius: Array  # (replicate,): by how much the distance may be overstated
    shortfall: Array | None = None  # and understated, if not by the same

    def interval(self, alpha: float) -> Variables:
        shortfall = self.radius if self.shortfall is None else self.shortfall
        margins = np.quantile([self.radius, shortfall], 1 - alpha, axis=1, method="higher")
        bounds = np.maximum(self.distance + margins * [-1, 1], 0)
        return {"distance": ((), self.distance), "distance_interval": (("bound",), bounds)}

    def beyond(self, verdict: Verdict, tolerance: float) -> Verdict:
        """Widen the null to all distances up to `tolerance`."""
        p_value = pvalues.p_value(np.r_[self.distance - tolerance, self.radius])
        if not tolerance or p_value <= verdict.p_value:
            return verdict
        return replace(
            verdict,
            p_value=p_value,
            statistic=self.distance,
            null=tolerance + self.radius,
            notes=(*verdict.notes, "The p-values by view and by vertex leave the tolerance aside."),
        )


def measure_effect(resampler: Resampler, pairs: Sequence[HullPair], floor: Array | float) -> Effect:
    """The largest distance over the comparisons. `floor` is an error known from elsewhere.

    By the triangle inequality the distance is off by no more than the error of the gap, at the
    worst weights. That error is convex in the weights, so the worst are a pair of vertices.
    """
    embedding = resampler.embedding
    view = embedding.views.slices[embedding.embedder.features.middle]
    means = embedding.means[:, view]
    distance = max(align(means[left], means[right]).squared_distance for left, right in pairs)

    def errors(indices: Array) -> Array:
        """(replicate, sample, feature)"""
        stacked = np.empty((resampler.options.n_resamples, len(indices), means.shape[1]), "f4")
        for place, index in enumerate(indices):
            noise = resampler.flipped_part(index, view)
            sizes = np.einsum("bf,bf->b", noise, noise).astype(np.float64)
            widening = studentise(sizes, len(embedding.samples[index].errors) - 1)
            stacked[:, place] = noise * np.sqrt(widening, dtype=np.float32)[:, None]
        return stacked

    others = pairs[0][1]
    few, many = sorted([np.setdiff1d(np.arange(len(means)), others), others], key=len)
    squared = np.zeros(resampler.options.n_resamples)
    for first in np.array_split(few, -(-len(few) // HELD)):
        a = errors(first)
        own = np.einsum("bif,bif->bi", a, a)[:, :, None]
        for second in np.array_split(many, -(-len(many) // PASSING)):
            b = errors(second)
            sizes = own - 2 * (a @ b.swapaxes(1, 2)) + np.einsum("bjf,bjf->bj", b, b)[:, None]
            squared = np.maximum(squared, sizes.max(axis=(1, 2)))
    radius = np.maximum(np.sqrt(squared), floor) + embedding.views.resolution
    return Effect(float(np.sqrt(distance)), radius)


def measure_sharply(resampler: Resampler, pairs: Sequence[HullPair]) -> Effect:
    """Like `measure_effect`, for a few samples whose errors are close to normal.

    Only the error along the gap moves the distance much, and only at weights near the nearest.
    """
    embedding, alpha = resampler.embedding, resampler.options.alpha
    view = embedding.views.slices[embedding.embedder.features.middle]
    parts = [
        resampler.flipped_part(index, view) * student_factor(one, alpha)
        for index, one in enumerate(resampler.samples)
    ]
    noise = np.stack(parts, axis=1)
    products = (noise @ noise.swapaxes(1, 2)).reshape(len(noise), -1)
    found = [_margins(embedding.means[:, view], pair, noise, products) for pair in pairs]
    distance = max(own for own, _, _ in found)
    radius = np.max([over for _, over, _ in found], axis=0)
    shortfall = np.max([np.sort(under) + own - distance for own, _, under in found], axis=0)

    def doubled(margins: Array) -> Array:
        # Each end of the interval gets half of alpha, so its tail counts twice.
        tail = np.repeat(np.sort(margins), 2)[-len(margins) :]
        padded: Array = np.maximum(tail, 0) + embedding.views.resolution
        return padded

    return Effect(distance, doubled(radius), doubled(shortfall))


def _margins(
    means: Array, pair: HullPair, noise: Array, products: Array
) -> tuple[float, Array, Array]:
    """One comparison's distance, and replicates of how far it is overstated and understated."""
    mixtures = _nearest_and_around(means, pair)
    gaps = mixtures @ means
    lengths = np.linalg.norm(gaps, axis=1)
    units = gaps / np.maximum(lengths, 1e-150)[:, None]
    flat = (mixtures[:, :, None] * units[:, None]).reshape(len(gaps), -1).astype(np.float32)
    along = (noise.reshape(len(noise), -1) @ flat.T).astype(np.float64)  # (replicate, mixture)
    squared = mixtures[:, :, None] * mixtures[:, None]
    sizes = np.sqrt((products @ squared.reshape(len(gaps), -1).T).clip(0))

    # The true length at which a replicate's error would give the observed one.
    solved = np.sqrt((lengths**2 - sizes**2 + along**2).clip(0)) - along
    true = np.where(sizes < lengths, solved, lengths - sizes)
    # Any of the mixtures may be the truly nearest, so at each quantile the least one stands.
    least = np.sort(true, axis=0).min(axis=1)[np.argsort(np.argsort(true[:, 0]))]

    # Noise may have drawn the alignment to any mixture that is not clearly further.
    by_selection = (-along - (lengths - lengths[0]) / 2).max(axis=1)
    # A gap within the noise shows no direction, so the noisiest one is allowed for.
    noise_share = min(np.sqrt(np.square(sizes[:, 0]).mean()) / max(lengths[0], 1e-150), 1)
    noisiest = _along_noisiest(mixtures[0].astype(np.float32) @ noise)
    shortfall = np.maximum(np.sort(by_selection), noise_share * noisiest)
    return float(lengths[0]), lengths[0] - least, shortfall


def _nearest_and_around(means: Array, pair: HullPair) -> Array:
    """(mixture, sample) signed weights: the nearest first, then its moves toward each vertex."""
    aligned, nearest = align(means[pair[0]], means[pair[1]]), np.zeros(len(means))
    nearest[pair[0]], nearest[pair[1]] = aligned.left, -aligned.right
    mixtures = [nearest]
    for side, sign in zip(pair, (1, -1), strict=True):
        for vertex in side[: len(side) * (len(side) > 1)]:
            move = -nearest * np.isin(np.arange(len(means)), side)
            move[vertex] += sign
            mixtures += list(nearest + SHARES[:, None] * move)
    return np.array(mixtures)


def _along_noisiest(noise: Array) -> Array:
    """(replicate, feature) noise along its first principal axis, sorted. By power iteration."""
    heights: Array = noise[:, np.square(noise).sum(axis=0).argmax()]
    for _ in range(8):
        axis = heights @ noise
        heights = noise @ (axis / max(np.linalg.norm(axis), 1e-30))
    return np.sort(heights)
