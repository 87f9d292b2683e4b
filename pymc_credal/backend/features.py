"""Features of a value beside its law. The model check and the node check sum the same ones.

Each check says how a value meets its law, as a `Series`. The features are defined here, once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend import scores
from pymc_credal.backend.records import Array

MAX_VALUES = 10  # an integer outcome with no more has the share of each value checked
MAX_RESIDUAL = 8  # standard deviations; so bounded, every feature has a variance
OF_RANKS = ("score", "share", "square", "size", "skew", "tails", "shape", "coarse")
#: Fitting can only lower these convex features, so where it cannot be undone, a rise is misfit.
CONVEX = ("square", "excess")


@dataclass(frozen=True)
class Support:
    """The kind of values that a model gives one outcome. By default, any real number."""

    cuts: Array | None = None  # that turn raw values into codes; None if raw values mean nothing
    values: tuple[float, ...] = ()  # all of them, if they are a few integers
    binary: bool = False
    integer: bool = False
    has_zeros: bool = False
    nonnegative: bool = False
    of_trials: bool = False  # a model says so; the draws of rare successes look like a Poisson's

    @classmethod
    def of(cls, draws: Array, observed: Array) -> "Support":
        distinct = np.unique(draws)
        integer = bool((distinct == distinct.round()).all())
        values = tuple(distinct) if integer and len(distinct) <= MAX_VALUES else ()
        binary = len(distinct) <= 2 and len(np.union1d(distinct, observed)) <= 2
        has_zeros = integer or bool(np.count_nonzero(draws == 0) > 1)
        nonnegative = bool(min(distinct[0], observed.min()) >= 0)
        return cls(scores.thresholds(draws), values, binary, integer, has_zeros, nonnegative)

    def offers(self, feature: str, censored: bool) -> bool:
        if self.binary:  # all other features are straight lines in this one
            return feature in ("score", "share")
        if censored:  # the value is unknown, but the range of its rank is not
            return feature in OF_RANKS
        if feature.startswith("raw "):
            return self.cuts is not None
        special = {"pearson": self.integer, "zero": self.has_zeros, "each value": self.values}
        return bool(special.get(feature, True))


class Series(ABC):
    """One outcome's values in the data and in its replicates, each beside its own law."""

    values: Array

    @abstractmethod
    def of_ranks(self, name: str) -> Array:
        """(..., k): one of `OF_RANKS` at each value's rank."""

    @property
    @abstractmethod
    def residuals(self) -> Array:
        """In standard deviations. Ranks cannot tell a near miss from a gross one."""

    @abstractmethod
    def surplus(self, value: float) -> Array:
        """Where the series takes a value, less what may be left of its chance."""

    @property
    def absorbed_skew(self) -> Array | float:
        """The slope of the squared residual on the residual, if a fit has absorbed the latter."""
        return 0.0

    def codes(self, cuts: Array) -> Array:
        """The raw values, on the grid of `scores`."""
        return scores.count_reached(cuts, self.values)

    def feature(self, name: str, support: Support) -> Array:
        """(..., k), with the same mean in the data as in the replicates if the model is true."""
        if name in OF_RANKS:
            return self.of_ranks(name)
        if name.startswith("raw "):
            assert support.cuts is not None
            return scores.tables()[name.removeprefix("raw ")].take(self.codes(support.cuts), axis=0)
        if name in ("zero", "each value"):
            counted = (0,) if name == "zero" else support.values
            return np.stack([self.surplus(value) for value in counted], axis=-1, dtype=np.float32)
        return np.asarray(self._of_residuals(name)[..., None], np.float32)

    def _of_residuals(self, name: str) -> Array:
        residuals = self.residuals
        if name == "pearson":  # Dean's (1992) test of overdispersion
            found = residuals * (residuals - self.absorbed_skew)
        elif name == "geary":  # Geary's (1935) contrast ignores a small change of scale.
            found = np.square(residuals) - np.float32(2 * np.pi) ** 0.5 * np.abs(residuals)
        else:
            assert name == "excess"
            found = np.square(np.maximum(np.abs(residuals) - 2, 0))
        return np.asarray(found)
