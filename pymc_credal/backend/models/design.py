"""Lay the catalogue out for one check: the views that apply, and the sums that they need."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.bases import Basis
from pymc_credal.backend.catalogue import BETWEEN_OUTCOMES, CATALOGUE, ViewKind
from pymc_credal.backend.features import CONVEX, Support
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.neighbours import Neighbours
from pymc_credal.backend.records import FITTED, Array, View

N_PROJECTIONS = 6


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


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...]
    blocks: tuple[Array, ...]  # (observation, column): bases of one kind, side by side
    other_blocks: dict[int, Array]  # by position in `blocks`; see `Basis.other`
    projections: Array  # (projection, outcome)

    @property
    def sums(self) -> tuple[Sum, ...]:
        return tuple(dict.fromkeys(term.source for term in self.terms))


def lay_out(
    outcomes: Sequence[str],
    supports: Sequence[Support],
    given: Sequence[Basis],
    fitted: Sequence[Sequence[Basis]],
    neighbours: Sequence[Neighbours],
    regime: Regime,
    n_rows: int,
    rng: np.random.Generator,
) -> Design:
    """`fitted` holds each outcome's bases of its own fitted value."""
    blocks = _Blocks()
    shared = blocks.add([Basis("all", (), np.ones((n_rows, 1), np.float32)), *given])
    owners = list(outcomes) if len(outcomes) > 1 else [""]
    terms: list[Term] = []
    for series, (owner, support) in enumerate(zip(owners, supports, strict=True)):
        places = [*blocks.add(fitted[series]), *shared]
        for kind in CATALOGUE:
            feature = kind.limited if regime.rule == "limited" else kind.feature
            if feature and support.offers(feature, regime.censored):
                terms += _terms(kind, Sum(series, feature, None), owner, places, neighbours, regime)
    projections = _projections(len(outcomes), rng)
    if regime.rule == "limited" or regime.censored:
        projections = projections[:0]
    n_joint = len(projections) + bool(len(projections))  # the last is the distance from the centre
    for series, kind in itertools.product(range(n_joint), BETWEEN_OUTCOMES):
        terms += _terms(
            kind, Sum(len(outcomes) + series, kind.feature, None), "", shared, (), regime
        )
    if regime.rule != "held out":
        terms = [replace(term, absorbed=_is_absorbed(term, supports, regime)) for term in terms]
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

    def add(self, bases: Sequence[Basis]) -> list[_Place]:
        places = []
        for kind in dict.fromkeys(basis.kind for basis in bases):
            alike, block = [basis for basis in bases if basis.kind == kind], len(self.matrices)
            self.matrices.append(np.hstack([basis.matrix for basis in alike]))
            if others := [basis.other for basis in alike if basis.other is not None]:
                self.others[block] = np.hstack(others)
            ends = itertools.accumulate(basis.matrix.shape[1] for basis in alike)
            for basis, end in zip(alike, ends, strict=True):
                places.append(_Place(basis, block, slice(end - basis.matrix.shape[1], end)))
        return places


def _terms(
    kind: ViewKind,
    source: Sum,
    owner: str,
    places: Sequence[_Place],
    neighbours: Sequence[Neighbours],
    regime: Regime,
) -> Iterator[Term]:
    fitted_to_data = regime.rule != "held out"
    if kind.along == "pairs":
        # A fit pulls neighbours' residuals apart, so on the fitted data only likeness is misfit.
        for near in neighbours:
            view = View(kind.aspect, near.name, owner, kind.weight * near.weight)
            yield Term(view, kind, near.about, source, slice(None), near, True, fitted_to_data)
    for place in (place for place in places if place.basis.kind == kind.along):
        apart = kind.fitted_family if place.basis.about == (FITTED,) else None
        yield Term(
            View(kind.aspect, place.basis.name, owner, kind.weight),
            replace(kind, family=apart) if apart else kind,
            place.basis.about,
            replace(source, block=place.block),
            place.columns,
            signed=kind.along == "all" and not source.feature.endswith(("shape", "whole")),
            upward_only=regime.rule == "limited" and source.feature in CONVEX,
        )


def _is_absorbed(term: Term, supports: Sequence[Support], regime: Regime) -> bool:
    """This only moves shares of the level, so a wrong guess costs power and nothing else."""
    if term.kind.family == "spread":  # a continuous outcome nearly always has a fitted scale
        return not supports[term.source.series].integer
    if term.kind.family in ("trend", "levels"):
        return term.about == (FITTED,) or (term.kind.along, *term.about) in regime.absorbed
    return term.kind.family == "location"


def _projections(n_outcomes: int, rng: np.random.Generator) -> Array:
    """(projection, outcome) directions along which dependence between outcomes shows."""
    if n_outcomes > 3:
        return np.vstack([np.ones(n_outcomes), rng.normal(size=(N_PROJECTIONS - 1, n_outcomes))])
    pairs = itertools.combinations(np.eye(n_outcomes), 2)
    return np.array([a + sign * b for a, b in pairs for sign in (1, -1)]).reshape(-1, n_outcomes)
