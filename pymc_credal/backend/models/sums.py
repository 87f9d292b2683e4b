"""The statistic: features summed over the observations, of the data and of each replicate."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.features import Support
from pymc_credal.backend.models.design import Design, Sum
from pymc_credal.backend.models.nulls import Null, Tile
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.models.series import TileSeries
from pymc_credal.backend.models.tiles import Piece, Slab, sweep
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive

N_VERSIONS = 2  # the data count twice: with the fit undone, and as they are


@dataclass(frozen=True)
class Sums:
    """For each `Sum`, an array (basis column or row, data set, k), with mean zero under the null.

    The data sets are the data's two versions, each member's expectation if there are several
    members, and the replicates.
    """

    totals: dict[Sum, Array]
    by_row: dict[tuple[int, str], Array]  # for a series and a feature, the data's (observation, k)
    n_members: int
    #: For some sums, (basis column, 2): their variance by the data's own terms, and by the draws.
    variances: dict[Sum, Array]

    @property
    def members(self) -> slice:
        return slice(N_VERSIONS, N_VERSIONS + self.n_members)

    @property
    def replicates(self) -> slice:
        return slice(self.members.stop, None)


def sum_features(
    data: Predictive,
    null: Null,
    regime: Regime,
    supports: Sequence[Support],
    design: Design,
    has_neighbours: Array,
    options: Options,
) -> Sums:
    widening = np.ones(len(data.observed)) if regime.inflation is None else regime.inflation**0.5
    visit = _SlabSums(
        null,
        replace(regime, inflation=None),
        supports,
        design.projections,
        design.sums,
        tuple(design.other_blocks),
    )
    by_row = [widening, has_neighbours, *design.blocks, *design.other_blocks.values()]
    totals, parts = sweep(
        visit, data, null.members, options, "Replicating", by_row=by_row, weighted=null.halved
    )
    of_neighbours, of_data = (
        {key: np.concatenate([part[key] for part in own]) for key in own[0]}
        for own in zip(*parts, strict=True)
    )
    summed = [one for one in design.sums if one.block is not None]
    with_variance = filter(visit.has_observed_variance, design.sums)
    return Sums(
        dict(zip(summed, totals[: len(summed)], strict=True)) | of_neighbours,
        of_data,
        len(null.members) * (len(null.members) > 1),
        dict(zip(with_variance, totals[len(summed) :], strict=True)),
    )


@dataclass(frozen=True)
class _SlabSums:
    null: Null
    regime: Regime
    supports: Sequence[Support]
    projections: Array
    sums: tuple[Sum, ...]
    with_other: tuple[int, ...]  # the blocks whose other versions follow the blocks

    def __call__(self, slab: Slab, widening: Array, has_neighbours: Array, *blocks: Array) -> Piece:
        tile = self.null.tile(slab)
        series = self._series(tile)
        others = dict(
            zip(self.with_other, blocks[len(blocks) - len(self.with_other) :], strict=True)
        )
        cells = self._cells(tile, len(widening))
        shares = self._shares(tile)

        totals: dict[Sum, Array] = {}
        variances: dict[Sum, Array] = {}
        of_neighbours: dict[Sum, Array] = {}
        of_data: dict[tuple[int, str], Array] = {}
        in_order = sorted(self.sums, key=_feature_of)
        for (position, name), sums in itertools.groupby(in_order, _feature_of):
            support = self.supports[position] if position < len(self.supports) else Support()
            features = series[position].feature(name, support)
            values = self._data_sets(features, cells, shares, widening)
            plain = values[:, 0].copy()
            if self.regime.rule == "left out" and (name == "zero" or support.integer):
                # Widening moves the sum of a data set that lacks a rare value. Unless one version
                # of the data moves with it, lacking that value would no longer tie, but stand out.
                values[:, 0] *= widening.astype(np.float32)[:, None]
            of_data[position, name] = values[:, 1].copy()
            for one in sums:
                if self.has_observed_variance(one):
                    squares = np.c_[
                        np.square(values[:, 1, 0]),
                        np.square(values[:, N_VERSIONS + shares.shape[1] :, 0]).mean(axis=1),
                    ]
                    basis = has_neighbours[:, None] if one.block is None else blocks[one.block]
                    variances[one] = np.square(basis, dtype=np.float64).T @ squares
                if one.block is None:
                    of_neighbours[one] = values[has_neighbours]
                    continue
                total = np.tensordot(blocks[one.block], values, (0, 0))
                if one.block in others:
                    total[:, 0] = others[one.block].T @ plain
                totals[one] = total.astype(np.float64)
        added = [own[one] for own in (totals, variances) for one in self.sums if one in own]
        return added, [(of_neighbours, of_data)]

    def has_observed_variance(self, one: Sum) -> bool:
        """Whether the data, too, bound the variance of a sum.

        An overfitted model's left-out predictions are too sure, and classes or counts have no scale
        to absorb that. A true model's sums then vary more than its replicates'.
        """
        if self.regime.rule not in ("left out", "undone") or one.series >= len(self.supports):
            return False
        support = self.supports[one.series]
        return one.feature == "score" and (support.integer or support.binary)

    def _series(self, tile: Tile) -> list[TileSeries]:
        series = [TileSeries(values, tile, self.regime) for values in tile.values]
        if not len(self.projections):
            return series
        normal = np.stack([one.normal_scores() for one in series], dtype=np.float64)
        joint = [*np.tensordot(self.projections, normal, 1), np.square(normal).sum(axis=0)]
        return series + [TileSeries(values.round(9), tile, self.regime) for values in joint]

    def _cells(self, tile: Tile, n_rows: int) -> Array:
        """(observation, data set): places among the flattened features. Members get a stand-in."""
        n_members = len(self.null.members) * (tile.owners is not None)
        leading = np.tile([*range(N_VERSIONS), *[0] * n_members], (n_rows, 1))
        columns = np.hstack([leading, 1 + self.null.picks(tile.start, n_rows)])
        return np.asarray(columns + (N_VERSIONS + tile.n_draws) * np.arange(n_rows)[:, None])

    def _shares(self, tile: Tile) -> Array:
        """(observation, member, draw): what turns the draws' features into each member's mean."""
        if tile.owners is None:
            return np.zeros((0, 0, 0))
        owned = tile.owners[:, None] == np.arange(len(self.null.weights))[:, None]
        return np.asarray(owned / (tile.n_draws * self.null.weights[:, None]), np.float32)

    def _data_sets(self, features: Array, cells: Array, shares: Array, widening: Array) -> Array:
        """From (observation, column, k) features to centred (observation, data set, k) ones."""
        compared = features[:, 1:]
        features -= np.full((1, compared.shape[1]), 1 / compared.shape[1], np.float32) @ compared
        values: Array = features.reshape(-1, features.shape[2]).take(cells, axis=0)
        members = slice(N_VERSIONS, N_VERSIONS + shares.shape[1])
        if shares.size:
            values[:, members] = shares @ features[:, N_VERSIONS:]
        if self.regime.rule == "left out":
            values[:, members.stop :] *= widening.astype(np.float32)[:, None, None]
        return values


def _feature_of(one: Sum) -> tuple[int, str]:
    return one.series, one.feature
