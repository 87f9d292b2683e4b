"""The rows of each sample that findings and plots are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pymc_credal.backend import parallel
from pymc_credal.backend.records import Array
from pymc_credal.backend.samples.features import column_medians
from pymc_credal.backend.samples.nulls import Resampler
from pymc_credal.backend.samples.records import Columns
from pymc_credal.diagnostics.curves import MAX_COLUMNS

MAX_OBSERVATIONS = 10_000  # listed in a result; past that, a random choice of them


@dataclass(frozen=True)
class Subsample:
    """A random choice of each sample's rows, and the few columns that are plotted."""

    rows: list[Array]
    values: list[Array]  # (row, every column)
    masses: list[Array]  # (row,), adding up to 1
    blocks: list[Array]  # (row,): positions in the sample's errors
    columns: Array
    table: Columns = field(default_factory=Columns)

    def is_known(self, index: int, columns: Sequence[int]) -> Array:
        """(row,): where one sample has these columns' own values, and not filled-in ones."""
        flags = [self.table.flags[column] for column in columns if column in self.table.flags]
        return np.asarray(~self.values[index][:, flags].any(axis=1))

    def masses_in(self, columns: Sequence[int]) -> list[Array]:
        """Each sample's masses, given that these columns are known."""
        if self.table.flags.keys().isdisjoint(columns):
            return self.masses
        known = [mass * self.is_known(index, columns) for index, mass in enumerate(self.masses)]
        return [mass / (mass.sum() or 1) for mass in known]


def subsample(
    resampler: Resampler,
    signed: Array,
    focus: int,
    leading: Sequence[int] = (),
    table: Columns | None = None,
) -> Subsample:
    """`leading` are columns to plot before any other."""
    samples = [one.sample for one in resampler.samples]
    rng, width = resampler.options.rng("shown"), samples[0].values.shape[1]
    counts = np.full(len(samples), np.clip(min(2**16, 2**22 // width) // len(samples), 32, 2048))
    counts[focus] = np.clip(2**22 // width, 200, MAX_OBSERVATIONS)
    rows = [
        np.sort(rng.choice(len(s), count, replace=False)) if len(s) > count else np.arange(len(s))
        for s, count in zip(samples, counts, strict=True)
    ]
    values = [v.astype(np.float64) for v in parallel.load_rows([s.values for s in samples], rows)]
    masses = [
        np.ones(len(r)) if s.weights is None else s.weights[r]
        for s, r in zip(samples, rows, strict=True)
    ]
    blocks = [o.batch[o.layout.of_rows(r)] for o, r in zip(resampler.samples, rows, strict=True)]
    masses = [mass / mass.sum() for mass in masses]
    columns = list(dict.fromkeys([*leading, *_telling_columns(values, signed)]))
    shown = Subsample(rows, values, masses, blocks, np.array(columns), table or Columns())
    return replace(shown, columns=np.array(_worth_plotting(shown, signed)[:MAX_COLUMNS]))


def _telling_columns(rows: Sequence[Array], signed: Array) -> Array:
    """The positions of the few columns in which the two mixtures differ most."""
    if rows[0].shape[1] <= MAX_COLUMNS:
        return np.arange(rows[0].shape[1])
    pooled = np.vstack([rows[index][:256] for index in np.flatnonzero(signed).tolist()])
    centre = column_medians(pooled)
    scale = np.abs(pooled - centre).mean(axis=0) + 1e-300
    gaps = np.zeros((2, len(centre)))
    for index in np.flatnonzero(signed).tolist():
        scaled = rows[index] - centre
        scaled /= 2 * scale
        bounded = np.tanh(scaled.clip(-20, 20, out=scaled), dtype=np.float32)
        gaps += signed[index] * np.array([bounded.mean(axis=0), np.square(bounded).mean(axis=0)])
    return np.sort(np.argsort(-np.square(gaps).sum(axis=0))[:MAX_COLUMNS])


def _worth_plotting(shown: Subsample, signed: Array) -> list[int]:
    """One column for each class variable, and none that a sample lacks altogether."""
    classes = shown.table.classes.values()
    firsts = {at: min(levels.values()) for levels in classes for at in levels.values()}
    columns = dict.fromkeys(firsts.get(column, column) for column in shown.columns.tolist())
    active = np.flatnonzero(signed).tolist()
    return [at for at in columns if all(shown.is_known(index, [at]).any() for index in active)]
