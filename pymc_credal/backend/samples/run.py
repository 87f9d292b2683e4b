"""The four tests, which share one path and differ only in the pairs of hulls they compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, Verdict
from pymc_credal.backend.samples import batches, split
from pymc_credal.backend.samples.distance import Effect, measure_effect
from pymc_credal.backend.samples.embedding import embed
from pymc_credal.backend.samples.full import HullPair, full_test
from pymc_credal.backend.samples.nulls import Resampler, effective_blocks

SPARSE_BLOCKS = 6  # a rejection that rests on a variance from fewer blocks gets a warning


@dataclass(frozen=True)
class HullTest:
    """One test of samples. Each step runs once, and only if something asks for it."""

    samples: Sequence[Sample]
    pairs: Sequence[HullPair]
    method: str
    options: Options

    @cached_property
    def resampler(self) -> Resampler:
        return Resampler(embed(self.samples, self.options), self.options)

    @cached_property
    def _without_tolerance(self) -> tuple[Verdict, Array | float]:
        if self.method == "full":
            return full_test(self.resampler, self.pairs, self.options)
        split.check_splittable(self.samples, self.options)
        if all(sample.steps is None and sample.units is None for sample in self.samples):
            rows = [np.asarray(sample.values) for sample in self.samples]
            return split.split_test(rows, self.pairs, self.options), 0.0
        rng = self.options.rng("thinning")
        rows = [split.independent_rows(one, rng) for one in self.resampler.samples]
        verdict = split.split_test(rows, self.pairs, self.options)
        note = "It needs independent rows, so it took one from each unit or batch of draws."
        return replace(verdict, notes=(*verdict.notes, note)), 0.0

    @cached_property
    def effect(self) -> Effect:
        floor = self._without_tolerance[1]
        return measure_effect(self.resampler, self.pairs, floor)

    @cached_property
    def verdict(self) -> Verdict:
        verdict, tolerance = self._without_tolerance[0], self.options.tolerance
        return self.effect.beyond(verdict, tolerance) if tolerance else verdict

    def unmixed(self) -> list[int]:
        """The samples whose chains or units give too few independent batches."""
        return [
            index
            for index, one in enumerate(self.resampler.samples)
            if one.unmixed or (one.keys is not None and len(one.errors) < batches.MIN_BATCHES)
        ]

    def sparse(self) -> list[int]:
        """The samples behind a rejection whose variance rests on a handful of rows."""
        if self.method != "full" or self.resampler.exact:
            return []
        weights = np.abs(self.verdict.weights[self.verdict.vertex_p_values <= self.options.alpha])
        mixed = ((weights > 0) & (weights < 1 - 1e-9)).any(axis=0)
        largest = max(map(len, self.samples))
        return [
            index
            for index, one in enumerate(self.resampler.samples)
            if mixed[index]
            and len(one.sample) < largest / 2
            and effective_blocks(one) < SPARSE_BLOCKS
        ]
