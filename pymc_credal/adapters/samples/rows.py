"""Find a sample's missing values, and take some of its rows."""

from dataclasses import replace

import numpy as np

from pymc_credal.adapters.arguments import check_nan_policy
from pymc_credal.adapters.chunks import every_few, reading
from pymc_credal.adapters.missing import finite_mask, first_nonfinite, refuse_missing
from pymc_credal.adapters.samples.labelled import LabelledSample, Samples
from pymc_credal.adapters.ties import PROBE_CELLS, tie
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array, Sample, Steps
from pymc_credal.errors import TooSmallError, listing
from pymc_credal.limits import MIN_DRAWS, MIN_POINTS, check_minimum

COMPARED = "compare how often they are missing too"


def finite_rows(samples: Samples, nan_policy: str, effect: str = COMPARED) -> dict[str, Array]:
    """For the samples that hold NaN or inf, (row,) bool: the rows that do not. Or raise."""
    return _masks(samples, _inspect(samples)[0], nan_policy, effect) if samples else {}


def tied_and_finite(samples: Samples, nan_policy: str) -> tuple[Samples, dict[str, Array]]:
    """The samples, equal wherever they differ only by rounding, and their `finite_rows`."""
    sound, probes = _inspect(samples)
    masks = _masks(samples, sound, nan_policy, COMPARED)
    tables = zip(samples.items(), tie([s.values for s in samples.values()], probes), strict=True)
    return {where: replace(sample, values=values) for (where, sample), values in tables}, masks


def _inspect(samples: Samples) -> tuple[list[bool], list[Array]]:
    """Whether each sample is surely finite, and a few of its rows. Dask makes one pass."""
    tables = [sample.values for sample in samples.values()]
    n_rows = max(PROBE_CELLS // sum(table.shape[1] for table in tables), 16)
    # A sum needs no temporary, and is finite only if every term is.
    with np.errstate(all="ignore"):
        sound = [np.isfinite(t).all() if is_dask(t) else np.isfinite(t.sum()) for t in tables]
    probes = [every_few(table, n_rows) for table in tables]
    if any(map(is_dask, tables)):
        import dask

        with reading(listing(samples)):
            sound, probes = dask.compute(sound, probes)
    return sound, probes


def _masks(samples: Samples, sound: list[bool], nan_policy: str, effect: str) -> dict[str, Array]:
    check_nan_policy(nan_policy)
    masks = {}
    for where in (where for where, finite in zip(samples, sound, strict=True) if not finite):
        mask = finite_mask(samples[where].values)
        if not mask.all():  # Else the sum had only overflowed.
            refuse_missing(nan_policy, _first_gap(where, samples[where], mask), effect)
            masks[where] = mask
    return masks


def _first_gap(where: str, sample: LabelledSample, mask: Array) -> str:
    row, column = first_nonfinite(sample.values, mask)
    what = "a NaN or masked value" if np.isnan(sample.values[row, column]) else "an infinite value"
    return (
        f'{where} has {what} in {describe_row(sample, row)}, column "{sample.columns[column]}" '
        f"({len(mask) - mask.sum():,} of its {len(mask):,} rows are not finite)"
    )


def describe_row(sample: LabelledSample, row: int) -> str:
    """A row's position, with the labels that the user knows it by."""
    if (steps := sample.steps) is not None:
        step = np.searchsorted(np.cumsum(steps.size), row, side="right")
        return f"row {row} (chain {steps.chain[step]}, draw {steps.draw[step]})"
    if sample.index is not None and str(sample.index[row]) != str(row):
        return f"row {row} (index {sample.index[row]})"
    return f"row {row}"


def take_rows(sample: LabelledSample, rows: Array | None, where: str) -> Sample:
    """The rows at these positions (None for all), if they are enough. Draws must stay in order."""
    check_minimum(len(sample) if rows is None else len(rows), MIN_POINTS, "point", where)
    values, steps, weights = sample.values, sample.steps, sample.weights
    if rows is not None:
        values = values[rows]
        if steps is not None:
            owners = np.searchsorted(np.cumsum(steps.size), rows, side="right")
            size = np.bincount(owners, minlength=len(steps.size))
            steps = Steps(steps.chain[size > 0], steps.draw[size > 0], size[size > 0])
        if weights is not None:
            if not (total := weights[rows].sum()) > 0:
                raise TooSmallError(f"{where} keeps no draw of any weight. Use milder powers.")
            weights = weights[rows] / total
    if steps is not None:
        check_minimum(len(steps.size), MIN_DRAWS, "draw", where)
    return Sample(values, steps, weights=weights)
