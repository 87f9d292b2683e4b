"""A view of the few values that lie far from all others, such as a code of -999 for "missing".

Kernels and ranks are bounded, so to them six such values in 300 are a change of 2%. But the places
where they lie can be found in the pooled data, blind to the samples, and there a count is a test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import bdtrc

from pymc_credal.backend import parallel
from pymc_credal.backend.records import Array, View
from pymc_credal.backend.samples.blocks import SLAB, is_plain
from pymc_credal.backend.samples.features import column_medians
from pymc_credal.backend.samples.nulls import Resampler, independent_count
from pymc_credal.backend.samples.records import Columns

FAR_VALUES = View("far values")
MIN_COUNT = 3  # of the values in a tail
MAX_COUNTS = 64, 4_096  # and between these a twentieth of the rows. The kernels see more than that
MAX_TAILS = 32
N_POOLED = 16  # slabs whose ends are held at a time
INNER = 20  # values inside a gap, which show how dense the column is there
#: A gap sets values apart if it is this many times their neighbour's distance from the median.
#: Student's t(3) then has such a tail about once in 4,000.
FAR = 1.5
MIN_STEPS = 3  # of a discrete column, in a gap
NOTABLE = 0.2  # a count with a larger p-value is no evidence
#: A handful can never give a tiny p-value, and so needs more of the level than other views. Since
#: its count is discrete, it seldom uses that up.
MAX_SHARE, AMPLE_EVIDENCE = 6, 6


@dataclass(frozen=True)
class Tail:
    """The far values at one end of a column."""

    column: int
    extent: tuple[float, float]  # the least and the greatest of them
    nearest: float  # the value on the other side of the gap
    counts: Array  # (sample,)
    hits: Array  # (sample,): the independent rows, units or batches that hold one


def find_tails(resampler: Resampler, pool: Array, columns: Columns) -> list[Tail]:
    """Those in the samples at the positions `pool`, taken together."""
    tables = [resampler.samples[index].sample.values for index in pool]
    n_rows, width = sum(map(len, tables)), tables[0].shape[1]
    most = min(max(min(n_rows // 20, MAX_COUNTS[1], 2**21 // width), MAX_COUNTS[0]), n_rows // 4)
    if most < MIN_COUNT:
        return []
    depth = min(most + INNER, n_rows // 2)
    slabs = [slab for t in tables for _, slab in parallel.cut([t], 0, min(2**22 // width, SLAB))]
    parts = parallel.fold(lambda rows: [_ends(depth, rows)], slabs, partial(_merge, depth), None)
    ends = _ends(depth, np.hstack(parts).T)
    ends.sort(axis=1)
    # Both ends of each column as (end, value), each turned so that it falls toward the median.
    outward = np.vstack([ends[:, ::-1][:, :depth], -ends[:, :depth]])
    medians = column_medians(resampler.embedding.pilot)
    counts = _counts_beyond_gaps(outward, np.r_[medians, -medians], most)
    tails = []
    for end in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_TAILS)]:
        values = outward[end, : counts[end] + 1] * (1 if end < width else -1)
        tails.append(_count(resampler, int(end % width), values, columns))
    return [tail for tail in tails if tail.hits[pool].sum() >= MIN_COUNT]


def weigh_tails(
    tails: Sequence[Tail],
    resampler: Resampler,
    sides: tuple[Array, Array],
    signed: Array,
    both_ways: bool,
) -> Array:
    """(tail, 1 + replicate) evidence that the left has more far values than any right vertex."""
    ways = [sides, sides[::-1]][: 1 + both_ways]
    tallies = [_tally(tails, resampler, way, np.abs(signed)) for way in ways]
    hits, totals, chances = (np.concatenate(part)[:, None] for part in zip(*tallies, strict=True))
    # Tarone's rule: only counts that could be significant share the level.
    attainable = -totals * np.log(chances)
    is_usable = attainable > -np.log(resampler.options.alpha)
    cost = np.log(max(is_usable.sum(), 1))
    shares = np.clip(AMPLE_EVIDENCE - attainable + cost, 0, np.log(MAX_SHARE))
    rng = resampler.options.rng("far values", int(sides[0][0]))
    counts = np.c_[hits, rng.binomial(totals, chances, (len(hits), resampler.options.n_resamples))]
    p_values = np.maximum(bdtrc(counts - 1, totals, chances), 1e-300)
    evidence = np.where(is_usable & (p_values <= NOTABLE), shares - cost - np.log(p_values), 0)
    by_tail: Array = evidence.reshape(len(ways), len(tails), -1).max(axis=0)
    return by_tail


def _ends(depth: int, rows: Array) -> Array:
    """(column, value): the lowest and the highest values."""
    values = np.array(rows.T, np.float64, order="C")
    if len(rows) <= 2 * depth:
        return values
    values.partition(depth, axis=1)
    values[:, depth:].partition(-depth, axis=1)
    return np.hstack([values[:, :depth], values[:, -depth:]])


def _merge(depth: int, first: list[Array], second: list[Array]) -> list[Array]:
    """Several samples' ends, reduced now and then so that memory stays bounded."""
    parts = first + second
    return parts if len(parts) < N_POOLED else [_ends(depth, np.hstack(parts).T)]


def _counts_beyond_gaps(outward: Array, medians: Array, most: int) -> Array:
    """(end,): how many values lie beyond the innermost wide gap; 0 if there is none."""
    outward, medians = outward / 8, medians / 8  # so that no difference overflows
    stop = min(most + 1, outward.shape[1] - 1)
    places = np.arange(MIN_COUNT, stop)
    outside, inside = outward[:, MIN_COUNT - 1 : stop - 1], outward[:, MIN_COUNT:stop]
    is_far = outside - inside > FAR * (inside - medians[:, None])
    is_alike = outside == outward[:, :1]
    counts = np.zeros(len(outward), np.intp)
    some = (is_far | is_alike).any(axis=1)  # most ends have neither, and need no closer look
    is_wide = _are_wide(outward[some], medians[some], places, is_far[some], is_alike[some])
    counts[some] = (is_wide * places).max(axis=1, initial=0)
    return counts


def _are_wide(
    outward: Array, medians: Array, places: Array, is_far: Array, is_alike: Array
) -> Array:
    """(end, place): whether the gap outside a place sets the values beyond it apart."""
    gaps = -np.diff(outward, axis=1)
    gap, inside = gaps[:, places - 1], outward[:, places]
    reach = inside - medians[:, None]
    finest = np.minimum.accumulate(np.where(gaps > 0, gaps, np.inf)[:, ::-1], axis=1)[:, ::-1]
    step = np.where(
        np.isfinite(finest[:, places]), finest[:, places], np.where(reach > 0, reach, 1 / 8)
    )
    # One value repeated, where the others are spread out, is a code even if it is not very far.
    deeper = outward[:, np.minimum(places + INNER, outward.shape[1] - 1)]
    is_wide: Array = is_far | (is_alike & (gap > (inside - deeper) / 2))
    # In a sparse column, such as a pixel near an edge, any value but the usual one is far from it.
    is_sparse = deeper <= medians[:, None]
    is_wide &= np.where(is_sparse, is_alike & is_far, gap > (outward[:, places // 2] - inside) / 4)
    is_wide &= gap / MIN_STEPS >= step
    return is_wide


def _count(resampler: Resampler, column: int, values: Array, columns: Columns) -> Tail:
    """`values` run from the furthest to the first one inside the gap."""
    low, high = float(values[:-1].min()), float(values[:-1].max())
    counts, hits = [], []
    for one in resampler.samples:
        own = one.sample.values[:, column].astype(np.float64)
        is_far = (low <= own) & (own <= high)
        if column in columns.flags:
            is_far &= one.sample.values[:, columns.flags[column]] == 0
        rows = np.flatnonzero(np.asarray(is_far))
        counts.append(len(rows))
        blocks = rows if is_plain(one.sample) else one.batch[one.layout.of_rows(rows)]
        hits.append(len(np.unique(blocks)))
    return Tail(column, (low, high), float(values[-1]), np.array(counts), np.array(hits))


def _tally(
    tails: Sequence[Tail], resampler: Resampler, sides: tuple[Array, Array], weights: Array
) -> tuple[Array, Array, Array]:
    """For each tail: the left side's count, both sides' count, and the chance of the left."""
    left, right = sides
    sizes = np.array([len(one.sample) for one in resampler.samples], float)
    cluster_sizes = sizes / [independent_count(one) for one in resampler.samples]
    # A vertex with larger clusters than the tested samples may have missed that much more.
    sizes[right] /= np.maximum(cluster_sizes[right] / cluster_sizes[left].min(), 1)
    # A mixture is worth as many rows as its most thinly sampled part allows.
    n_left, n_right = (1 / np.max(weights[side] / sizes[side]) for side in sides)
    rates = np.array([tail.hits for tail in tails]) / sizes
    own = np.floor(n_left * rates[:, left].min(axis=1) + 1e-9).astype(int)
    others = np.ceil(n_right * rates[:, right].max(axis=1) - 1e-9).astype(int)
    return own, own + others, np.full(len(tails), n_left / (n_left + n_right))
