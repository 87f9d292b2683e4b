"""Kernel mean embeddings of all of a test's samples, with what is needed to resample them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal import limits
from pymc_credal.backend import parallel
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.kernels import Kernel
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, View
from pymc_credal.backend.samples import batches, blocks
from pymc_credal.backend.samples.blocks import Layout, RowMap
from pymc_credal.backend.samples.features import FeatureMap, fit_landmarks, fit_scales
from pymc_credal.backend.samples.fine import fine_views, fit_fine
from pymc_credal.backend.samples.links import Link, fit_links
from pymc_credal.backend.samples.ranks import RankFeatures, fit_ranks
from pymc_credal.backend.samples.records import Columns
from pymc_credal.backend.views import Views
from pymc_credal.errors import SolverError

N_PILOT = 512  # pooled rows that choose the scales, landmarks and views
LADDER_NAMES = (
    "bandwidth 2 × median",
    "bandwidth median",
    "bandwidth median/2",
    "bandwidth median/4",
)


@dataclass(frozen=True)
class Embedder:
    """Maps rows, or sums of their values, to the features of all views side by side.

    The core comes first: the ladder and the depth. Then the fine bandwidths, ranks and links.
    """

    features: FeatureMap
    depth: Array | None  # (feature,): the pooled mean's direction at the middle bandwidth
    fine: FeatureMap | None = None
    ranks: RankFeatures | None = None
    links: Sequence[Link] = ()

    @property
    def maps(self) -> list[RowMap]:
        maps = self.features, self.fine, self.ranks, *self.links
        return [one for one in maps if one is not None]

    def of_rows(self, rows: Array) -> Array:
        fine = [] if self.fine is None else self.fine(rows)
        ranks = [] if self.ranks is None else [self.ranks(rows)]
        return self._join([*self.features(rows), *fine, *ranks, *(one(rows) for one in self.links)])

    def core_of_rows(self, rows: Array) -> Array:
        return self._join(self.features(rows))

    def of_sums(self, sums: Sequence[Array]) -> Array:
        """From each of the `maps`' (part, block, value) sums."""
        parts = [part for one in sums for part in one]
        for place, (wide, narrow) in enumerate(self._whiteners):
            parts[place] = parts[place] @ (wide if parts[place].dtype == np.float64 else narrow)
        return self._join(parts)

    def _join(self, parts: list[Array]) -> Array:
        if self.depth is not None:
            depth = parts[self.features.middle] @ self.depth.astype(parts[0].dtype)
            parts.insert(len(self.features.bandwidths), depth[:, None])
        return np.hstack(parts)

    @cached_property
    def _whiteners(self) -> list[tuple[Array, Array]]:
        fine = () if self.fine is None else self.fine.whiteners
        return [(one, one.astype(np.float32)) for one in (*self.features.whiteners, *fine)]


@dataclass(frozen=True)
class Embedded:
    """One sample in feature space."""

    sample: Sample
    layout: Layout
    pilot: Array  # random row numbers, among which the landmarks were drawn
    mean: Array  # (feature,)
    deviations: Array  # (block, feature): each block's share of the mean, less its expectation
    errors: Array  # the deviations, scaled so that random signs give the mean's error
    keys: Array | None  # (block, 2); equal keys share a sign
    batch: Array  # each of the layout's blocks as a row of `errors`
    unmixed: bool  # the chains are too short for their autocorrelation
    shares: Array  # (block,): of the sample's mass
    variances: Array  # (block,): the squared size of each block's error in the core


@dataclass(frozen=True)
class Embedding:
    """All samples of a test in one feature space."""

    embedder: Embedder
    views: Views  # those of kernels; only the core's count in their sum
    samples: list[Embedded]
    means: Array  # (sample, feature)
    core: slice  # the features that choose the nearest mixture
    pilot: Array  # (row, column): pooled rows, in random order
    columns: Sequence[slice] = ()  # each column's features, then those of all pairs and of links


def is_default(kernel: Kernel) -> bool:
    """Whether the views are the library's to choose."""
    return kernel.bandwidth is None and not callable(kernel.family)


def embed(
    samples: Sequence[Sample],
    options: Options,
    scale_rows: Array | None = None,
    pool: Array | None = None,
    table: Columns | None = None,
) -> Embedding:
    """Choose the features, and reduce every sample to a mean and its blocks' errors.

    By default there is only the core, with scales from all samples pooled or from
    `scale_rows`. Given `pool`, only the samples at those positions choose, and all views are added.
    """
    n_rows, kernel = sum(map(len, samples)), options.kernel
    rank = n_rows if kernel.rank == "exact" else kernel.rank or (128 if n_rows <= 10_000 else 192)
    rank = min(rank, n_rows)
    _check_size(samples, rank, options.n_resamples * (pool is not None))
    layouts = blocks.lay_out(samples, options)
    rng = options.rng("pilot")
    chosen = list(range(len(samples))) if pool is None else pool.tolist()
    share = n_rows if rank == n_rows else max(blocks.N_BLOCKS, -(-2 * rank // len(chosen)))
    pilots = [
        _pilot_rows(len(s), layout, share, rng) for s, layout in zip(samples, layouts, strict=True)
    ]
    in_pool = [samples[index] for index in chosen]
    pooled = pool_rows(in_pool, [pilots[index] for index in chosen], max(N_PILOT, 2 * rank), rng)
    scale_rows = pooled if scale_rows is None else scale_rows
    scales = fit_scales(scale_rows, kernel, options.standardize, [s.values for s in in_pool])
    default = is_default(kernel)
    features = fit_landmarks(scales, pooled, rank, fast=default and kernel.rank != "exact")
    embedder, views = _choose_views(features, pooled[: N_PILOT // 2], default)
    core = slice(0, views.slices[-1].stop)
    columns: list[slice] = []
    if default and pool is not None:
        embedder, views = _add_fine(embedder, views, fit_fine(scales, pooled, rank))
    if pool is not None:
        own = scales if options.standardize else fit_scales(pooled, Kernel(bandwidth=1), True)
        ranks, start = fit_ranks(own, pooled), views.slices[-1].stop
        links = fit_links(pooled, table or Columns(), own, options.standardize) if default else []
        embedder = replace(embedder, ranks=ranks, links=links)
        columns = [slice(start + one.start, start + one.stop) for one in ranks.slices]
        for link in links:
            columns.append(slice(columns[-1].stop, columns[-1].stop + link.shape[1]))

    totals = blocks.block_sums(samples, layouts, embedder.maps, options)
    centred = [_centre(embedder, totals.pop(0)) for _ in samples]
    memories = {
        index: _longest_memory(centred[index][1], layout.keys, views.slices[0], columns)
        for index, layout in enumerate(layouts)
        if layout.ends is not None and layout.keys is not None
    }
    # One batch length for all, so that draws with equal labels can share a sign.
    length = max((memory.wanted for memory in memories.values()), default=1)
    embedded = [
        _finish(sample, layout, pilot, parts, memories.get(index), length, core)
        for index, (sample, layout, pilot, parts) in enumerate(
            zip(samples, layouts, pilots, centred, strict=True)
        )
    ]
    means = np.stack([one.mean for one in embedded])
    if not np.isfinite(means).all():
        raise SolverError("The kernel features overflowed. Rescale the data, or standardize them.")
    return Embedding(embedder, views, embedded, means, core, pooled, columns)


def pool_rows(
    samples: Sequence[Sample], rows: Sequence[Array], count: int, rng: np.random.Generator
) -> Array:
    """Up to `count` of the listed rows, in random order, each with the same chance."""
    starts = np.cumsum([0, *map(len, rows)])
    chosen = np.zeros(starts[-1], bool)
    chosen[rng.choice(starts[-1], min(count, starts[-1]), replace=False)] = True
    kept = [r[chosen[start : start + len(r)]] for r, start in zip(rows, starts, strict=False)]
    pooled = np.concatenate(parallel.load_rows([s.values for s in samples], kept), dtype=np.float64)
    return rng.permutation(pooled)


def _check_size(samples: Sequence[Sample], rank: int, n_resamples: int) -> None:
    remedy = "Leave rank out of the kernel to use Nyström features, which take linear time."
    limits.check_memory(12 * 8 * rank**2, f"kernel: a rank of {rank:,} rows", remedy)
    limits.check_limit(rank, limits.MAX_EXACT_ROWS, "kernel: rows of the exact kernel", remedy)
    limits.check_memory(
        len(samples) * 64 * rank * 4 * 20
        + 4 * 8 * max(N_PILOT, 2 * rank) * samples[0].values.shape[1],
        f"{len(samples):,} samples at a kernel rank of {rank:,}",
        "Use fewer vertices, or a lower rank: kernel=pc.Kernel(rank=64).",
    )
    if n_resamples and (n_columns := samples[0].values.shape[1]) > 1:
        limits.check_memory(
            2 * n_columns * (12 * blocks.N_BLOCKS * len(samples) + 16 * n_resamples),
            f"Testing each of {n_columns:,} columns in {len(samples):,} samples",
            "Use fewer of them, or a lower n_resamples.",
        )


def _pilot_rows(n_rows: int, layout: Layout, share: int, rng: np.random.Generator) -> Array:
    if n_rows <= share:
        return np.arange(n_rows)
    if not layout.n_swappable:
        return rng.choice(n_rows, share, replace=False)
    # Equally many rows from each swappable block, so that no permutation changes the features.
    rows = np.flatnonzero(layout.labels < layout.n_swappable)
    table = rows[np.argsort(layout.labels[rows], kind="stable")].reshape(layout.n_swappable, -1)
    depth = min(-(-share // blocks.N_BLOCKS), table.shape[1])
    start = rng.integers(table.shape[1], size=(len(table), 1))
    columns = (start + np.arange(depth)) % table.shape[1]
    return np.take_along_axis(table, columns, axis=1).ravel()


def _choose_views(features: FeatureMap, pilot: Array, default: bool) -> tuple[Embedder, Views]:
    parts = features(pilot)
    names, depth = [f"bandwidth {bandwidth:g}" for bandwidth in features.bandwidths], None
    if callable(features.family):
        names = ["kernel"]
    elif default:
        # A point's mean similarity to the pooled data. This one number follows spread and tails,
        # which the whole embedding drowns in the noise of its other directions.
        depth = parts[features.middle].mean(axis=0, dtype=np.float64)
        depth /= np.linalg.norm(depth)
        names = [*LADDER_NAMES, "depth"]
        parts.append(parts[features.middle] @ depth[:, None])
    centred = [part - part.mean(axis=0) for part in parts]
    spreads = np.array([np.linalg.norm(part.T @ part) for part in centred], dtype=np.float64)
    widths = [part.shape[1] for part in parts]
    views = Views.side_by_side(list(map(View, names)), widths, spreads, features.resolution)
    return Embedder(features, depth), views


def _add_fine(embedder: Embedder, views: Views, fine: FeatureMap | None) -> tuple[Embedder, Views]:
    if fine is None:
        return embedder, views
    ends = np.cumsum([views.slices[-1].stop, *(one.shape[1] for one in fine.whiteners)]).tolist()
    # They stay out of the sum, whose weights their many noisy features would pull toward even.
    return replace(embedder, fine=fine), Views(
        (*views.records, *fine_views(fine, embedder.features)),
        (*views.slices, *map(slice, ends[:-1], ends[1:])),
        np.r_[views.balance, np.zeros(len(fine.whiteners))],
        views.resolution,
    )


def _centre(embedder: Embedder, totals: list[Array]) -> tuple[Array, Array, Array]:
    *sums, mass = totals
    share = mass / mass.sum()
    whole = [one.sum(axis=1, keepdims=True) for one in sums]
    # Once centred, the sums can spare the digits that float32 kernel values never had.
    centred = [
        ((one - share[:, None] * total) / mass.sum()).astype(embedder.features.dtype)
        for one, total in zip(sums, whole, strict=True)
    ]
    deviations = embedder.of_sums(centred).astype(np.float32)
    return embedder.of_sums([total / mass.sum() for total in whole])[0], deviations, share


def _longest_memory(
    deviations: Array, keys: Array, widest: slice, columns: Sequence[slice]
) -> batches.Memory:
    # One slow parameter among many hardly shows in a kernel, but its own view would see it.
    parts = [widest, batches.slowest_mixing(deviations, columns)] if len(columns) > 1 else [widest]
    memories = (batches.measure_memory(deviations[:, part], keys) for part in parts)
    return max(memories, key=lambda memory: memory.reach)


def _finish(
    sample: Sample,
    layout: Layout,
    pilot: Array,
    centred: tuple[Array, Array, Array],
    memory: batches.Memory | None,
    length: int,
    core: slice,
) -> Embedded:
    mean, deviations, share = centred
    keys, batch, inflation, unmixed = layout.keys, np.arange(len(share)), 1.0, False
    if memory is not None and keys is not None:
        if length > memory.longest:
            # A sample much shorter than the rest cannot keep to their batches or their signs.
            length = memory.wanted
        keys, batch = batches.merge(keys, length)
        keys = np.c_[keys[:, 0], keys[:, 1] * length]
        members = (batch == np.arange(len(keys))[:, None]).astype(np.float32)
        deviations, share = members @ deviations, members @ share
        inflation, unmixed = memory.inflation(length), length < 2 * memory.reach
    # Centring takes the share of a block out of its own variance; this puts it back.
    scale = inflation / np.sqrt(np.maximum(1 - share, 1e-3))
    errors = deviations * scale[:, None].astype(np.float32)
    variances = np.einsum("bf,bf->b", errors[:, core], errors[:, core]).astype(np.float64)
    return Embedded(
        sample, layout, pilot, mean, deviations, errors, keys, batch, unmixed, share, variances
    )
