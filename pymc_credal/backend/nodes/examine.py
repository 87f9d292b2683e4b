"""The evidence against one node."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.models import evidence
from pymc_credal.backend.models.design import Term
from pymc_credal.backend.nodes.series import NodeSeries
from pymc_credal.backend.nodes.shrinking import FLOOR, averaged, kept_share
from pymc_credal.backend.nodes.sums import NodeDesign
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import (
    FITTED,
    FURTHEST,
    PRIOR,
    Array,
    Node,
    View,
    ViewEvidence,
    ViewKind,
)
from pymc_credal.backend.scores import normal_score
from pymc_credal.limits import MIN_POINTS

BATCH = 2**21  # values that are held at once
ABSORBED = 0.9  # W / V, past which the data can hardly move a view
#: Effects whose scores vary less than this share of their replicates' have a vague prior. Too
#: narrow a spread shows before any fault of shape that it causes, so this need not be sharp.
NARROW = 0.025
KEPT_VALUES, MOST_KEPT, FEWEST_KEPT = 2**20, 100, 10  # for findings and plots


@dataclass(frozen=True)
class Examined:
    node: Node  # with its role as it turned out
    weighed: list[ViewEvidence]
    scores: Array  # (row, series): each value's normal score, averaged over the draws
    errors: Array  # (row, series): their standard deviation under the null
    kept: list[NodeSeries]  # for each series, a few of the draws
    layout: NodeDesign | None
    claim: float  # on its role's share of the level: at most 1


def batches(node: Node, n_draws: int, options: Options) -> list[Array]:
    """Positions of draws. Each batch spans the whole posterior, so the first is a fair sample."""
    width = node.n_references + 8 * (1 + _per_draw(n_draws, options))
    count = min(math.ceil(n_draws * width * node.n_rows * len(node.series) / BATCH), n_draws)
    return [np.arange(first, n_draws, count) for first in range(count)]


def examine(
    node: Node,
    n_draws: int,
    kinds: Sequence[ViewKind],
    options: Options,
    tick: Callable[[], object],
) -> Examined:
    """`tick` is called after each of the node's `batches`."""
    has_views = node.role != "prior" and node.n_rows >= MIN_POINTS
    n_kept = int(np.clip(KEPT_VALUES // (node.n_rows * len(node.series)), FEWEST_KEPT, MOST_KEPT))
    layout, sums, spreads = None, [], []
    kept: list[list[NodeSeries]] = []
    moments = np.zeros((2, node.n_rows, len(node.series)))
    for draws in batches(node, n_draws, options):
        series = NodeSeries.all_of(node.read(draws, _per_draw(n_draws, options)))
        if has_views:
            layout = layout or NodeDesign.of(node, series, kinds, options)
            sums.append(layout.sums(series))
        normal = np.stack([one.normal_scores for one in series], axis=-1, dtype=np.float64)
        moments += [normal[:, 0].sum(axis=0), np.square(normal[:, 0]).sum(axis=0)]
        spreads.append(normal.var(axis=2))
        if (room := n_kept - sum(len(part[0].values) for part in kept)) > 0:
            kept.append([_slimmed(one, room) for one in series])
        tick()
    scores, squares = moments / n_draws
    unknown = squares - np.square(scores)
    errors = np.sqrt(kept_share(unknown))

    if node.role == "effects" and (layout is None or _is_narrow(np.concatenate(spreads))):
        node, layout = replace(node, role="prior"), None
    weighed = (
        list(_far_out(node, scores / errors, options))
        if node.role != "observed" or layout is None
        else []
    )
    if layout is not None:
        weighed = _weigh_views(node, layout, sums, options.n_resamples) + weighed
    joined = [_joined(parts) for parts in zip(*kept, strict=True)]
    claim = 1.0 if layout is None else _claim(float(unknown.mean()))
    return Examined(node, weighed, scores, errors, joined, layout, claim)


def _claim(unknown: float) -> float:
    """Past the floor, the null is wider than the data can vary, and all views grow weak.

    `unknown` is of single values. That of a view's sum would not do, as a fault inflates it.
    """
    return float(np.clip((1 - unknown) / FLOOR, 1 - ABSORBED, 1) ** 2)


def _per_draw(n_draws: int, options: Options) -> int:
    return math.ceil(options.n_resamples / n_draws)


def _own_and_replicates(sums: Array) -> tuple[Array, Array]:
    """From (draw, data set, number). Replicates take every draw once before any twice."""
    return sums[:, 0], sums[:, 1:].swapaxes(0, 1).reshape(-1, sums.shape[2])


def _is_narrow(spreads: Array) -> bool:
    own, replicates = _own_and_replicates(spreads)
    return bool((own.mean(axis=0) < np.quantile(replicates, NARROW / own.shape[1], axis=0)).any())


def _weigh_views(
    node: Node, layout: NodeDesign, sums: list[list[Array]], count: int
) -> list[ViewEvidence]:
    def seen() -> Iterator[tuple[Term, Array, Array]]:
        for term, parts in zip(layout.design.terms, zip(*sums, strict=True), strict=True):
            found = averaged(*_own_and_replicates(np.concatenate(parts)))
            owner = term.view.outcome or ("" if node.is_sole_outcome else node.name)
            view = replace(term.view, outcome=owner)
            basis = None if term.about == (FITTED,) else term.basis  # that one is over a grid
            term = replace(term, view=view, absorbed=found.unknown > ABSORBED, basis=basis)
            yield term, found.mean[None], found.replicates[:count]

    return evidence.weigh(seen())


def _far_out(node: Node, standardised: Array, options: Options) -> Iterator[ViewEvidence]:
    """The value that lies furthest out. Taking the values as independent errs on the safe side."""
    sides, size = 1 if node.upward else 2, standardised.size
    furthest = max(standardised.max(), 0) if node.upward else np.abs(standardised).max()
    chance = options.rng(f"furthest of {node.name}").random(options.n_resamples)
    tail = -np.expm1(np.log(chance) / size) / sides
    replicates = np.maximum(-normal_score(tail), 0)
    found = pvalues.to_evidence(np.square([furthest]), np.square([replicates]), evidence.RESOLUTION)
    kind = PRIOR if node.role == "prior" else FURTHEST
    yield ViewEvidence(View(kind.aspect, "", node.name), kind, found[0])


def _slimmed(series: NodeSeries, count: int) -> NodeSeries:
    """The first draws, with normal scores in place of their references."""
    parts = series.values, series.centres, series.normal_scores
    values, centres, normal = (part[:count].copy() for part in parts)
    return NodeSeries(values, centres, normal, None)


def _joined(parts: tuple[NodeSeries, ...]) -> NodeSeries:
    fields = ("values", "centres", "exact")
    values, centres, normal = (np.concatenate([getattr(p, f) for p in parts]) for f in fields)
    return NodeSeries(values, centres, normal, None)
