"""Kernel mean embeddings of all of a test's samples, with what is needed to resample them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal import limits
from pymc_credal.backend import parallel
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample, View
from pymc_credal.backend.samples import batches, blocks
from pymc_credal.backend.samples.blocks import Layout
from pymc_credal.backend.samples.features import FeatureMap, fit_landmarks, fit_scales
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
    """Maps rows, or sums of their kernel values, to the features of all views side by side."""

    features: FeatureMap
    depth: Array | None  # (feature,): the pooled mean's direction at the middle bandwidth

    def join(self, by_bandwidth: list[Array]) -> Array:
        if self.depth is None:
            return np.hstack(by_bandwidth)
        depth = by_bandwidth[self.features.middle] @ self.depth.astype(by_bandwidth[0].dtype)
        return np.hstack([*by_bandwidth, depth[:, None]])

    def of_rows(self, rows: Array) -> Array:
        return self.join(self.features(rows))

    def of_sums(self, sums: Array) -> Array:
        whiteners = self.features.whiteners if sums.dtype == np.float64 else self._narrow
        return self.join([s @ w for s, w in zip(sums, whiteners, strict=True)])

    @cached_property
    def _narrow(self) -> tuple[Array, ...]:
        return tuple(whitener.astype(np.float32) for whitener in self.features.whiteners)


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


@dataclass(frozen=True)
class Embedding:
    """All samples of a test in one feature space."""

    embedder: Embedder
    views: Views
    samples: list[Embedded]
    means: Array  # (sample, feature)


def embed(samples: Sequence[Sample], options: Options, ruler: Array | None = None) -> Embedding:
    """Choose the features, and reduce every sample to a mean and its blocks' errors.

    Scales and bandwidths come from all samples pooled, or from the rows of `ruler`.
    """
    n_rows, kernel = sum(map(len, samples)), options.kernel
    rank = n_rows if kernel.rank == "exact" else kernel.rank or (128 if n_rows <= 10_000 else 192)
    rank = min(rank, n_rows)
    _check_size(samples, rank)
    layouts = blocks.lay_out(samples, options)
    rng = options.rng("pilot")
    share = n_rows if rank == n_rows else max(blocks.N_BLOCKS, -(-2 * rank // len(samples)))
    pilots = [
        _pilot_rows(len(s), layout, share, rng) for s, layout in zip(samples, layouts, strict=True)
    ]
    pooled = pool_rows(samples, pilots, max(N_PILOT, 2 * rank), rng)
    ruler = pooled if ruler is None else ruler
    scales = fit_scales(ruler, kernel, options.standardize, [s.values for s in samples])
    default = kernel.bandwidth is None and not callable(kernel.family)
    features = fit_landmarks(scales, pooled, rank, fast=default and kernel.rank != "exact")
    embedder, views = _choose_views(features, pooled[: N_PILOT // 2], default)

    totals = blocks.block_sums(samples, layouts, features, options)
    centred = [_centre(embedder, *totals.pop(0)) for _ in samples]
    memories = {
        index: batches.measure_memory(centred[index][1][:, views.slices[0]], layout.keys)
        for index, layout in enumerate(layouts)
        if layout.ends is not None and layout.keys is not None
    }
    # One batch length for all, so that draws with equal labels can share a sign.
    length = max((memory.wanted for memory in memories.values()), default=1)
    embedded = [
        _finish(sample, layout, pilot, parts, memories.get(index), length)
        for index, (sample, layout, pilot, parts) in enumerate(
            zip(samples, layouts, pilots, centred, strict=True)
        )
    ]
    means = np.stack([one.mean for one in embedded])
    if not np.isfinite(means).all():
        raise SolverError("The kernel features overflowed. Rescale the data, or standardize them.")
    return Embedding(embedder, views, embedded, means)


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


def _check_size(samples: Sequence[Sample], rank: int) -> None:
    remedy = "Leave rank out of the kernel to use Nyström features, which take linear time."
    limits.check_memory(12 * 8 * rank**2, f"kernel: a rank of {rank:,} rows", remedy)
    limits.check_limit(rank, limits.MAX_EXACT_ROWS, "kernel: rows of the exact kernel", remedy)
    limits.check_memory(
        len(samples) * 64 * rank * 4 * 20
        + 4 * 8 * max(N_PILOT, 2 * rank) * samples[0].values.shape[1],
        f"{len(samples):,} samples at a kernel rank of {rank:,}",
        "Use fewer vertices, or a lower rank: kernel=pc.Kernel(rank=64).",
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


def _centre(embedder: Embedder, sums: Array, mass: Array) -> tuple[Array, Array, Array]:
    share = mass / mass.sum()
    total = sums.sum(axis=1, keepdims=True)
    # Once centred, the sums can spare the digits that float32 kernel values never had.
    centred = ((sums - share[:, None] * total) / mass.sum()).astype(embedder.features.dtype)
    deviations = embedder.of_sums(centred).astype(np.float32)
    return embedder.of_sums(total / mass.sum())[0], deviations, share


def _finish(
    sample: Sample,
    layout: Layout,
    pilot: Array,
    centred: tuple[Array, Array, Array],
    memory: batches.Memory | None,
    length: int,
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
    return Embedded(sample, layout, pilot, mean, deviations, errors, keys, batch, unmixed)
