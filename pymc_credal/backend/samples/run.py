"""The four tests, which share one path and differ only in the pairs of hulls they compare."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, Verdict
from pymc_credal.backend.samples import batches, proportions, split
from pymc_credal.backend.samples.distance import Effect, measure_effect, measure_sharply
from pymc_credal.backend.samples.embedding import embed, is_default
from pymc_credal.backend.samples.full import (
    Comparison,
    HullPair,
    Hypothesis,
    column_p_values,
    comparisons,
    full_test,
)
from pymc_credal.backend.samples.nulls import (
    THIN_BLOCKS,
    Resampler,
    effective_blocks,
    effective_count,
    independent_count,
)
from pymc_credal.backend.samples.screening import REMOTE, far_vertices

MAX_SHARP = 24  # samples, past which the distance gets the cheaper and wider interval
SPARSE_BLOCKS = 6  # a rejection that rests on a variance from fewer blocks gets a warning
HEAVY_DRAWS = 100  # and so does one that rests on fewer draws, among ten times as many


@dataclass(frozen=True)
class HullTest:
    """One test of samples. Each step runs once, and only if something asks for it."""

    samples: Sequence[Sample]
    pairs: Sequence[HullPair]
    method: str
    options: Options

    @classmethod
    def of(
        cls,
        hypothesis: Hypothesis,
        left: Collection[Sample],
        right: Collection[Sample],
        method: str,
        options: Options,
    ) -> "HullTest":
        return cls([*left, *right], comparisons(hypothesis, len(left), len(right)), method, options)

    @property
    def width(self) -> int:
        return int(self.samples[0].values.shape[1])

    @cached_property
    def far(self) -> Array:
        """The vertices that were set aside. One that is itself tested never is."""
        left, right = (np.unique(np.concatenate(side)) for side in zip(*self.pairs, strict=True))
        kernel = self.options.kernel
        chosen = self.method == "full" and is_default(kernel) and kernel.rank != "exact"
        if not chosen or np.intersect1d(left, right).size:
            return left[:0]
        far = far_vertices(self.samples, left, right, self.options)
        if len(self.pairs) > 1:
            return far
        on_left = far_vertices(self.samples, np.setdiff1d(right, far), left, self.options)
        return np.concatenate([on_left, far])

    @cached_property
    def near_pairs(self) -> list[HullPair]:
        return [(np.setdiff1d(a, self.far), np.setdiff1d(b, self.far)) for a, b in self.pairs]

    @cached_property
    def resampler(self) -> Resampler:
        near = np.setdiff1d(np.arange(len(self.samples)), self.far)
        voters = near if self.method == "full" else None
        return Resampler(embed(self.samples, self.options, voters=voters), self.options)

    @cached_property
    def without_tolerance(self) -> tuple[Verdict, list[Comparison]]:
        """The verdict, and the full method's comparisons behind it."""
        if self.method == "full":
            return full_test(self.resampler, self.near_pairs, self.options)
        split.check_splittable(self.samples, self.options)
        if all(sample.steps is None and sample.units is None for sample in self.samples):
            rows = [np.asarray(sample.values) for sample in self.samples]
            return split.split_test(rows, self.pairs, self.options), []
        rng = self.options.rng("thinning")
        rows = [split.independent_rows(one, rng) for one in self.resampler.samples]
        verdict = split.split_test(rows, self.pairs, self.options)
        note = "It needs independent rows, so it took one from each unit or batch of draws."
        return replace(verdict, notes=(*verdict.notes, note)), []

    @cached_property
    def whole(self) -> Resampler:
        """Features that cover the far vertices too, as distances and the map need."""
        if not len(self.far):
            return self.resampler
        return Resampler(embed(self.samples, self.options), self.options)

    @cached_property
    def effect(self) -> Effect:
        is_normal = min(map(effective_blocks, self.whole.samples)) >= THIN_BLOCKS
        if is_normal and len(self.samples) <= MAX_SHARP and not self.whole.thin.any():
            return measure_sharply(self.whole, self.pairs)
        found = [] if len(self.far) else self.without_tolerance[1]
        floor = np.max([one.error for one in found], axis=0) if found else 0.0
        return measure_effect(self.whole, self.pairs, floor)

    @cached_property
    def column_p_values(self) -> Array:
        """NaN for the split method, which does not test columns."""
        verdict, found = self.without_tolerance
        if not found:
            return np.full(self.width, np.nan)
        return column_p_values(found, verdict.p_value)

    @cached_property
    def verdict(self) -> Verdict:
        verdict, tolerance = self.without_tolerance[0], self.options.tolerance
        return self.effect.beyond(verdict, tolerance) if tolerance else verdict

    @cached_property
    def ranking(self) -> Array:
        """The comparisons, the most significant first."""
        gaps = np.square(self.verdict.weights @ self.resampler.embedding.means).sum(axis=1)
        return np.lexsort([-gaps, self.verdict.vertex_p_values])

    def weight_intervals(self, comparison: int) -> Array:
        """(sample, bound); zero for the samples that are not in this comparison."""
        pair, signed = self.near_pairs[comparison], self.verdict.weights[comparison]
        bounds = np.zeros((len(self.samples), 2))
        bounds[np.concatenate(pair)] = proportions.weight_intervals(self.resampler, pair, signed)
        for side, facing in self.pairs[comparison], self.pairs[comparison][::-1]:
            # No row came from a far vertex, which bounds their weight as no events bound a rate.
            far = np.intersect1d(side, self.far)
            count = min(independent_count(self.resampler.samples[index]) for index in facing)
            most = min((1 - (self.options.alpha / 2) ** (1 / count)) / REMOTE, 1) * bool(len(far))
            bounds[side, 0] *= 1 - most
            bounds[far, 1] = most
        return bounds

    def unmixed(self) -> list[int]:
        """The samples whose chains or units give too few independent batches."""
        return [
            index
            for index, one in enumerate(self.resampler.samples)
            if one.unmixed or (one.keys is not None and len(one.errors) < batches.MIN_BATCHES)
        ]

    def lopsided(self) -> list[int]:
        """The samples in which a few large units outweigh all the others."""
        return [
            index
            for index, one in enumerate(self.resampler.samples)
            if self.method == "full"
            and one.sample.units is not None
            and effective_count(one.shares) < batches.MIN_BATCHES <= len(one.shares) / 2
        ]

    def heavy(self) -> list[int]:
        """The samples behind a rejection whose variance rests on a few importance weights."""
        return [
            index
            for index, sample in enumerate(self.samples)
            if sample.weights is not None
            and self.verdict.p_value <= self.options.alpha
            and self._behind_rejection[:, index].any()
            and effective_count(np.square(sample.weights)) < min(HEAVY_DRAWS, len(sample) / 10)
        ]

    @property
    def _behind_rejection(self) -> Array:
        return np.abs(self.verdict.weights[self.verdict.vertex_p_values <= self.options.alpha])

    def sparse(self) -> list[int]:
        """The samples behind a rejection whose variance rests on a handful of rows."""
        if self.method != "full" or self.resampler.exact:
            return []
        weights = self._behind_rejection
        mixed = ((weights > 0) & (weights < 1 - 1e-9)).any(axis=0)
        largest = max(map(len, self.samples))
        return [
            index
            for index, one in enumerate(self.resampler.samples)
            if mixed[index]
            and len(one.sample) < largest / 2
            and effective_blocks(one) < SPARSE_BLOCKS
        ]
