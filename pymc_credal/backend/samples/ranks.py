"""Features of single columns, and of pairs of them: polynomials of the pooled ranks."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array
from pymc_credal.backend.samples.features import FeatureMap

TAIL = 0.02  # cut from each end of the normal scores, so that no row weighs much
HALF = 128  # bins on each side of a column's centre
MAX_DEGREE = 8
MAX_FEATURES = 512  # with more columns each gets fewer degrees, down to location and spread
MAX_PAIRED = 16  # columns up to which the products of all pairs are features too


@dataclass(frozen=True)
class RankFeatures:
    """Each column's features side by side, then the products of the pairs' ranks."""

    centre: Array  # (column,)
    scale: Array  # (column,)
    table: Array  # (column, bin, degree)
    dtype: type = np.float32

    @cached_property
    def pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.table) * (len(self.table) <= MAX_PAIRED), 1)

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.table[:, 0].size + len(self.pairs[0])

    @property
    def slices(self) -> list[slice]:
        """Each column's features, and last those of all pairs, if there are any."""
        degree, end = self.table.shape[2], self.table[:, 0].size
        own = [slice(start, start + degree) for start in range(0, end, degree)]
        return own + [slice(end, self.shape[1])] * (end < self.shape[1])

    def __call__(self, rows: Array) -> Array:
        own, (first, second) = self._of_columns(rows), self.pairs
        return np.hstack([own.reshape(len(rows), -1), own[:, first, 0] * own[:, second, 0]])

    def sum_runs(self, rows: Array, mass: Array) -> Array:
        """(1, run, feature) sums, for rows in the order of their (run, 1, row) masses."""
        mass = mass.astype(self.dtype, copy=False)
        own = self._of_columns(rows).reshape(len(mass), mass.shape[2], len(self.table), -1)
        sums = [(mass @ own.reshape(*own.shape[:2], -1))[:, 0]]
        if len(self.pairs[0]):
            ranks = np.ascontiguousarray(own[..., 0])
            sums.append(((ranks.swapaxes(1, 2) * mass) @ ranks)[:, *self.pairs])
        return np.hstack(sums)[None]

    def _of_columns(self, rows: Array) -> Array:
        """(row, column, degree)"""
        cells = _cells(rows, self.centre, self.scale)
        return self.table.reshape(-1, self.table.shape[2]).take(cells, axis=0)


def fit_ranks(scales: FeatureMap, pilot: Array) -> RankFeatures:
    """Tabulate polynomials of the pilot's normal scores: Neyman's smooth test, damped."""
    n_columns = pilot.shape[1]
    cells = _cells(pilot, scales.centre, scales.scale)
    counts = np.bincount(cells.ravel(), minlength=n_columns * (2 * HALF + 1)).reshape(n_columns, -1)
    degree = int(np.clip(MAX_FEATURES // n_columns, 2, MAX_DEGREE))
    scores = ndtri(np.linspace(TAIL, 1 - TAIL, 2 * len(pilot) + 1))
    basis, signs = np.linalg.qr(np.vander(scores, degree + 1, increasing=True))
    factors = np.sqrt(len(scores)) * damping(degree)
    by_rank = basis[:, 1:] * np.sign(signs.diagonal()[1:]) * factors
    table = by_rank.astype(np.float32)[2 * counts.cumsum(axis=1) - counts]
    return RankFeatures(scales.centre, scales.scale, table)


def damping(degree: int) -> Array:
    """Each polynomial's standard deviation: location and spread lead, and shape still counts."""
    deviations: Array = (1 + np.square(np.arange(degree) / 1.5)) ** -0.5
    return deviations


def _cells(rows: Array, centre: Array, scale: Array) -> Array:
    """(row, column) positions in the flattened table. Bins by formula spare a search."""
    # NumPy is slow along short rows, so several are laid end to end.
    copies = math.gcd(len(rows), 32)
    wide, offsets = rows.reshape(-1, copies * len(centre)), (2 * HALF + 1) * np.arange(len(centre))
    centre, scale, offsets = (np.tile(one, copies) for one in (centre, scale, offsets))
    with np.errstate(over="ignore"):
        scaled = np.divide(wide - centre, scale, out=np.empty(wide.shape, np.float32))
    scaled.clip(-1e6, 1e6, out=scaled)
    scaled /= (1 + np.abs(scaled)) / HALF
    cells: Array = (scaled + (HALF + 0.5)).astype(np.intp)
    cells += offsets
    return cells.reshape(rows.shape)
