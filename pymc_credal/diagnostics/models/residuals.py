"""The data's residuals beside those of replicate data sets, and numbers measured on both."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import MAX_RESIDUAL
from pymc_credal.backend.records import Array
from pymc_credal.faults.scores import LEAST_SHARE

NORMAL_90 = 1.645  # the 90% quantile of the size of a standard normal value


@dataclass(frozen=True)
class Size:
    """Numbers of the data, with the range that the model expects. All have one shape."""

    observed: Array
    lower: Array
    middle: Array
    upper: Array
    mended: Array  # what the mended model expects, or NaN

    @classmethod
    def of(cls, numbers: Array, alpha: float, n_mended: int = 0) -> "Size":
        """From (data set, ...) numbers: the data's, the mended model's, and then the model's."""
        mended, replicates = np.split(numbers[1:], [n_mended])
        ends = np.quantile(replicates, [alpha / 2, 0.5, 1 - alpha / 2], axis=0, method="nearest")
        typical = np.median(mended, axis=0) if n_mended else np.full(numbers.shape[1:], np.nan)
        return cls(*map(np.asarray, (numbers[0], *ends, typical)))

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
    def numbers(self) -> list[float]:
        return [float(part) for part in (self.observed, self.lower, self.middle, self.upper)]


@dataclass(frozen=True)
class Residuals:
    """One outcome, for pictures. Data sets come on the first axis, as in `Size.of`."""

    name: str
    noun: str
    is_discrete: bool
    values: Array  # (data set, row)
    fitted: Array  # (row,)
    scales: Array  # (row,): the errors' standard deviation under the model
    labels: Array  # (row,)
    alpha: float
    n_mended: int = 0

    def beside(self, mended: Array) -> "Residuals":
        """With (data set, row) values from the mended model."""
        values = np.vstack([self.values[:1], mended, self.values[1:]])
        return replace(self, values=values, n_mended=len(mended))

    @cached_property
    def errors(self) -> Array:
        return np.asarray(self.values - self.fitted)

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

    def size(self, numbers: Array) -> Size:
        return Size.of(numbers, self.alpha, self.n_mended)

    def means(self, masks: Array) -> Array:
        """(data set, k) mean errors in (row, k) weights, with precise rows counting more."""
        return np.asarray(self.bounded @ masks / (self.weights @ masks))

    def spreads(self, masks: Array) -> Array:
        """(data set, k): the size of the errors there, over what the model expects."""
        sizes = np.abs(self.bounded) @ masks
        return np.asarray(sizes / (sizes[1 + self.n_mended :].mean(axis=0) + 1e-300))

    def slopes(self, x: Array, masks: Array) -> tuple[Array, Array]:
        """(data set, level) slopes of the errors along x, and the levels in which x varies."""
        weighted = masks.T * self.weights
        within = masks * (x[:, None] - weighted @ x / weighted.sum(axis=1))
        squares = self.weights @ np.square(within)
        used = np.flatnonzero(squares > 1e-12 * squares.max())
        return self.bounded @ within[:, used] / squares[used], used
