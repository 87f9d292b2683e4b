"""Diagnostics of a test of samples: weights, the map of the hulls, CDFs and witnesses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend import parallel
from pymc_credal.backend.records import Array, Variables
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.backend.samples.nulls import Resampler
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.diagnostics import curves, geometry

MAX_OBSERVATIONS = 10_000  # listed in a result; past that, a random choice of them
MAX_INTERVALS = 4  # comparisons whose weights get intervals, the most significant first


@dataclass(frozen=True)
class Shown:
    """A random choice of each sample's rows, in the few columns that are plotted."""

    rows: list[Array]
    values: list[Array]  # (row, every column)
    masses: list[Array]  # (row,), adding up to 1
    columns: Array


def show(resampler: Resampler, signed: Array, focus: int) -> Shown:
    samples = [one.sample for one in resampler.samples]
    rng, width = resampler.options.rng("shown"), samples[0].values.shape[1]
    counts = np.full(len(samples), np.clip(min(2**16, 2**22 // width) // len(samples), 32, 2048))
    counts[focus] = np.clip(2**22 // width, 200, MAX_OBSERVATIONS)
    rows = [
        np.sort(rng.choice(len(s), count, replace=False)) if len(s) > count else np.arange(len(s))
        for s, count in zip(samples, counts, strict=True)
    ]
    values = [v.astype(np.float64) for v in parallel.load_rows([s.values for s in samples], rows)]
    masses = [
        np.ones(len(r)) if s.weights is None else s.weights[r]
        for s, r in zip(samples, rows, strict=True)
    ]
    columns = curves.telling_columns(values, signed)
    return Shown(rows, values, [mass / mass.sum() for mass in masses], columns)


def overview(
    resampler: Resampler,
    shown: Shown,
    pair: HullPair,
    signed: Array,
    n_left: int,
    names: Sequence[str],
) -> Variables:
    """The map of the hulls and the CDF bands, which model checks show too."""
    embedding = resampler.embedding
    view = embedding.views.slices[embedding.embedder.features.middle]
    variables = geometry.hull_map(embedding.means[:, view], *pair)
    if pair[0][0] >= n_left:  # equality, with a vertex of the second set tested against the first
        variables["map_nearest"] = ("side", "map_axis"), variables["map_nearest"][1][::-1]
    plotted = [values[:, shown.columns] for values in shown.values]
    variables["column"] = ("column",), curves.unique_names([names[c] for c in shown.columns])
    return variables | curves.cdf_bands(plotted, shown.masses, n_left, signed)


def describe_samples(test: HullTest, n_left: int, names: Sequence[str]) -> tuple[Variables, int]:
    """Describe the comparison with the smallest p-value, and say whose rows are listed."""
    resampler, verdict = test.resampler, test.verdict
    gaps = np.square(verdict.weights @ resampler.embedding.means).sum(axis=1)
    order = np.lexsort([-gaps, verdict.vertex_p_values])
    pair, signed = test.pairs[order[0]], verdict.weights[order[0]]
    focus = int(signed.argmax())
    shown = show(resampler, signed, focus)
    variables = overview(resampler, shown, pair, signed, n_left, names)
    variables |= curves.stack_panels(
        [_witness(resampler, shown, signed, c, names) for c in shown.columns]
    )

    intervals = np.full((*verdict.weights.shape, 2), np.nan)
    for index in order[:MAX_INTERVALS]:
        intervals[index] = 0
        intervals[index, np.concatenate(test.pairs[index])] = _intervals(
            resampler, test.pairs[index]
        )
    variables["weight_interval"] = ("comparison", "source", "bound"), intervals
    variables["observation"] = ("observation",), shown.rows[focus]
    variables["contribution"] = ("observation",), _contributions(resampler, shown, signed, focus)
    return variables, focus


def _intervals(resampler: Resampler, pair: HullPair) -> Array:
    both, views = np.concatenate(pair), resampler.embedding.views
    first = slice(geometry.n_refits(len(both)))
    noise = np.stack([resampler.flipped_part(i, first, slice(None)) for i in both], axis=1)
    means = views.joint(resampler.embedding.means[both])
    return geometry.weight_intervals(
        means, len(pair[0]), views.joint(noise), resampler.options.alpha
    )


def _contributions(resampler: Resampler, shown: Shown, signed: Array, focus: int) -> Array:
    # Each row's share of the squared distance: how far it lies along the gap, past the mixture.
    embedding = resampler.embedding
    features = embedding.embedder.features
    means = embedding.means[:, embedding.views.slices[features.middle]]
    gap, mixture = signed @ means, np.maximum(-signed, 0) @ means
    along = features.whiteners[features.middle] @ gap
    heights = []
    for start in range(0, len(shown.rows[focus]), 512):
        ladder = features.kernel_values(shown.values[focus][start : start + 512])
        heights.append(next(v for rung, v in enumerate(ladder) if rung == features.middle) @ along)
    shares: Array = (np.concatenate(heights) - mixture @ gap) * shown.masses[focus]
    return shares


def _witness(
    resampler: Resampler, shown: Shown, signed: Array, column: int, names: Sequence[str]
) -> curves.Panel:
    active: Array = np.flatnonzero(signed)
    values = {index: shown.values[index][:, column] for index in active}
    left, right = (
        np.concatenate([values[i] for i in active if s * signed[i] > 0]) for s in (1, -1)
    )
    axis = curves.Smoother.over(
        np.r_[left, right], curves.span_of(left, right), min(len(left), len(right))
    )
    unit = axis.bumps.max()  # densities of tiny or huge values cannot be squared
    means, squares, variances = {}, {}, {}
    for index in active:
        one, mass = resampler.samples[index], shown.masses[index]
        blocks = one.batch[one.layout.of_rows(shown.rows[index])]
        totals = axis.totals(values[index], blocks, len(one.errors), mass) / unit
        means[index] = totals.sum(axis=0)
        squares[index] = mass @ np.square(axis.bumps / unit)[axis.bins(values[index])]
        shares = np.bincount(blocks, mass, len(totals))[:, None]
        variances[index] = np.square(totals - shares * means[index]).sum(axis=0)
    for index in active[np.abs(signed[active]) > 1 - 1e-9]:
        # Where a lone sample has no points its own variance is 0, but the null's is not.
        others = [i for i in active if signed[i] * signed[index] < 0]
        mean, square = (sum(abs(signed[i]) * m[i] for i in others) for m in (means, squares))
        variances[index] = np.maximum(variances[index], (square - mean**2) / len(values[index]))
    witness = unit * np.sum([signed[i] * means[i] for i in active], axis=0)
    spread = unit * np.sqrt(np.sum([signed[i] ** 2 * variances[i] for i in active], axis=0))
    margin = ndtri(1 - resampler.options.alpha / 2) * spread
    levels = [f"{at:g}" for at in axis.at] if axis.discrete else []
    focus = values[int(signed.argmax())]
    return curves.Panel(
        names[column],
        names[column],
        axis.label,
        axis.at,
        witness,
        -margin,
        margin,
        focus,
        None,
        levels,
    )
