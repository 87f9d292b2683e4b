"""Sweep over observations in tiles, each observation beside its own draws from every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np

from pymc_credal import limits
from pymc_credal.backend import parallel
from pymc_credal.backend.categories import indicators
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive
from pymc_credal.errors import InputError

T = TypeVar("T")

MAX_DRAWS = 1_000  # for each model; more would take off only 0.1% of the variance
TILE_VALUES = 2**18
CODE_BYTES = 10  # the most that a prepared tile keeps for each value

#: A part that adds up over tiles, and parts that are listed tile by tile.
Piece = tuple[Any, list[Any]]


@dataclass(frozen=True)
class Tile:
    """Some observations. Column 0 holds the observed value, then come the models' draws."""

    start: int
    values: Array  # (outcome, observation, 1 + draw); categories are spread over indicators
    unweighted: Array  # the same before any leave-one-out resampling
    extras: tuple[Array, ...] = ()  # (observation, ...) arrays that the caller sent along


@dataclass(frozen=True)
class Tiling:
    """How draws are laid out in a tile."""

    n_draws: tuple[int, ...]  # used from each model
    n_levels: tuple[int, ...]
    seed: int

    @classmethod
    def of(cls, data: Predictive, options: Options) -> "Tiling":
        most = max(MAX_DRAWS, options.n_resamples)
        n_draws = tuple(min(draws.shape[0], most) for draws in data.draws)
        return cls(n_draws, data.n_levels, int(options.rng("pairing").integers(2**63)))

    @cached_property
    def columns(self) -> list[slice]:
        ends = (1 + np.cumsum(self.n_draws)).tolist()
        return [slice(end - count, end) for end, count in zip(ends, self.n_draws, strict=True)]

    @property
    def n_outcomes(self) -> int:
        return sum(count if count > 2 else 1 for count in self.n_levels)

    def expand(self, values: Array) -> Array:
        """Spread the categories on the first axis over indicators; two need only one."""
        if max(self.n_levels) <= 2:
            return values
        return indicators(values, [count if count > 2 else 0 for count in self.n_levels])

    def uniforms(self, stream: int, start: int, shape: tuple[int, int]) -> Array:
        """(observation, k) random numbers that depend on the observation, not on the tiling."""
        bits = np.random.PCG64([self.seed, stream]).advance(start * shape[1])
        return np.random.Generator(bits).random(shape)

    def tile(self, start: int, observed: Array, draws: list[Array], weights: list[Array]) -> Tile:
        shape = (observed.shape[1], len(observed), 1 + sum(self.n_draws))
        unweighted = np.empty(shape)
        unweighted[:, :, 0] = observed.T
        for model, (columns, values) in enumerate(zip(self.columns, draws, strict=True)):
            if not np.isfinite(values).all():
                draw, row, _ = np.argwhere(~np.isfinite(values))[0]
                raise InputError(
                    f"fits: the model at position {model} has NaN or inf in draw {draw} for the "
                    f"observation at position {start + row}. Mend the model, or drop that draw."
                )
            count = self.n_draws[model]
            thinned = (
                values if count == len(values) else values[np.arange(count) * len(values) // count]
            )
            unweighted[:, :, columns] = thinned.T
        values = unweighted.copy() if weights else unweighted
        for model, chances in enumerate(weights):
            offsets = self.uniforms(2 + model, start, (len(observed), 1))
            picks = _systematic(chances.T, offsets, self.n_draws[model])
            values[:, :, self.columns[model]] = np.take_along_axis(draws[model].T, picks[None], 2)
        return Tile(start, self.expand(values), self.expand(unweighted))


def _systematic(chances: Array, offsets: Array, count: int) -> Array:
    # Resample each row to `count` equally weighted draws, with the least added noise.
    cumulative = np.cumsum(chances, axis=1, dtype=np.float64)
    reached = np.minimum(np.floor(cumulative / cumulative[:, -1:] * count + offsets), count)
    repeats = np.diff(reached, axis=1, prepend=0).astype(int)
    draws = np.broadcast_to(np.arange(chances.shape[1]), chances.shape)
    return np.repeat(draws.ravel(), repeats.ravel()).reshape(len(chances), count)


class Sweep(Generic[T]):
    """Passes over all observations. Prepared tiles are kept between passes if there is room."""

    def __init__(
        self,
        data: Predictive,
        tiling: Tiling,
        options: Options,
        prepare: Callable[[Tile], T],
        extras: Sequence[Array] = (),
    ) -> None:
        width = tiling.n_outcomes * (1 + sum(tiling.n_draws))
        step = max(TILE_VALUES // max(width, options.n_resamples), 8)
        n_models, self._options = len(data.draws), options
        self._tiles = partial(_tiles, tiling, prepare, step, n_models, len(extras))
        arrays = [*data.draws, *(data.weights or ())]
        self._jobs = [
            (span.start, data.observed[span], *(extra[span] for extra in extras), *slabs)
            for span, slabs in parallel.cut(arrays, 1, step)
        ]
        lazy = any(map(parallel.is_dask, arrays))
        if not lazy and limits.has_room(CODE_BYTES * width * len(data.observed)):
            self._jobs = self._fold(partial(_listed, self._tiles), None)[1]
            self._tiles = partial(_as_given)

    def run(self, function: Callable[[T], Piece], description: str) -> Piece:
        return self._fold(partial(_visit, self._tiles, function), description)

    def collect(self, description: str) -> list[Any]:
        """The listed parts, when preparing a tile already gives its piece."""
        return self.run(_itself, description)[1]

    def _fold(self, function: Callable[..., Piece], description: str | None) -> Piece:
        label = self._options.label(description or "Ranking")
        return parallel.fold(function, self._jobs, _merge, label, threads=len(self._jobs) > 3)


def _tiles(
    tiling: Tiling,
    prepare: Callable[[Tile], T],
    step: int,
    n_models: int,
    n_extras: int,
    start: int,
    observed: Array,
    *arrays: Array,
) -> Any:
    for first in range(0, len(observed), step):
        rows = slice(first, first + step)
        slabs = [array[:, rows] for array in arrays[n_extras:]]
        tile = tiling.tile(start + first, observed[rows], slabs[:n_models], slabs[n_models:])
        yield prepare(replace(tile, extras=tuple(extra[rows] for extra in arrays[:n_extras])))


def _itself(piece: Any) -> Any:
    return piece


def _as_given(*tiles: Any) -> Any:
    return tiles


def _listed(tiles: Callable[..., Any], *job: Any) -> Piece:
    return 0, [tuple(tiles(*job))]


def _visit(tiles: Callable[..., Any], function: Callable[[Any], Piece], *job: Any) -> Piece:
    total: Piece = (0, [])
    for tile in tiles(*job):
        total = _merge(total, function(tile))
    return total


def _merge(first: Piece, second: Piece) -> Piece:
    total = second[0] if isinstance(first[0], int) else first[0] + second[0]
    return total, first[1] + second[1]
