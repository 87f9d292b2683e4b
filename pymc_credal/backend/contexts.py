"""Features of a covariate: a line and curves, or levels."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array, Covariate
from pymc_credal.backend.scores import mid_ranks

MAX_LEVELS = 256  # more levels than this are mixed down at random
TIED = 64  # a numeric covariate with this few values may be a code, so it also counts as levels
FINE, SLOW = 0.1, 0.25  # bandwidths of the curves, as shares of the observations


@dataclass(frozen=True)
class Context:
    """Three (observation, feature) bases over one covariate. Any may have no columns."""

    name: str
    trend: Array  # the straight line, which a fit tends to absorb
    detail: Array  # curves beyond the line, or levels
    smooth: Array  # a few slow curves, or levels


def contexts(covariate: Covariate, rng: np.random.Generator) -> list[Context]:
    """A covariate as curves along its ranks, as levels, or both. A constant gives nothing."""
    _, codes, counts = np.unique(covariate.values, return_inverse=True, return_counts=True)
    found = []
    if covariate.levels is None and len(counts) > 2:
        found.append(curves(covariate, mid_ranks(codes)))
    coded = covariate.levels is not None or len(counts) <= max(min(TIED, len(codes) / 3), 2)
    if coded and len(counts) > 1:
        table = level_table(counts, rng)
        levels = (table - counts @ table / len(codes)).astype(np.float32)[codes]
        found.append(Context(covariate.name, levels[:, :0], levels, levels))
    return found


def level_table(sizes: Array, rng: np.random.Generator) -> Array:
    """(level, column) features that give levels of these sizes an equal say."""
    mixing = np.eye(len(sizes)) if len(sizes) <= MAX_LEVELS else None
    if mixing is None:
        mixing = rng.choice([-1, 1], (len(sizes), MAX_LEVELS)) / np.sqrt(sizes.sum())
    table: Array = mixing * np.sqrt(sizes.sum() / sizes)[:, None]
    return table


def curves(covariate: Covariate, ranks: Array) -> Context:
    """A line in the values, and curves in their `ranks`, which run from 0 to 1."""
    values = covariate.values - np.median(covariate.values)
    trend = np.clip(values, *np.quantile(values, [0.01, 0.99]))
    trend = trend if np.ptp(trend) else values
    trend = trend / np.abs(trend).max()
    trend = ((trend - trend.mean()) / trend.std())[:, None]
    # Damped cosines are the features of a Gaussian kernel on the ranks.
    frequencies = np.pi * np.arange(1, 9)
    waves = np.cos(ranks[:, None] * frequencies)
    waves -= waves.mean(axis=0)
    beyond_line = waves - trend * (trend.T @ waves) / len(trend)
    detail = beyond_line * np.exp(-((FINE * frequencies) ** 2) / 4)
    smooth = waves[:, :4] * np.exp(-((SLOW * frequencies[:4]) ** 2) / 4)
    return Context(covariate.name, *(basis.astype(np.float32) for basis in (trend, detail, smooth)))
