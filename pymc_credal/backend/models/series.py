"""Features of each value in a tile: the observed one, and the draws that it is compared with."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend import scores
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.models.nulls import Tile
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.records import Array

MAX_VALUES = 10  # an integer outcome with no more has the share of each value checked
MAX_RESIDUAL = 8  # standard deviations; so bounded, every feature has a variance
OF_RANKS = ("score", "share", "square", "size", "skew", "tails", "shape", "coarse")
#: Fitting can only lower these convex features, so where it cannot be undone, a rise is misfit.
CONVEX = ("square", "excess")


@dataclass(frozen=True)
class Support:
    """The kind of values that a model gives one outcome."""

    cuts: Array  # that turn raw values into codes
    values: Array  # all of them, if they are a few integers
    binary: bool
    integer: bool
    has_zeros: bool

    @classmethod
    def of(cls, draws: Array, observed: Array) -> "Support":
        distinct = np.unique(draws)
        integer = bool((distinct == distinct.round()).all())
        values = distinct if integer and len(distinct) <= MAX_VALUES else distinct[:0]
        binary = len(distinct) <= 2 and len(np.union1d(distinct, observed)) <= 2
        has_zeros = integer or bool(np.count_nonzero(draws == 0) > 1)
        return cls(scores.thresholds(draws), values, binary, integer, has_zeros)

    def offers(self, feature: str, censored: bool) -> bool:
        if self.binary:  # all other features are straight lines in this one
            return feature in ("score", "share")
        if censored:  # the value is unknown, but the range of its rank is not
            return feature in OF_RANKS
        special = {"pearson": self.integer, "zero": self.has_zeros, "each value": len(self.values)}
        return bool(special.get(feature, True))


def geary(residuals: Array) -> Array:
    """Geary's (1935) contrast of squared and absolute residuals ignores a small change of scale."""
    return np.asarray(np.square(residuals) - np.float32(2 * np.pi) ** 0.5 * np.abs(residuals))


class Series:
    """One outcome of a tile. Each feature is (observation, 2 + draw, k).

    Column 1 is the observed value. Column 0 is the same with the fit undone, which differs only
    where the regime stretches residuals.
    """

    def __init__(self, values: Array, tile: Tile, regime: Regime, support: Support | None) -> None:
        self.values, self.support = values, support
        self.stretch, self.censored = regime.stretch, regime.censored
        self.first_rival, self.n_compared = tile.first_rival, 1 + tile.n_draws

    def feature(self, name: str) -> Array:
        if name in OF_RANKS:
            return self._of_ranks(name)
        if name.startswith("raw "):
            return scores.tables()[name.removeprefix("raw ")].take(self._codes, axis=0)
        found: Array = getattr(self, f"_{name.replace(' ', '_')}")()
        return np.atleast_3d(found).astype(np.float32)

    def has_atoms(self, name: str) -> bool:
        """Whether many data sets may have just the same sum of this feature."""
        return name == "zero" or (self.support is not None and self.support.integer)

    def normal_scores(self) -> Array:
        """(observation, column), for all columns of the tile."""
        below, through, count = self._ranks
        found: Array = scores.at_ranks("score", count)[below + through, 0]
        return found

    @cached_property
    def _ranks(self) -> tuple[Array, Array, int]:
        below, through = scores.rank_ranges(self.values, self.first_rival)
        # A value that is not among the rivals still takes a place among them.
        apart = self.first_rival > 0
        return below, through + apart, self.values.shape[1] - self.first_rival + apart

    def _of_ranks(self, name: str) -> Array:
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
    def _codes(self) -> Array:
        assert self.support is not None
        return scores.count_reached(self.support.cuts, self._compared(self.values))

    @cached_property
    def _all_residuals(self) -> Array:
        """In standard deviations of the rivals. Ranks cannot tell a near miss from a gross one."""
        shifted = self.values - self.values[:, -1:]
        shifted /= np.abs(shifted).max(axis=1, keepdims=True) + 1e-300
        rivals = shifted[:, self.first_rival :]
        spread = rivals.std(axis=1, keepdims=True) + 1e-12
        residuals: Array = (shifted - rivals.mean(axis=1, keepdims=True)) / spread
        return residuals.clip(-MAX_RESIDUAL, MAX_RESIDUAL).astype(np.float32)

    @cached_property
    def _residuals(self) -> Array:
        residuals = self._compared(self._all_residuals)
        residuals[:, 0] *= self.stretch
        return residuals

    def _pearson(self) -> Array:
        # Less the part that follows the residual itself, which a fit absorbs (Dean 1992).
        rivals = self._all_residuals[:, self.first_rival :]
        skewness = (np.square(rivals) * rivals).mean(axis=1, keepdims=True)
        squares: Array = self._residuals * (self._residuals - skewness)
        return squares

    def _geary(self) -> Array:
        return geary(self._residuals)

    def _excess(self) -> Array:
        excess: Array = np.square(np.maximum(np.abs(self._residuals) - 2, 0))
        return excess

    def _zero(self) -> Array:
        is_zero: Array = self._compared(self.values) == 0
        return is_zero

    def _each_value(self) -> Array:
        assert self.support is not None
        return np.equal.outer(self._compared(self.values), self.support.values)
