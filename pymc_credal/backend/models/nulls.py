"""The null: each observation's draws from one mixture, and replicate data sets made of them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.models.tiles import MAX_DRAWS, Slab, thin, uniforms
from pymc_credal.backend.options import Options
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Predictive
from pymc_credal.backend.scores import count_reached

MODELS, PICKS, OFFSETS = range(3)  # streams of random numbers
#: With fewer draws, the data too often hold a value that none of the draws comes near. Replicates
#: then take the observed value as one more draw, as they always do if the draws are not halved.
ENOUGH_DRAWS = 100

#: Resampled positions, by model, count and slab. They take less room than the weights behind them.
Resampled: TypeAlias = dict[tuple[int, int, int], Array]


@dataclass(frozen=True)
class Tile:
    """Observations beside their draws from the null.

    Column 0 is the observed value, and the next `n_draws` are draws. Under the null these are
    exchangeable, so they centre the features and make the replicates. Ranks, scales and fitted
    values come from the columns from `first_reference` on: the same ones, or further draws.
    """

    start: int
    values: Array  # (series, observation, column)
    n_draws: int
    first_reference: int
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
    resampled: Resampled | None  # shared by the mixtures of one check; None on Dask's workers

    @classmethod
    def of(
        cls,
        data: Predictive,
        weights: Array,
        regime: Regime,
        options: Options,
        resampled: Resampled | None = None,
    ) -> "Null":
        members = tuple(np.flatnonzero(weights).tolist())
        most = max(MAX_DRAWS, options.n_resamples)
        halved = regime.rule == "left out"
        n_draws = min(most, *(data.draws[member].shape[0] for member in members)) // (1 + halved)
        rng, count, whole_draws = options.rng("null"), options.n_resamples, None
        seed = int(rng.integers(2**63))
        if regime.whole:
            count = min(count, n_draws)
            whole_draws = rng.permutation(n_draws)[:count]
        kept = None if any(map(is_dask, data.draws)) else resampled
        return cls(members, weights[weights > 0], n_draws, halved, whole_draws, count, seed, kept)

    def tile(self, slab: Slab) -> Tile:
        mixed, owners = self._mixed(slab, slice(None))
        first_reference = (1 + self.n_draws) * self.halved
        return Tile(slab.start, slab.beside(mixed), self.n_draws, first_reference, owners)

    def references(self, slab: Slab) -> tuple[Array, Array]:
        """A tile's first column and its references, without the cost of gathering the rest."""
        values = slab.beside(self._mixed(slab, slice(-self.n_draws, None))[0])
        return values[:, :, :1], values[:, :, int(self.halved) :]

    def _mixed(self, slab: Slab, part: slice) -> tuple[Array, Array | None]:
        """Part of the mixture's (draw, observation, outcome) draws, and who owns the first ones."""
        mixed = self._draws_of(0, slab, part)
        if len(self.members) == 1:
            return mixed, None
        shape = mixed.shape[1], (1 + self.halved) * self.n_draws
        chance = uniforms([self.seed, MODELS], slab.start, shape)[:, part]
        owners = count_reached(np.cumsum(self.weights)[:-1], chance)
        for member in range(1, len(self.members)):
            own = self._draws_of(member, slab, part)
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

    def _draws_of(self, member: int, slab: Slab, part: slice) -> Array:
        draws = slab.draws[member]
        if not self.halved:
            return thin(draws, self.n_draws)
        known = {} if self.resampled is None else self.resampled
        if (key := (self.members[member], self.n_draws, slab.start)) not in known:
            known[key] = self._choose(member, slab)
        chosen: Array = draws[known[key][part], np.arange(draws.shape[1])]
        return chosen

    def _choose(self, member: int, slab: Slab) -> Array:
        """(2 × n_draws, observation): positions, resampled from each half of a member's draws."""
        weights = slab.weights[member]
        offsets = uniforms([self.seed, OFFSETS], slab.start, (weights.shape[1], 1))
        middle = len(weights) // 2
        first = _resample(weights[:middle].T, offsets, self.n_draws)
        second = _resample(weights[middle:].T, offsets, self.n_draws) + middle
        return np.hstack([first, second]).T.astype(np.min_scalar_type(len(weights)), order="C")


def _resample(chances: Array, offsets: Array, count: int) -> Array:
    """`count` equally weighted draws for each row, by systematic resampling: the least noisy."""
    reached = np.add(chances, 1e-30, dtype=np.float64).cumsum(axis=1)
    reached *= count / reached[:, -1:]
    reached += offsets
    # The draw in a place is the number of draws whose share ends before it.
    ends = np.minimum(reached.astype(np.intp), count)
    ends += (count + 1) * np.arange(len(ends))[:, None]
    ending = np.bincount(ends.ravel(), minlength=(count + 1) * len(ends))
    return ending.reshape(len(ends), -1)[:, :count].cumsum(axis=1)
