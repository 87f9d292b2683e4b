"""Faults in the shape of the predictive: its skew, its tails, and crowded or empty ranges."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import logsumexp, ndtri, stdtrit

from pymc_credal.backend.records import FURTHEST, Array, Family, ViewKind
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.likelihood import chance, from_normal
from pymc_credal.faults.record import Description, Fault, Mended, Show, Site
from pymc_credal.faults.scores import N_RANGES, Range
from pymc_credal.wording import between, rounded, times

#: Overdispersion and extra zeros, the usual faults of counts, bring a skew and tails of their own.
OF_COUNTS = float(np.log(0.15))
QUARTILE, FAR = 0.75, 0.99
FREEDOMS = np.geomspace(1, 30, 30)


def _quantiles(found: Mended, shares: Sequence[float]) -> Array:
    """Of the scores under this mend alone."""
    assert found.mend.part in ("skew", "tails")
    return from_normal(ndtri(np.array(shares)), {found.mend.part: found.coefficients})


def _of_shape(part: Literal["skew", "tails"], site: Site, _: Fit) -> Iterator[Mend]:
    support = site.scores.support
    if not support.values or site.scores.link.name == "log":  # a few classes have only shares
        yield Mend(part, np.ones((len(site.scores), 1)), OF_COUNTS * support.integer)


def _describe_skew(found: Mended) -> Description:
    subject, (low, high) = found.site.subject, _quantiles(found, [0.05, 0.95])
    side, other = ("upper", "lower") if high > -low else ("lower", "upper")
    ratio = max(high / -low, -low / high)
    measure = f"the {subject.noun}' {side} tail is {times(ratio)} as long as their {other} one"
    mend = "a skewed family, or a transformed outcome,"
    if subject.kind == "effects":
        mend = "skewed effects, or a group-level covariate,"
    elif subject.scores.support.integer or subject.scores.scale.power < 1:
        measure, mend = f"{measure}, beyond the model's own skew", "a family with another skew"
    title = f"Skew to the {'right' if high > -low else 'left'}"
    return Description(title, measure, mend, high / -low, Show("outcome"), 1)


SKEW = Fault(
    (ViewKind("skew", Family("skew"), "all", "skew", "raw skew"),),
    "shape",
    partial(_of_shape, "skew"),
    _describe_skew,
)


def _describe_tails(found: Mended) -> Description:
    subject, scores = found.site.subject, found.site.scores
    reach = float(np.divide(*_quantiles(found, [FAR, QUARTILE])))
    ratio, show = reach / (ndtri(FAR) / ndtri(QUARTILE)), Show("outcome")
    measure = (
        f"the outer 2% of the {subject.noun} lie {times(ratio)} as far out as the bulk implies"
    )
    if ratio < 1:
        return Description("Light tails or clusters", measure, _other_family(found), ratio, show, 1)
    row = int(np.abs(scores.centres - found.fit.channels["mean"]).argmax())
    error = scores.values[row] - scores.means[row]
    measure += (
        f", and {subject.name}[{subject.labels[row]}] is {rounded(abs(error))}{subject.unit} "
        f"{'above' if error > 0 else 'below'} its prediction"
    )
    mend = "a family with heavier tails"
    if not (scores.support.has_zeros or scores.scale.power < 1 or scores.scale.has_heavy_tails):
        reaches = stdtrit(FREEDOMS, FAR) / stdtrit(FREEDOMS, QUARTILE)
        freedom = FREEDOMS[np.abs(reaches - reach).argmin()]
        mend = f"Student's t with about {freedom:.0f} degree{'s' * int(freedom >= 1.5)} of freedom"
    return Description("Heavy tails", measure, mend, ratio, show, 1)


def _other_family(found: Mended) -> str:
    is_effects = found.site.subject.kind == "effects"
    return f"a mixture, or {'a missed grouping' if is_effects else 'another family'},"


TAILS = Fault(
    (
        ViewKind("tails", Family("tails"), "all", "tails", "raw tails", 0.5, downward=0.25),
        ViewKind("outliers", Family("tails"), "all", "geary", "excess", downward=0.25),
        FURTHEST,
    ),
    "shape",
    partial(_of_shape, "tails"),
    _describe_tails,
)


def oddest_range(ranges: Sequence[Range], fit: Fit, x: Array | None = None) -> tuple[Range, float]:
    """The one whose count is furthest off, or whose share most follows `x`; and its log odds."""
    x = np.ones(len(fit.scores)) if x is None else x
    chances = np.array([chance(one, fit.channels) for one in ranges])
    surplus = (np.array([one.inside for one in ranges]) - chances) @ x
    gains = np.square(surplus) / ((chances * (1 - chances)) @ np.square(x) + 1) / 2
    return ranges[int(gains.argmax())], float(logsumexp(gains) - gains.max() - np.log(len(ranges)))


def _ranges(site: Site, fit: Fit) -> Iterator[Mend]:
    scores = site.scores
    if scores.support.values or site.subject.kind == "censored":  # `counts.py` has each value
        return
    spans = [
        (a, b) for a, b in itertools.combinations(range(-1, len(scores.edges) + 1), 2) if b - a < 5
    ]
    ranges = [scores.between(*span) for span in spans]
    if not scores.support.has_zeros:
        cuts, ones = ndtri(np.arange(N_RANGES + 1) / N_RANGES), np.ones(len(scores))
        for low, high in ((cuts[a + 1], cuts[b + 1]) for a, b in spans if b < N_RANGES):
            inside = (low < scores.centres) & (scores.centres <= high)
            ranges.append(Range(low, high, low * ones, high * ones, inside, of_scores=True))
    oddest, odds = oddest_range(ranges, fit)
    yield Mend(oddest, np.ones((len(scores), 1)), odds)


def counted(found: Mended, values: Range) -> tuple[int, float, str]:
    """How many observations lie in a range, how many the model expects, and the words for both."""
    count, expected = int(values.inside.sum()), float(chance(values, {}).sum())
    words = f"{count:,} of {len(values.inside):,}"
    return (
        count,
        expected,
        f"{words}{{}}, where the model expects {rounded(expected, max(expected, 1))}",
    )


def _describe_ranges(found: Mended) -> Description | None:
    values, subject = found.mend.part, found.site.subject
    assert isinstance(values, Range)
    count, expected, words = counted(found, values)
    if (count > expected) != (found.coefficients[0] > 0):
        return None
    span = min(np.ptp(subject.scores.edges), values.high - values.low)
    where = f" values lie {between(values.low, values.high, span)}"
    if values.of_scores:
        where = f" {subject.noun} lie {between(values.low, values.high, 1)} sd"
    show = Show("ranges", detail=values)
    return Description(
        "Wrong shape", words.format(where), _other_family(found), count, show, expected
    )


#: The catch-all mostly repeats the sharper views.
OF_SHAPE = Family("shape", 0.5)
SHAPE = Fault(
    (
        ViewKind("shape", OF_SHAPE, "all", "shape", "raw shape"),
        ViewKind("raw values", OF_SHAPE, "all", "raw whole", "raw whole", 0.3),
    ),
    "shape",
    _ranges,
    _describe_ranges,
)
