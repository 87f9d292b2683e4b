"""Sweep over the observations a few at a time, each beside its own draws."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_credal.backend import parallel
from pymc_credal.backend.categories import indicators
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive

MAX_DRAWS = 1_000  # for each model; more would take off only 0.1% of the variance
TILE_VALUES = 2**18

#: A part that adds up over tiles, and parts that are listed tile by tile.
Piece = tuple[Any, list[Any]]


@dataclass(frozen=True)
class Slab:
    """Some observations, with all that some models hold for them."""

    start: int
    n_levels: tuple[int, ...]
    observed: Array  # (observation, outcome)
    censoring: Array  # (observation, outcome)
    draws: Sequence[Array]  # for each model (draw, observation, outcome)
    weights: Sequence[Array]  # for each model (draw, observation), if they were asked for

    def beside(self, draws: Array) -> Array:
        """(series, observation, 1 + draw): the observed value, then (draw, observation, outcome).

        Categories become indicators. In a censored row, the draws are censored like the data.
        """
        values = np.empty((*self.observed.T.shape, 1 + len(draws)))
        values[:, :, 0], values[:, :, 1:] = self.observed.T, draws.T
        for side, censor in (1, np.minimum), (-1, np.maximum):
            if (cells := np.equal(self.censoring.T, side)).any():
                values[cells] = censor(values[cells], values[cells][:, :1])
        return as_series(values, self.n_levels)


def as_series(values: Array, n_levels: Sequence[int]) -> Array:
    """Spread the categories on the first axis over indicators; two need only one."""
    if max(n_levels) <= 2:
        return values
    return indicators(values, [count if count > 2 else 0 for count in n_levels])


def series_counts(n_levels: Sequence[int]) -> list[int]:
    """How many series `as_series` makes of each outcome."""
    return [count if count > 2 else 1 for count in n_levels]


def thin(draws: Array, count: int) -> Array:
    """At most `count` of the draws on the first axis, evenly spread."""
    return draws if count >= len(draws) else draws[np.arange(count) * len(draws) // count]


def uniforms(seed: Sequence[int], start: int, shape: tuple[int, int]) -> Array:
    """(observation, k) random numbers that depend on the observation, not on the tiling."""
    return np.random.Generator(np.random.PCG64(seed).advance(start * shape[1])).random(shape)


def sweep(
    visit: Callable[..., Piece],
    data: Predictive,
    models: Sequence[int],
    options: Options,
    label: str,
    *,
    by_row: Sequence[Array] = (),
    weighted: bool = False,
) -> Piece:
    """Call `visit` with each slab of some models, and the same rows of the arrays in `by_row`."""
    arrays = [data.draws[model] for model in models]
    arrays += [data.influences[model].weights for model in models if weighted]
    n_series = sum(series_counts(data.n_levels))
    step = max(TILE_VALUES // (n_series * max(MAX_DRAWS, options.n_resamples)), 8)
    censoring = np.zeros(data.observed.shape, np.int8) if data.censoring is None else data.censoring
    jobs = [
        (span.start, [array[span] for array in (data.observed, censoring, *by_row)], *slabs)
        for span, slabs in parallel.cut(arrays, 1, step)
    ]
    task = functools.partial(_visit_chunk, visit, data.n_levels, len(models), step)
    return parallel.fold(task, jobs, _merge, options.label(label), threads=len(jobs) > 3)


def _visit_chunk(
    visit: Callable[..., Piece],
    n_levels: tuple[int, ...],
    n_models: int,
    step: int,
    start: int,
    by_row: Sequence[Array],
    *arrays: Array,
) -> Piece:
    """Dask's chunks may be larger than a slab."""

    def piece(first: int) -> Piece:
        observed, censoring, *extras = (array[first : first + step] for array in by_row)
        own = [array[:, first : first + step] for array in arrays]
        slab = Slab(start + first, n_levels, observed, censoring, own[:n_models], own[n_models:])
        return visit(slab, *extras)

    return functools.reduce(_merge, map(piece, range(0, len(by_row[0]), step)))


def _merge(first: Piece, second: Piece) -> Piece:
    return _add(first[0], second[0]), first[1] + second[1]


def _add(first: Any, second: Any) -> Any:
    if isinstance(first, list):
        return [a + b for a, b in zip(first, second, strict=True)]
    return first + second
