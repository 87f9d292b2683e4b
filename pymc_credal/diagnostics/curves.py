"""Curves in the data's own units, for plots: CDFs, and the smoothers behind witnesses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array, Covariate, Variables

N_POINTS = 64
N_QUANTILES = 128
MAX_COLUMNS = 6  # that are plotted
MAX_DISCRETE = 20  # distinct values that are shown one by one
MAX_CODES = 256  # the same, if they are the codes of groups
FEWEST_NEAR = 5  # rows under each point of a smooth curve


@dataclass(frozen=True)
class Smoother:
    """Bins along an axis, and a smoother over them. Few distinct values are their own bins."""

    at: Array  # (point,)
    bumps: Array  # (bin, point); the bins are the points, with one more on each side
    discrete: bool

    @classmethod
    def over(cls, values: Array, span: tuple[float, float], n_rows: int) -> "Smoother":
        distinct = np.unique(values)
        if len(distinct) <= min(MAX_DISCRETE, len(values) / 3) or span[0] == span[1]:
            return cls.of_levels(distinct[:N_POINTS])
        at = np.linspace(*span, N_POINTS)
        step = at[1] - at[0]
        quartiles = np.quantile(values, [0.25, 0.75])
        width = np.clip(0.5 * np.ptp(quartiles) * n_rows**-0.2, step, 6 * step)
        if (distinct == distinct.round()).all():
            width = max(width, 1)
        bumps = np.exp(-0.5 * np.square(np.subtract.outer(at, at) / width))
        return cls(at, np.pad(bumps, [(1, 1), (0, 0)]) / (width * np.sqrt(2 * np.pi)), False)

    @classmethod
    def of_levels(cls, at: Array) -> "Smoother":
        return cls(at.astype(np.float64), np.eye(len(at) + 2, len(at), -1), True)

    @property
    def label(self) -> str:
        return f"{'probability' if self.discrete else 'density'} difference"

    def bins(self, values: Array) -> Array:
        if self.discrete:
            places = np.minimum(np.searchsorted(self.at, values), len(self.at) - 1)
            return np.where(self.at[places] == values, places + 1, 0)
        step = self.at[1] - self.at[0]
        near = np.clip(values, self.at[0] - step, self.at[-1] + step)
        bins: Array = np.rint((near - self.at[0]) / step).clip(-1, len(self.at)).astype(np.intp) + 1
        return bins

    def totals(self, values: Array, groups: Array, n_groups: int, mass: Array | None) -> Array:
        """(group, point): each group's smoothed count, or its smoothed sum of `mass`."""
        n_bins = len(self.bumps)
        cells = (groups * n_bins + self.bins(values)).ravel()
        counts = np.bincount(cells, None if mass is None else mass.ravel(), n_groups * n_bins)
        totals: Array = counts.reshape(n_groups, n_bins) @ self.bumps
        return totals


@dataclass(frozen=True)
class Cdf:
    """The distribution function of values with masses."""

    ordered: Array  # (row,)
    heights: Array  # (1 + row,), from zero

    @classmethod
    def of(cls, values: Array, masses: Array) -> "Cdf":
        order = np.argsort(values)
        return cls(values[order], np.concatenate([[0], masses[order].cumsum()]))

    def __call__(self, at: Array) -> Array:
        heights: Array = self.heights[np.searchsorted(self.ordered, at, side="right")]
        return heights

    def quantile(self, share: float) -> float:
        """The least value at which the function reaches this share of the whole mass."""
        return float(self.ordered[np.searchsorted(self.heights[1:] / self.heights[-1], share)])


def local_weights(covariate: Covariate) -> tuple[Array, Array, list[str]]:
    """Points along a covariate, their (point, row) weights, and their names if they are levels."""
    x = covariate.values.astype(np.float64)
    present = np.unique(x)
    # Whole numbers in a row from 0 or 1 are a group's code, whose neighbours are no more alike.
    is_code = present[0] in (0, 1) and (np.diff(present) == 1).all()
    most = min(MAX_CODES if is_code else MAX_DISCRETE, max(len(x) / 3, 2))
    if covariate.levels is not None or len(present) <= most:
        return level_weights(covariate)
    at = np.linspace(present[0], present[-1], N_POINTS)
    gaps = np.abs(np.subtract.outer(at, x))
    # Where rows are sparse the smoother widens, so that none can raise a spike by itself.
    nearest = np.partition(gaps, rank := min(FEWEST_NEAR, len(x)) - 1, axis=1)[:, [rank]]
    width = np.maximum(nearest, max(np.ptp(present) * 0.09 * len(x) ** -0.2, at[1] - at[0]))
    local = np.exp(-0.5 * np.square(gaps / width))
    return at, local / local.sum(axis=1, keepdims=True), []


def level_weights(covariate: Covariate) -> tuple[Array, Array, list[str]]:
    """As `local_weights`, for the largest levels."""
    present, counts = np.unique(covariate.values, return_counts=True)
    largest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CODES])
    at = present[largest]
    local = np.equal.outer(at, covariate.values) / counts[largest, None]
    names = [covariate.levels[int(a)] if covariate.levels else f"{a:g}" for a in at]
    return at.astype(np.float64), local, names


def span_of(left: Array, right: Array) -> tuple[float, float]:
    """A range that shows the bulk of both sides, without letting wild draws flatten the left."""
    return _span_of_ordered(np.sort(left, axis=None), np.sort(right, axis=None))


def _span_of_ordered(left: Array, right: Array) -> tuple[float, float]:
    low, high = _quantiles(left, np.array([0.001, 0.999]))
    other = _quantiles(right, np.array([0.005, 0.995]))
    reach = 10 * (high - low) or np.inf
    bounds = max(min(low, other[0]), low - reach), min(max(high, other[1]), high + reach)
    return float(bounds[0]), float(bounds[1])


def _quantiles(ordered: Array, shares: Array) -> Array:
    """The nearest values. One sort is quicker than NumPy's partition for each share."""
    return ordered[np.rint((len(ordered) - 1) * shares).astype(np.intp)]


def cdf_bands(
    rows: Sequence[Array], masses: Sequence[Array], n_left: int, signed: Array
) -> Variables:
    """Each side's lower and upper CDF over its vertices, and that of its nearest mixture."""
    grids, curves = [], []
    for column in range(rows[0].shape[1]):
        values = [one[:, column] for one in rows]
        left, right = (np.sort(np.concatenate(side)) for side in (values[:n_left], values[n_left:]))
        span = _span_of_ordered(left, right)
        steps = np.linspace(0, 1, N_QUANTILES // 4)
        parts = [_quantiles(side, steps) for side in (left, right)]
        grid = np.sort(
            np.clip(np.concatenate([*parts, np.linspace(*span, N_QUANTILES // 2)]), *span)
        )
        grids.append(grid)
        curves.append([Cdf.of(*own)(grid) for own in zip(values, masses, strict=True)])
    cdf, sides = np.stack(curves, axis=1), (slice(n_left), slice(n_left, None))
    dims = ("side", "column", "quantile")
    return {
        "cdf_at": (dims[1:], np.stack(grids)),
        "cdf_lower": (dims, np.stack([cdf[side].min(axis=0) for side in sides])),
        "cdf_upper": (dims, np.stack([cdf[side].max(axis=0) for side in sides])),
        "cdf_nearest": (dims, np.stack([np.tensordot(abs(signed[s]), cdf[s], 1) for s in sides])),
    }


def unique_names(names: Sequence[str]) -> Array:
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return np.array(list(seen))
