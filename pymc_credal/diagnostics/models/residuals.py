"""The data's residuals beside those of replicate data sets, and numbers measured on both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import MAX_RESIDUAL
from pymc_credal.backend.nodes.shrinking import kept_share
from pymc_credal.backend.records import FITTED, Array, Covariate

TIME_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
#: A `Size.excess` that outlasts the error of a rough mend, made on the residuals and not refitted.
PLAINLY_OUT = 2
LEAST_SHARE = 0.05  # of the mean range or scale, that any one is taken to have
NORMAL_90 = 1.645  # the 90% quantile of the size of a standard normal value


@dataclass(frozen=True)
class Size:
    """Numbers of the data, with the range that the model expects. All have one shape."""

    observed: Array
    lower: Array
    middle: Array
    upper: Array

    def __getitem__(self, index: object) -> "Size":
        return Size(*(part[index] for part in vars(self).values()))

    @property
    def excess(self) -> Array:
        """How far out the data lie, with a sign. The ends of the range are at about 1."""
        gaps, reach = self.observed - self.middle, (self.upper - self.lower) / 2
        # A count that the model holds fixed has no range, so it borrows from the others.
        floor = LEAST_SHARE * np.mean(reach) or 1.0
        return np.asarray(gaps / np.maximum(reach, floor))

    @property
    def worst(self) -> int:
        return int(np.abs(self.excess).argmax())

    @property
    def is_usual(self) -> bool:
        return bool(self.lower <= self.observed <= self.upper)

    @property
    def is_high(self) -> bool:
        return bool(self.observed > self.middle)


def size_of(own: Array, replicates: Array, alpha: float) -> Size:
    """From (draw, ...) numbers of the data and (replicate, ...) ones.

    A node's are averaged over posterior draws, which narrows their range as it does the test's.
    """
    ends = [alpha / 2, 0.5, 1 - alpha / 2]
    lower, middle, upper = np.quantile(replicates, ends, axis=0, method="nearest")
    if len(own) > 1:
        shrink = np.sqrt(kept_share(own.var(axis=0) / (replicates.var(axis=0) + 1e-300)))
        lower, upper = (middle + shrink * (end - middle) for end in (lower, upper))
    return Size(*map(np.asarray, (own.mean(axis=0), lower, middle, upper)))


@dataclass(frozen=True)
class Residuals:
    """One outcome. Data sets come on the first axis: the data's `n_own`, then the replicates."""

    name: str
    #: "scores" stand in for censored values, which cannot be compared with their draws.
    kind: Literal["binary", "counts", "continuous", "scores"]
    values: Array  # (data set, row)
    errors: Array  # (data set, row): the values less what the model predicts
    scales: Array  # (row,): the errors' standard deviation under the model
    fitted: Array  # (row,)
    labels: Array  # (row,)
    covariates: Sequence[Covariate]
    near_rows: Array  # the positions of the rows that pairs of neighbours are counted among
    alpha: float
    n_own: int = 1
    of_effects: bool = False

    @property
    def noun(self) -> str:
        return "effects" if self.of_effects else "residuals"

    @property
    def unit(self) -> str:
        """What follows an error, if it is not in the outcome's own units."""
        return {"scores": " sd", "binary": " in probability"}.get(self.kind, "")

    @cached_property
    def weights(self) -> Array:
        """(row,): one over the scale. A row that the model is all but sure of may not take over."""
        return np.asarray(1 / np.maximum(self.scales, LEAST_SHARE * self.scales.mean() or 1))

    @cached_property
    def standardised(self) -> Array:
        return np.asarray(self.errors * self.weights)

    @cached_property
    def bounded(self) -> Array:
        """With wild values drawn in, as in the test, but only as far as the data's own bulk."""
        bulk = max(np.quantile(np.abs(self.standardised[0]), 0.9) / NORMAL_90, 1)
        return np.asarray(self.standardised.clip(-MAX_RESIDUAL * bulk, MAX_RESIDUAL * bulk))

    @cached_property
    def inflation(self) -> float:
        squares = self.size(np.square(self.bounded).mean(axis=1))
        return float(squares.observed / (squares.middle or 1))

    @cached_property
    def is_overdispersed_beyond_zeros(self) -> bool:
        """Whether counts would vary too much even in a model that has room for their zeros."""
        present = self.values != 0
        counts = np.maximum(present.sum(axis=1), 1)
        # Extra zeros pull the fit down by their share, and so its variance too.
        lift = (self.values.sum(axis=1) / (present @ self.fitted + 1e-300))[:, None]
        squares = np.square((self.values - lift * self.fitted) * self.weights) / (lift + 1e-300)
        size = self.size((squares * present).sum(axis=1) / counts)
        return bool(size.excess > PLAINLY_OUT)

    def size(self, numbers: Array) -> Size:
        """From (data set, ...) numbers."""
        return size_of(numbers[: self.n_own], numbers[self.n_own :], self.alpha)

    def own(self, numbers: Array) -> Array:
        return np.asarray(numbers[: self.n_own].mean(axis=0))

    def relative(self, numbers: Array) -> Array:
        """Over their mean among the replicates."""
        return np.asarray(numbers / (numbers[self.n_own :].mean(axis=0) + 1e-300))

    def means(self, masks: Array) -> Array:
        """(data set, k) mean errors in (row, k) weights, with precise rows counting more."""
        return np.asarray(self.bounded @ masks / (self.weights @ masks))

    def spreads(self, masks: Array) -> Array:
        """(data set, k): the size of the errors there, over what the model expects."""
        return self.relative(np.abs(self.bounded) @ masks)

    def coefficient(self, shape: Array, beyond: Sequence[Array] = ()) -> Array:
        """(data set,): how much of a (row,) shape the errors hold, beyond a level and others."""
        known = np.column_stack([np.ones(len(shape)), *beyond])
        known /= np.abs(known).max(axis=0)
        root = np.sqrt(self.weights)
        left = shape - known @ np.linalg.lstsq(known * root[:, None], shape * root)[0]
        return np.asarray(self.bounded @ left / (self.weights @ np.square(left) + 1e-300))

    def along(self, name: str) -> tuple[Covariate, str]:
        """A covariate, named for an axis, and the unit of its values."""
        known: Mapping[str, Covariate] = {one.name: one for one in self.covariates}
        found = known.get(name) or Covariate(FITTED, self.fitted)
        if not found.in_seconds:
            return found, f"unit of {name}"
        span = np.ptp(found.values)
        unit = next((unit for unit, size in TIME_UNITS.items() if span >= 2 * size), "second")
        values = (found.values - found.values.min()) / TIME_UNITS[unit]
        return replace(found, name=f"{name} ({unit}s from the first)", values=values), unit


def kind_of(values: Array) -> Literal["binary", "counts", "continuous"]:
    some = values[:20]
    if (some != some.round()).any():
        return "continuous"
    return "binary" if np.isin(some, (0, 1)).all() else "counts"


def centre_and_scale(draws: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation along the last axis, which heavy tails cannot drown."""
    some = np.sort(draws[..., :: max(draws.shape[-1] // 100, 1)])
    low, high = (some[..., [int(share * some.shape[-1])]] for share in (0.05, 0.95))
    reach = np.where(high > low, 3 * (high - low), np.inf)
    tame = np.clip(draws, low - reach, high + reach) - low
    unit = np.abs(tame).max(axis=-1, keepdims=True) + 1e-300  # so that squares cannot overflow
    return low[..., 0] + tame.mean(axis=-1), unit[..., 0] * (tame / unit).std(axis=-1)
