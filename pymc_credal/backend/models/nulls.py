"""The null: each observation's draws from one mixture, and replicate data sets made of them."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.models.tiles import MAX_DRAWS, Slab, thin, uniforms
from pymc_credal.backend.options import Options
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Predictive

MODELS, PICKS, OFFSETS = range(3)  # streams of random numbers
KEPT_VALUES = 2**22
#: With fewer draws, the data too often hold a value that none of the draws comes near. Replicates
#: then take the observed value as one more draw, as they always do if the draws are not halved.
ENOUGH_DRAWS = 100


@dataclass(frozen=True)
class Tile:
    """Observations beside their draws from the null.

    Column 0 is the observed value, and the next `n_draws` are draws. Under the null these are
    exchangeable, so they centre the features and make the replicates. Ranks, scales and fitted
    values come from the columns from `first_rival` on: the same ones, or further draws.
    """

    start: int
    values: Array  # (series, observation, column)
    n_draws: int
    first_rival: int
    owners: Array | None  # (observation, draw): the member behind each draw, in a mixture


@dataclass(frozen=True)
class Null:
    """One mixture of models. It is small, so it travels well to workers."""

    members: tuple[int, ...]
    weights: Array  # (member,), all positive
    n_draws: int
    #: Leave-one-out weights depend on the data, and so does the noise of what they estimate. One
    #: half of the draws therefore defines the features, and the other half centres them.
    halved: bool
    whole_draws: Array | None  # (replicate,): its draw, if draws are kept whole
    n_replicates: int
    seed: int
    #: Tiles by their start, kept between passes if they are small.
    tiles: dict[int, Tile] | None = None

    @classmethod
    def of(cls, data: Predictive, weights: Array, regime: Regime, options: Options) -> "Null":
        members = tuple(np.flatnonzero(weights).tolist())
        most = max(MAX_DRAWS, options.n_resamples)
        halved = regime.rule == "left out"
        n_draws = min(most, *(data.draws[member].shape[0] for member in members)) // (1 + halved)
        rng, count, whole_draws = options.rng("null"), options.n_resamples, None
        seed = int(rng.integers(2**63))
        if regime.whole:
            count = min(count, n_draws)
            whole_draws = rng.permutation(n_draws)[:count]
        small = data.observed.size * max(*data.n_levels, 1) * len(data.draws) * most <= KEPT_VALUES
        tiles: dict[int, Tile] | None = {} if small and not any(map(is_dask, data.draws)) else None
        return cls(members, weights[weights > 0], n_draws, halved, whole_draws, count, seed, tiles)

    def tile(self, slab: Slab) -> Tile:
        if self.tiles is None:
            return self._tile(slab)
        if slab.start not in self.tiles:
            self.tiles[slab.start] = self._tile(slab)
        return self.tiles[slab.start]

    def rivals(self, slab: Slab) -> tuple[Array, Array]:
        """A tile's first column and its rivals, without the cost of resampling the rest."""
        if self.halved and self.tiles is None:
            values = slab.beside(self._mixed(slab, halves=[1])[0])
            return values[:, :, :1], values[:, :, 1:]
        tile = self.tile(slab)
        return tile.values[:, :, :1], tile.values[:, :, tile.first_rival :]

    def _tile(self, slab: Slab) -> Tile:
        mixed, owners = self._mixed(slab, halves=[0, 1] if self.halved else [0])
        first_rival = (1 + self.n_draws) * self.halved
        return Tile(slab.start, slab.beside(mixed), self.n_draws, first_rival, owners)

    def _mixed(self, slab: Slab, halves: list[int]) -> tuple[Array, Array | None]:
        """(draw, observation, outcome) draws of the mixture, and who owns the first `n_draws`."""
        mixed = self._draws_of(0, slab, halves)
        if len(self.members) == 1:
            return mixed, None
        n_rows, n_halves = mixed.shape[1], 1 + self.halved
        chance = uniforms([self.seed, MODELS], slab.start, (n_rows, n_halves * self.n_draws))
        chance = chance.reshape(n_rows, n_halves, -1)[:, halves].reshape(n_rows, -1)
        owners = np.searchsorted(np.cumsum(self.weights)[:-1], chance)
        for member in range(1, len(self.members)):
            own = self._draws_of(member, slab, halves)
            mixed = np.where(owners.T[..., None] == member, own, mixed)
        return mixed, owners[:, : self.n_draws]

    def picks(self, start: int, n_rows: int, count: int | None = None) -> Array:
        """(observation, replicate): the column of a tile that each replicate takes."""
        count = min(count or self.n_replicates, self.n_replicates)
        if self.whole_draws is not None:
            return np.broadcast_to(1 + self.whole_draws[:count], (n_rows, count))
        chance = uniforms([self.seed, PICKS], start, (n_rows, count))
        first = int(self.halved and self.n_draws >= ENOUGH_DRAWS)
        return first + (chance * (1 + self.n_draws - first)).astype(np.intp)

    def _draws_of(self, member: int, slab: Slab, halves: list[int]) -> Array:
        draws = slab.draws[member]
        if not self.halved:
            return thin(draws, self.n_draws)
        n_rows, middle = draws.shape[1], len(draws) // 2
        offsets = uniforms([self.seed, OFFSETS, member], slab.start, (n_rows, 1))
        weights = np.split(slab.weights[member], [middle])
        chosen = [
            half * middle + _resample(weights[half].T, offsets, self.n_draws) for half in halves
        ]
        resampled: Array = draws[np.hstack(chosen).T, np.arange(n_rows)]
        return resampled


def _resample(chances: Array, offsets: Array, count: int) -> Array:
    """`count` equally weighted draws for each row, by systematic resampling: the least noisy."""
    reached = np.cumsum(chances + 1e-30, axis=1, dtype=np.float64)
    reached /= reached[:, -1:].copy()
    reached *= count
    reached += offsets
    # The draw in a place is the number of draws whose share ends before it.
    ends = np.minimum(reached.astype(np.intp), count)
    ends += (count + 1) * np.arange(len(ends))[:, None]
    ending = np.bincount(ends.ravel(), minlength=(count + 1) * len(ends))
    return ending.reshape(len(ends), -1)[:, :count].cumsum(axis=1)
