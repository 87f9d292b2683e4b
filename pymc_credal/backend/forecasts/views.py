"""Features of a classifier's errors, seen through one mixture's own predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.contexts import Context
from pymc_credal.backend.records import Array, View
from pymc_credal.backend.views import Views

N_BINS = 32  # of predicted probabilities, half a logit wide
LOGITS = (np.arange(N_BINS) - (N_BINS - 1) / 2) / 2
LOG_CHANCES = -np.logaddexp(0, -LOGITS)
BUMPS = np.exp(-0.5 * np.square(np.subtract.outer(LOGITS, np.arange(-7.5, 8, 1.5))))
SLAB_VALUES = 2**17
PLAIN_VIEWS = (
    View("class"),
    View("sharpness"),
    View("confidence"),
    View("probability", share=0.5),
    View("probability", "class", share=0.5),
)


@dataclass(frozen=True)
class Ensemble:
    """Members' probabilities (case, member, class), renormalised without a copy."""

    probabilities: Array

    @cached_property
    def totals(self) -> Array:
        totals: Array = self.probabilities.sum(axis=2, dtype=np.float64)
        return totals

    def member(self, index: int) -> Array:
        chances: Array = self.probabilities[:, index] / self.totals[:, [index]]
        return chances

    def mixture(self, weights: Array) -> Array:
        if weights.max() == 1:
            return self.member(int(weights.argmax()))
        shares = (weights / self.totals).astype(self.probabilities.dtype)
        mixed = (shares[:, None] @ self.probabilities)[:, 0].astype(np.float64)
        chances: Array = mixed / mixed.sum(axis=1, keepdims=True)
        return chances

    def of_class(self, classes: Array) -> Array:
        """(case, member): the probability of one class for each case."""
        chances: Array = self.probabilities[np.arange(len(classes)), :, classes] / self.totals
        return chances

    def expect(self, values: Array) -> Array:
        """(case, member): the expectation of (case, class) values."""
        column = values.astype(self.probabilities.dtype)[:, :, None]
        means: Array = (self.probabilities @ column)[:, :, 0] / self.totals
        return means


def cells_of(chances: Array) -> Array:
    """(case, class): a code for the class, whether it is the favourite, and its probability."""
    bins = np.clip(2 * logit(chances) + N_BINS / 2, 0, N_BINS - 1).astype(np.int32)
    bins[np.arange(len(bins)), chances.argmax(axis=1)] += N_BINS
    cells: Array = bins + 2 * N_BINS * np.arange(chances.shape[1], dtype=np.int32)
    return cells


def _draw(chances: Array, cells: Array, count: int, rng: np.random.Generator) -> Array:
    """(case, replicate) cells drawn with their chances, by one table look-up for most draws."""
    n_cases, n_classes = chances.shape
    width = 256 if n_classes <= 16 else 1024
    # Each class fills whole slots of the table. The spare slots share out what is left, exactly.
    slots = (chances * width).astype(np.intp)
    spare = width - slots.sum(axis=1)
    table = np.repeat(
        np.c_[cells, np.full(n_cases, -1)].astype(np.int32), np.c_[slots, spare].ravel()
    )
    picks = rng.integers(width, size=(n_cases, count), dtype=np.uint16)
    drawn: Array = table.take(picks + width * np.arange(n_cases)[:, None])
    undecided = np.flatnonzero(drawn < 0)
    cases = undecided // count
    left = np.cumsum(chances * width - slots, axis=1)
    ladder = left / np.maximum(left[:, -1:], 1e-300) + np.arange(n_cases)[:, None]
    found = np.searchsorted(ladder.ravel(), cases + (1 - 1e-9) * rng.random(len(cases)), "right")
    drawn.ravel()[undecided] = cells.ravel()[found]
    return drawn


def basis_of(context: Context) -> Array:
    return np.hstack([context.trend, context.detail])


class ErrorFeatures:
    """Sums over cases of features of (label, prediction, covariates), for one prediction.

    The prediction is the only context unless the user names more. Any other, such as a second
    member's opinion, would test a stronger null than calibration.
    """

    def __init__(self, chances: Array, contexts: Sequence[Context]) -> None:
        self.chances, self.cells = chances, cells_of(chances)
        self.n_classes = chances.shape[1]
        self.n_cells = 2 * N_BINS * self.n_classes
        bases = [basis_of(context) for context in contexts]
        self.basis = np.hstack([np.zeros((len(chances), 0), np.float32), *bases])
        ends = np.cumsum([basis.shape[1] for basis in bases], dtype=int)
        self._spans = [slice(end - b.shape[1], end) for end, b in zip(ends, bases, strict=True)]
        self._logs = np.tile(LOG_CHANCES, 2 * self.n_classes)

        # Each coordinate is divided by its rough standard deviation, so rare classes count too.
        noise = chances * (1 - chances)
        by_cell = np.bincount(self.cells.ravel(), noise.ravel(), self.n_cells)
        self._class_scale = np.sqrt(noise.sum(axis=0) + 1)
        logs = self._logs[self.cells]
        varying = (chances * np.square(logs)).sum() - np.square((chances * logs).sum(axis=1)).sum()
        self._log_scale = np.sqrt(max(varying, 0) + 1)
        self._scales = [np.sqrt(part + 1) for part in self._bumps(by_cell[None], BUMPS**2)]

        crossed = [View(aspect, one.name) for one in contexts for aspect in ("class", "sharpness")]
        parts = self._parts(*self._expect(chances))
        self.expected = np.hstack(parts)[0]
        widths = [part.shape[1] for part in parts]
        self.views = Views.side_by_side([*PLAIN_VIEWS, *crossed], widths, np.sqrt(widths), 1e-6)

    def of_chances(self, chances: Array) -> Array:
        """(feature,): the expected sums if the labels have these (case, class) chances."""
        features: Array = np.hstack(self._parts(*self._expect(chances)))[0]
        return features

    def of_labels(self, labels: Array) -> Array:
        """(feature,): the sums for (case,) labels."""
        cells = np.take_along_axis(self.cells, labels[:, None], axis=1)
        features: Array = np.hstack(self._parts(*self._tally(cells, self.basis)))[0]
        return features

    def replicates(self, count: int, rng: np.random.Generator) -> Array:
        """(replicate, feature): the sums for labels drawn from the prediction itself."""
        step = max(SLAB_VALUES // count, 2 * self.n_cells // 3)
        totals: list[Array] = []
        for start in range(0, len(self.chances), step):
            rows = slice(start, start + step)
            parts = self._tally(
                _draw(self.chances[rows], self.cells[rows], count, rng), self.basis[rows]
            )
            totals = [a + b for a, b in zip(totals, parts, strict=True)] if totals else parts
        return np.hstack(self._parts(*totals))

    def _expect(self, chances: Array) -> list[Array]:
        counts = np.bincount(self.cells.ravel(), chances.ravel(), self.n_cells)
        logs = (chances * self._logs[self.cells]).sum(axis=1) if self._spans else chances[:, 0]
        return [counts[None], (chances.T @ self.basis)[None], (logs @ self.basis)[None]]

    def _tally(self, cells: Array, basis: Array) -> list[Array]:
        n_cases, count = cells.shape
        flat = (cells + self.n_cells * np.arange(count)).ravel()
        counts = np.bincount(flat, minlength=count * self.n_cells).reshape(count, -1)
        if not self._spans:
            return [counts, np.zeros((count, self.n_classes, 0)), np.zeros((count, 0))]
        layout = np.ones(len(flat)), flat // (2 * N_BINS), count * np.arange(n_cases + 1)
        by_class = csc_array(layout, shape=(count * self.n_classes, n_cases)) @ basis
        return [counts, by_class.reshape(count, self.n_classes, -1), self._logs[cells].T @ basis]

    def _bumps(self, counts: Array, bumps: Array) -> list[Array]:
        table = counts.reshape(len(counts), self.n_classes, 2, N_BINS)
        by_class = ((table[:, :, 0] + table[:, :, 1]).reshape(-1, N_BINS) @ bumps).reshape(
            *table.shape[:2], -1
        )
        favourite = table[:, :, 1].sum(axis=1) @ bumps
        return [favourite, by_class.sum(axis=1), by_class.reshape(len(counts), -1)]

    def _parts(self, counts: Array, by_class: Array, logs: Array) -> list[Array]:
        counts = counts.astype(np.float64, copy=False)
        classes = counts.reshape(len(counts), self.n_classes, -1).sum(axis=2)
        parts = [classes / self._class_scale, (counts @ self._logs)[:, None] / self._log_scale]
        parts += [a / b for a, b in zip(self._bumps(counts, BUMPS), self._scales, strict=True)]
        for span in self._spans:
            scaled = by_class[:, :, span] / self._class_scale[:, None]
            parts += [scaled.reshape(len(counts), -1), logs[:, span] / self._log_scale]
        return parts
