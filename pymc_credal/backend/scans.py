"""Bases of which only the best candidate counts: a step somewhere, or a cycle of some period."""

from collections.abc import Iterator

import numpy as np

from pymc_credal.backend.bases import Basis
from pymc_credal.backend.records import Array, Covariate

N_CUTS = 15  # a step between two of them still has nine tenths of its evidence
ELSEWHERE = 0.15  # the claim of a step along a covariate that is no time
MIN_TIMES, MIN_CYCLES = 16, 2.5  # fewer cycles than that are a curve
MAX_PERIODS, MAX_VALUES = 128, 2**23  # of a basis of cycles
DAY = 86_400
CALENDAR = DAY, 7 * DAY, 365.25 * DAY
CUSTOMARY = 4, 7, 12, 24, 52  # steps: quarters, weekdays, months, hours and weeks


def scan_bases(covariate: Covariate) -> Iterator[Basis]:
    x, about, is_time = covariate.values, (covariate.name,), covariate.is_time
    cuts = np.unique(np.quantile(x, np.arange(1, N_CUTS + 1) / (N_CUTS + 1), method="lower"))
    if len(cuts := cuts[cuts < x.max()]) > 2:
        claim = 1 if is_time else ELSEWHERE
        yield Basis("step", about, _centred(x[:, None] > cuts), None, claim, np.zeros(len(cuts)))
    if is_time:
        periods, odds = candidate_periods(covariate, min(MAX_PERIODS, MAX_VALUES // len(x)))
        if len(periods):
            yield Basis("cycle", about, _centred(waves(x, periods)), scan=odds)


def candidate_periods(time: Covariate, most: int) -> tuple[Array, Array]:
    """Periods and their log prior odds. The customary ones have half of the prior between them."""
    times = np.unique(time.values)
    if len(times) < MIN_TIMES:
        return np.zeros(0), np.zeros(0)
    step, span = np.median(np.diff(times)), np.ptp(times)
    # Time that is counted in fractions is most likely counted in years, or in days.
    usual = np.array(CALENDAR) if time.in_seconds else np.r_[step * np.array(CUSTOMARY), 1]
    # Half a cycle more over the span loses little. A long series has room only for slow cycles.
    others = span / np.arange(MIN_CYCLES, min(span / step / 2, MIN_CYCLES + most / 2), 0.5)
    if span / step > most:
        others = np.r_[others[: most // 2], step * np.arange(3, 3 + most // 2)]
    usual, others = (p[(p > 2.01 * step) & (p <= span / MIN_CYCLES)] for p in (usual, others))
    counts = np.repeat([len(usual), len(others)], [len(usual), len(others)])
    return np.r_[usual, others], -np.log(counts)


def waves(time: Array, periods: Array) -> Array:
    """(observation, 2 × period): each period's cosine and sine."""
    angles = (2 * np.pi * ((time - time.min())[:, None] / periods % 1)).astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(time), -1)


def _centred(columns: Array) -> Array:
    return np.asarray(columns - columns.mean(axis=0), np.float32)
