"""How the columns that no mixture explains differ from the nearest one, in the data's units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.alignment import align
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array, View
from pymc_credal.backend.samples.columns import DEPENDENCE
from pymc_credal.backend.samples.links import Link
from pymc_credal.backend.samples.ranks import TAIL, damping
from pymc_credal.backend.samples.records import Columns
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.diagnostics.curves import Cdf
from pymc_credal.diagnostics.samples.subsample import Subsample

MAX_FAULTS = 8
BOTH_TAILS = 0.3  # the least ratio of the two tails' gaps, for a change of spread
#: Location, and then spread, name a fault if they reach this share of its largest part.
PLAINER = 0.7
FEW = 0.05  # of the rows: fewer far values cannot account for what ranks see in their column
CLEAR = 3  # standard errors of a difference that is quoted as the cause
KOLMOGOROV = 2  # a scaled gap between two CDFs that chance reaches once in 1,500


@dataclass(frozen=True)
class ColumnFault:
    """One measure of a column, or of a pair, in the tested mixture and in the nearest other."""

    columns: tuple[int, ...]
    #: "location", "spread", "shape", "share", "missing", "far values", "dependence" or "link"
    aspect: str
    measure: str
    observed: float
    expected: float
    p_value: float
    comparison: int


@dataclass(frozen=True)
class Mixture:
    values: Array  # (row,) or (row, 2)
    masses: Array

    @cached_property
    def cdf(self) -> Cdf:
        return Cdf.of(self.values, self.masses)

    def mean(self) -> float:
        return float(self.masses @ self.values)

    def deviation(self) -> float:
        return float(self.masses @ np.abs(self.values - self.mean()))

    def differs_from(self, other: "Mixture") -> bool:
        if not (len(self.values) and len(other.values)):
            return False
        at, noise = np.r_[self.values, other.values], np.r_[self.masses, other.masses]
        gap = np.abs(self.cdf(at) - other.cdf(at)).max()
        return bool(gap > KOLMOGOROV * np.linalg.norm(noise))

    def rank_correlation(self) -> float:
        margins = [Mixture(column, self.masses) for column in self.values.T]
        ranks = [m.cdf(m.values) + m.cdf(np.nextafter(m.values, -np.inf)) - 1 for m in margins]
        products = (ranks * self.masses) @ np.transpose(ranks)
        return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1] + 1e-30))


#: For each part of a column's features, the robust measure first. Discrete values may tie in it.
MEASURES: dict[str, dict[str, Callable[[Mixture], float]]] = {
    "location": {"median": lambda one: one.cdf.quantile(0.5), "mean": Mixture.mean},
    "spread": {
        "width of the middle 80%": lambda one: one.cdf.quantile(0.9) - one.cdf.quantile(0.1),
        "mean absolute deviation": Mixture.deviation,
    },
}


def named_columns(test: HullTest) -> list[int]:
    """The columns that no mixture explains, the clearest first."""
    alpha = test.options.alpha
    if test.verdict.p_value > alpha or test.method != "full":
        return []
    if beyond := [column for column, p in test.beyond_tolerance.items() if p <= alpha]:
        return sorted(beyond, key=lambda column: -test.column_effects[column].distance)
    order = np.lexsort([-test.column_evidence.max(axis=0), test.column_p_values])
    return [int(column) for column in order if test.column_p_values[column] <= alpha]


def leading_columns(test: HullTest) -> list[int]:
    """Those to plot first: the named ones, and class columns whose links differ."""
    links = test.resampler.embedding.embedder.links
    linked = [one for one in links if _view_p_value(test, _view_of(one)) <= test.options.alpha]
    return named_columns(test) + [int(one.column.columns[0]) for one in linked]


def column_faults(test: HullTest, shown: Subsample) -> list[ColumnFault]:
    """One fault for each thing that is wrong: no level mirrors another, nor a pair its columns."""
    named, faults, told = named_columns(test), list[ColumnFault](), set[int]()
    variables = np.array(test.columns.variables())
    for column in named:
        if column not in told and len(faults) < MAX_FAULTS:
            faults += _faults_of(test, shown, column, named)
            told |= {column, *test.columns.classes.get(variables[column], {}).values()}
    links = test.resampler.embedding.embedder.links
    faults += [fault for link in links for fault in _of_link(test, shown, link, bool(named))]
    # Moving one column also moves its products with the others.
    blamed = {variables[column] for fault in faults for column in fault.columns}
    return faults + [
        pair
        for pair in _of_pairs(test, shown)
        if len(set(variables[list(pair.columns)]) - blamed) == 2
    ]


def _faults_of(
    test: HullTest, shown: Subsample, column: int, named: Sequence[int]
) -> list[ColumnFault]:
    comparison = int(test.column_evidence[:, column].argmax())
    table, faults = test.columns, list(_of_tails(test, column))
    if faults:
        tested = min(len(test.samples[index]) for index in test.near_pairs[comparison][0])
        is_few = sum(fault.observed for fault in faults) < FEW * tested
        is_more = test.column_evidence[comparison, column] > np.log(test.width / test.options.alpha)
        if not (is_few and is_more):
            return faults
    if levels := table.classes.get(table.variables()[column]):
        return [_of_class(test, shown, levels, column, comparison)]
    sides, gap = _nearest(test, test.resampler.embedding.columns[column], comparison)
    tested_side, other = (_mixture(shown, weights, column) for weights in sides)
    context = float(test.column_p_values[column]), comparison
    if column in table.flags.values():
        return [ColumnFault((column,), "missing", "", tested_side.mean(), other.mean(), *context)]
    # Filling in many more gaps on one side moves the column too.
    if table.flags.get(column) in named and not tested_side.differs_from(other):
        return faults
    return [*faults, _of_column(column, tested_side, other, gap, context)]


def _of_tails(test: HullTest, column: int) -> Iterator[ColumnFault]:
    for at, (tail, p_value) in enumerate(zip(test.tails, test.tail_p_values, strict=True)):
        if tail.column == column and p_value <= test.options.alpha:
            comparison = int(test.tail_evidence[:, at].argmax())
            counts = [int(tail.counts[side].sum()) for side in test.near_pairs[comparison]]
            low, high = (f"{value:.6g}" for value in tail.extent)
            values = f"of {low}" if low == high else f"from {low} to {high}"
            edge = "start" if tail.nearest > tail.extent[1] else "end"
            measure = f"{values}, where the others {edge} at {tail.nearest:.4g}"
            yield ColumnFault(
                (column,), "far values", measure, counts[0], counts[1], p_value, comparison
            )


def _of_class(
    test: HullTest, shown: Subsample, levels: Mapping[str, int], column: int, comparison: int
) -> ColumnFault:
    """The level that is most in excess, unless another is lacking by far more."""
    own, features = list(levels.values()), test.resampler.embedding.columns
    sides, _ = _nearest(test, slice(features[own[0]].start, features[own[-1]].stop), comparison)
    tested, other = (one.masses @ one.values for one in (_mixture(shown, w, own) for w in sides))
    apart = np.arcsin(np.sqrt(tested.clip(0, 1))) - np.arcsin(np.sqrt(other.clip(0, 1)))
    at = int(apart.argmax() if apart.max() >= PLAINER * -apart.min() else apart.argmin())
    context = float(test.column_p_values[column]), comparison
    return ColumnFault((own[at],), "share", list(levels)[at], tested[at], other[at], *context)


def _nearest(test: HullTest, features: slice, comparison: int) -> tuple[list[Array], Array]:
    """Each side's (sample,) weights in the mixtures nearest in these features, and their gap."""
    means, pair = test.resampler.embedding.means[:, features], test.near_pairs[comparison]
    aligned = align(means[pair[0]], means[pair[1]])
    sides = zip(pair, (aligned.left, aligned.right), strict=True)
    return [np.bincount(side, weights, len(means)) for side, weights in sides], aligned.gap


def _mixture(shown: Subsample, weights: Array, columns: int | Sequence[int]) -> Mixture:
    """Of the rows in which these columns are known."""
    active, masses = np.flatnonzero(weights).tolist(), shown.masses_in(np.ravel(columns).tolist())
    values = np.concatenate([shown.values[index][:, columns] for index in active])
    mass = np.concatenate([weights[index] * masses[index] for index in active])
    return Mixture(values[mass > 0], mass[mass > 0] / (mass.sum() or 1))


def _of_column(
    column: int, tested: Mixture, other: Mixture, gap: Array, context: tuple[float, int]
) -> ColumnFault:
    at = np.unique(np.r_[tested.values, other.values])
    if at.tolist() == [0, 1]:
        return ColumnFault((column,), "share", "1", tested.mean(), other.mean(), *context)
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


def _of_pairs(test: HullTest, shown: Subsample) -> Iterator[ColumnFault]:
    """The pair that differs most, if the view of all pairs rejects."""
    embedding, p_value = test.resampler.embedding, _view_p_value(test, DEPENDENCE)
    if p_value > test.options.alpha or embedding.embedder.ranks is None:
        return
    comparison = _clearest(test, DEPENDENCE)
    sides, gap = _nearest(test, embedding.columns[test.width], comparison)
    strongest = np.abs(gap).argmax()
    pair = [int(columns[strongest]) for columns in embedding.embedder.ranks.pairs]
    mixtures = [_mixture(shown, weights, pair) for weights in sides]
    if not all(len(one.values) for one in mixtures):
        return
    observed, expected = (one.rank_correlation() for one in mixtures)
    # Two columns that move together, each too little to be named, raise their product too.
    if (observed - expected) / gap[strongest] > PLAINER:
        name = "rank correlation"
        yield ColumnFault(tuple(pair), "dependence", name, observed, expected, p_value, comparison)


def _of_link(
    test: HullTest, shown: Subsample, link: Link, are_named: bool
) -> Iterator[ColumnFault]:
    """How well a rule that is learned on the other side tells the class, on either side."""
    if (p_value := _view_p_value(test, _view_of(link))) > test.options.alpha:
        return
    comparison = _clearest(test, _view_of(link))
    signed, everything = test.verdict.weights[comparison], list(range(test.width))
    unflagged = replace(shown, table=Columns())
    tested, other = (_mixture(unflagged, np.maximum(s * signed, 0), everything) for s in (1, -1))
    teaches = test.options.rng("link").random(len(other.values)) < 0.5
    members = link.column.indicators(other.values[teaches]) * other.masses[teaches, None]
    if not (is_taught := members.any(axis=0)).any():
        return
    members = members[:, is_taught]
    centres = (members / members.sum(axis=0)).T @ link.of_rest(other.values[teaches])

    def recall(rows: Array) -> Array:
        """(2, class): each class's share of right guesses, and the variance of that."""
        guesses = (link.of_rest(rows) @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(
            axis=1
        )
        truth = link.column.indicators(rows)[:, is_taught]
        counts = np.where(truth.any(axis=0), truth.sum(axis=0), np.nan)
        right = (truth & np.equal.outer(guesses, np.arange(len(centres)))).sum(axis=0) / counts
        return np.array([right, (right * (1 - right) + 1 / counts) / counts])

    both = np.array([recall(tested.values), recall(other.values[~teaches])])
    if not (both := both[:, :, np.isfinite(both).all(axis=(0, 1))]).size:
        return
    (observed, expected), error = both[:, 0].mean(axis=1), np.sqrt(both[:, 1].sum()) / both.shape[2]
    # A column that has moved changes the products too, so then more is asked of the rule.
    if abs(observed - expected) > (CLEAR if are_named else 1) * error:
        columns = (int(link.column.columns[0]),)
        yield ColumnFault(
            columns, "link", "balanced accuracy", observed, expected, p_value, comparison
        )


def _view_of(link: Link) -> View:
    return View(DEPENDENCE.aspect, link.column.name)


def _view_p_value(test: HullTest, view: View) -> float:
    verdict = test.verdict
    p_value = dict(zip(verdict.views, verdict.view_p_values, strict=True)).get(view, 1.0)
    return max(float(p_value), verdict.p_value)


def _clearest(test: HullTest, view: View) -> int:
    """The comparison in which a view shows most."""
    found = test.without_tolerance[1]
    return int(np.argmax([one.evidence[one.views.index(view), 0] for one in found]))
