"""Faults in the share of zeros, or of one of a few values: overall, and along a covariate."""

from collections.abc import Iterator

import numpy as np

from pymc_credal.backend.records import Array, Family, ViewKind
from pymc_credal.faults import columns
from pymc_credal.faults.columns import the
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.likelihood import chance
from pymc_credal.faults.mean import HALF
from pymc_credal.faults.record import Description, Fault, Mended, Show, Site
from pymc_credal.faults.scores import Range
from pymc_credal.faults.shape import counted, oddest_range
from pymc_credal.wording import percent

VALUES, VALUES_ALONG = Family("values"), Family("values along", 0.7)


def _columns(site: Site) -> Array:
    """A constant, and the covariate if there is one."""
    ones = np.ones((len(site.scores), 1))
    if not site.about:
        return ones
    if site.views[0].kind.along == "levels":
        return np.hstack([ones, columns.indicators(site.x)[0]])
    return np.column_stack([ones, columns.line(site.x.values)[0]])


def _zeros(site: Site, _: Fit) -> Iterator[Mend]:
    """Extra zeros come whatever the mean; a hurdle changes their odds."""
    zero = site.scores.of_value(0)
    if zero.inside.any():
        yield Mend("zeros", _columns(site), HALF, zero)
    yield Mend(zero, _columns(site), HALF, zero)


def _describe_zeros(found: Mended) -> Description | None:
    count, expected, words = counted(found, found.mend.detail)
    is_high = found.mend.part == "zeros" or found.coefficients[0] > 0
    if is_high != (count > expected):
        return None
    title = f"Too {'many' if is_high else 'few'} zeros"
    mend = f"a {'zero-inflated' if is_high else 'zero-truncated'} or a hurdle model"
    if not found.site.scores.support.integer or found.site.scores.link.name == "identity":
        mend = "a free share of zeros"
    return Description(title, words.format(""), mend, count, Show("outcome"), expected)


ZEROS = Fault(
    (ViewKind("zeros", VALUES, "all", "zero", "zero", downward=0.25),),
    "values",
    _zeros,
    _describe_zeros,
)


def _shares(site: Site, fit: Fit) -> Iterator[Mend]:
    scores, both = site.scores, _columns(site)
    values = [one for one in scores.support.values if one or scores.link.name != "log"]
    ranges = {scores.of_value(value): value for value in values}
    if ranges:
        along = both[:, -1] - both[:, -1].mean() if site.about else None
        oddest, odds = oddest_range(list(ranges), fit, along)
        yield Mend(oddest, both, odds, ranges[oddest])


def _describe_shares(found: Mended) -> Description | None:
    assert isinstance(found.mend.part, Range)
    count, expected, words = counted(found, found.mend.part)
    if (count > expected) != (found.coefficients[0] > 0):
        return None
    event = f"{found.site.subject.name}={found.mend.detail:g}"
    title = f"Too {'many' if count > expected else 'few'} cases of {event}"
    mend = "a free probability for each value, as in an ordinal model,"
    return Description(title, words.format(""), mend, count, Show("outcome"), expected)


SHARES = Fault(
    (ViewKind("shares", VALUES, "all", "each value", "each value"),),
    "values",
    _shares,
    _describe_shares,
)


def _share_along(found: Mended, values: Range, title: str, mend: str) -> Description:
    """In the third of the covariate, or the level, where the share is furthest off."""
    site, x = found.site, found.site.shown
    if site.views[0].kind.along == "levels":
        masks, names = columns.indicators(x)
        places = [f"for {x.name}={name}" for name in names]
    else:
        low, high = np.quantile(x.values, [1 / 3, 2 / 3])
        masks = np.c_[x.values <= low, x.values >= high]
        places = [f"in the {end} third of {the(x)}" for end in ("bottom", "top")]
    chances, sizes = chance(values, {}), masks.sum(axis=0)
    seen, expected = (one @ masks / sizes for one in (1.0 * values.inside, chances))
    worst = int(
        (np.square(seen - expected) * sizes**2 / (chances * (1 - chances) @ masks + 1)).argmax()
    )
    measure = (
        f"{places[worst]} they make up {percent(seen[worst])}, where the model expects "
        f"{percent(expected[worst])}"
    )
    return Description(
        title, measure, mend, seen[worst], Show("share", [x], values), expected[worst]
    )


def _describe_zeros_along(found: Mended) -> Description:
    name = the(found.site.x)
    mend = f"a hurdle or a zero-inflation that depends on {name}"
    return _share_along(found, found.mend.detail, f"Wrong share of zeros along {name}", mend)


def _describe_shares_along(found: Mended) -> Description:
    assert isinstance(found.mend.part, Range)
    site, name = found.site, the(found.site.x)
    title = f"Wrong share of {site.subject.name}={found.mend.detail:g} along {name}"
    mend = f"an effect of {name} for each value, as with non-proportional odds,"
    return _share_along(found, found.mend.part, title, mend)


def _along(aspect: str, feature: str) -> Iterator[ViewKind]:
    for basis in "line", "levels":
        yield ViewKind(aspect, VALUES_ALONG, basis, feature, feature, 1 if basis == "line" else 0.5)


ZEROS_ALONG = Fault(tuple(_along("zeros", "zero")), "values", _zeros, _describe_zeros_along)
SHARES_ALONG = Fault(
    tuple(_along("shares", "each value")), "values", _shares, _describe_shares_along
)
