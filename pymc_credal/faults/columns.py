"""Covariates as the columns of mends, and as words."""

import numpy as np

from pymc_credal.backend.bases import MAX_INDICATORS
from pymc_credal.backend.records import FITTED, Array, Covariate
from pymc_credal.wording import rounded

FAR = 3  # times the span of the bulk, past which a value is more likely a code, such as -999
N_WAVES = 24
N_FEW = 5  # levels, up to which the worst one says more than how they vary
TIME_UNITS = {"year": 31_557_600, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def line(values: Array) -> tuple[Array, float]:
    """The values standardised, and the unit that this leaves them."""
    largest = np.abs(values).max() or 1  # whose square might overflow
    scaled = values / largest
    low, high = np.quantile(scaled, [0.025, 0.975], method="nearest")
    near = scaled[np.abs(scaled - (low + high) / 2) <= (FAR + 0.5) * (high - low)]
    scaled = scaled.clip(near.min(), near.max()) if low < high else scaled
    spread = scaled.std() or 1
    return (scaled - scaled.mean()) / spread, float(largest * spread)


def beyond_line(curve: Array, x: Array) -> Array:
    """Standardised, less its best line in the standardised `x`."""
    left = curve - curve.mean() - x * (x @ curve) / len(x)
    return np.asarray(left / (left.std() + 1e-12))


def curves(values: Array, length: float) -> Array:
    """(row, k): a line, and the cosines of a Gaussian process `length` of the range long."""
    x = line(values)[0]
    knots = np.unique(np.quantile(x, np.linspace(0, 1, 5)))
    # Halfway to the ranks, so that a long tail does not take all the room.
    ranks = np.interp(x, knots, np.linspace(0, 1, len(knots)))
    place = (ranks + (x - x.min()) / (np.ptp(x) or 1)) / 2
    frequencies = np.pi * np.arange(1, min(N_WAVES, round(1.5 / length)) + 1)
    waves = np.cos(place[:, None] * frequencies) / (1 + np.square(length * frequencies) / 5) ** 1.5
    return np.column_stack([x / 2, waves - waves.mean(axis=0)])


def indicators(covariate: Covariate) -> tuple[Array, list[str]]:
    """(row, level) masks of the largest levels, and their names."""
    present, counts = np.unique(covariate.values, return_counts=True)
    kept = present[np.sort(np.argsort(-counts, kind="stable")[:MAX_INDICATORS])]
    names = [covariate.levels[int(one)] if covariate.levels else f"{one:g}" for one in kept]
    return np.equal.outer(covariate.values, kept).astype(float), names


def centred(masks: Array) -> Array:
    """So that effects of levels cannot stand in for an overall one."""
    return np.asarray(masks - masks.mean(axis=0))


def odd_level(effects: Array, masks: Array) -> tuple[int, float]:
    """The level that stands out most, and its effect less that of the rest."""
    counts = masks.sum(axis=0)
    contrasts = effects - (counts @ effects - counts * effects) / np.maximum(
        counts.sum() - counts, 1
    )
    weights = counts * (counts.sum() - counts) if len(counts) <= N_FEW else 1
    # Of two levels, the second is the one that has a coefficient.
    level = 1 if len(counts) == 2 else int((np.square(contrasts) * weights).argmax())
    return level, float(contrasts[level])


def the(covariate: Covariate) -> str:
    return f"the {FITTED}" if covariate.name == FITTED else covariate.name


def step_of(covariate: Covariate) -> tuple[str, float]:
    """What a slope along it is per, in words and in its values."""
    if not covariate.in_seconds:
        return f"unit of {the(covariate)}", 1.0
    span = np.ptp(covariate.values)
    unit = next((unit for unit, size in TIME_UNITS.items() if span >= 3 * size), "second")
    return unit, TIME_UNITS[unit]


def place(covariate: Covariate, value: float) -> str:
    """One of its values, as the user would write it."""
    span = np.ptp(covariate.values)
    if covariate.first_date is not None:
        date = covariate.first_date + np.timedelta64(round(value), "s")
        return str(
            date.astype("datetime64[D]" if span > 20 * TIME_UNITS["day"] else "datetime64[m]")
        )
    unit, size = step_of(covariate)
    if covariate.in_seconds:
        return f"{rounded(value / size, span / size / 3)} {unit}s"
    is_whole = (covariate.values[:100] == covariate.values[:100].round()).all() and span < 1e6
    return f"{value:.0f}" if is_whole and abs(value) < 1e9 else rounded(value, span / 3)


def as_levels(covariate: Covariate) -> Covariate:
    if covariate.levels is not None:
        return covariate
    distinct, codes = np.unique(covariate.values, return_inverse=True)
    return Covariate(covariate.name, codes, tuple(f"{one:g}" for one in distinct))
