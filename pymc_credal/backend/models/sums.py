"""Sums of features over one tile: of the data, of each model, and of replicate data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pymc_credal.backend.models import scores
from pymc_credal.backend.models.design import POOLED, RAW, Channel
from pymc_credal.backend.models.nulls import Mixture, Null
from pymc_credal.backend.models.tiles import Piece, Tile, Tiling
from pymc_credal.backend.records import Array


@dataclass(frozen=True)
class Reweighting:
    """A model's draws reweighted by exp(tilt * z * pull - temper * z² / 2 - trim * z⁴).

    The z are its own scores. Training data sit nearer the centre of their predictive than its
    draws do, and random effects tie residuals to fitted values. Such vertices keep both from
    counting as misfit.
    """

    model: int
    temper: float = 0.0
    tilt: float = 0.0
    trim: float = 0.0


@dataclass(frozen=True)
class Coded:
    start: int
    codes: list[Array]  # for each channel (observation, 1 + draw)
    pull: Array  # (observation, outcome): the mean score that random effects alone could cause
    bases: tuple[Array, ...]


@dataclass(frozen=True)
class TileSummer:
    """Turns tiles into codes, and codes into sums. It is small, so it travels well to workers."""

    tiling: Tiling
    channels: tuple[Channel, ...]
    cuts: Array  # (outcome, code - 1): the raw channels' thresholds
    projections: Array  # (projection, outcome)
    null: Null
    unweighted_raw: bool  # raw values ignore PSIS weights, which would bias them if unreliable

    def encode(self, tile: Tile) -> Coded:
        everything = slice(1, tile.values.shape[2])
        rankers = [scores.Ranker(values) for values in tile.values]
        if len(self.projections):
            normal = scores.SCORES[np.stack([ranker.among(everything) for ranker in rankers])]
            joint = [*np.tensordot(self.projections, normal, 1), np.square(normal).sum(axis=0)]
            rankers += [scores.Ranker(values.round(9)) for values in joint]
        columns = dict(enumerate(self.tiling.columns)) | {POOLED: everything}

        def code(channel: Channel) -> Array:
            ranker = rankers[channel.series]
            if channel.reference == RAW and self.unweighted_raw:
                values = tile.unweighted[channel.series]
                places: Array = np.searchsorted(self.cuts[channel.series], values, "right")
                return places.astype(np.uint8)
            if channel.reference == RAW:
                return ranker.cut(self.cuts[channel.series])
            if channel.studentised:
                return scores.studentised(ranker.values, columns[channel.reference])
            return ranker.among(columns[channel.reference])

        codes = list(map(code, self.channels))
        return Coded(tile.start, codes, tile.extras[0], tile.extras[1:])

    def means(self, vertices: Sequence[Reweighting], tile: Coded) -> Piece:
        """(1 + vertex, sum): the data's sums, then each vertex's expected ones."""
        table, parts = scores.feature_table(), []
        memo: dict[Any, Array] = {}
        for index, channel in enumerate(self.channels):
            features = [table[tile.codes[index][:, 0]]]
            features += [self._expected(tile, index, vertex, memo) for vertex in vertices]
            stacked = np.stack(features)
            parts.append(stacked.sum(axis=1))
            if channel.basis is not None:
                crossed = tile.bases[channel.basis].T @ stacked[:, :, : scores.N_CROSSED]
                parts.append(crossed.reshape(len(stacked), -1))
        return np.hstack(parts), []

    def replicates(self, mixtures: Sequence[Mixture], tile: Coded) -> Piece:
        """For each mixture, the (replicate, sum) sums of its data sets; other channels stay 0."""
        table = scores.feature_table()
        crossing = np.ascontiguousarray(table[:, : scores.N_CROSSED], dtype=np.float32)
        results = np.empty(len(mixtures), object)
        for position, mixture in enumerate(mixtures):
            cells = self.null.cells(mixture, tile.start, len(tile.pull))
            parts = []
            for index, channel in enumerate(self.channels):
                basis = tile.pull[:, :0] if channel.basis is None else tile.bases[channel.basis]
                part = np.zeros((mixture.count, table.shape[1] + basis.shape[1] * scores.N_CROSSED))
                if index in mixture.channels:
                    codes = tile.codes[index].ravel()[cells]
                    part[:, : table.shape[1]] = _histograms(codes.T) @ table
                    if basis.shape[1]:
                        crossed = basis.T @ crossing.take(codes, axis=0).reshape(len(codes), -1)
                        crossed = crossed.reshape(len(crossed), mixture.count, -1).swapaxes(0, 1)
                        part[:, table.shape[1] :] = crossed.reshape(mixture.count, -1)
                parts.append(part)
            results[position] = np.hstack(parts)
        return results, []

    def contributions(self, weights: Array, direction: Array, tile: Coded) -> Piece:
        """Each observation's features, less the mixture's, along a direction among the sums."""
        table, total, first = scores.feature_table(), np.zeros(len(tile.pull)), 0
        for index, channel in enumerate(self.channels):
            residual = table[tile.codes[index][:, 0]]
            for model in np.flatnonzero(weights).tolist():
                residual -= weights[model] * self._expected(tile, index, Reweighting(model), {})
            total += residual @ direction[first : first + table.shape[1]]
            first += table.shape[1]
            if channel.basis is not None:
                basis = tile.bases[channel.basis]
                crossed = direction[first : first + basis.shape[1] * scores.N_CROSSED]
                along = basis @ crossed.reshape(basis.shape[1], -1)
                total += (residual[:, : scores.N_CROSSED] * along).sum(axis=1)
                first += len(crossed)
        return 0, [total]

    @cached_property
    def _own_ranks(self) -> dict[tuple[int, int], int]:
        """For a series and a model, the channel that ranks the model among its own draws."""
        return {
            (channel.series, model): index
            for index, channel in enumerate(self.channels)
            for model in range(len(self.tiling.n_draws))
            if channel.reference in (model, POOLED) and not channel.studentised
        }

    def _expected(
        self, tile: Coded, index: int, vertex: Reweighting, memo: dict[Any, Array]
    ) -> Array:
        """(observation, feature) for one channel. `memo` holds what channels or vertices share."""
        channel, columns = self.channels[index], self.tiling.columns[vertex.model]
        codes = tile.codes[index][:, columns]
        if (index, vertex.model) not in memo:
            memo[index, vertex.model] = _histograms(codes)
        counts = memo[index, vertex.model]
        # Raw values need no slack: their in-sample mean is unbiased.
        if vertex != Reweighting(vertex.model) and channel.reference != RAW:
            own, z = self._own_ranks[channel.series, vertex.model], scores.SCORES
            projected = channel.series >= tile.pull.shape[1]
            pull = np.zeros((1, 1)) if projected else tile.pull[:, [channel.series]]
            by_code = np.exp(z * (vertex.tilt * pull - vertex.temper * z / 2 - vertex.trim * z**3))
            if own == index:
                counts = counts * by_code
            else:
                if (own, vertex) not in memo:
                    memo[own, vertex] = np.take_along_axis(by_code, tile.codes[own][:, columns], 1)
                counts = _histograms(codes, memo[own, vertex])
        expected: Array = counts @ scores.feature_table() / counts.sum(axis=1, keepdims=True)
        return expected


def _histograms(codes: Array, weights: Array | None = None) -> Array:
    cells = codes + scores.N_CODES * np.arange(len(codes))[:, None]
    flat = None if weights is None else weights.ravel()
    counts = np.bincount(
        cells.ravel("K" if flat is None else "C"), flat, scores.N_CODES * len(codes)
    )
    return counts.reshape(len(codes), -1).astype(np.float64, copy=False)
