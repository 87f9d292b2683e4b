"""Views: named ranges of features, each of which gives a distance of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import SUMMED, Array, View


@dataclass(frozen=True)
class Views:
    """Named ranges of features. Each gives a distance of its own, and so does their sum."""

    records: tuple[View, ...]
    slices: tuple[slice, ...]
    balance: Array  # (view,), at most 1: each view's weight in the sum
    resolution: float  # distances that differ by less than this are equal, up to rounding

    @classmethod
    def side_by_side(
        cls, records: Sequence[View], widths: Sequence[int], spreads: Array, resolution: float
    ) -> "Views":
        """Lay views out in order, and balance them by how much their statistics vary."""
        ends = np.cumsum(widths).tolist()
        slices = tuple(slice(end - width, end) for end, width in zip(ends, widths, strict=True))
        floored = np.maximum(spreads, 1e-4 * spreads.max() + 1e-30)
        return cls(tuple(records), slices, floored.min() / floored, resolution)

    @property
    def with_summed(self) -> tuple[View, ...]:
        """The records in the order of `sizes`."""
        return (*self.records, SUMMED)

    def joint(self, features: Array) -> Array:
        """Scale (..., feature) so that its squared norm is the balanced sum over the views."""
        factors = np.zeros(features.shape[-1], features.dtype)
        for view, balance in zip(self.slices, self.balance, strict=True):
            factors[view] = balance**0.5
        scaled: Array = features * factors
        return scaled

    def with_sum(self, parts: Sequence[Array]) -> Array:
        """Stack one array for each view, and last their balanced sum."""
        stacked = np.array(parts, dtype=np.float64)
        return np.concatenate([stacked, np.tensordot(self.balance, stacked, 1)[None]])

    def sizes(self, errors: Array) -> Array:
        """Squared norms of (replicate, feature) in each view, and last in their sum."""
        return self.with_sum(
            [np.einsum("bf,bf->b", errors[:, v], errors[:, v]) for v in self.slices]
        )
