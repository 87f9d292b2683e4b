"""How far apart the hulls are, at the middle bandwidth, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.records import Array, Variables, Verdict
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.backend.samples.nulls import Resampler, studentise


@dataclass(frozen=True)
class Effect:
    """The distance, and replicates of a bound on its error.

    By the triangle inequality the distance is off by no more than the error of the gap, at the
    worst weights. That error is convex in the weights, so the worst are a pair of vertices.
    """

    distance: float
    radius: Array  # (replicate,)

    def interval(self, alpha: float) -> Variables:
        margin = np.quantile(self.radius, 1 - alpha, method="higher")
        bounds = np.maximum(self.distance + np.array([-margin, margin]), 0)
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
    """The largest distance over the comparisons. `floor` is an error known from elsewhere."""
    embedding = resampler.embedding
    view = embedding.views.slices[embedding.embedder.features.middle]
    means = embedding.means[:, view]
    distance = max(align(means[left], means[right]).squared_distance for left, right in pairs)

    def errors(index: int) -> Array:
        noise = resampler.flipped_part(index, slice(None), view)
        sizes = np.einsum("bf,bf->b", noise, noise).astype(np.float64)
        widening = studentise(sizes, len(embedding.samples[index].errors) - 1)
        scaled: Array = noise * np.sqrt(widening, dtype=np.float32)[:, None]
        return scaled

    others = pairs[0][1]
    few, many = sorted([np.setdiff1d(np.arange(len(means)), others), others], key=len)
    squared = np.zeros(resampler.options.n_resamples)
    for first in np.array_split(few, -(-len(few) // 64)):
        a = np.stack([errors(index) for index in first], axis=1)
        for second in np.array_split(many, -(-len(many) // 64)):
            b = np.stack([errors(index) for index in second], axis=1)
            sizes = np.einsum("bif,bif->bi", a, a)[:, :, None] - 2 * a @ b.swapaxes(1, 2)
            sizes += np.einsum("bjf,bjf->bj", b, b)[:, None]
            squared = np.maximum(squared, sizes.max(axis=(1, 2)))
    radius = np.maximum(np.sqrt(squared), floor) + embedding.views.resolution
    return Effect(float(np.sqrt(distance)), radius)
