"""The data's residuals beside those of replicate data sets."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import MAX_RESIDUAL
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.pictures import Band
from pymc_credal.faults.scores import LEAST_SHARE

NORMAL_90 = 1.645  # the 90% quantile of the size of a standard normal value


@dataclass(frozen=True)
class Residuals:
    """One outcome, for pictures. Data sets come on the first axis, as in `Band.of`."""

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

    def band(self, numbers: Array) -> Band:
        return Band.of(numbers, self.alpha, self.n_mended)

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
