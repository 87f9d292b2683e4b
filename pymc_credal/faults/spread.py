"""Faults in the spread: overall, along a covariate, and between levels."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.records import FITTED, Family, ViewKind
from pymc_credal.faults import columns
from pymc_credal.faults.columns import N_FEW, place, the
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.likelihood import from_normal
from pymc_credal.faults.mean import HALF, LENGTHS, peak
from pymc_credal.faults.record import Description, Fault, Mended, Show, Site, Subject, Unseen
from pymc_credal.wording import TOO_NARROW, TOO_WIDE, of_predictions, rounded, times

UNEVEN = 0.2  # the sd of the log sensitivities, below which an effect for each row is a plain scale
OWN_DISPERSION = 1.5  # the variance over the mean, past which counts are no Poisson's
MANY_PARAMETERS = 0.05  # for each row, whose uncertainty may itself widen a Poisson's predictive
ENDS = 0.05, 0.95
#: Of the squared score's feature to the log scale. Its mean is √2, but its law is skewed.
RESPONSE = 1.22
NORMAL = ndtri((np.arange(200) + 0.5) / 200)


def _overall(site: Site, _: Fit) -> Iterator[Mend]:
    ones = np.ones((len(site.scores), 1))
    is_uneven = np.log(site.scores.sensitivities).std() > UNEVEN
    yield Mend("scale", ones, HALF * is_uneven)
    if is_uneven:
        yield Mend("row effect", ones, HALF)
    if lacks_dispersion(site.subject):  # Effects with a long tail widen only a few rows.
        yield Mend("tails", ones, HALF)


def _describe_overall(found: Mended) -> Description | None:
    """Other mends need the scale to shrink, which is no fault."""
    site, size = found.site, float(found.coefficients[0])
    subject, show, is_high = site.subject, Show("outcome"), size > 0
    if is_high == site.strongest.downward:
        return None
    if site.scores.support.integer:
        ratio = np.exp(2 * size)
        if found.mend.part == "tails":
            ratio = np.square(from_normal(NORMAL, {"tails": found.coefficients})).mean()
        title, mend = f"{'Over' if is_high else 'Under'}dispersion", _count_family(subject, is_high)
        return Description(title, f"{times(ratio)} the model's variance", mend, ratio, show, 1)
    if found.mend.part == "row effect" and is_high:
        typical = np.sqrt(np.square(site.scores.sensitivities).mean())
        sd = np.sqrt(np.expm1(2 * size)) / typical * found.unit
        measure = f"beyond their own errors, the rows vary with sd {rounded(sd)}{subject.unit}"
        return Description(
            "Extra spread between rows", measure, "a random effect for each row", sd, show
        )
    title = of_predictions(TOO_NARROW if is_high else TOO_WIDE).capitalize()
    measure = f"the {subject.noun} have {times(np.exp(size))} the model's spread"
    return Description(title, measure, "a free scale", np.exp(size), show, 1)


def lacks_dispersion(subject: Subject) -> bool:
    """Whether the counts' variance is tied to their mean, as a Poisson's or a binomial's is."""
    scores = subject.scores
    is_rating = bool(scores.support.values) and min(scores.support.values) > 0
    if not scores.support.integer or scores.link.name == "identity" or is_rating:
        return False
    ratio = np.median(np.square(scores.sds) / np.maximum(scores.means, 1e-9))
    return bool(ratio <= OWN_DISPERSION or subject.leverage >= MANY_PARAMETERS)


def _count_family(subject: Subject, is_high: bool) -> str:
    link = subject.scores.link.name
    if link == "logit":
        return "a beta-binomial" if is_high else "a family with less spread"
    if lacks_dispersion(subject):
        return "a negative binomial" if is_high else "a binomial or a generalised Poisson"
    is_count = link == "log" and not subject.scores.support.values
    return "a wider prior on the dispersion" if is_count else "a family with a scale of its own"


OVERALL = Family("spread")
SPREAD = Fault(
    (
        ViewKind("dispersion", OVERALL, "all", "pearson", None),
        ViewKind("spread", OVERALL, "all", "square", "square", 0.3),
    ),
    "scale",
    _overall,
    _describe_overall,
)


def _along(site: Site, _: Fit) -> Iterator[Mend]:
    yield Mend("scale", columns.line(site.x.values)[0][:, None], float(np.log(0.8)))
    yield Mend("scale", columns.curves(site.x.values, LENGTHS[0]), float(np.log(0.2)))


def _varying_scale(site: Site) -> str:
    if site.x.name == FITTED:
        return "a family whose spread follows its mean"
    what = "dispersion" if site.scores.support.integer else "scale"
    return f"a {what} that depends on {site.x.name}"


def _describe_along(found: Mended) -> Description:
    site, x, show = found.site, found.site.shown, Show("spread", [found.site.shown])
    if len(found.coefficients) > 1:
        size, where = peak(x, found.term)
        measure = f"{where}, the {site.subject.noun} have {times(np.exp(size))} their usual spread"
        title = f"Spread changes along {the(x)}"
        return Description(title, measure, _varying_scale(site), np.exp(size), show, 1)
    low, high = np.quantile(x.values, ENDS, method="nearest")
    size = found.coefficients[0] * np.ptp(np.quantile(found.mend.columns, ENDS))
    measure = f"at {place(x, high)} it is {times(np.exp(size))} that at {place(x, low)}"
    title = f"Spread {'grows' if size > 0 else 'shrinks'} with {the(x)}"
    return Description(
        title, f"{measure}, beyond the model's", _varying_scale(site), np.exp(size), show, 1
    )


def _unseen_along(site: Site) -> Unseen | None:
    scores, basis = site.scores, site.views[0].basis
    x = columns.line(site.x.values)[0]
    # Ties blunt the view, and a scale that already follows the covariate would absorb the fault.
    is_followed = abs(x @ np.log(scores.sds)) / len(x) > 0.02 and scores.link.name == "identity"
    if basis is None or site.x.name == FITTED or is_followed or (scores.lower < scores.upper).any():
        return None
    response = RESPONSE * basis[site.subject.rows, 0] @ x / np.ptp(np.quantile(x, ENDS))
    return Unseen(
        response, lambda size: f"spread that changes {np.exp(size):.2g}-fold along {site.x.name}"
    )


ALONG = Family("spread along", 1.3)
SPREAD_ALONG = Fault(
    (
        ViewKind("spread", ALONG, "line", "square", "raw square"),
        ViewKind("spread", ALONG, "slow", "square", "raw square", 0.2),
        ViewKind("shape", ALONG, "slow", "coarse", "raw coarse", 0.05),
    ),
    "scale",
    _along,
    _describe_along,
    _unseen_along,
)


def _by_level(site: Site, _: Fit) -> Iterator[Mend]:
    masks, names = columns.indicators(site.x)
    yield Mend("scale", columns.centred(masks), detail=(masks, names))


def _describe_by_level(found: Mended) -> Description:
    site, (masks, names) = found.site, found.mend.detail
    level, size = columns.odd_level(found.coefficients, masks)
    odd = f"{site.x.name}={names[level]}"
    measure = f"for {odd} it is {times(np.exp(size))} that of the rest"
    if len(names) > N_FEW:
        size = found.scatter
        measure = f"it is typically off by a factor of {np.exp(size):.2g}, most of all for {odd}"
    title, show = f"Spread differs between levels of {site.x.name}", Show("spread", [site.x])
    return Description(title, measure, _varying_scale(site), np.exp(size), show, 1)


BY_LEVEL = Family("spread by level")
SPREAD_BY_LEVEL = Fault(
    (
        ViewKind("spread", BY_LEVEL, "levels", "size", "raw size"),
        ViewKind("shape", BY_LEVEL, "levels", "coarse", "raw coarse", 0.2),
    ),
    "scale",
    _by_level,
    _describe_by_level,
)
