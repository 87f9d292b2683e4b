"""Two passes over one model's predictive draws: each row's moments, and weighted sums of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_credal.backend.models.tiles import Piece, Slab, as_series, sweep, thin
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive

N_SORTED = 200  # draws, from which a row's bulk is read
REACH = 3  # times the width of the bulk, past which a draw is drawn in


@dataclass(frozen=True)
class Replicates:
    """One series of one model's draws, drawn in to bounds so that heavy tails cannot drown them."""

    data: Predictive
    model: int
    series: int
    options: Options
    bounds: Array  # (row, 2)
    means: Array  # (row,)
    variances: Array

    @classmethod
    def of(
        cls, data: Predictive, model: int, series: int, to_bulk: bool, options: Options
    ) -> "Replicates":
        visit = partial(_moments, series, 0 if to_bulk else REACH)
        table = np.concatenate(sweep(visit, data, [model], options, "Moving the estimates")[1])
        return cls(data, model, series, options, table[:, :2], table[:, 2], table[:, 3])

    def sums(self, weights: Mapping[str, Array]) -> tuple[dict[str, Array], Array]:
        """The errors' (draw, column) sums by some (row, ...) weights, and each draw's spread."""
        blocks = [np.c_[one] for one in weights.values()]
        by_row = [self.bounds, self.means, self.variances, np.hstack(blocks)]
        visit, label = partial(_sums, self.series), "Moving the estimates"
        sums, spread = sweep(visit, self.data, [self.model], self.options, label, by_row=by_row)[0]
        parts = np.split(sums, np.cumsum([one.shape[1] for one in blocks])[:-1], axis=1)
        return dict(zip(weights, parts, strict=True)), spread


def _draws(slab: Slab, series: int) -> Array:
    """(draw, row)"""
    return np.asarray(as_series(np.moveaxis(slab.draws[0], 2, 0), slab.n_levels)[series], float)


def _moments(series: int, reach: float, slab: Slab) -> Piece:
    draws = _draws(slab, series)
    low, high = np.quantile(thin(draws, N_SORTED), [0.05, 0.95], axis=0)
    margin = np.where(high > low, reach * (high - low), np.inf)
    bounds = np.c_[low - margin, high + margin]
    errors = draws.clip(*bounds.T)
    errors -= (means := errors.mean(axis=0))
    return 0, [np.c_[bounds, means, np.einsum("si,si->i", errors, errors) / len(errors)]]


def _sums(
    series: int, slab: Slab, bounds: Array, means: Array, variances: Array, weights: Array
) -> Piece:
    errors = _draws(slab, series).clip(*bounds.T)
    errors -= means
    precisions = np.divide(1, variances, out=np.zeros(len(means)), where=variances > 0)
    return [errors @ weights, np.square(errors) @ precisions], []
