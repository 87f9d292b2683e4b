"""Functions of the covariates, and of the fitted value, against which features are summed."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from pymc_credal.backend.contexts import MAX_LEVELS, Context, contexts, curves, level_table
from pymc_credal.backend.records import FITTED, Array, Covariate

MAX_PRODUCTS = 200  # pairs of numeric covariates: all pairs of twenty
MAX_PAIRED_COLUMNS = 1_024  # over all slopes by level and all cells, which keeps the cost linear
#: A basis of the fitted value is dropped if that value's own error changes it by more than this.
STEADY = 1.0
NEGLIGIBLE = 1e-3  # of a basis: what is left of it after a projection is rounding


@dataclass(frozen=True)
class Basis:
    kind: str
    about: tuple[str, ...]  # the covariates that it is a function of
    matrix: Array  # (observation, column)
    #: The same at the other end of what the fitted value may be; see `fitted_bases`.
    other: Array | None = None

    @property
    def name(self) -> str:
        return " and ".join(self.about)


@dataclass(frozen=True)
class Factor:
    """A covariate that can be read as levels."""

    name: str
    codes: Array  # (observation,) from 0, with none unused

    @property
    def n_levels(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class Bases:
    """What the covariates offer. A number with few distinct values is both a line and a factor."""

    bases: tuple[Basis, ...]
    numeric: tuple[Covariate, ...]
    factors: tuple[Factor, ...]
    n_left_out: int  # pairs of covariates whose interaction is not among the bases


def covariate_bases(covariates: Sequence[Covariate], rng: np.random.Generator) -> Bases:
    single, lines, numeric, factors = [], [], [], []
    for covariate in covariates:
        for context in contexts(covariate, rng):
            if context.trend.shape[1]:
                single += _along(context)
                lines.append(Basis("line", (context.name,), context.trend))
                numeric.append(covariate)
            else:
                single.append(Basis("levels", (context.name,), context.detail))
                codes = np.unique(covariate.values, return_inverse=True)[1]
                factors.append(Factor(context.name, codes))
    pairs = itertools.islice(itertools.combinations(lines, 2), MAX_PRODUCTS)
    products = [product for pair in pairs for product in _product(*pair)]
    n_left_out = max(len(lines) * (len(lines) - 1) // 2 - MAX_PRODUCTS, 0)
    by_level, n_too_wide = _by_level(lines, factors, rng)
    bases = (*single, *products, *by_level)
    return Bases(bases, tuple(numeric), tuple(factors), n_left_out + n_too_wide)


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
    return _along(
        curves(Covariate(FITTED, values), np.clip((values - low) / (high - low), 0, 1)), weights
    )


def _along(context: Context, weights: Array | None = None) -> list[Basis]:
    """A line, a parabola beyond it, and curves beyond both; and slow curves, for the spread."""
    line, square = context.trend, np.square(context.trend)
    parts = {
        "line": line,
        "parabola": _beyond(square, [line], weights),
        "curve": _beyond(context.detail, [line, square], weights),
        "slow": context.smooth,
    }
    return [Basis(kind, (context.name,), part) for kind, part in parts.items() if part is not None]


def _product(first: Basis, second: Basis) -> Iterator[Basis]:
    product = _beyond(first.matrix * second.matrix, [first.matrix, second.matrix])
    if product is not None:
        yield Basis("product", (first.name, second.name), product)


def _by_level(
    lines: Sequence[Basis], factors: Sequence[Factor], rng: np.random.Generator
) -> tuple[list[Basis], int]:
    """Slopes within levels and cells of two factors while there is room, and how many had none."""
    pairs: Iterator[tuple[Basis | Factor, Factor]] = itertools.chain(
        ((line, factor) for factor in factors for line in lines if line.name != factor.name),
        itertools.combinations(factors, 2),
    )
    found: list[Basis] = []
    room = MAX_PAIRED_COLUMNS
    for first, factor in pairs:
        if room <= 0:
            return found, 1 + sum(1 for _ in pairs)
        if isinstance(first, Basis):
            kind, matrix = "slopes", _slopes(first.matrix[:, 0], factor, rng)
        else:
            kind, matrix = "cells", _cells(first, factor, rng)
        room -= 1 if matrix is None else matrix.shape[1]
        if matrix is not None:
            found.append(Basis(kind, (first.name, factor.name), matrix))
    return found, 0


def _slopes(line: Array, factor: Factor, rng: np.random.Generator) -> Array | None:
    """A line within each level, less the common one. None if it is constant within levels."""
    counts = np.bincount(factor.codes)
    within = line - (np.bincount(factor.codes, line) / counts)[factor.codes]
    squares = np.bincount(factor.codes, np.square(within))
    varies = squares > NEGLIGIBLE**2 * counts
    if varies.sum() < 2:
        return None
    # As in a score test for random slopes, a level counts by how much the line varies in it, up
    # to the typical level.
    table = level_table(np.maximum(squares, np.median(squares[varies])), rng) * varies[:, None]
    return _beyond(table[factor.codes] * within[:, None], [within[:, None]])


def _cells(first: Factor, second: Factor, rng: np.random.Generator) -> Array | None:
    """An indicator for each pair of levels, less what the two factors can do alone."""
    pairs = first.codes * second.n_levels + second.codes
    _, codes, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    if max(first.n_levels, second.n_levels) > MAX_LEVELS:  # too many for the projection below
        return None
    alone = [np.eye(one.n_levels, dtype=np.float32)[one.codes] for one in (first, second)]
    return _beyond(level_table(counts, rng)[codes], alone)


def _beyond(matrix: Array, known: Sequence[Array], weights: Array | None = None) -> Array | None:
    """What a constant and the `known` columns leave of a matrix, or None if that is nothing."""
    design = np.hstack([np.ones((len(matrix), 1)), *known])
    weighted = design.T if weights is None else design.T * weights
    fit = np.linalg.pinv(weighted @ design, 1e-10, hermitian=True) @ (weighted @ matrix)
    left: Array = (matrix - design @ fit).astype(np.float32)
    return left if np.linalg.norm(left) > NEGLIGIBLE * np.linalg.norm(matrix) else None
