"""What a finding looks like: the data beside their null band and the mended model, or a map."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pymc_credal.backend.records import Array, Covariate
from pymc_credal.diagnostics import curves
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.pictures import MAX_LEVELS, Band, Picture
from pymc_credal.faults import columns
from pymc_credal.faults.record import Show
from pymc_credal.faults.scores import Range
from pymc_credal.wording import between

MAX_DOTS = 400  # under a finding
MAX_SINGLE = 20  # counts that are shown one by one
N_BINS = 16  # of counts that take too many values to show each
N_LAGS = 20
N_NAMED = 4  # odd rows in a quantile plot


def draw(show: Show, residuals: Residuals) -> Picture:
    x = [_for_axis(one) for one in show.along]
    match show.kind:
        case "mean" | "spread":
            cut = (
                None
                if show.detail is None
                else x[0].values[show.along[0].values <= show.detail].max()
            )
            return along(residuals, x[0], show.kind == "spread", cut)
        case "share":
            return of_share(residuals, x[0], show.detail)
        case "slopes":
            return of_slopes(residuals, *x)
        case "lags":
            return by_lag(residuals, *show.detail)
        case "map":
            return of_map(residuals, *x)
        case "ranges":
            return of_ranges(residuals, show.detail.of_scores)
        case "outcome":
            return of_counts(residuals) if residuals.is_discrete else of_ranks(residuals)


def _for_axis(covariate: Covariate) -> Covariate:
    if not covariate.in_seconds:
        return covariate
    unit, size = columns.step_of(covariate)
    values = (covariate.values - covariate.values.min()) / size
    return Covariate(f"{covariate.name} ({unit}s from the first)", values)


def of_levels(name: str, xlabel: str, ylabel: str, band: Band, levels: Sequence[str]) -> Picture:
    """In their own order. Among many, those that lie furthest out, from the lowest."""
    shown = np.arange(len(levels))
    if all(level.isdecimal() for level in levels):  # as text, 10 would come before 2
        shown = np.argsort([int(level) for level in levels], kind="stable")
    if len(levels) > MAX_LEVELS:
        shown = np.argsort(-np.abs(band.excess), kind="stable")[:MAX_LEVELS]
        shown = shown[np.argsort(band.observed[shown], kind="stable")]
        xlabel += f" (the {MAX_LEVELS} of {len(levels):,} that differ most)"
    at = np.arange(len(shown))
    return Picture(
        name, "levels", xlabel, ylabel, at, band[shown], [levels[i] for i in shown.tolist()]
    )


def of_number(name: str, ylabel: str, band: Band) -> Picture:
    return of_levels(name, "", ylabel, band[None], [name])


def of_counts(residuals: Residuals) -> Picture:
    """How often each value occurs, or each range of values. Zero keeps a place of its own."""
    pooled = np.r_[residuals.values[0], residuals.values[-1]]
    least, most = np.quantile(pooled, [0, 0.995], method="nearest")
    if most - least < MAX_SINGLE:
        starts = np.arange(least, most + 1)
    else:
        starts = np.quantile(pooled, np.arange(N_BINS) / N_BINS, method="nearest")
        starts = np.union1d(starts, [0, 1] if (pooled == 0).any() else [])
    places = np.maximum(np.searchsorted(starts, residuals.values, "right") - 1, 0)
    counts = np.stack([np.bincount(one, minlength=len(starts)) for one in places])
    ends = np.r_[starts[1:] - 1, residuals.values.max()]
    levels = [
        f"{a:.0f}" if a == b else f"{a:.0f}–{b:.0f}" for a, b in zip(starts, ends, strict=True)
    ]
    levels[0] = f"≤{ends[0]:.0f}" if residuals.values.min() < starts[0] else levels[0]
    levels[-1] = f"{starts[-1]:.0f}+" if ends[-1] > starts[-1] else levels[-1]
    return of_levels(residuals.name, residuals.name, "count", residuals.band(counts), levels)


def of_ranks(residuals: Residuals) -> Picture:
    """A quantile plot of the standardised errors, with the odd rows named."""
    values, count = residuals.standardised, len(residuals.labels)
    # Every rank at the ends, and fewer in the middle.
    low = np.geomspace(1, (count + 1) / 2, 60).round().astype(int) - 1
    ranks = np.arange(count) if count <= 120 else np.union1d(low, count - 1 - low)
    band = residuals.band(np.sort(values)[:, ranks])
    owners = residuals.labels[np.argsort(values[0], kind="stable")[ranks]]
    is_far = (band.observed > band.upper) & (ranks >= count - N_NAMED)
    is_far |= (band.observed < band.lower) & (ranks < N_NAMED)
    named = np.argsort(-np.abs(band.observed) * is_far, kind="stable")[: min(N_NAMED, is_far.sum())]
    levels = [str(owner) if place in named else "" for place, owner in enumerate(owners)]
    ylabel = f"standardised {residuals.noun} of {residuals.name}, sorted"
    name = f"{residuals.name} (quantiles)"
    return Picture(name, "quantiles", "expected", ylabel, band.middle, band, levels)


def of_ranges(residuals: Residuals, standardised: bool) -> Picture:
    """How many values, or standardised errors, lie in each tenth of their range."""
    values = residuals.standardised if standardised else residuals.values
    cuts = np.unique(np.quantile(values[[0, -1]], np.arange(1, 10) / 10, method="nearest"))
    edges = np.r_[-np.inf, cuts, np.inf]
    counts = np.diff([(values <= edge).sum(axis=1) for edge in edges], axis=0).T
    names = [between(*pair, np.ptp(cuts)).removeprefix("from ") for pair in pairwise(edges)]
    axis = f"standardised {residuals.noun} of {residuals.name}" if standardised else residuals.name
    return of_levels(f"{residuals.name} (ranges)", axis, "count", residuals.band(counts), names)


def along(residuals: Residuals, x: Covariate, spread: bool, cut: float | None = None) -> Picture:
    """The errors' mean or spread, by level or as a smooth curve that does not cross a `cut`."""
    at, local, levels = curves.local_weights(x)
    if cut is not None and not levels:
        local = local * np.equal.outer(at > cut, x.values > cut) + 1e-300
    band = residuals.band(residuals.spreads(local.T) if spread else residuals.means(local.T))
    name, what = x.name + " (spread)" * spread, f"{residuals.noun} of {residuals.name}"
    ylabel = f"size of {what}, over the expected" if spread else what
    if levels:
        return of_levels(name, x.name, ylabel if spread else f"mean {ylabel}", band, levels)
    picture = Picture(name, "curve", x.name, ylabel, at, band)
    if spread or residuals.is_discrete:  # stripes would only squash the band
        return picture
    return replace(picture, dots=_some_dots(x.values, residuals.errors[0]))


def of_share(residuals: Residuals, x: Covariate, values: Range) -> Picture:
    at, local, levels = curves.local_weights(x)
    inside = (values.low < residuals.values) & (residuals.values <= values.high)
    value = np.floor(values.high) if np.isfinite(values.high) else np.ceil(values.low)
    name, ylabel = f"{x.name} (share)", f"share of {residuals.name} = {value:g}"
    band = residuals.band(inside @ local.T)
    if levels:
        return of_levels(name, x.name, ylabel, band, levels)
    return Picture(name, "curve", x.name, ylabel, at, band)


def of_slopes(residuals: Residuals, x: Covariate, groups: Covariate) -> Picture:
    masks, names = columns.indicators(groups)
    line, unit = columns.line(x.values)
    slopes, used = residuals.slopes(line, masks)
    ylabel = f"slope of {residuals.noun} of {residuals.name} along {x.name}"
    band, names = residuals.band(slopes / unit), [names[level] for level in used]
    return of_levels(f"{x.name} and {groups.name}", groups.name, ylabel, band, names)


def by_lag(residuals: Residuals, name: str, pairs: Array) -> Picture:
    """The autocorrelation, found by following each row to its next neighbour."""
    following = np.full(len(residuals.labels), -1)
    following[pairs[0]] = pairs[1]
    found: list[Array] = []
    while len(found) < N_LAGS and pairs.shape[1] >= (1 if not found else len(following) / 4):
        found.append(_correlation(residuals, pairs))
        pairs = np.stack([pairs[0], following[pairs[1]]])
        pairs = pairs[:, pairs[1] >= 0]
    lags = [str(lag + 1) for lag in range(len(found))]
    ylabel = f"autocorrelation of {residuals.noun} of {residuals.name}"
    band = residuals.band(np.stack(found, axis=1))
    return of_levels(f"{name} (lags)", f"lag along {name}", ylabel, band, lags)


def _correlation(residuals: Residuals, pairs: Array) -> Array:
    """(data set,), between the rows of (2, pair)."""
    centred = residuals.bounded - residuals.bounded.mean(axis=1, keepdims=True)
    products = np.array([one[pairs[0]] @ one[pairs[1]] for one in centred]) / pairs.shape[1]
    return np.asarray(products / (np.square(centred).mean(axis=1) + 1e-300))


def of_map(residuals: Residuals, east: Covariate, north: Covariate) -> Picture:
    """Each row's standardised error at its place. Many rows are pooled in the cells of a grid."""
    dots = np.c_[east.values, north.values, residuals.bounded[0]]
    if len(dots) > MAX_DOTS:
        side = int(MAX_DOTS**0.5)
        steps = (dots[:, :2] - dots[:, :2].min(axis=0)) / np.ptp(dots[:, :2], axis=0)
        cells = np.unique((steps * side * 0.999).astype(int) @ [side, 1], return_inverse=True)[1]
        counts = np.bincount(cells)
        dots = np.column_stack([np.bincount(cells, column) / counts for column in dots.T])
        dots[:, 2] *= np.sqrt(counts)
    return Picture(f"{east.name} and {north.name} (map)", "map", east.name, north.name, dots=dots)


def of_pair(first: Residuals, second: Residuals) -> Picture:
    xlabel, ylabel = (f"standardised {one.noun} of {one.name}" for one in (first, second))
    dots = _some_dots(first.bounded[0], second.bounded[0])
    return Picture(f"{first.name} and {second.name}", "scatter", xlabel, ylabel, dots=dots)


def _some_dots(x: Array, y: Array) -> Array:
    shown = np.random.default_rng(0).permutation(len(x))[:MAX_DOTS]
    return np.asarray(np.c_[x, y, np.zeros(len(x))][shown])
