"""Pairs of observations that are near each other in time or space.

Nearness comes from covariates, never from the order of the rows: data are often sorted by outcome.
For the same reason, ties are broken at random.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from pymc_credal.backend.interactions import Factor, likeliest_pairs
from pymc_credal.backend.records import Array, Covariate

N_NEAREST = 5  # in a plane
MAX_LINES, MAX_WITHIN, MAX_PLANES = 24, 12, 10
MAX_ROWS = 50_000  # times outcomes, whose replicates are held at once; more thins the pairs
MIN_STEPS = 10  # distinct values, for a covariate to have neighbours rather than levels
#: Evenly spaced values are most likely time, or a grid, so they get this much more of the level.
REGULAR = 4.0
MAP = 8.0  # likewise, for two coordinates of a map
PLACE = 10  # a priority above any other, for a coordinate on a map


@dataclass(frozen=True)
class Neighbours:
    about: tuple[str, ...]  # one covariate, or two
    pairs: Array  # (2, pair): positions in `Neighbourhood.rows`
    weight: float = 1.0  # within the family of such views
    in_plane: bool = False  # of two covariates; otherwise the second is the levels to stay within
    in_time: bool = False

    @property
    def name(self) -> str:
        return (" and " if self.in_plane else " within ").join(self.about)


@dataclass(frozen=True)
class Neighbourhood:
    rows: Array  # (observation,) bool: those in some pair
    near: tuple[Neighbours, ...]
    #: Pairs within the levels of each factor. They are no views, but show dependent draws.
    grouped: tuple[Neighbours, ...]
    n_left_out: int  # ways to be near that were not tried
    thinned: bool


def find_neighbours(
    numeric: Sequence[Covariate],
    time_covariates: Sequence[Covariate],
    factors: Sequence[Factor],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> Neighbourhood:
    """`shape` counts the observations and their outcomes."""
    n_rows, most = shape[0], max(MAX_ROWS // shape[1], 200)
    shuffled = rng.permutation(n_rows)
    lines = [
        *time_covariates,
        *sorted(numeric, key=lambda one: (not one.is_regular, -one.priority)),
    ]
    factors = sorted(factors, key=lambda one: -one.priority)
    weights = {one.name: REGULAR if one.is_regular else 1.0 for one in numeric}
    weights |= {clock.name: REGULAR for clock in time_covariates}
    long = [one for one in lines if len(np.unique(one.values)) >= MIN_STEPS]
    untried = ((x, g) for x in lines for g in factors if x.name != g.name)
    within = list(itertools.islice((pair for pair in untried if _varies_within(*pair)), MAX_WITHIN))
    priorities = [one.priority + PLACE * one.is_place for one in numeric]
    planes = [(numeric[a], numeric[b]) for a, b in likeliest_pairs(priorities, MAX_PLANES)]
    n_ways = (
        len(long) + len(within) + sum(1 for _ in untried) + len(numeric) * (len(numeric) - 1) // 2
    )

    def along(x: Covariate, group: Factor | None = None) -> Neighbours:
        about = (x.name,) if group is None else (x.name, group.name)
        pairs = _adjacent(x.values, None if group is None else group.codes, shuffled)
        return Neighbours(about, pairs, weights[x.name], in_time=x.is_time)

    def in_plane(x: Covariate, y: Covariate) -> Neighbours:
        weight = MAP if x.is_place and y.is_place else 1
        return Neighbours((x.name, y.name), _nearest(x, y, shuffled), weight, in_plane=True)

    near = [along(x) for x in long[:MAX_LINES]]
    near += [along(x, g) for x, g in within]
    near += [in_plane(x, y) for x, y in planes]
    grouped = [
        Neighbours((g.name,), _adjacent(g.codes, g.codes, shuffled)) for g in factors[:MAX_LINES]
    ]
    rows, found = _index_rows([*near, *grouped], n_rows, most, rng)
    is_thinned = bool(near) and n_rows > most
    return Neighbourhood(
        rows, found[: len(near)], found[len(near) :], n_ways - len(near), is_thinned
    )


def _varies_within(covariate: Covariate, factor: Factor) -> bool:
    one_of_each = np.empty(factor.n_levels)
    one_of_each[factor.codes] = covariate.values
    return bool((one_of_each[factor.codes] != covariate.values).any())


def _adjacent(values: Array, groups: Array | None, shuffled: Array) -> Array:
    """Each observation and the next along `values`, in the same group."""
    keys = [values] if groups is None else [values, groups]
    order = shuffled[np.lexsort([key[shuffled] for key in keys])]
    pairs = np.stack([order[:-1], order[1:]])
    return pairs if groups is None else pairs[:, groups[order[:-1]] == groups[order[1:]]]


def _nearest(first: Covariate, second: Covariate, shuffled: Array) -> Array:
    """Each observation and its nearest few, with both axes in their own standard deviations."""
    points = np.c_[first.values, second.values][shuffled]
    points /= np.abs(points).max(axis=0)
    points /= points.std(axis=0)
    found = KDTree(points).query(points[:MAX_ROWS], min(N_NEAREST + 1, len(points)))[1]
    pairs = np.stack([np.repeat(np.arange(len(found)), found.shape[1]), found.ravel()])
    # A pair that is near from both of its sides is there twice, and so counts double.
    return shuffled[pairs[:, pairs[0] != pairs[1]]]


def _index_rows(
    sets: list[Neighbours], n_rows: int, most: int, rng: np.random.Generator
) -> tuple[Array, tuple[Neighbours, ...]]:
    """The observations in use, and the sets with their pairs counted among those."""
    if n_rows > most and sets:
        count = most // (2 * len(sets))
        sets = [replace(one, pairs=rng.permutation(one.pairs, axis=1)[:, :count]) for one in sets]
    rows = np.zeros(n_rows, bool)
    for one in sets:
        rows[one.pairs] = True
    places = np.cumsum(rows) - 1
    return rows, tuple(replace(one, pairs=places[one.pairs]) for one in sets)


def products(neighbours: Neighbours, values: Array) -> Array:
    """The sum over the pairs of the product of their (row, column) values, for each column."""
    totals = np.zeros(values.shape[1])
    for start in range(0, neighbours.pairs.shape[1], 128):  # few enough to stay in the cache
        first, second = neighbours.pairs[:, start : start + 128]
        totals += np.einsum("pc,pc->c", values[first], values[second])
    return totals
