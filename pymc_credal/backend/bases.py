"""Functions of one covariate, or of the fitted value, against which features are summed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from pymc_credal.backend.records import FITTED, Array, Covariate
from pymc_credal.backend.scores import mid_ranks

MAX_INDICATORS = 256  # more levels than this are mixed down at random
TIED = 64  # a numeric covariate with this few values may be a code, so it also counts as levels
FINE, SLOW = 0.1, 0.25  # bandwidths of the curves, as shares of the observations
#: A basis of the fitted value is dropped if that value's own error changes it by more than this.
STEADY = 1.0
NEGLIGIBLE = 1e-3  # of a basis: what is left of it after a projection is rounding


@dataclass(frozen=True)
class Basis:
    kind: str
    about: tuple[str, ...]  # the covariates that it is a function of
    matrix: Array  # (observation, column)
    #: The same at the other version of the fitted value; see `fitted_bases`.
    other: Array | None = None
    claim: float = 1.0  # at most 1: less for a fault that is seldom found along such a covariate
    #: If only the best of several candidates counts, their log prior odds. All are equally wide.
    scan: Array | None = None

    @property
    def name(self) -> str:
        return " and ".join(self.about)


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
    mixing = np.eye(len(sizes)) if len(sizes) <= MAX_INDICATORS else None
    if mixing is None:
        mixing = rng.choice([-1, 1], (len(sizes), MAX_INDICATORS)) / np.sqrt(sizes.sum())
    table: Array = mixing * np.sqrt(sizes.sum() / sizes)[:, None]
    return table


def line_of(values: Array) -> tuple[Array, float]:
    """The values standardised, with the furthest drawn in; and the unit that this leaves them."""
    values = values - np.median(values)
    line = np.clip(values, *np.quantile(values, [0.01, 0.99]))
    line = line if np.ptp(line) else values
    largest = np.abs(line).max()  # whose square might overflow
    line = line / largest
    return (line - line.mean()) / line.std(), float(largest * line.std())


def curves(covariate: Covariate, ranks: Array) -> Context:
    """A line in the values, and curves in their `ranks`, which run from 0 to 1."""
    trend = line_of(covariate.values)[0][:, None]
    # Damped cosines are the features of a Gaussian kernel on the ranks.
    frequencies = np.pi * np.arange(1, 9)
    waves = np.cos(ranks[:, None] * frequencies)
    waves -= waves.mean(axis=0)
    beyond_line = waves - trend * (trend.T @ waves) / len(trend)
    detail = beyond_line * np.exp(-((FINE * frequencies) ** 2) / 4)
    smooth = waves[:, :4] * np.exp(-((SLOW * frequencies[:4]) ** 2) / 4)
    return Context(covariate.name, *(basis.astype(np.float32) for basis in (trend, detail, smooth)))


def fitted_bases(fitted: Array, other: Array, error: Array, spread: Array | None) -> list[Basis]:
    """Smooth functions of the fitted value.

    How far an observation has pulled its own fitted value depends on the prior, so the value is
    only known to lie between `fitted` and `other`. Where fitted values hardly differ, a basis
    would magnify that pull; such a basis shows itself by changing when `error` is added.
    `spread` is given for a binary outcome, whose fitted values are probabilities.
    """
    versions = [of_fitted(values, spread) for values in (fitted, other, fitted + error)]
    if not all(versions):
        return []
    own, others, nudged = ({basis.kind: basis for basis in version} for version in versions)
    return [
        replace(basis, other=others[kind].matrix)
        for kind, basis in own.items()
        if kind in others
        and kind in nudged
        and np.linalg.norm(nudged[kind].matrix - basis.matrix)
        < STEADY * np.linalg.norm(basis.matrix)
    ]


def of_fitted(values: Array, spread: Array | None = None) -> list[Basis]:
    """A line, a parabola and curves in fitted values that are known exactly."""
    weights = None
    if spread is not None:
        # A binary model is a line on about this scale, and sure predictions say little about it.
        values, weights = logit(values.clip(0.01, 0.99)), np.square(spread) + 1e-6
    # Curves follow the values, not their ranks, which would magnify differences within a cluster.
    low, high = np.quantile(values, [0.01, 0.99])
    if not low < high:
        return []
    return curve_bases(
        curves(Covariate(FITTED, values), np.clip((values - low) / (high - low), 0, 1)), weights
    )


def curve_bases(context: Context, weights: Array | None = None) -> list[Basis]:
    """A line, a parabola beyond it, and curves beyond both; and slow curves, for the spread."""
    line, square = context.trend, np.square(context.trend)
    parts = {
        "line": line,
        "parabola": beyond(square, [line], weights),
        "curve": beyond(context.detail, [line, square], weights),
        "slow": context.smooth,
    }
    return [Basis(kind, (context.name,), part) for kind, part in parts.items() if part is not None]


def beyond(matrix: Array, known: Sequence[Array], weights: Array | None = None) -> Array | None:
    """What a constant and the `known` columns leave of a matrix, or None if that is nothing."""
    design = np.hstack([np.ones((len(matrix), 1)), *known])
    weighted = design.T if weights is None else design.T * weights
    fit = np.linalg.pinv(weighted @ design, 1e-10, hermitian=True) @ (weighted @ matrix)
    left: Array = (matrix - design @ fit).astype(np.float32)
    return left if np.linalg.norm(left) > NEGLIGIBLE * np.linalg.norm(matrix) else None
