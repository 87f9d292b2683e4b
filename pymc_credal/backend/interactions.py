"""The bases of all covariates together: each one's own, and their interactions."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.bases import (
    MAX_INDICATORS,
    NEGLIGIBLE,
    Basis,
    beyond,
    contexts,
    curve_bases,
    level_table,
)
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.backend.scans import scan_bases

MAX_DOSES = 12
MAX_PRODUCTS = 200  # pairs of numeric covariates: all pairs of twenty
MAX_PAIRED_COLUMNS = 1_024  # over all slopes by level and all cells, which keeps the cost linear


@dataclass(frozen=True)
class Factor:
    """A covariate that can be read as levels."""

    name: str
    codes: Array  # (observation,) from 0, with none unused
    priority: float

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
                single += [*curve_bases(context), *scan_bases(covariate)]
                lines.append(Basis("line", (context.name,), context.trend))
                numeric.append(covariate)
            elif _may_be_levels(covariate):
                single.append(Basis("levels", (context.name,), context.detail))
                codes = np.unique(covariate.values, return_inverse=True)[1]
                factors.append(Factor(context.name, codes, covariate.priority))
    pairs = likeliest_pairs([one.priority for one in numeric], MAX_PRODUCTS)
    products = [product for a, b in pairs for product in _product(lines[a], lines[b])]
    n_left_out = max(len(lines) * (len(lines) - 1) // 2 - MAX_PRODUCTS, 0)
    by_level, n_too_wide = _by_level(lines, numeric, factors, rng)
    bases = (*single, *products, *by_level)
    return Bases(bases, tuple(numeric), tuple(factors), n_left_out + n_too_wide)


def likeliest_pairs(priorities: Sequence[float], most: int) -> list[tuple[int, int]]:
    """Positions of the pairs with the highest priorities, in the covariates' own order."""
    leading = sorted(np.argsort(np.negative(priorities), kind="stable")[: most + 1].tolist())
    pairs = itertools.combinations(leading, 2)
    return sorted(sorted(pairs, key=lambda pair: -sum(priorities[i] for i in pair))[:most])


def _may_be_levels(covariate: Covariate) -> bool:
    """Whole numbers may be codes. Many fractions are measurements, even if they repeat."""
    distinct = np.unique(covariate.values)
    return len(distinct) <= MAX_DOSES or bool((distinct == distinct.round()).all())


def _product(first: Basis, second: Basis) -> Iterator[Basis]:
    product = beyond(first.matrix * second.matrix, [first.matrix, second.matrix])
    if product is not None:
        yield Basis("product", (first.name, second.name), product)


def _by_level(
    lines: Sequence[Basis],
    numeric: Sequence[Covariate],
    factors: Sequence[Factor],
    rng: np.random.Generator,
) -> tuple[list[Basis], int]:
    """Slopes within levels and cells of two factors while there is room, and how many had none."""
    priorities = {x.name: x.priority for x in numeric} | {g.name: g.priority for g in factors}
    every: list[tuple[Basis | Factor, Factor]] = [
        *((line, factor) for factor in factors for line in lines if line.name != factor.name),
        *itertools.combinations(factors, 2),
    ]
    pairs = iter(sorted(every, key=lambda pair: -sum(priorities[one.name] for one in pair)))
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
    return beyond(table[factor.codes] * within[:, None], [within[:, None]])


def _cells(first: Factor, second: Factor, rng: np.random.Generator) -> Array | None:
    """An indicator for each pair of levels, less what the two factors can do alone."""
    pairs = first.codes * second.n_levels + second.codes
    _, codes, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    if max(first.n_levels, second.n_levels) > MAX_INDICATORS:  # too many for the projection below
        return None
    alone = [np.eye(one.n_levels, dtype=np.float32)[one.codes] for one in (first, second)]
    return beyond(level_table(counts, rng)[codes], alone)
