"""Where a node's elements lie: rows of a few series, with labels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_credal.adapters.covariates import Grid
from pymc_credal.adapters.labels import Dimension, column_names
from pymc_credal.backend.records import Array
from pymc_credal.limits import MIN_POINTS

MAX_SERIES = 8  # a short axis holds different quantities, such as intercepts and slopes


@dataclass(frozen=True)
class NodeLayout:
    grid: Grid  # of the rows, those that are not scored included
    cells: Array  # (row of the grid, series): positions in the flattened node
    scored: Array  # (row,): positions in the grid
    series: tuple[str, ...]
    steps: Array | None  # (row,): for a process in time, how far along each row is

    @classmethod
    def of(cls, name: str, axes: list[Dimension], time: tuple[int, int] | None) -> "NodeLayout":
        """`time` is as in `Law`."""
        shape = [len(axis) for axis in axes]
        long = time[0] % len(axes) if time else int(np.argmax(shape or [0]))
        others = [place for place in range(len(axes)) if place != long]
        n_series = math.prod(shape[place] for place in others)
        if not (axes and n_series <= MAX_SERIES and shape[long] >= max(MIN_POINTS, 2 * n_series)):
            others, n_series = [], 1
        along = [place for place in range(len(axes)) if place not in others]
        cells = np.arange(math.prod(shape)).reshape(shape).transpose(along + others)
        cells = cells.reshape(-1, n_series)
        series = tuple(column_names(name, [axes[place] for place in others if n_series > 1]))

        steps, scored = None, np.arange(len(cells))
        if time is not None:
            steps = np.unravel_index(cells[:, 0], shape)[long]
            scored = np.flatnonzero(steps >= time[1])
            steps = steps[scored]
        return cls(Grid(tuple(axes[place] for place in along)), cells, scored, series, steps)

    def arrange(self, array: Array | None) -> Any:
        """From (draw, data set, *shape) to (draw, data set, row, series)."""
        if array is None:
            return None
        return array.reshape(*array.shape[:2], -1)[:, :, self.cells[self.scored]]
