"""What a fit has absorbed, and bases that look only at what it has left.

Along a direction that the parameters follow, whole draws vary up to twice as much as separate ones,
and the residuals sum to nearly zero. A covariate that is correlated with such a direction shows its
fault only in the rest. Any fixed basis gives a valid test, so a wrong guess here costs only power.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.bases import Basis, beyond
from pymc_credal.backend.models.assessment import standard_draws
from pymc_credal.backend.models.tiles import MAX_DRAWS, Piece, Slab, sweep
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Predictive

FOLLOWED = 1.35  # between the 1 of a free direction and the 1.5 to 2 of a fitted one
CLEAR = 3  # standard errors of that ratio, by which it must pass 1 too
COLLINEAR = 0.02  # of a basis: with less beyond the absorbed ones, it is one of them
FEW_LEVELS = 8  # more are likely to be shrunk, and so only partly absorbed
EXPLAINED = 0.15  # of the fitted value's variance, that the covariates may leave if they are all
MAX_COLUMNS = 512  # among which the fit is looked for


@dataclass(frozen=True)
class Absorption:
    held: frozenset[tuple[str, ...]] = frozenset()  # the kind and covariates of each such basis
    directions: tuple[Basis, ...] = ()  # those that are wholly absorbed
    #: The fitted value, if the model has covariates or effects besides those at hand.
    fitted: Basis | None = None

    def holds(self, basis: Basis) -> bool:
        return (basis.kind, *basis.about) in self.held

    def leftover(self, basis: Basis, weights: Array | None) -> Basis:
        """`weights` say how strongly the fit answers to each observation."""
        if self.holds(basis) or not (self.directions or self.fitted or weights is not None):
            return basis
        known = [one.matrix for one in self.directions]
        versions: list[list[Array]] = [[]]
        # The fitted value may be a curve in the model's line, which only a line can spare.
        if self.fitted is not None and self.fitted.other is not None and _is_plain(basis):
            versions = [[self.fitted.matrix], [self.fitted.other]]
        found = [beyond(basis.matrix, [*known, *version], weights) for version in versions]
        if found[0] is None or found[-1] is None:
            return basis
        return replace(basis, matrix=found[0], other=found[-1] if found[1:] else None)


def find_absorption(
    data: Predictive, model: int, given: Sequence[Basis], fitted: Basis | None, options: Options
) -> Absorption:
    """`fitted` is the line in the fitted value."""
    if not given:
        return Absorption()
    plain = [one for one in given if _is_plain(one)]
    plain = plain[: np.searchsorted(np.cumsum([b.matrix.shape[1] for b in plain]), MAX_COLUMNS)]
    is_hidden = fitted is not None and not is_explained(fitted.matrix[:, 0], plain)
    lines = [*plain, *[fitted] * is_hidden] if fitted is not None else plain
    bends = [one for one in given if one.kind == "parabola"][:MAX_COLUMNS]
    groups = [one for one in given if one.kind == "levels" and not _is_plain(one)]
    matrices = [np.hstack([one.matrix for one in (*lines, *bends)] or [given[0].matrix[:, :0]])]
    matrices += [one.matrix for one in groups]
    sums = sweep(_sums, data, [model], options, "Reading", by_row=matrices)[0]
    least = least_ratio(sums[0].shape[1])
    chosen = _followed([*lines, *bends], matrices[0], sums[0], least)
    directions = tuple(one for one in chosen if one.about != (FITTED,))
    shrunk = [
        one
        for one, own in zip(groups, sums[1:], strict=True)
        if np.square(own).mean(axis=1).sum() > FOLLOWED * np.square(one.matrix).sum()
    ]
    held = frozenset((one.kind, *one.about) for one in (*directions, *shrunk))
    return Absorption(held, directions, fitted if is_hidden else None)


def least_ratio(n_draws: int) -> float:
    """Of the variance of whole draws to that of separate ones, along a line that is fitted."""
    return max(FOLLOWED, 1 + CLEAR * float(np.sqrt(2 / n_draws)))


def is_explained(fitted: Array, lines: Sequence[Basis]) -> bool:
    """Whether the fitted values are a smooth function of one combination of these bases."""
    left = beyond(fitted[:, None], [one.matrix for one in lines])
    if left is None or not lines:
        return left is None
    index = fitted[:, None] - left
    index = (index - index.mean()) / (index.std() + 1e-30)
    left = beyond(fitted[:, None], [index, index**2, index**3])
    return left is None or bool(left.var() < EXPLAINED * fitted.var())


def _is_plain(basis: Basis) -> bool:
    return basis.kind == "line" or (basis.kind == "levels" and basis.matrix.shape[1] <= FEW_LEVELS)


def _sums(slab: Slab, *matrices: Array) -> Piece:
    """For each matrix, (column, series × draw)."""
    scores = standard_draws(slab, MAX_DRAWS).swapaxes(0, 1).reshape(len(slab.observed), -1)
    return [np.asarray(matrix.T @ scores, np.float64) for matrix in matrices], []


def _followed(bases: Sequence[Basis], matrix: Array, sums: Array, least: float) -> list[Basis]:
    """One at a time, the basis along which draws vary most, beyond those already found."""
    gram, moments = np.asarray(matrix.T @ matrix, np.float64), sums @ sums.T / sums.shape[1]
    owners = np.repeat(np.arange(len(bases)), [one.matrix.shape[1] for one in bases])
    whole = np.bincount(owners, gram.diagonal(), len(bases))
    is_open = np.ones(len(bases), bool)
    while is_open.any():
        sizes, varied = (np.bincount(owners, one.diagonal()) for one in (gram, moments))
        is_open &= sizes > COLLINEAR * whole
        ratios = is_open * varied / np.maximum(sizes, 1e-300)
        if ratios.max() < least:
            break
        own = owners == ratios.argmax()
        slopes = gram[:, own] @ np.linalg.pinv(gram[np.ix_(own, own)], 1e-5, hermitian=True)
        gram = gram - slopes @ gram[own]
        moments = moments - slopes @ moments[own]
        moments = moments - moments[:, own] @ slopes.T
    return [basis for basis, still in zip(bases, is_open, strict=True) if not still]
