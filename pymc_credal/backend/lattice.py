"""Data that were rounded to a lattice, beside draws that were not."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array, Chunked

ON_LATTICE = 1e-3  # steps from a point of it: more than single precision loses
#: In predictive standard deviations. The finest features have a bandwidth of 0.4, and pass over a
#: smaller step than the first. A larger one than the second adds over a fifth to the variance.
HARMLESS, COARSE = 0.25, 1.5
CONTINUOUS = 0.9  # the share of distinct values among the draws that lie off the lattice


@dataclass(frozen=True)
class Rounding:
    origin: float
    step: float
    #: In squared steps. A scale that was fitted to rounded data holds their rounding noise already,
    #: 1/12 by Sheppard's correction, and rounding the draws would add it a second time.
    absorbed: float
    coarseness: float  # the step, in standard deviations of the residuals

    @property
    def is_coarse(self) -> bool:
        """Whether no continuous law can stand in for one on the lattice."""
        return self.coarseness > COARSE

    def note(self, name: str) -> str:
        start = f'"{name}" is rounded to steps of {self.step:.3g}'
        if self.is_coarse:
            return f"{start}, which is too coarse for a continuous distribution to describe."
        return f"{start}, so the draws were rounded alike."

    def nearest(self, values: Chunked) -> Chunked:
        return self.origin + self.step * np.rint((values.astype(float) - self.origin) / self.step)

    def of_draws(self, draws: Chunked, axis: int = 0) -> Chunked:
        """Draws along an axis, as they would have been recorded."""
        draws = draws.astype(float)
        errors = draws - draws.mean(axis=axis, keepdims=True)
        variance = np.square(errors / self.step).mean(axis=axis, keepdims=True)
        kept = np.sqrt(1 - self.absorbed / np.maximum(variance, 2 / 12))
        return self.nearest(draws - (1 - kept) * errors)


def find_rounding(observed: Array, draws: Array) -> Rounding | None:
    """For (observation,) data and a few (draw, observation) draws; None if it does not matter."""
    if (lattice := lattice_of(observed)) is None:
        return None
    origin, step = lattice
    with np.errstate(over="ignore"):
        data, draws = (
            np.clip((x.astype(float) - origin) / step, -1e100, 1e100) for x in (observed, draws)
        )
    off = draws[np.abs(draws - np.rint(draws)) > ON_LATTICE]
    if len(off) < draws.size / 10 or not _is_continuous(off):
        return None
    spreads = np.subtract(*np.quantile(draws, [0.84, 0.16], axis=0)) / 2
    # The noise of rounding can show in the variance of very many rows, however fine the step.
    if min(HARMLESS, (25 / len(data)) ** 0.25) * np.quantile(spreads, 0.1) > 1:
        return None
    residuals, variances = data - draws.mean(axis=0), draws.var(axis=0, ddof=1)
    surplus = variances + 1 / 12 - np.square(residuals)
    absorbed = np.average(surplus, weights=np.maximum(variances, 1 / 12) ** -2 + 1e-300)
    spread = max(np.median(spreads), np.sqrt(np.square(residuals).mean()), 1e-3)
    return Rounding(origin, step, float(np.clip(absorbed, 0, 1 / 12)), float(1 / spread))


def lattice_of(values: Array) -> tuple[float, float] | None:
    """The origin and the step of evenly spaced points that hold all values, if three differ."""
    distinct = np.unique(values).astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        if len(distinct) < 3 or not np.ptp(distinct) < 1e6 * np.diff(distinct).min():
            return None
    gaps = np.diff(distinct)
    step = np.ptp(distinct) / np.rint(gaps / gaps.min()).sum()
    places = (distinct - distinct[0]) / step
    is_lattice = np.abs(places - np.rint(places)).max() < ON_LATTICE
    return (float(distinct[0]), float(step)) if is_lattice else None


def _is_continuous(values: Array) -> bool:
    some = values[:: len(values) // 1_000 + 1]  # Many values in single precision would collide.
    return len(np.unique(some)) > CONTINUOUS * len(some)
