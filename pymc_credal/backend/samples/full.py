"""The full-sample method: embed, align, resample, combine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from pymc_credal.backend import faces, pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.candidates import largest_p
from pymc_credal.backend.records import Array, Verdict, View
from pymc_credal.backend.samples.columns import RESOLUTION, ColumnEvidence, ColumnViews
from pymc_credal.backend.samples.embedding import is_default
from pymc_credal.backend.samples.far_values import FAR_VALUES, Tail, weigh_tails
from pymc_credal.backend.samples.nulls import Resampler, studentise
from pymc_credal.progress import track

Hypothesis = Literal["specification", "inclusion", "equality", "plausibility"]
HullPair = tuple[Array, Array]  # positions of the left and of the right samples

# Shares of the level, where a view of the core has 1. The core's six views are so alike that they
# count as about three. Kernels see a few columns well, so those need less than many do.
COLUMN_SHARE, COLUMNS_SHARE = 0.25, 1.5  # for each column, and at most for all
FURTHER_SHARE = 0.5  # for a fine bandwidth, and for the dependence
LINKS_SHARE = 1.0  # for all class columns together


@dataclass(frozen=True)
class Comparison:
    """One hull against another."""

    weights: Array  # (sample,): aligned on all views together; positive left, negative right
    views: tuple[View, ...]
    statistics: Array  # (view,)
    evidence: Array  # (view, 1 + replicate), weighted by the views' shares
    error: Array  # (replicate,): the size of the gap's error at the middle bandwidth
    columns: ColumnEvidence | None = None
    by_tail: Array | None = None  # (tail,): the data's evidence in each group of far values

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
    resampler: Resampler, pairs: Sequence[HullPair], tails: Sequence[Tail], both_ways: bool
) -> tuple[Verdict, list[Comparison]]:
    """Combine all comparisons and views. Far values count on the left, or else `both_ways`."""
    columns = ColumnViews(resampler) if len(resampler.embedding.columns) > 1 else None
    tracked = track(pairs, len(pairs), resampler.options.label("Testing"))
    found = [compare(resampler, pair, columns, tails, both_ways) for pair in tracked]
    evidence = np.stack([one.evidence for one in found])
    verdict = pvalues.combine(
        found[0].views,
        np.max([one.statistics for one in found], axis=0),
        evidence.max(axis=0),
        np.stack([one.weights for one in found]),
    )
    return replace(verdict, vertex_p_values=pvalues.step_down(evidence.max(axis=1))), found


def column_p_values(found: Sequence[Comparison], overall: float) -> Array:
    """Each column's p-value, adjusted over columns and comparisons, and no less than `overall`."""
    parts = [one.columns for one in found if one.columns is not None]
    if not parts:
        return np.array([overall])
    observed = np.max([part.by_column for part in parts], axis=0)
    strongest = np.sort(np.max([part.evidence[0, 1:] for part in parts], axis=0))
    n_reached = len(strongest) - np.searchsorted(strongest, observed * (1 - pvalues.TIE))
    adjusted: Array = np.maximum((1 + n_reached) / (1 + len(strongest)), overall)
    return adjusted


def compare(
    resampler: Resampler,
    sides: HullPair,
    columns: ColumnViews | None,
    tails: Sequence[Tail],
    both_ways: bool,
) -> Comparison:
    """Measure the distance between two hulls in every view, against its null distribution."""
    embedding, views = resampler.embedding, resampler.embedding.views
    both, n_left = np.concatenate(sides), len(sides[0])
    means = embedding.means[both, : views.slices[-1].stop]
    joint = views.joint(means[:, embedding.core])
    in_core = np.r_[views.balance > 0, True]

    def signed(weights: Array) -> Array:
        everywhere = np.zeros(len(embedding.means))
        everywhere[both] = np.where(np.arange(len(both)) < n_left, weights, -weights)
        return everywhere

    aligned = align(joint[:n_left], joint[n_left:])
    by_view = [align(means[:n_left, view], means[n_left:, view]) for view in views.slices]
    statistics = np.array([one.squared_distance for one in (*by_view, aligned)])
    weights = np.r_[aligned.left, aligned.right]
    face = faces.select_face(joint, weights, n_left, partial(resampler.projected, signed(weights)))

    def finish(evidence: Array, at: Array, noise: Array, freedom: float) -> Comparison:
        evidence = evidence + np.log(np.where(in_core, 1, FURTHER_SHARE))[:, None]
        found = None if columns is None else columns.weigh(sides, signed(at), noise, freedom)
        kernels = Comparison(signed(weights), views.with_summed, statistics, evidence, error, found)
        whole = _with_columns(kernels) if is_default(resampler.options.kernel) else kernels
        if not tails:
            return whole
        by_tail = weigh_tails(tails, resampler, sides, signed(at), both_ways)
        return _with_far_values(whole, by_tail)

    noise, freedom = resampler.gap_error(signed(face))
    refitted, sizes = faces.refit(means, face, n_left, noise, views)
    widening = studentise(sizes, freedom)
    error = np.sqrt(sizes * widening)[embedding.embedder.features.middle]
    evidence = pvalues.to_evidence(statistics, refitted * widening, views.resolution)
    nearest = finish(evidence, face, noise, freedom)

    other = faces.noisier_mixture(joint, face, n_left, resampler.variances[both])
    if other is None:
        return nearest
    noise, freedom = resampler.gap_error(signed(other))
    sizes, gap = views.sizes(noise), views.sizes(signed(other)[None] @ embedding.means)[:, 0]
    # That mixture was chosen in the core, so the other views keep their own nearest ones.
    gap = np.where(in_core, gap, statistics)
    evidence = pvalues.to_evidence(gap, sizes * studentise(sizes, freedom), views.resolution)
    noisier = finish(evidence, other, noise, freedom)
    deciding = largest_p([nearest, noisier])
    if nearest.columns is None or noisier.columns is None:
        return deciding
    # A column is named only if neither mixture's noise explains it.
    weaker = np.minimum(nearest.columns.by_column, noisier.columns.by_column)
    return replace(deciding, columns=replace(nearest.columns, by_column=weaker))


def _with_columns(kernels: Comparison) -> Comparison:
    """Let the columns, and their dependence, count as views."""
    if (found := kernels.columns) is None:
        return kernels
    # The strongest of many columns rests on extrapolated tails, and would take more than its share
    # of the level. So it is ranked among the replicates' strongest, like any other statistic.
    strongest, of_dependence = found.evidence[:1], found.evidence[1:]
    ranked = pvalues.to_evidence(strongest[:, 0], strongest[:, 1:], RESOLUTION)
    share = min(COLUMN_SHARE * len(found.by_column), COLUMNS_SHARE)
    is_link = np.array([bool(view.context) for view in found.views[1:]], bool)
    shares = np.r_[share, np.where(is_link, LINKS_SHARE / max(is_link.sum(), 1), FURTHER_SHARE)]
    weighted = np.vstack([ranked, of_dependence]) + np.log(shares)[:, None]
    return replace(
        kernels,
        views=(*kernels.views, *found.views),
        statistics=np.r_[kernels.statistics, found.statistics],
        evidence=np.vstack([kernels.evidence, weighted]),
    )


def _with_far_values(others: Comparison, by_tail: Array) -> Comparison:
    strongest = by_tail.max(axis=0)
    return replace(
        others,
        views=(*others.views, FAR_VALUES),
        statistics=np.r_[others.statistics, strongest[0]],
        evidence=np.vstack([others.evidence, strongest]),
        by_tail=by_tail[:, 0],
    )
