"""Lay the kinds of view out for one check: the views that apply, and the sums that they need."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.bases import Basis
from pymc_credal.backend.features import CONVEX, Support
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.neighbours import Neighbours
from pymc_credal.backend.records import FITTED, Array, View, ViewKind

N_PROJECTIONS = 6
#: Standard errors by which a fit may pull neighbours apart. With more it has a smooth term.
MAX_PULL = 0.5


@dataclass(frozen=True)
class Sum:
    """One feature of one series, summed over the observations against one block of bases."""

    series: int  # an outcome's position; later positions are projections of all outcomes
    feature: str
    block: int | None  # None lists the feature for each row that has neighbours


@dataclass(frozen=True)
class Term:
    """One view, and where its numbers come from."""

    view: View
    kind: ViewKind
    about: tuple[str, ...]
    source: Sum
    columns: slice  # of the block
    neighbours: Neighbours | None = None
    signed: bool = False  # each number is tested on its own, upward and downward
    upward_only: bool = False
    absorbed: bool = False  # the fit has matched it, so it can show next to nothing
    basis: Basis | None = None
    pull: float = 0.0  # standard errors by which the fit has lowered the data's sum


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...]
    blocks: tuple[Array, ...]  # (observation, column): bases of one kind, side by side
    other_blocks: dict[int, Array]  # by position in `blocks`; see `Basis.other`
    projections: Array  # (projection, outcome)

    @property
    def sums(self) -> tuple[Sum, ...]:
        return tuple(dict.fromkeys(term.source for term in self.terms))


@dataclass(frozen=True)
class Contexts:
    """What views may run along."""

    n_rows: int
    given: Sequence[Basis]
    leftovers: Sequence[Basis]  # the same, less what the fit absorbs of the mean
    fitted: Sequence[Sequence[Basis]]  # for each outcome, those of its own fitted value
    neighbours: Sequence[Neighbours]
    held: frozenset[tuple[str, ...]] = frozenset()  # as in `Absorption`


def lay_out(
    kinds: Sequence[ViewKind],
    outcomes: Sequence[str],
    supports: Sequence[Support],
    contexts: Contexts,
    regime: Regime,
    rng: np.random.Generator,
) -> Design:
    blocks, whole = _Blocks(), [Basis("all", (), np.ones((contexts.n_rows, 1), np.float32))]
    owners = list(outcomes) if len(outcomes) > 1 else [""]
    terms: list[Term] = []
    for series, (owner, support) in enumerate(zip(owners, supports, strict=True)):
        for kind in kinds:
            feature = kind.limited if regime.rule == "limited" else kind.feature
            if not (feature and support.offers(feature, regime.censored)):
                continue
            source = Sum(series, feature, None)
            if kind.along == "pairs":
                terms += _neighbour_terms(kind, source, owner, contexts.neighbours, regime)
            given = contexts.leftovers if kind.feature == "score" else contexts.given
            for bases in contexts.fitted[series], whole, given:
                terms += _terms(kind, source, owner, blocks.places(bases, kind.along), regime)
    projections = _projections(len(outcomes), rng)
    if regime.rule == "limited" or regime.censored:
        projections = projections[:0]
    n_joint = len(projections) + bool(len(projections))  # the last is the distance from the centre
    for series, kind in itertools.product(range(n_joint), kinds):
        if kind.along == "outcomes":
            source = Sum(len(outcomes) + series, kind.feature, None)
            terms += _terms(kind, source, "", blocks.places(whole, "all"), regime)
    if regime.rule != "held out":
        terms = [replace(t, absorbed=_is_absorbed(t, supports, contexts.held)) for t in terms]
    return Design(tuple(terms), tuple(blocks.matrices), blocks.others, projections)


@dataclass(frozen=True)
class _Place:
    """Where a basis lies among the blocks."""

    basis: Basis
    block: int
    columns: slice


class _Blocks:
    def __init__(self) -> None:
        self.matrices: list[Array] = []
        self.others: dict[int, Array] = {}
        self._places: dict[tuple[int, ...], list[_Place]] = {}

    def places(self, bases: Sequence[Basis], kind: str) -> list[_Place]:
        """Those of one kind, which become a block the first time that they are asked for."""
        alike = [basis for basis in bases if basis.kind == kind]
        if alike and (key := tuple(map(id, alike))) not in self._places:
            block = len(self.matrices)
            self.matrices.append(np.hstack([basis.matrix for basis in alike]))
            if any(basis.other is not None for basis in alike):
                others = [one.matrix if one.other is None else one.other for one in alike]
                self.others[block] = np.hstack(others)
            ends = itertools.accumulate(basis.matrix.shape[1] for basis in alike)
            self._places[key] = [
                _Place(basis, block, slice(end - basis.matrix.shape[1], end))
                for basis, end in zip(alike, ends, strict=True)
            ]
        return self._places[key] if alike else []


def _neighbour_terms(
    kind: ViewKind, source: Sum, owner: str, neighbours: Sequence[Neighbours], regime: Regime
) -> Iterator[Term]:
    for near in neighbours:
        view = View(kind.aspect, near.name, owner, kind.weight * near.weight)
        term = Term(view, kind, near.about, source, slice(None), near, signed=True)
        # A fit pulls neighbours' residuals apart, and only along time is there a mend for that.
        pull = 0 if regime.rule == "held out" else regime.pulls.get(near.name, np.inf)
        has_both_sides = near.in_time and pull < MAX_PULL
        yield replace(term, pull=pull) if has_both_sides else replace(term, upward_only=True)


def _terms(
    kind: ViewKind, source: Sum, owner: str, places: Sequence[_Place], regime: Regime
) -> Iterator[Term]:
    for place in places:
        apart = kind.fitted_family if place.basis.about == (FITTED,) else None
        yield Term(
            View(kind.aspect, place.basis.name, owner, kind.weight),
            replace(kind, family=apart) if apart else kind,
            place.basis.about,
            replace(source, block=place.block),
            place.columns,
            signed=not place.basis.about and not source.feature.endswith(("shape", "whole")),
            upward_only=regime.rule == "limited" and source.feature in CONVEX,
            basis=place.basis,
        )


def _is_absorbed(term: Term, supports: Sequence[Support], held: frozenset[tuple[str, ...]]) -> bool:
    """This only moves shares of the level, so a wrong guess costs power and nothing else."""
    kind = term.kind
    if kind.along == "all" and kind.feature == "square":
        return not supports[term.source.series].integer  # a continuous outcome has a fitted scale
    if kind.along == "all":  # Several counts may share one level, but classes have one each.
        return kind.feature == "score" and (len(supports) == 1 or supports[-1].binary)
    is_fitted_line = (kind.along, term.about) == ("line", (FITTED,))
    return kind.feature == "score" and (is_fitted_line or (kind.along, *term.about) in held)


def _projections(n_outcomes: int, rng: np.random.Generator) -> Array:
    """(projection, outcome) directions along which dependence between outcomes shows."""
    if n_outcomes > 3:
        return np.vstack([np.ones(n_outcomes), rng.normal(size=(N_PROJECTIONS - 1, n_outcomes))])
    pairs = itertools.combinations(np.eye(n_outcomes), 2)
    return np.array([a + sign * b for a, b in pairs for sign in (1, -1)]).reshape(-1, n_outcomes)
