"""Reduce each sample to a hundred or so block sums. After that, nothing depends on its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from pymc_credal.backend import parallel
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, Steps
from pymc_credal.backend.samples.features import TILE

N_BLOCKS = 128
N_FINE_BLOCKS = 512  # for chains, whose blocks are merged once the autocorrelation is known
RUN = 32  # rows added in float32 before the sum moves to float64
SLAB = 2**16  # rows in one job


class RowMap(Protocol):
    """Turns each row into a few parts of many values, of this (part, value) shape."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> type: ...

    def sum_runs(self, rows: Array, mass: Array) -> Array:
        """(part, run, value) sums, for rows in the order of their (run, 1, row) masses."""


@dataclass(frozen=True)
class Layout:
    """Which block each row of a sample falls in."""

    labels: Array  # (row,) or, with `ends`, (step,)
    n_blocks: int
    ends: Array | None = None  # (step,): one past the last row of each step
    #: Blocks with equal keys share their noise, and so their signs. None if independent.
    keys: Array | None = None  # (block, 2): a chain or -1, and a position in it
    n_swappable: int = 0  # leading blocks that a permutation may move to the other sample

    def of_rows(self, rows: Array) -> Array:
        steps = rows if self.ends is None else np.searchsorted(self.ends, rows, side="right")
        labels: Array = self.labels[steps]
        return labels


def lay_out(samples: Sequence[Sample], options: Options) -> list[Layout]:
    """Assign rows to blocks. Plain rows go at random: by position, sorted rows would mislead."""
    if len(samples) == 2 and all(is_plain(sample) for sample in samples):
        size = -(-min(map(len, samples)) // N_BLOCKS)
        return [
            _swappable_blocks(len(sample), size, options.rng("blocks", index))
            for index, sample in enumerate(samples)
        ]
    many = len(samples) > 64
    all_steps = [sample.steps for sample in samples if sample.steps is not None]
    chains = np.unique(np.concatenate([steps.chain for steps in all_steps] or [np.zeros(0)]))
    width = max((_fine_width(steps, many) for steps in all_steps), default=1)
    n_units = max((int(s.units.max()) + 1 for s in samples if s.units is not None), default=0)
    unit_blocks = options.rng("units").permutation(n_units) % (4 * N_BLOCKS) if n_units else None

    layouts = []
    for index, sample in enumerate(samples):
        if sample.steps is not None:
            pairs = [np.searchsorted(chains, sample.steps.chain), sample.steps.draw // width]
            keys, labels = np.unique(np.stack(pairs, axis=1), axis=0, return_inverse=True)
            layouts.append(Layout(labels.ravel(), len(keys), np.cumsum(sample.steps.size), keys))
        elif sample.units is not None and unit_blocks is not None:
            blocks, labels = np.unique(unit_blocks[sample.units], return_inverse=True)
            keys = np.stack([np.full_like(blocks, -1), blocks], axis=1)
            layouts.append(Layout(labels, len(keys), keys=keys))
        else:
            count = min(len(sample), N_BLOCKS // 2 if many else N_BLOCKS)
            rounds = -(-len(sample) // count)
            dealt = np.tile(np.arange(count, dtype=np.uint8), rounds)[: len(sample)]
            options.rng("blocks", index).shuffle(dealt)
            layouts.append(Layout(dealt, count))
    return layouts


def is_plain(sample: Sample) -> bool:
    return sample.steps is None and sample.units is None


def _swappable_blocks(n_rows: int, size: int, rng: np.random.Generator) -> Layout:
    # Permuting equal blocks, with all other rows held in place, is still an exact test.
    n_swappable = min(n_rows // size, 3 * N_BLOCKS)
    n_left = n_rows - n_swappable * size
    n_held = min(-(-n_left // size), N_BLOCKS)
    blocks = np.arange(n_swappable + n_held, dtype=np.uint16)
    labels = np.concatenate(
        [np.repeat(blocks[:n_swappable], size), np.resize(blocks[n_swappable:], n_left)]
    )
    rng.shuffle(labels)
    return Layout(labels, len(blocks), n_swappable=n_swappable)


def _fine_width(steps: Steps, many: bool) -> int:
    n_chains = len(np.unique(steps.chain))
    span = int(np.ptp(steps.draw)) + 1
    thinning = int(np.gcd.reduce(np.abs(np.diff(steps.draw)))) or 1
    per_chain = max((N_BLOCKS if many else N_FINE_BLOCKS) // n_chains, 1)
    return thinning * -(-span // (thinning * per_chain))


def block_sums(
    samples: Sequence[Sample], layouts: Sequence[Layout], maps: Sequence[RowMap], options: Options
) -> list[list[Array]]:
    """For each sample: each map's sums (part, block, value), and last the (block,) masses."""
    step = int(np.clip(2**22 // samples[0].values.shape[1], TILE, SLAB))
    jobs = []
    for index, (sample, layout) in enumerate(zip(samples, layouts, strict=True)):
        for span, (values,) in parallel.cut([sample.values], 0, step):
            weights = None if sample.weights is None else sample.weights[span]
            jobs.append((index, values, _SlabLabels.of(layout, span), weights))
    totals = parallel.fold(
        partial(_sum_slab, maps),
        jobs,
        _add,
        options.label("Embedding"),
        threads=sum(map(len, samples)) > 20_000,
    )
    return [totals[index] for index in range(len(samples))]


@dataclass(frozen=True)
class _SlabLabels:
    """The labels of one slab of rows, kept as runs so that they are cheap to send to a worker."""

    labels: Array
    repeats: Array | int
    n_blocks: int

    @classmethod
    def of(cls, layout: Layout, span: slice) -> "_SlabLabels":
        if layout.ends is None:
            return cls(layout.labels[span], 1, layout.n_blocks)
        first, last = np.searchsorted(layout.ends, [span.start, span.stop - 1], side="right")
        ends = np.minimum(layout.ends[first : last + 1], span.stop)
        repeats = np.diff(ends, prepend=span.start)
        return cls(layout.labels[first : last + 1], repeats, layout.n_blocks)


Totals = dict[int, list[Array]]


def _sum_slab(
    maps: Sequence[RowMap], index: int, values: Array, part: _SlabLabels, weights: Array | None
) -> Totals:
    labels = np.repeat(part.labels, part.repeats)
    counts = np.bincount(labels, minlength=part.n_blocks)
    # Each block is padded to whole runs with rows of no mass, so one product sums all runs.
    run = min(RUN, int(counts.max()))
    n_runs = -(-counts // run)
    padding = n_runs * run - counts
    order = np.argsort(labels, kind="stable")
    places = np.arange(len(order)) + np.repeat(np.cumsum(padding) - padding, counts)
    rows = np.zeros(n_runs.sum() * run, np.intp)
    mass: Array = np.zeros((n_runs.sum(), 1, run), maps[0].dtype)
    rows[places], mass.ravel()[places] = order, 1 if weights is None else weights[order]

    totals = [np.zeros((one.shape[0], part.n_blocks, one.shape[1])) for one in maps]
    owners, per_tile = np.repeat(np.arange(part.n_blocks), n_runs), TILE // run
    per_batch = per_tile * int(np.clip(2**18 // (TILE * values.shape[1]), 1, 16))
    for first in range(0, len(owners), per_batch):
        blocks = owners[first : first + per_batch]
        chosen = values.take(rows[first * run : (first + per_batch) * run], axis=0)
        span = np.arange(blocks[0], blocks[-1] + 1)
        for row_map, sums in zip(maps, totals, strict=True):
            run_sums = row_map.sum_runs(chosen, mass[first : first + per_batch])
            if n_runs.max() == 1:
                sums[:, blocks] = run_sums
            else:
                sums[:, span] += np.equal.outer(span, blocks).astype(np.float64) @ run_sums
    return {index: [*totals, np.bincount(labels, weights, part.n_blocks).astype(np.float64)]}


def _add(first: Totals, second: Totals) -> Totals:
    merged = dict(first)
    for index, parts in second.items():
        before = merged.get(index)
        merged[index] = parts if before is None else list(map(np.add, before, parts))
    return merged
