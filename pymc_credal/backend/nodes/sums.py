"""One pass over the posterior draws: each view's sums, for the node and for its replicates."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.bases import Basis, of_fitted
from pymc_credal.backend.features import Support
from pymc_credal.backend.interactions import covariate_bases
from pymc_credal.backend.models.design import Contexts, Design, Term, lay_out
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.neighbours import find_neighbours, products
from pymc_credal.backend.nodes.series import NodeSeries
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import FITTED, Array, Node, ViewKind

N_GRID = 256  # standardised fitted values at which their bases are tabulated
LEAST_SD = 0.1  # of a data set's scores
NEAR = 1.5  # standard errors of their centres: rows within this of each other are alike


@dataclass(frozen=True)
class NodeDesign:
    """The views of one node."""

    design: Design
    supports: tuple[Support, ...]
    grids: tuple[Array, ...]  # for each series, the fitted values that its bases' rows stand for
    has_neighbours: Array  # (row,) bool

    @classmethod
    def of(
        cls, node: Node, first: Sequence[NodeSeries], kinds: Sequence[ViewKind], options: Options
    ) -> "NodeDesign":
        """`first` is the first batch, which shows the kind of values and how the centres lie."""
        rng = options.rng(f"layout of {node.name}")
        given = covariate_bases(node.covariates, rng)
        shape = node.n_rows, len(node.series)
        near = find_neighbours(given.numeric, node.time_covariates, given.factors, shape, rng)
        supports = tuple(_support(one) for one in first)
        grids = tuple(
            np.quantile(one.fitted(support.binary), (np.arange(N_GRID) + 0.5) / N_GRID)
            for one, support in zip(first, supports, strict=True)
        )
        fitted: list[list[Basis]] = [
            of_fitted(grid) if node.has_fitted and _centres_differ(one) else []
            for one, grid in zip(first, grids, strict=True)
        ]
        # Given its parents, a node has not been fitted to anything.
        regime = Regime("held out", False, node.censored)
        contexts = Contexts(node.n_rows, given.bases, given.bases, fitted, near.near)
        design = lay_out(kinds, node.series, supports, contexts, regime, rng)
        return cls(replace(design, terms=_claimed(node, design.terms)), supports, grids, near.rows)

    def sums(self, own: Sequence[NodeSeries]) -> list[Array]:
        """For each term, (draw, data set, number)."""
        series = [*own, *NodeSeries.between(list(own), self.design.projections)]
        supports = dict(enumerate(self.supports))

        @functools.lru_cache(4)
        def feature(position: int, name: str) -> Array:
            """(draw, data set, k, row), so that a view's sums are one matrix product."""
            values = series[position].feature(name, supports.get(position, Support()))
            return np.ascontiguousarray(values.swapaxes(2, 3))

        @functools.cache
        def places(position: int) -> Array:
            grid, fitted = self.grids[position], own[position].fitted(supports[position].binary)
            return np.searchsorted((grid[1:] + grid[:-1]) / 2, fitted)

        @functools.cache
        def studentised(position: int) -> Array:
            """A fitted scale grows with a fault in the mean. In each data set's own units, as in a
            t test, that no longer hides it among a few rows."""
            values = feature(position, "score")
            return np.asarray(values / np.maximum(values.std(axis=3, keepdims=True), LEAST_SD))

        found = {}
        for term in sorted(self.design.terms, key=lambda t: (t.source.series, t.source.feature)):
            values = feature(term.source.series, term.source.feature)
            if (
                term.source.feature == "score"
                and term.about
                and own[term.source.series].references is None
            ):
                values = studentised(term.source.series)
            if term.neighbours is not None:
                rows = values[:, :, 0, self.has_neighbours]
                total = products(term.neighbours, rows.reshape(-1, rows.shape[2]).T.copy())
            else:
                assert term.source.block is not None
                basis = self.design.blocks[term.source.block][:, term.columns]
                if term.about == (FITTED,):  # each draw has its own
                    basis = basis[places(term.source.series)]
                    basis -= basis.mean(axis=1, keepdims=True)
                total = values.reshape(*basis.shape[:-2], -1, values.shape[3]) @ basis
            found[id(term)] = total.reshape(*values.shape[:2], -1)
        return [found[id(term)] for term in self.design.terms]


def _support(series: NodeSeries) -> Support:
    if series.references is None:  # only a continuous law has exact scores
        return Support()
    # Raw values are of no use here, as their law changes from draw to draw.
    return replace(Support.of(series.references[:, :8], series.values[0, 0]), cuts=None)


def _centres_differ(series: NodeSeries) -> bool:
    """The means of a few references differ by chance, even where all rows have one law."""
    if series.references is None:
        return True
    noise = series.references.var(axis=1).mean() / series.references.shape[1]
    return bool(series.centres.var(axis=2).mean() > NEAR**2 * noise)


def _claimed(node: Node, terms: Sequence[Term]) -> tuple[Term, ...]:
    """The views of what the model claims."""
    # A fit matches the line along its own fitted value.
    kept = (term for term in terms if (term.kind.aspect, term.about) != ("trend", (FITTED,)))
    return tuple(kept if node.role == "observed" else map(_of_effects, kept))


def _of_effects(term: Term) -> Term:
    """Effects may be narrower than their prior, and they fall into clusters as often as not."""
    if term.kind.family.name == "spread":
        return replace(term, upward_only=True)
    return replace(term, kind=replace(term.kind, downward=0.5))
