"""Features of a classifier's errors, seen through one mixture's own predictions."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csc_array

from pymc_credal.backend.bases import Context, contexts
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Covariate, View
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


def contexts_of(covariates: Sequence[Covariate], options: Options) -> list[Context]:
    rng = options.rng("contexts")
    return [context for covariate in covariates for context in contexts(covariate, rng)]


def bins_of(chances: Array) -> Array:
    return _bins(_logits(chances))


def cells_of(chances: Array, jitter: Array | None = None) -> Array:
    """(case, class): a code for the class, whether it is the favourite, and its probability.

    A search only comes near a calibrated mixture, and an edge between two cells would magnify
    what is left. Adding `jitter` to the logits blurs the edges, and the test stays exact.
    """
    logits = _logits(chances) if jitter is None else _logits(chances) + jitter
    bins = _bins(logits)
    bins[np.arange(len(bins)), (chances if jitter is None else logits).argmax(axis=1)] += N_BINS
    cells: Array = bins + 2 * N_BINS * np.arange(chances.shape[1], dtype=np.int32)
    return cells


def draw_jitter(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Uniform over the width of one bin."""
    return (rng.random(shape, np.float32) - 0.5) / 2


def _logits(chances: Array) -> Array:
    single = np.clip(chances.astype(np.float32), 0, 1)  # several times faster, and ample for bins
    with np.errstate(divide="ignore"):
        logits: Array = np.log(single / (1 - single))
    return logits


def _bins(logits: Array) -> Array:
    bins: Array = np.clip(2 * logits + N_BINS / 2, 0, N_BINS - 1).astype(np.int32)
    return bins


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

    def __init__(
        self, chances: Array, contexts: Sequence[Context], jitter: Array | None = None
    ) -> None:
        self.chances, self.cells = chances, cells_of(chances, jitter)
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

    def errors(self, labels: Array) -> Array:
        """(feature,): the sums for (case,) labels, less what is expected."""
        cells = np.take_along_axis(self.cells, labels[:, None], axis=1)
        errors: Array = np.hstack(self._parts(*self._tally(cells, self.basis)))[0] - self.expected
        return errors

    def statistics(self, labels: Array) -> Array:
        """(view,): the squared size of the errors, and last of all views together."""
        return self.views.sizes(self.errors(labels)[None])[:, 0]

    def tail_bound(self, labels: Array) -> float:
        """A bound on the chance of errors this large in a class or in sharpness, by Bernstein."""
        errors = np.abs(self.errors(labels)[: self.n_classes + 1])
        # Each is a sum with a variance below 1, of terms that are no larger than these.
        largest = np.r_[1 / self._class_scale, np.ptp(LOG_CHANCES) / self._log_scale]
        exponents = np.square(errors) / 2 / (1 + largest * errors / 3)
        return float(2 * len(errors) * np.exp(-exponents.max()))

    def slopes(self, labels: Array, members: Iterable[Array]) -> Array:
        """(member, feature): how the errors change as some of a member's chances are added.

        The expected sums grow, and each case's error moves to the neighbouring bins.
        """
        errors = -self.chances
        errors[np.arange(len(labels)), labels] += 1
        bins = self.cells % N_BINS
        inner = (bins > 0) & (bins < N_BINS - 1)
        # The bins on either side are one logit apart, and a logit moves by 1 / p (1 - p).
        moved = errors * inner / np.maximum(self.chances * (1 - self.chances), 1e-6)
        log_slopes = np.gradient(LOG_CHANCES, LOGITS)[bins] if self._spans else 0

        def change(chances: Array) -> list[Array]:
            counts, by_class, logs = (-part for part in self._expect(chances))
            flow = np.bincount(self.cells.ravel(), (chances * moved).ravel(), self.n_cells)
            if self._spans:
                logs += (chances * moved * log_slopes).sum(axis=1) @ self.basis
            return [counts + np.roll(flow, 1) - np.roll(flow, -1), by_class, logs]

        return np.hstack(self._parts(*map(np.concatenate, zip(*map(change, members), strict=True))))

    def replicates(self, count: int, rng: np.random.Generator) -> Array:
        """(replicate, feature): the sums for labels drawn from the prediction itself."""
        step = max(SLAB_VALUES // count, 2 * self.n_cells // 3)
        totals: list[Array] = []
        for start in range(0, len(self.chances), step):
            rows = slice(start, start + step)
            parts = self._tally(
                _draw(self.chances[rows], self.cells[rows], count, rng), self.basis[rows]
            )
            if totals:
                for total, part in zip(totals, parts, strict=True):
                    total += part
            else:
                totals = parts
        return np.hstack(self._parts(*totals))

    def _expect(self, chances: Array) -> list[Array]:
        counts = np.bincount(self.cells.ravel(), chances.ravel(), self.n_cells)
        logs = (chances * self._logs[self.cells]).sum(axis=1) if self._spans else chances[:, 0]
        return [counts[None], (chances.T @ self.basis)[None], (logs @ self.basis)[None]]

    def _tally(self, cells: Array, basis: Array) -> list[Array]:
        n_cases, count = cells.shape
        # A case falls in few cells, so with the replicates innermost its counts stay in cache.
        places = (np.multiply(cells, count, dtype=np.intp) + np.arange(count)).ravel()
        counts = np.bincount(places, minlength=count * self.n_cells).reshape(-1, count).T
        if not self._spans:
            return [counts, np.zeros((count, self.n_classes, 0)), np.zeros((count, 0))]
        classes = (cells // (2 * N_BINS) + self.n_classes * np.arange(count)).ravel()
        layout = np.ones(len(classes)), classes, count * np.arange(n_cases + 1)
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
        counts = np.ascontiguousarray(counts, np.float64)
        classes = counts.reshape(len(counts), self.n_classes, -1).sum(axis=2)
        parts = [classes / self._class_scale, (counts @ self._logs)[:, None] / self._log_scale]
        parts += [a / b for a, b in zip(self._bumps(counts, BUMPS), self._scales, strict=True)]
        for span in self._spans:
            scaled = by_class[:, :, span] / self._class_scale[:, None]
            parts += [scaled.reshape(len(counts), -1), logs[:, span] / self._log_scale]
        return parts
