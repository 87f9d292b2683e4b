"""Each observation as an interval of normal scores, which under the model holds a N(0, 1) value.

Counts, ordered classes and censored rows have wide intervals, and a continuous value is a point.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtr, ndtri

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import Support
from pymc_credal.backend.link import Link
from pymc_credal.backend.records import Array
from pymc_credal.backend.scores import rank_ranges

N_QUANTILES = 13  # of each observation's draws, at evenly spaced scores from the first to the last
N_RANGES = 12  # into which the values of an outcome are cut, unless they are fewer
#: Of which one makes the draws of a positive outcome symmetric.
POWERS = 1, 2 / 3, 1 / 2, 1 / 3, 1 / 10
MAX_SCORE = 1e4
LEAST_SHARE = 0.05  # of the mean scale, that any one is taken to have
BELOW_ZERO = -1e-300


@dataclass(frozen=True, eq=False)
class Range:
    """Values above `low` and up to `high`, and the (row,) scores that bound them."""

    low: float
    high: float
    lower: Array
    upper: Array
    inside: Array  # (row,): whether the observation is among them
    of_scores: bool = False  # `low` and `high` are scores and not values


@dataclass(frozen=True, eq=False)
class Scores:
    values: Array  # (row,)
    lower: Array
    upper: Array
    means: Array
    sds: Array
    units: Array  # how far a shift of one score moves the mean
    responses: Array  # how far it moves the score of the mid-rank, which is less in a tie
    support: Support
    scale: "Straightened"
    edges: Array  # (edge,) values
    edge_scores: Array  # (row, edge)
    _ranges: dict[tuple[int, int], Range] = field(default_factory=dict)

    @classmethod
    def of(cls, summary: Array, support: Support, edges: Array) -> "Scores":
        """From the rows that `summarise` gives."""
        values, below, through, means, sds, units, responses, count = summary[:, :8].T
        quantiles, shares = np.split(summary[:, 8:], [N_QUANTILES], axis=1)
        scale = Straightened.of(quantiles, float(count[0]), support)
        lower, upper = ndtri(below), ndtri(through)
        points = scale.scores(values[:, None], below[:, None])[:, 0]
        is_point = below == through
        lower[is_point] = upper[is_point] = points[is_point]
        edge_scores = scale.scores(edges, shares)
        if support.nonnegative:
            edge_scores[:, edges < 0] = -np.inf
        if support.integer or support.binary:  # A value that no draw has reached is still a range.
            place = np.searchsorted(edges, values)
            padded = np.pad(edge_scores, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
            is_own = is_point & (support.binary or bool(support.values) or (values == 0))
            low, high = (padded[np.arange(len(place)), place + end] for end in (0, 1))
            is_own &= low < high
            lower[is_own], upper[is_own] = low[is_own], high[is_own]
        least = LEAST_SHARE * units.mean() or 1
        units, sds = np.maximum(units, least), np.maximum(sds, least * (not support.binary))
        return cls(
            values, lower, upper, means, sds, units, responses, support, scale, edges, edge_scores
        )

    def in_own_units(self) -> "Scores":
        """For censored rows, whose draws say nothing of the mean or the spread of the outcome."""
        ones = np.ones(len(self))
        return replace(self, values=self.centres, means=0 * ones, sds=ones, units=ones)

    def stretched(self, factor: float) -> "Scores":
        """With every score this many times as far out."""
        grid, slopes = factor * self.scale.grid, self.scale.slopes / factor
        ends = {name: factor * getattr(self, name) for name in ("lower", "upper", "edge_scores")}
        return replace(self, scale=replace(self.scale, grid=grid, slopes=slopes), **ends)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def link(self) -> Link:
        return Link.of(self.means, self.sds, self.support)

    @cached_property
    def sensitivities(self) -> Array:
        """(row,): how far the score moves for a unit of the linear predictor."""
        return np.asarray(self.link.slopes / self.units)

    @cached_property
    def growth(self) -> tuple[float, Array]:
        """Under a log link, the powers of a change in the mean that a score and its scale follow.

        A score is about linear in y to the straightening power, and the sd of y grows as the root
        of its mean for a Poisson outcome, and as the mean itself for a gamma one.
        """
        if self.link.name != "log":
            return 1e-9, np.zeros(len(self))
        counting = self.support.integer * np.clip(self.means / np.square(self.sds), 0, 1)
        return self.scale.power, self.scale.power - counting / 2

    @cached_property
    def centres(self) -> Array:
        """(row,): one score for each interval, about its median."""
        middle = ndtri((ndtr(self.lower) + ndtr(self.upper)) / 2)
        nearest = np.clip(0, self.lower, self.upper)
        return np.asarray(np.where(np.abs(nearest) < 4, middle, nearest))

    @cached_property
    def are_apart(self) -> bool:
        """Whether nearly all observations lie beyond their draws, and on one side."""
        last = self.scale.grid[-1]
        return bool(max((self.lower >= last).mean(), (self.upper <= -last).mean()) > 0.9)

    def between(self, first: int, last: int) -> Range:
        """The values between two edges, by their positions; -1 and the count stand for no bound."""
        if (first, last) not in self._ranges:
            edges = np.r_[self.edges, np.inf, -np.inf]
            lower, upper = (
                self.edge_scores[:, end]
                if np.isfinite(edges[end])
                else np.full(len(self), edges[end])
                for end in (first, last)
            )
            inside = (edges[first] < self.values) & (self.values <= edges[last])
            self._ranges[first, last] = Range(edges[first], edges[last], lower, upper, inside)
        return self._ranges[first, last]

    def of_value(self, value: float) -> Range:
        last = int(np.searchsorted(self.edges, value))
        return self.between(last - 1, last)

    def values_at(self, scores: Array) -> Array:
        """The outcomes that (data set, row) scores stand for."""
        values = self.scale.values(scores)
        if self.support.integer:
            known = self.support.values or (-np.inf, np.inf)
            values = values.round().clip(min(known), max(known))
        return values.clip(0) if self.support.nonnegative else values


@dataclass(frozen=True)
class Straightened:
    """The draws on a scale where they are nearly normal, to continue scores beyond the last one.

    Ranks stop there, which would make every gross fault look like heavy tails.
    """

    quantiles: Array  # (row, quantile), on that scale
    grid: Array  # (quantile,): their scores
    slopes: Array  # (row, 2): of that scale on the score, below and above the draws
    power: float
    shift: float
    count: float  # of the draws

    @classmethod
    def of(cls, quantiles: Array, count: float, support: Support) -> "Straightened":
        shift, grid = 0.5 * support.integer, _grid(count)

        def asymmetry(power: float) -> float:
            low, middle, high = _raised(quantiles[:, [2, N_QUANTILES // 2, -3]] + shift, power).T
            return abs(float(np.median((high + low - 2 * middle) / (high - low + 1e-300))))

        power = min(POWERS, key=asymmetry) if support.nonnegative else 1
        straight = _raised(quantiles + shift, power)
        # One row's last draws are noisy, so the rows share the ratio of their tails to their bulk.
        bulk = straight[:, -3] - straight[:, 2]
        bulk = np.maximum(bulk, LEAST_SHARE * bulk.mean() or 1)
        tails = np.c_[straight[:, 4] - straight[:, 0], straight[:, -1] - straight[:, -5]]
        ratios = np.maximum(np.median(tails / bulk[:, None], axis=0), 0.25) / (grid[4] - grid[0])
        return cls(straight, grid, np.outer(bulk, ratios), power, shift, count)

    def scores(self, values: Array, shares: Array) -> Array:
        """(row, k), from values and the shares of the draws below them."""
        straight = _raised(values + self.shift, self.power)
        below = np.minimum(straight - self.quantiles[:, :1], 0) / self.slopes[:, :1]
        above = np.maximum(straight - self.quantiles[:, -1:], 0) / self.slopes[:, 1:]
        beyond = np.where(shares == 0, below, 0) + np.where(shares == 1, above, 0)
        within = ndtri(shares).clip(self.grid[0], self.grid[-1])
        return np.asarray((within + beyond).clip(-MAX_SCORE, MAX_SCORE))

    def values(self, scores: Array) -> Array:
        inner = scores.clip(self.grid[0], self.grid[-1])
        place = (inner - self.grid[0]) / (self.grid[1] - self.grid[0])
        cell, rows = np.minimum(place.astype(int), N_QUANTILES - 2), np.arange(scores.shape[-1])
        low, high = self.quantiles[rows, cell], self.quantiles[rows, cell + 1]
        slopes = np.where(scores < 0, *self.slopes.T)
        straight = low + (place - cell) * (high - low) + (scores - inner) * slopes
        return _raised(straight, 1 / self.power) - self.shift

    @property
    def has_heavy_tails(self) -> bool:
        """Whether the draws' own tails are already longer than a normal law's, by half."""
        bulk = (self.quantiles[:, -5] - self.quantiles[:, 4]) / (self.grid[-5] - self.grid[4])
        return bool(np.median(self.slopes.mean(axis=1) / (bulk + 1e-300)) > 1.5)


def edges_for(observed: Array, draws: Array, support: Support) -> Array:
    """Where to cut an outcome's values into ranges. Zero, and each of a few values, is alone."""
    pooled = np.r_[observed, draws[:: max(len(draws) // len(observed), 1)]]
    if support.binary or support.values:
        known = np.union1d(draws, observed)[: 3 * N_RANGES]
        return np.asarray((known[1:] + known[:-1]) / 2 if len(known) > 1 else known + 0.5)
    cuts = np.quantile(pooled, np.arange(1, N_RANGES) / N_RANGES, method="lower")
    if support.integer:
        return np.asarray(np.union1d(cuts, [-1, 0]) + 0.5)
    return np.asarray(np.union1d(cuts, [BELOW_ZERO, 0] if support.has_zeros else []))


def summarise(values: Array, support: Support, edges: Array) -> Array:
    """What `Scores` needs of (row, 1 + draw) values: each observation, and then its draws."""
    observed, draws = values[:, :1], np.sort(values[:, 1:], axis=1)
    count = draws.shape[1]
    normal = ndtri((np.arange(count) + 0.5) / count)
    tame, (means, sds) = _tamed(draws), centre_and_scale(draws)
    units = (tame - means[:, None]) @ normal / count
    responses, smooth = np.ones(len(draws)), draws
    if support.integer or support.has_zeros or support.binary:
        responses = ndtri(np.add(*rank_ranges(draws)) / (2 * count)) @ normal / count
    if support.integer:  # An even jitter gives integers quantiles that rise smoothly.
        smooth = np.sort(draws + (np.arange(count) * 0.618034 % 1 - 0.5), axis=1)
    places = np.searchsorted(normal, _grid(count) - 1e-9).clip(0, count - 1)
    shares = [(draws < observed).mean(axis=1), (draws <= observed).mean(axis=1)]
    at_edges = [(draws <= edge).mean(axis=1) for edge in edges]
    numbers = [observed, *shares, means, sds, units, responses, np.full(len(draws), count)]
    return np.column_stack([*numbers, smooth[:, places], *at_edges])


def centre_and_scale(draws: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation along the last axis, which heavy tails cannot drown."""
    tame = _tamed(draws)
    errors = tame - tame[..., :1]
    unit = np.abs(errors).max(axis=-1, keepdims=True) + 1e-300  # so that squares cannot overflow
    return tame[..., 0] + errors.mean(axis=-1), unit[..., 0] * (errors / unit).std(axis=-1)


def _tamed(draws: Array) -> Array:
    some = np.sort(draws[..., :: max(draws.shape[-1] // 100, 1)])
    low, high = (some[..., [int(share * some.shape[-1])]] for share in (0.05, 0.95))
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return np.asarray(np.clip(draws, low - reach, high + reach))


def _grid(count: float) -> Array:
    return np.asarray(np.linspace(1, -1, N_QUANTILES) * ndtri(0.5 / count))


def _raised(values: Array, power: float) -> Array:
    return values if power == 1 else np.asarray(np.sign(values) * np.abs(values) ** power)
