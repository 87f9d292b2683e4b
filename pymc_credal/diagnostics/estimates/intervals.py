"""One fit's intervals: as fitted, as wide as the data show, and under each mend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.estimates import widths
from pymc_credal.backend.estimates.influence import influences
from pymc_credal.backend.estimates.moves import Moves
from pymc_credal.backend.estimates.records import Estimands
from pymc_credal.backend.estimates.widths import Width
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array

ROWS = "observations"
SWAMPED = 3  # a move is told if it is this many errors, or if its error is below an sd
BY_CHANCE = 6  # standard errors of a skewness, if the draws were independent
BROKEN = "the log likelihood is NaN or infinite for some observations"


@dataclass(frozen=True)
class Fitted:
    """What needs no finding. All is on the estimates' own scales."""

    estimands: Estimands
    alpha: float
    influence: Array | None  # (2, estimate, observation)
    unchecked: Array  # the variance that rows outside the check add
    why_no_width: str

    @classmethod
    def of(cls, estimands: Estimands, options: Options, doubt: str = "") -> "Fitted":
        """`doubt` says why covariances over these draws would mislead, if they would."""
        none = np.zeros(len(estimands.labels))
        if reason := doubt or estimands.why_no_density:
            return cls(estimands, options.alpha, None, none, reason)
        every = influences(estimands.unbounded, estimands.densities, options)
        if np.isnan(own := every[..., estimands.rows]).any():
            return cls(estimands, options.alpha, None, none, BROKEN)
        rest = np.delete(every, estimands.rows, axis=2)
        return cls(estimands, options.alpha, own, np.nansum(rest[0] * rest[1], axis=1).clip(0), "")

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.estimands.unbounded.mean(axis=0))

    @cached_property
    def sd(self) -> Array:
        return np.asarray(self.estimands.unbounded.std(axis=0, ddof=1))

    @cached_property
    def interval(self) -> Array:
        """(2, estimate)"""
        return np.quantile(self.estimands.unbounded, [self.alpha / 2, 1 - self.alpha / 2], axis=0)

    @cached_property
    def skew(self) -> Array:
        """Its size beyond chance."""
        scores = (self.estimands.unbounded - self.centre) / self.sd
        chance = BY_CHANCE * np.sqrt(6 / len(scores))
        return np.asarray(np.maximum(np.abs(np.mean(scores**3, axis=0)) - chance, 0))

    @cached_property
    def by_row(self) -> list[Width]:
        return [] if self.influence is None else [widths.by_row(self.influence, ROWS)]


@dataclass(frozen=True)
class Widened:
    fitted: Fitted
    sd: Array
    unit: Array  # what it took to be independent; empty where the posterior's own sd is larger
    reach: Array

    @classmethod
    def of(cls, fitted: Fitted, others: Sequence[Width]) -> "Widened":
        if not fitted.by_row:
            unknown = np.nan * fitted.sd
            return cls(fitted, unknown, np.full(len(unknown), ""), unknown)
        every = [*fitted.by_row, *others]
        every = [Width(one.unit, one.variance + fitted.unchecked, one.freedom) for one in every]
        variance, unit, reach = widths.widest(every, fitted.alpha)
        sd = np.maximum(np.sqrt(variance), fitted.sd)
        least = ndtri(1 - fitted.alpha / 2) * fitted.sd
        return cls(fitted, sd, np.where(sd > fitted.sd, unit, ""), np.maximum(reach, least))

    @property
    def interval(self) -> Array:
        """Never within the posterior's own, whose skew is kept."""
        fitted = self.fitted
        least = ndtri(1 - fitted.alpha / 2) * fitted.sd
        return np.asarray(fitted.interval + (self.reach - least) * np.array([[-1], [1]]))

    def mended(self, moves: Moves, is_by_group: bool) -> "Moved":
        """A width by group has the uncertainty of the groups' new effects in it already."""
        fitted = self.fitted
        # Skew may be a quantity's curvature in the parameters, which a linear move leaves out.
        error = np.hypot(moves.error, fitted.skew * np.square(moves.move) / (6 * fitted.sd))
        growth = np.sqrt(1 + moves.added_variance / np.square(fitted.sd))
        sd = np.maximum(self.sd, growth * fitted.sd) if is_by_group else growth * self.sd
        reach = np.hypot(self.reach * sd / self.sd, ndtri(1 - fitted.alpha / 2) * error)
        bearable = np.maximum(np.fmax(sd, growth * fitted.sd), np.abs(moves.move) / SWAMPED)
        is_swamped = ~(error <= bearable)
        move = np.where(is_swamped | ~moves.follows_mean, np.nan, moves.move)
        interval = fitted.centre + move + reach * np.array([[-1], [1]])
        return Moved(move, error + 0 * move, sd + 0 * move, interval, moves.follows_mean)


@dataclass(frozen=True)
class Moved:
    move: Array  # NaN where it cannot be told
    error: Array
    sd: Array
    interval: Array
    follows_mean: Array


def hull(first: Array, others: Sequence[Array]) -> Array:
    """Of (2, estimate) intervals. NaN in the first stays, and in the others is passed over."""
    ends = np.stack([first, *others])
    widest = np.stack([np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])])
    return np.where(np.isnan(first), np.nan, widest)
