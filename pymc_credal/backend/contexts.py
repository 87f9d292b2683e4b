"""Features of what is known about an observation: its fitted value, or a covariate."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array, Covariate

BLUR = 3  # times the most that an observation can move its own fitted value
MAX_LEVELS = 256  # more levels than this are mixed down at random
TIED = 64  # a numeric covariate with this few values may be a code, so it also counts as levels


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
        ranks = (np.cumsum(counts) - counts / 2)[codes] / len(codes)
        found.append(_curves(covariate, ranks))
    coded = covariate.levels is not None or len(counts) <= max(min(TIED, len(codes) / 3), 2)
    if coded and len(counts) > 1:
        table = np.diag(np.sqrt(len(codes) / counts)) if len(counts) <= MAX_LEVELS else None
        if table is None:
            table = rng.choice([-1, 1], (len(counts), MAX_LEVELS)) / np.sqrt(counts)[:, None]
        levels = (table - counts @ table / len(codes)).astype(np.float32)[codes]
        found.append(Context(covariate.name, levels[:, :0], levels, levels))
    return found


def blur(fitted: Array, influence: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Add noise to (observation, outcome) fitted values, and give the pull that is left.

    Through random effects, a residual of one standard deviation moves its own fitted value by up
    to `influence`. Ranks would magnify that. Once blurred it is a small effect, and by Stein's
    lemma it shifts the mean residual by at most the returned pull.
    """
    pull = np.zeros_like(fitted)
    if not influence.any():
        return fitted, pull
    width = BLUR * np.maximum(influence, 1e-6 * influence.max())
    blurred = fitted + width * rng.normal(size=fitted.shape)
    for rows in np.array_split(rng.permutation(len(fitted)), -(-len(fitted) // 128)):
        noise = (blurred[rows, None] - fitted[rows]) / width[rows]
        likelihood = np.exp(-0.5 * np.square(noise)) / width[rows]
        pull[rows] = (likelihood * noise).sum(axis=1) / likelihood.sum(axis=1) / BLUR
    return blurred, pull


def _curves(covariate: Covariate, ranks: Array) -> Context:
    values = covariate.values - np.median(covariate.values)
    trend = np.clip(values, *np.quantile(values, [0.01, 0.99]))
    trend = trend if np.ptp(trend) else values
    trend = trend / np.abs(trend).max()
    trend = ((trend - trend.mean()) / trend.std())[:, None]
    # Damped cosines are the features of a Gaussian kernel on the ranks.
    frequencies = np.pi * np.arange(1, 9)
    waves = np.cos(ranks[:, None] * frequencies)
    waves -= waves.mean(axis=0)
    detail = (waves - trend * (trend.T @ waves) / len(trend)) * np.exp(
        -((0.1 * frequencies) ** 2) / 4
    )
    smooth = waves[:, :4] * np.exp(-((0.25 * frequencies[:4]) ** 2) / 4)
    return Context(covariate.name, *(basis.astype(np.float32) for basis in (trend, detail, smooth)))
