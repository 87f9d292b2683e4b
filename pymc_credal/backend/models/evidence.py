"""The evidence in each view: its sums set against their replicates, as about -log p."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.models.design import Design, Term
from pymc_credal.backend.models.sums import N_VERSIONS, Sums
from pymc_credal.backend.neighbours import products
from pymc_credal.backend.records import FITTED, STATISTIC, Array, View, ViewEvidence

#: In standard errors. Sums that are equal but for rounding, as counts often are, must tie.
RESOLUTION = 1e-4
#: Times the leverage, the most by which overfitting raises a sum's variance. More is a fault.
OVERFITTING = 20
LEAST_ERROR = 1e-3  # of a sum of features near 1 in size: any less is rounding


def weigh_terms(
    design: Design, sums: Sums, by_fitted: Array, leverage: float
) -> list[ViewEvidence]:
    """`by_fitted` is, for each outcome, the further inflation of sums by its fitted value."""

    def seen(term: Term) -> tuple[Term, Array, Array]:
        values = term_values(term, sums)
        inflation = by_fitted[term.source.series] if term.about == (FITTED,) else 1
        inflation *= _excess_variance(term, sums, 1 + OVERFITTING * leverage)
        return term, values[:N_VERSIONS], values[sums.replicates] * inflation**0.5

    return weigh(map(seen, design.terms))


def _excess_variance(term: Term, sums: Sums, most: float) -> float:
    """How much more a view's terms vary in the data than in the replicates, if they do."""
    if term.source not in sums.variances:
        return 1.0
    observed, predicted = sums.variances[term.source][term.columns].sum(axis=0)
    ratio = float(np.clip(observed / (predicted + LEAST_ERROR**2), 1, most))
    return ratio if term.neighbours is None else ratio**2


def weigh(seen: Iterable[tuple[Term, Array, Array]]) -> list[ViewEvidence]:
    """The evidence in each view, from its (version, number) data and (replicate, number) null."""
    found: list[ViewEvidence] = []
    sizes = []
    for term, data, replicates in seen:
        unweighed = _unweighed(term, data, replicates)
        if not term.signed:
            found.append(unweighed)
            sizes.append(_sizes(term, data, replicates))
            continue
        downward = 0 if term.upward_only else term.kind.downward
        parts = {sign: part for sign, part in {1: 1 - downward, -1: downward}.items() if part}
        for number, (sign, part) in itertools.product(range(data.shape[1]), parts.items()):
            view = replace(term.view, share=term.view.share * part / data.shape[1])
            found.append(replace(unweighed, view=view, downward=sign < 0))
            own = data[:, number] + (sign < 0) * term.pull * replicates[:, number].std()
            sizes.append(_above_median(sign * own, sign * replicates[:, number]))
    evidence = _to_evidence(np.array(sizes))
    return [replace(one, evidence=own) for one, own in zip(found, evidence, strict=True)]


def _unweighed(term: Term, data: Array, replicates: Array) -> ViewEvidence:
    is_number = data.shape[1] == 1
    return ViewEvidence(
        term.view,
        term.kind,
        np.zeros(0),
        term.about,
        term.source.series,
        absorbed=term.absorbed,
        claim=term.basis.claim if term.basis else 1,
        basis=term.basis.matrix if term.basis else None,
        pairs=term.neighbours.pairs if term.neighbours else None,
        number=(float(data[-1, 0]), float(replicates.std())) if is_number else None,
    )


def _sizes(term: Term, data: Array, replicates: Array) -> Array:
    """(1 + replicate,) squared sizes; in a scan, that of the candidate with the best odds."""
    if term.basis is None or (odds := term.basis.scan) is None:
        return np.asarray(np.r_[_nearest(data[0], data[-1]), np.square(replicates).sum(axis=1)])
    squares = np.square(np.vstack([data, replicates]))
    squares /= squares[len(data) :].mean(axis=0) + LEAST_ERROR**2
    each = squares.reshape(len(squares), len(odds), -1).sum(axis=2) + 2 * (odds - odds.max())
    best = each.max(axis=1)
    return np.asarray(np.r_[best[: len(data)].min(), best[len(data) :]])


def weigh_statistics(
    statistics: Mapping[str, Array], picks: Array, taken: set[str]
) -> list[ViewEvidence]:
    """The user's statistics, each of the data and of whole draws; `picks` pairs the replicates."""
    found = []
    for place, (name, values) in enumerate(statistics.items()):
        view = View(f"{name} (statistic)" if name in taken else name)
        scaled = values / (np.abs(values).max() or 1)
        scaled = (scaled - scaled[0]) / (np.ptp(scaled) + 1e-9)
        sides = np.array([_above_median(sign * scaled[:1], sign * scaled[1:]) for sign in (1, -1)])
        found += [
            ViewEvidence(view, STATISTIC, row[np.r_[0, picks]], series=place)
            for row in _to_evidence(sides)
        ]
    return found


def term_values(term: Term, sums: Sums) -> Array:
    """(data set, number): what a view sees."""
    total = sums.totals[term.source]
    if term.neighbours is not None:
        return products(term.neighbours, total[:, :, 0])[:, None]
    return total[term.columns].swapaxes(0, 1).reshape(total.shape[1], -1)


def _above_median(data: Array, replicates: Array) -> Array:
    """How far above the median the data's lower version and each replicate lie, squared."""
    values = np.r_[data.min(), replicates]
    return np.asarray(np.square(np.maximum(values - np.median(values), 0)))


def _nearest(first: Array, second: Array) -> float:
    """The squared distance from zero to the segment between the data's two versions."""
    step = second - first
    share = np.clip(-(first @ step) / max(step @ step, 1e-30), 0, 1)
    return float(np.square(first + share * step).sum())


def _to_evidence(sizes: Array) -> Array:
    """(view, 1 + replicate) squared sizes, in any units, as evidence."""
    errors = np.maximum(np.sqrt(sizes.mean(axis=1, keepdims=True)), LEAST_ERROR)
    snapped = np.square(RESOLUTION * np.round(np.sqrt(sizes) / errors / RESOLUTION))
    return pvalues.to_evidence(snapped[:, 0], snapped[:, 1:], RESOLUTION)


def contributions(design: Design, sums: Sums) -> Array:
    """Each observation's part in the views' squared sizes, all measured in their own noise."""
    directions = {source: np.zeros_like(total[:, 1]) for source, total in sums.totals.items()}
    for term in design.terms:
        if term.neighbours is None:
            total = sums.totals[term.source][term.columns]
            noise = np.square(total[:, sums.replicates]).mean(axis=1).sum() + LEAST_ERROR**2
            seen = np.maximum(total[:, 1], 0) if term.upward_only else total[:, 1]
            directions[term.source][term.columns] += term.view.share * seen / noise
    parts = (
        (design.blocks[source.block] @ direction * sums.by_row[source.series, source.feature])
        for source, direction in directions.items()
        if source.block is not None
    )
    return np.asarray(sum(part.sum(axis=1) for part in parts) / len(design.terms))
