"""How the columns that no mixture explains differ from the nearest one, in the data's units."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.alignment import align
from pymc_credal.backend.records import Array
from pymc_credal.backend.samples.columns import DEPENDENCE
from pymc_credal.backend.samples.ranks import TAIL, damping
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.diagnostics.samples.witnesses import Shown

MAX_FAULTS = 8
BOTH_TAILS = 0.3  # the least ratio of the two tails' gaps, for a change of spread
#: Location, and then spread, name a fault if they reach this share of its largest part.
PLAINER = 0.7


@dataclass(frozen=True)
class ColumnFault:
    """One measure of a column, or of a pair, in the tested mixture and in the nearest other."""

    columns: tuple[int, ...]
    aspect: str  # "location", "spread", "shape" or "dependence"
    measure: str
    observed: float
    expected: float
    p_value: float
    comparison: int


@dataclass(frozen=True)
class Mixture:
    values: Array  # (row,) or (row, 2)
    masses: Array

    def quantile(self, share: float) -> float:
        return float(np.quantile(self.values, share, weights=self.masses, method="inverted_cdf"))

    def mean(self) -> float:
        return float(self.masses @ self.values)

    def deviation(self) -> float:
        return float(self.masses @ np.abs(self.values - self.mean()))

    def cdf(self, at: Array) -> Array:
        order = np.argsort(self.values)
        below = np.searchsorted(self.values[order], at, side="right")
        heights: Array = np.r_[0, self.masses[order].cumsum()][below]
        return heights

    def rank_correlation(self) -> float:
        margins = [Mixture(column, self.masses) for column in self.values.T]
        ranks = [m.cdf(m.values) + m.cdf(np.nextafter(m.values, -np.inf)) - 1 for m in margins]
        products = (ranks * self.masses) @ np.transpose(ranks)
        return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1] + 1e-30))


#: For each part of a column's features, the robust measure first. Discrete values may tie in it.
MEASURES: dict[str, dict[str, Callable[[Mixture], float]]] = {
    "location": {"median": lambda one: one.quantile(0.5), "mean": Mixture.mean},
    "spread": {
        "width of the middle 80%": lambda one: one.quantile(0.9) - one.quantile(0.1),
        "mean absolute deviation": Mixture.deviation,
    },
}


def named_columns(test: HullTest) -> list[int]:
    """The columns that no mixture explains, the clearest first."""
    if test.verdict.p_value > test.options.alpha:
        return []
    order = np.lexsort([-_evidence(test).max(axis=0), test.column_p_values])
    return [int(column) for column in order if test.column_p_values[column] <= test.options.alpha]


def column_faults(test: HullTest, shown: Shown) -> list[ColumnFault]:
    named = named_columns(test)
    worst = _evidence(test).argmax(axis=0)
    faults = [_of_column(test, shown, column, int(worst[column])) for column in named[:MAX_FAULTS]]
    # Moving one column also moves its products with the others.
    return faults + [pair for pair in _of_pairs(test, shown) if set(pair.columns).isdisjoint(named)]


def _evidence(test: HullTest) -> Array:
    """(comparison, column)"""
    found = [one.columns.by_column for one in test.without_tolerance[1] if one.columns is not None]
    return (
        np.array(found) if found else np.outer(-test.verdict.vertex_p_values, np.ones(test.width))
    )


def _nearest(test: HullTest, features: slice, comparison: int) -> tuple[list[Array], Array]:
    """Each side's (sample,) weights in the mixtures nearest in these features, and their gap."""
    means, pair = test.resampler.embedding.means[:, features], test.near_pairs[comparison]
    aligned = align(means[pair[0]], means[pair[1]])
    sides = zip(pair, (aligned.left, aligned.right), strict=True)
    return [np.bincount(side, weights, len(means)) for side, weights in sides], aligned.gap


def _mixture(shown: Shown, weights: Array, columns: int | Sequence[int]) -> Mixture:
    active = np.flatnonzero(weights).tolist()
    values = np.concatenate([shown.values[index][:, columns] for index in active])
    return Mixture(values, np.concatenate([weights[i] * shown.masses[i] for i in active]))


def _of_column(test: HullTest, shown: Shown, column: int, comparison: int) -> ColumnFault:
    sides, gap = _nearest(test, test.resampler.embedding.columns[column], comparison)
    tested, other = (_mixture(shown, weights, column) for weights in sides)
    at = np.unique(np.r_[tested.values, other.values])
    context = float(test.column_p_values[column]), comparison
    shares = tested.cdf(at), other.cdf(at)
    pooled = np.clip(np.mean(shares, axis=0), TAIL, 1 - TAIL)
    apart = (shares[0] - shares[1]) / np.sqrt(pooled * (1 - pooled))
    # A change of spread shows in both tails. One in a single tail is better told as a share.
    both_tails = min(apart.max(), -apart.min()) >= BOTH_TAILS * np.abs(apart).max()
    parts = gap / damping(len(gap))
    for part, (aspect, measures) in zip(parts, MEASURES.items(), strict=False):
        if aspect == "spread" and not both_tails:
            break
        if abs(part) >= PLAINER * np.abs(parts).max() or len(at) == 2:
            for name, measure in measures.items():
                values = measure(tested), measure(other)
                if np.sign(values[0] - values[1]) == np.sign(part):
                    return ColumnFault((column,), aspect, name, *values, *context)
    widest = np.abs(apart).argmax()
    name = f"share up to {at[widest]:.4g}"
    return ColumnFault((column,), "shape", name, shares[0][widest], shares[1][widest], *context)


def _of_pairs(test: HullTest, shown: Shown) -> Iterator[ColumnFault]:
    """The pair that differs most, if the view of all pairs rejects."""
    verdict, embedding = test.verdict, test.resampler.embedding
    p_value = dict(zip(verdict.views, verdict.view_p_values, strict=True)).get(DEPENDENCE, 1.0)
    if max(p_value, verdict.p_value) > test.options.alpha or embedding.embedder.ranks is None:
        return
    comparison = int(np.argmax([one.evidence[-1, 0] for one in test.without_tolerance[1]]))
    sides, gap = _nearest(test, embedding.columns[-1], comparison)
    strongest = np.abs(gap).argmax()
    pair = [int(columns[strongest]) for columns in embedding.embedder.ranks.pairs]
    observed, expected = (_mixture(shown, weights, pair).rank_correlation() for weights in sides)
    # Two columns that move together, each too little to be named, raise their product too.
    if (observed - expected) / gap[strongest] > PLAINER:
        name = "rank correlation"
        yield ColumnFault(tuple(pair), "dependence", name, observed, expected, p_value, comparison)
