"""The null: replicate data sets, made by picking a model and a draw for each observation."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.models.tiles import Tiling
from pymc_credal.backend.records import Array


@dataclass(frozen=True)
class Mixture:
    """A mixture to draw replicate data sets from, and the channels to measure them in."""

    weights: Array  # (model,)
    count: int
    channels: tuple[int, ...]


@dataclass(frozen=True)
class Null:
    tiling: Tiling
    whole_draws: tuple[Array, ...] | None  # for each model, the draw of each replicate

    def cells(self, mixture: Mixture, start: int, n_rows: int) -> Array:
        """(observation, replicate) flat positions in a tile: a model, then one of its draws."""
        counts = np.array(self.tiling.n_draws)
        active = np.flatnonzero(mixture.weights)
        models = active[:1, None]
        if len(active) > 1:
            chance = self.tiling.uniforms(0, start, (n_rows, mixture.count))
            models = active[np.searchsorted(np.cumsum(mixture.weights[active])[:-1], chance)]
        if self.whole_draws is None:
            chance = self.tiling.uniforms(1, start, (n_rows, mixture.count))
            draws = (chance * counts[models]).astype(np.intp)
        else:
            draws = np.stack(self.whole_draws)[models, np.arange(mixture.count)]
        firsts = 1 + np.cumsum(counts) - counts
        cells: Array = draws + firsts[models] + (1 + counts.sum()) * np.arange(n_rows)[:, None]
        return cells
