"""Each case's set of class probabilities: the hull of some members, or all within some bounds."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array

EVERY_CASE = slice(None)
SLAB_VALUES = 2**15  # cases × classes that stay in the processor's cache


def case_slabs(n_cases: int, n_classes: int) -> list[slice]:
    step = max(SLAB_VALUES // n_classes, 1)
    return [slice(start, start + step) for start in range(0, n_cases, step)]


def even_weights(n_members: int) -> Array:
    return np.full(n_members, 1 / n_members)


@dataclass(frozen=True)
class Ensemble:
    """Members' probabilities (case, member, class), renormalised without a copy."""

    probabilities: Array
    rounding: float = 0.0  # The set also holds all that would round to a member.

    @property
    def n_members(self) -> int:
        return int(self.probabilities.shape[1])

    @cached_property
    def totals(self) -> Array:
        totals: Array = self.probabilities.sum(axis=2, dtype=np.float64)
        return totals

    @cached_property
    def centre(self) -> Array:
        """(case, class): the even mixture."""
        return self.mixture(even_weights(self.n_members))

    @cached_property
    def lower(self) -> Array:
        """(case, class): the least probability in the set."""
        if self.rounding:
            return np.asarray(self.probabilities.min(axis=1) - self.rounding, float).clip(0, 1)
        return self._extreme(np.minimum)

    @cached_property
    def upper(self) -> Array:
        if self.rounding:
            return np.asarray(self.probabilities.max(axis=1) + self.rounding, float).clip(0, 1)
        return self._extreme(np.maximum)

    def member(self, index: int) -> Array:
        chances: Array = self.probabilities[:, index] / self.totals[:, [index]]
        return chances

    def mixture(self, weights: Array) -> Array:
        if weights.max() == 1:
            return self.member(int(weights.argmax()))
        shares = (weights / self.totals).astype(self.probabilities.dtype)
        mixed = (shares[:, None] @ self.probabilities)[:, 0].astype(np.float64)
        chances: Array = mixed / mixed.sum(axis=1, keepdims=True)
        return chances

    def of_class(self, classes: Array) -> Array:
        """(case, member): the probability of one class for each case."""
        chances: Array = self.probabilities[np.arange(len(classes)), :, classes] / self.totals
        return chances

    def price(self, bets: Array, rows: slice = EVERY_CASE) -> Array:
        """(case,): the largest expectation, over the set, of (case, class) values in some rows."""
        if self.rounding:
            # Each pivot gives a valid bound: for a sharp forecast, a flat one, and a wide set.
            favoured = np.take_along_axis(bets, self.centre[rows].argmax(axis=1)[:, None], axis=1)
            pivots = (
                favoured,
                np.median(bets, axis=1, keepdims=True),
                bets.max(axis=1, keepdims=True),
            )
            return np.asarray(
                np.min([self._rounded_price(bets, at, rows) for at in pivots], axis=0)
            )
        column = bets.astype(self.probabilities.dtype, copy=False)[:, :, None]
        expected = (self.probabilities[rows] @ column)[:, :, 0] / self.totals[rows]
        prices: Array = expected.max(axis=1)
        return prices

    def _rounded_price(self, bets: Array, pivot: Array, rows: slice) -> Array:
        """True chances add up to 1, so rounding can only gain on the bets' gaps to any `pivot`."""
        gaps = bets - pivot
        stated = (self.probabilities[rows] @ gaps[:, :, None])[:, :, 0].max(axis=1)
        can_fall = np.minimum(self.upper[rows] - self.rounding, self.rounding)
        moved = np.where(gaps > 0, self.rounding, can_fall) * np.abs(gaps)
        prices: Array = pivot[:, 0] + stated + moved.sum(axis=1)
        return prices

    def _extreme(self, pick: np.ufunc) -> Array:
        if self.n_members == 1:
            return self.centre
        slabs = case_slabs(*self.centre.shape)
        members = (self.probabilities[rows] / self.totals[rows, :, None] for rows in slabs)
        return np.concatenate([pick.reduce(part, axis=1) for part in members])


@dataclass(frozen=True)
class Intervals:
    """All distributions within (case, 2, class) lower and upper probabilities."""

    probabilities: Array

    @cached_property
    def lower(self) -> Array:
        """(case, class): the least probability that the other classes' bounds leave possible."""
        low, high = self._stated
        lower: Array = np.clip(high + 1 - high.sum(axis=1, keepdims=True), low, high)
        return lower

    @cached_property
    def upper(self) -> Array:
        low, high = self._stated
        upper: Array = np.clip(low + 1 - low.sum(axis=1, keepdims=True), self.lower, high)
        return upper

    @cached_property
    def centre(self) -> Array:
        """(case, class): the distribution that lies equally far up each interval."""
        room = self.upper - self.lower
        share = self._free / np.maximum(room.sum(axis=1, keepdims=True), 1e-300)
        centre: Array = self.lower + np.minimum(share, 1) * room
        return centre

    def mixture(self, weights: Array) -> Array:
        """There are no members to mix, so the centre stands for the set."""
        return self.centre

    def price(self, bets: Array, rows: slice = EVERY_CASE) -> Array:
        """(case,): the largest expectation. What the lower bounds leave goes to the best bets."""
        best_first, lower = np.argsort(-bets, axis=1), self.lower[rows]
        room = np.take_along_axis(self.upper[rows] - lower, best_first, axis=1)
        filled = np.diff(np.minimum(np.cumsum(room, axis=1), self._free[rows]), axis=1, prepend=0)
        extra = filled * np.take_along_axis(bets, best_first, axis=1)
        prices: Array = (lower * bets + extra).sum(axis=1)
        return prices

    @cached_property
    def _free(self) -> Array:
        free: Array = np.maximum(1 - self.lower.sum(axis=1, keepdims=True), 0)
        return free

    @cached_property
    def _stated(self) -> tuple[Array, Array]:
        """The bounds, rescaled where rounding has left no distribution between them."""
        low, high = self.probabilities.astype(np.float64).swapaxes(0, 1)
        return (
            low / np.maximum(low.sum(axis=1, keepdims=True), 1),
            high / np.minimum(high.sum(axis=1, keepdims=True), 1),
        )


CredalSets: TypeAlias = Ensemble | Intervals
