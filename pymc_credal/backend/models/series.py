"""One outcome of a tile: the observed values, and the draws that they are compared with."""

import numpy as np

from pymc_credal.backend import scores
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import MAX_RESIDUAL, Series
from pymc_credal.backend.models.nulls import Tile
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.records import Array


class TileSeries(Series):
    """One outcome of a tile. Each feature is (observation, 2 + draw, k).

    Column 1 is the observed value. Column 0 is the same with the fit undone, which differs only
    where the regime stretches residuals.
    """

    def __init__(self, values: Array, tile: Tile, regime: Regime) -> None:
        self.values, self._codes = values, np.zeros(0)
        self.stretch, self.censored = regime.stretch, regime.censored
        self.first_reference, self.n_compared = tile.first_reference, 1 + tile.n_draws

    def normal_scores(self) -> Array:
        """(observation, column), for all columns of the tile."""
        below, through, count = self._ranks
        found: Array = scores.at_ranks("score", count)[below + through, 0]
        return found

    @cached_property
    def _ranks(self) -> tuple[Array, Array, int]:
        below, through = scores.rank_ranges(self.values, self.first_reference)
        # A value that is not among the references still takes a place among them.
        apart = self.first_reference > 0
        return below, through + apart, self.values.shape[1] - self.first_reference + apart

    def of_ranks(self, name: str) -> Array:
        below, through, count = self._ranks
        below, through = self._compared(below), self._compared(through)

        def at(columns: slice, stretch: float) -> Array:
            low, high = below[:, columns], through[:, columns]
            if self.censored:
                return scores.over_ranges(name, low, high, count, stretch)
            return scores.at_ranks(name, count, stretch).take(low + high, axis=0)

        features = at(slice(None), 1.0)
        features[:, :1] = at(slice(1), self.stretch)
        return features

    def _compared(self, array: Array) -> Array:
        return np.concatenate([array[:, :1], array[:, : self.n_compared]], axis=1)

    @cached_property
    def _all_residuals(self) -> Array:
        """In standard deviations of the references."""
        shifted = self.values - self.values[:, -1:]
        shifted /= np.abs(shifted).max(axis=1, keepdims=True) + 1e-300
        references = shifted[:, self.first_reference :]
        spread = references.std(axis=1, keepdims=True) + 1e-12
        residuals: Array = (shifted - references.mean(axis=1, keepdims=True)) / spread
        return residuals.clip(-MAX_RESIDUAL, MAX_RESIDUAL).astype(np.float32)

    @cached_property
    def residuals(self) -> Array:
        residuals = self._compared(self._all_residuals)
        residuals[:, 0] *= self.stretch
        return residuals

    @property
    def absorbed_skew(self) -> Array:
        references = self._all_residuals[:, self.first_reference :]
        return np.asarray((np.square(references) * references).mean(axis=1, keepdims=True))

    def surplus(self, value: float) -> Array:
        return np.asarray(self._compared(self.values) == value)

    def codes(self, cuts: Array) -> Array:
        if not self._codes.size:  # several features share them
            self._codes = scores.count_reached(cuts, self._compared(self.values))
        return self._codes
