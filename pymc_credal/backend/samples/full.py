"""The full-sample method: embed, align, resample, combine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pymc_credal.backend import faces, pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.candidates import largest_p
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Verdict
from pymc_credal.backend.samples.nulls import Resampler, studentise
from pymc_credal.progress import track

Hypothesis = Literal["specification", "inclusion", "equality", "plausibility"]
HullPair = tuple[Array, Array]  # positions of the left and of the right samples


@dataclass(frozen=True)
class Comparison:
    """One hull against another."""

    weights: Array  # (sample,): aligned on all views together; positive left, negative right
    statistics: Array  # (view,)
    evidence: Array  # (view, 1 + replicate)
    error: Array  # (replicate,): the size of the gap's error at the middle bandwidth

    @property
    def p_value(self) -> float:
        return pvalues.p_value(self.evidence.max(axis=0))


def comparisons(hypothesis: Hypothesis, n_left: int, n_right: int) -> list[HullPair]:
    """The pairs of hulls that must all meet. A hull is convex, so its vertices speak for it."""
    left, right = np.arange(n_left), n_left + np.arange(n_right)
    if hypothesis == "plausibility":
        return [(left, right)]
    pairs = [(left[[i]], right) for i in range(n_left)]
    if hypothesis == "equality":
        pairs += [(right[[j]], left) for j in range(n_right)]
    return pairs


def full_test(
    resampler: Resampler, pairs: Sequence[HullPair], options: Options
) -> tuple[Verdict, Array]:
    """Combine all comparisons and views. Also gives the largest (replicate,) error of a gap."""
    found = [compare(resampler, p) for p in track(pairs, len(pairs), options.label("Testing"))]
    evidence = np.stack([one.evidence for one in found])
    verdict = pvalues.combine(
        resampler.embedding.views.with_summed,
        np.max([one.statistics for one in found], axis=0),
        evidence.max(axis=0),
        np.stack([one.weights for one in found]),
    )
    verdict = replace(verdict, vertex_p_values=pvalues.step_down(evidence.max(axis=1)))
    return verdict, np.max([one.error for one in found], axis=0)


def compare(resampler: Resampler, sides: HullPair) -> Comparison:
    """Measure the distance between two hulls in every view, against its null distribution."""
    embedding, views = resampler.embedding, resampler.embedding.views
    both, n_left = np.concatenate(sides), len(sides[0])
    means, joint = embedding.means[both], views.joint(embedding.means[both])

    def signed(weights: Array) -> Array:
        everywhere = np.zeros(len(embedding.means))
        everywhere[both] = np.where(np.arange(len(both)) < n_left, weights, -weights)
        return everywhere

    statistics = views.distances(means[:n_left], means[n_left:])
    aligned = align(joint[:n_left], joint[n_left:])
    weights = face = np.r_[aligned.left, aligned.right]
    if np.count_nonzero(weights) > 2:
        rough = views.joint(resampler.rough(signed(weights)))
        face = faces.select_face(joint[:n_left], joint[n_left:], aligned, rough)

    noise, freedom = resampler.gap_error(signed(face))
    refitted, sizes = faces.refit(means, face, n_left, noise, views)
    widening = studentise(sizes, freedom)
    evidence = pvalues.to_evidence(statistics, refitted * widening, views.resolution)
    error = np.sqrt(sizes * widening)[embedding.embedder.features.middle]
    nearest = Comparison(signed(weights), statistics, evidence, error)

    rival = faces.noisier_mixture(joint, face, n_left, resampler.variances[both])
    if rival is None:
        return nearest
    noise, freedom = resampler.gap_error(signed(rival))
    sizes, gap = views.sizes(noise), views.sizes(signed(rival)[None] @ embedding.means)[:, 0]
    evidence = pvalues.to_evidence(gap, sizes * studentise(sizes, freedom), views.resolution)
    return largest_p([nearest, replace(nearest, evidence=evidence)])
