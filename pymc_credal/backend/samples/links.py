"""A view of each class column against all the other columns.

Shuffled labels leave every column as it was, and move a joint kernel very little. The product of a
class's indicator and kernel features of the rest sees them at once.
"""

from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.kernels import Kernel
from pymc_credal.backend.records import Array
from pymc_credal.backend.samples.features import FeatureMap, fit_landmarks, fit_scales
from pymc_credal.backend.samples.records import Columns

MAX_LINKS = 4
MAX_LEVELS = 32  # the commonest of a class column; whole numbers with more are not classes
MIN_MINORITY = 5  # pooled rows outside the commonest class
RANK = 128
N_DIRECTIONS = 16, 64  # of the kernel, for each class: the fewest and the most
MAX_FEATURES = 640
BANDWIDTH = 0.7  # of the median distance: between the two rungs that see a boundary best


@dataclass(frozen=True)
class ClassColumn:
    name: str
    columns: Array  # its indicators, or itself if it holds whole numbers
    levels: Array  # its commonest codes

    def indicators(self, rows: Array) -> Array:
        """(row, level) bool"""
        return np.equal.outer(_codes(rows, self.columns), self.levels)


@dataclass(frozen=True)
class Link:
    """Products of one class column's centred indicators and the centred features of the rest."""

    column: ClassColumn
    shares: Array  # (level,), but for the commonest of two, which adds nothing
    rest: Array  # the other columns
    kernel: FeatureMap
    centre: Array  # (direction,)
    dtype: type = np.float32

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.shares) * len(self.centre)

    def of_rest(self, rows: Array) -> Array:
        """(row, direction)"""
        features: Array = (self.kernel(rows[:, self.rest])[0] - self.centre).astype(self.dtype)
        return features

    def __call__(self, rows: Array) -> Array:
        products = self._of_class(rows)[:, :, None] * self.of_rest(rows)[:, None]
        return np.reshape(products, (len(rows), -1))

    def sum_runs(self, rows: Array, mass: Array) -> Array:
        """(1, run, feature) sums, for rows in the order of their (run, 1, row) masses."""
        shape = len(mass), mass.shape[2], -1
        classes = self._of_class(rows).reshape(shape).swapaxes(1, 2) * mass.astype(self.dtype)
        return np.reshape(classes @ self.of_rest(rows).reshape(shape), (1, len(mass), -1))

    def _of_class(self, rows: Array) -> Array:
        centred = self.column.indicators(rows)[:, -len(self.shares) :] - self.shares
        return np.asarray(centred, self.dtype)


def fit_links(pilot: Array, columns: Columns, scales: FeatureMap, standardize: bool) -> list[Link]:
    """For the declared class columns and, while there is room, columns of a few whole numbers."""
    declared = {name: list(levels.values()) for name, levels in columns.classes.items()}
    taken = {at for own in declared.values() for at in own} | set(columns.flags.values())
    whole = [int(at) for at in np.flatnonzero((pilot == pilot.round()).all(axis=0))]
    undeclared = {columns.name(at): [at] for at in whole if at not in taken}
    chosen: list[ClassColumn] = []
    for named, most in (declared, len(pilot)), (undeclared, MAX_LEVELS):
        found = [_class_column(name, np.array(own), pilot, most) for name, own in named.items()]
        usable = [one for one in found if one is not None]
        chosen += _most_explanatory(usable, MAX_LINKS - len(chosen), pilot, scales)
    links = (_fit_link(one, pilot, standardize) for one in chosen)
    return [link for link in links if link is not None]


def _codes(rows: Array, columns: Array) -> Array:
    codes: Array = rows[:, columns] @ np.arange(1.0, 1 + len(columns))
    return codes


def _class_column(name: str, columns: Array, pilot: Array, most: int) -> ClassColumn | None:
    if len(columns) == pilot.shape[1]:
        return None
    levels, counts = np.unique(_codes(pilot, columns), return_counts=True)
    if len(levels) > most or len(pilot) - counts.max() < MIN_MINORITY:
        return None
    return ClassColumn(name, columns, levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])


def _most_explanatory(
    candidates: list[ClassColumn], count: int, pilot: Array, scales: FeatureMap
) -> list[ClassColumn]:
    """Those that explain most of the table's leading directions, beyond what chance would."""
    if len(candidates) <= count or not count:
        return candidates[:count]
    bounded = np.tanh(scales.standardise(pilot) / 3)
    bounded -= bounded.mean(axis=0)
    variances, directions = np.linalg.eigh(bounded @ bounded.T)
    leading = (directions * np.sqrt(variances.clip(0)))[:, -N_DIRECTIONS[0] :]

    def explained(column: ClassColumn) -> float:
        members = column.indicators(pilot)
        between = np.square(members.T @ leading).sum(axis=1) @ (1 / members.sum(axis=0))
        return float(between - np.square(leading).sum() * (members.shape[1] - 1) / len(pilot))

    return sorted(candidates, key=explained, reverse=True)[:count]


def _fit_link(column: ClassColumn, pilot: Array, standardize: bool) -> Link | None:
    rest = np.setdiff1d(np.arange(pilot.shape[1]), column.columns)
    scales = fit_scales(pilot[:, rest], Kernel(), standardize)
    bandwidths = (BANDWIDTH * scales.middle_bandwidth,)
    kernel = fit_landmarks(replace(scales, bandwidths=bandwidths), pilot[:, rest], RANK, fast=True)
    features = kernel(pilot[:, rest])[0].astype(np.float64)
    centred = features - features.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(pilot))
    if variances[-1] < 1e-8:  # The rest does not vary.
        return None
    shares = column.indicators(pilot).mean(axis=0)[int(len(column.levels) == 2) :]
    count = int(np.clip(MAX_FEATURES // len(shares), *N_DIRECTIONS))
    leading = directions[:, -count:] / np.sqrt(variances[-count:].sum())
    kernel = replace(kernel, whiteners=(kernel.whiteners[0] @ leading,))
    return Link(column, shares, rest, kernel, features.mean(axis=0) @ leading)
