"""The four tests, which share one path and differ only in the pairs of hulls they compare."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, Verdict
from pymc_credal.backend.samples import batches, proportions, split, tolerance
from pymc_credal.backend.samples.blocks import is_plain
from pymc_credal.backend.samples.dependence import Dependence, cap_units, read_dependence
from pymc_credal.backend.samples.distance import Effect, measure_effect, measure_sharply
from pymc_credal.backend.samples.embedding import embed, is_default
from pymc_credal.backend.samples.far_values import Tail, find_tails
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
    independent_count,
)
from pymc_credal.backend.samples.records import Columns
from pymc_credal.backend.samples.screening import REMOTE, far_vertices

MAX_SHARP = 24  # samples, past which the distance gets the cheaper and wider interval


@dataclass(frozen=True)
class HullTest:
    """One test of samples. Each step runs once, and only if something asks for it."""

    samples: Sequence[Sample]
    pairs: Sequence[HullPair]
    method: str
    options: Options
    columns: Columns = field(default_factory=Columns)
    dependence: Dependence = field(default_factory=Dependence)  # that was read into the samples
    is_symmetric: bool = False  # its one comparison favours neither side

    @classmethod
    def of(
        cls,
        hypothesis: Hypothesis,
        left: Collection[Sample],
        right: Collection[Sample],
        method: str,
        options: Options,
        columns: Columns,
    ) -> "HullTest":
        samples, dependence = read_dependence([*left, *right], options.independent)
        if method == "full":  # The split method takes one row from each unit.
            samples, cap = cap_units(samples)
            dependence = replace(dependence, cap=cap)
        pairs = comparisons(hypothesis, len(left), len(right))
        return cls(
            samples, pairs, method, options, columns, dependence, hypothesis == "plausibility"
        )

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
        pool = self._near if self.method == "full" else None
        embedding = embed(self.samples, self.options, pool=pool, table=self.columns)
        return Resampler(embedding, self.options)

    @property
    def _near(self) -> Array:
        return np.setdiff1d(np.arange(len(self.samples)), self.far)

    @cached_property
    def tails(self) -> list[Tail]:
        """The groups of far values that are counted."""
        if self.method != "full" or not is_default(self.options.kernel):
            return []
        return find_tails(self.resampler, self._near, self.columns)

    @cached_property
    def without_tolerance(self) -> tuple[Verdict, list[Comparison]]:
        """The verdict, and the full method's comparisons behind it."""
        if self.method == "full":
            return full_test(self.resampler, self.near_pairs, self.tails, self.is_symmetric)
        split.check_splittable(self.samples, self.options)
        if all(map(is_plain, self.samples)):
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
        p_values = column_p_values(found, verdict.p_value)
        for tail, p_value in zip(self.tails, self.tail_p_values, strict=True):
            p_values[tail.column] = min(p_values[tail.column], p_value)
        return p_values

    @cached_property
    def column_evidence(self) -> Array:
        """(comparison, column), which tells apart the columns that share the least p-value."""
        verdict, found = self.without_tolerance
        parts = [one.columns.by_column for one in found if one.columns is not None]
        return np.array(parts) if parts else np.outer(-verdict.vertex_p_values, np.ones(self.width))

    @cached_property
    def tail_evidence(self) -> Array:
        """(comparison, tail)"""
        found = self.without_tolerance[1]
        return np.array([one.by_tail for one in found]) if self.tails else np.zeros((1, 0))

    @property
    def tail_p_values(self) -> Array:
        """Each is adjusted for all views."""
        null = self.without_tolerance[0].null
        return np.array(
            [pvalues.p_value(np.r_[one, null]) for one in self.tail_evidence.max(axis=0)]
        )

    @cached_property
    def column_effects(self) -> dict[int, Effect]:
        """Under a tolerance, the distances of the columns that differ most clearly, each alone."""
        options = self.options
        # A user's kernel function takes whole rows.
        applies = options.tolerance and self.width > 1 and not callable(options.kernel.family)
        if not applies or self.without_tolerance[0].p_value > options.alpha:
            return {}
        full = self if self.method == "full" else replace(self, method="full")
        clearest = np.argsort(-full.column_evidence.max(axis=0), kind="stable")
        return {at: self._of_column(at).effect for at in clearest[: tolerance.MAX_COLUMNS].tolist()}

    def _of_column(self, column: int) -> "HullTest":
        samples = [replace(one, values=one.values[:, [column]]) for one in self.samples]
        return HullTest(samples, self.pairs, "full", replace(self.options, progressbar=False))

    @cached_property
    def beyond_tolerance(self) -> dict[int, float]:
        """The p-value of each of those columns, for its distance to be within the tolerance."""
        return {
            column: tolerance.column_p_value(effect, self.options.tolerance, self.width)
            for column, effect in self.column_effects.items()
        }

    @cached_property
    def verdict(self) -> Verdict:
        verdict, allowed = self.without_tolerance[0], self.options.tolerance
        if not allowed:
            return verdict
        return tolerance.widen(verdict, self.effect, self.beyond_tolerance, allowed)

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
