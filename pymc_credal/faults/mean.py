"""Faults in the mean: overall, and along one covariate."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from pymc_credal.backend.features import MAX_RESIDUAL
from pymc_credal.backend.records import FITTED, GIVEN, Array, Covariate, Family, ViewKind, is_named
from pymc_credal.faults import columns
from pymc_credal.faults.columns import N_FEW, as_levels, place, step_of, the
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.record import Description, Fault, Mended, Show, Site, Unseen
from pymc_credal.wording import TOO_HIGH, TOO_LOW, of_predictions, rounded

HALF = float(np.log(0.5))
#: A covariate that the model lacks altogether most often needs only a line.
WITH_LINE = float(np.log(0.2))
LENGTHS = 0.2, 0.06  # of a slow curve and of a fine one, as shares of the range
OFFSET = 0.2  # how near 1 the coefficient of an offset is
BORNE_OUT = 2  # standard errors, by which the mean residual must differ from zero
#: Along time, steps and autocorrelation are more usual than the lines and bends that they mimic.
IN_TIME = float(np.log(3))
CLEARLY_BETTER = 4  # in log likelihood, for a step whose place was chosen
LEAST_SIDE = 3  # rows on each side of a step


def higher(difference: float, site: Site) -> str:
    side = "higher" if difference > 0 else "lower"
    return f"{rounded(abs(difference))} {side}{site.subject.unit}".replace(
        f" {side} sd", f" sd {side}"
    )


def _term_in(site: Site, new: str) -> str:
    """A term that the model holds already was kept from the data by its prior."""
    if site.is_held:
        return f"a wider prior on the effect of {site.x.name}"
    return new + " at the level of these groups" * (site.subject.kind == "effects")


def _responses(site: Site, shape: Array) -> float:
    """Of a view's sum, to a term of this shape whose size is in the outcome's units."""
    scores, basis = site.scores, site.views[0].basis
    assert basis is not None
    moved = shape * scores.sensitivities * scores.responses / scores.link.slopes.mean()
    return float(basis[site.subject.rows, 0] @ moved)


def _level(site: Site, _: Fit) -> Iterator[Mend]:
    yield Mend("link", np.ones((len(site.scores), 1)))


def _describe_level(found: Mended) -> Description | None:
    """Skew and overdispersion move the scores' level too, but not the mean residual."""
    subject, scores = found.site.subject, found.site.scores
    errors = scores.values - scores.means
    bulk = MAX_RESIDUAL * max(np.median(np.abs(errors / scores.units)), 1)
    weighted = (errors / scores.units).clip(-bulk, bulk) * scores.sensitivities
    weighted = np.sign(found.coefficients[0]) * weighted / np.abs(weighted).max()
    is_borne_out = weighted.mean() > BORNE_OUT * weighted.std() / np.sqrt(len(errors))
    if not is_borne_out or np.sign(mean := errors.mean()) != np.sign(found.coefficients[0]):
        return None
    title = of_predictions(TOO_LOW if mean > 0 else TOO_HIGH).capitalize()
    measure = f"the {subject.noun} average {rounded(mean)}{subject.unit} and not 0"
    mend = "the same units for data and draws, or " * scores.are_apart + "a free intercept"
    return Description(title, measure, mend, mean, Show("outcome"))


LOCATION = Fault(
    (ViewKind("location", Family("location"), "all"),), "level", _level, _describe_level
)


def _logarithm(site: Site) -> Array | None:
    """If the covariate is positive, and spans enough for its logarithm to be another shape."""
    x = site.x
    is_positive = x.name != FITTED and not x.in_seconds and x.values.min() > 0
    return np.log(x.values) if is_positive and x.values.max() > 3 * x.values.min() else None


def _trend(site: Site, _: Fit) -> Iterator[Mend]:
    x, unit = columns.line(site.x.values)
    logs = None if site.is_held else _logarithm(site)
    yield Mend("link", x[:, None], HALF * (logs is not None), (unit, False))
    if logs is not None:
        x, unit = columns.line(logs)
        yield Mend("link", x[:, None], HALF, (unit, True))


def _describe_trend(found: Mended) -> Description:
    site, (unit, is_log) = found.site, found.mend.detail
    name, noun, slope = site.x.name, site.subject.noun, found.coefficients[0] / unit
    show, verb = Show("mean", [site.shown]), "rise" if slope > 0 else "fall"
    if name == FITTED:
        title = "Predictions too timid" if slope > 0 else "Predictions too extreme"
        measure = f"the data vary {1 + slope:.2f} times as much along them as they do themselves"
        mend = f"{'wider' if slope > 0 else 'tighter'} priors on the coefficients"
        return Description(title, measure, mend, slope, show)
    is_logged = is_log or is_named(name, "log|ln|offset")
    if site.scores.link.name == "log" and is_logged and abs(slope - 1) < OFFSET:
        term = f"log({name})" if is_log else name
        measure = f"the mean is proportional to it, with a coefficient of {slope:.2f} on {term}"
        return Description(
            f"Missed offset along {name}", measure, f"an offset of {term}", slope, show
        )
    per, step = (f"doubling of {name}", np.log(2)) if is_log else step_of(site.x)
    size = slope * step * found.unit
    measure = f"the {noun} {verb} by {rounded(abs(size))}{site.subject.unit} per {per}"
    if site.scores.link.name == "log" and 0.01 < abs(slope * step) < 5:
        measure += f", a factor of {np.exp(slope * step):.2f}"
    mend = _term_in(site, f"a term in {f'log({name})' if is_log else name}")
    return Description(f"Missed trend along {name}", measure, mend, size, show)


def _unseen_trend(site: Site) -> Unseen | None:
    # What was found in the model and is not held is an offset, a scale or a number of trials.
    if site.is_held or site.x.source not in (GIVEN, "coordinate"):
        return None
    (x, unit), (per, step) = columns.line(site.x.values), step_of(site.x)
    return Unseen(
        _responses(site, x) * unit / step,
        lambda size: f"a slope of {rounded(size)}{site.subject.unit} per {per}",
    )


TREND = Fault(
    (ViewKind("trend", Family("trend"), "line"),), "mean", _trend, _describe_trend, _unseen_trend
)


def _of_link(site: Site) -> float:
    """Log odds. A model with no link seldom has a wrong one, and a covariate says more."""
    return WITH_LINE * (site.x.name == FITTED and site.scores.link.name == "identity")


def _bend(site: Site, _: Fit) -> Iterator[Mend]:
    x, logs = columns.line(site.x.values)[0], _logarithm(site)
    for shape, words in (np.square(x), "a square"), (logs, "the logarithm"):
        if shape is not None:
            bend = columns.beyond_line(shape, x)[:, None]
            odds = HALF * (logs is not None) + _of_link(site)
            yield Mend("link", bend, odds, words)
            if not site.is_held:
                yield Mend("link", np.c_[x, bend], odds + WITH_LINE, words)


def _height(x: Array, term: Array) -> float:
    """At the ends of the bulk of a covariate, less in its middle."""
    low, high = np.quantile(x, [0.025, 0.975])
    order = np.argsort(x)
    first, middle, last = np.interp([low, (low + high) / 2, high], x[order], term[order])
    return float((first + last) / 2 - middle)


def _describe_bend(found: Mended) -> Description:
    site = found.site
    height = _height(columns.line(site.x.values)[0], found.term) * found.unit
    measure = f"the {site.subject.noun} are {higher(height, site)} at its ends than in its middle"
    mend = f"{found.mend.detail} or a spline of {site.x.name}"
    if site.x.name == FITTED:
        mend = "another link, or a curve in the strongest covariate,"
    title = f"Missed {'upward' if height > 0 else 'downward'} bend along {the(site.x)}"
    return Description(title, measure, mend, height, Show("mean", [site.shown]))


def _unseen_bend(site: Site) -> Unseen | None:
    x = columns.line(site.x.values)[0]
    if site.x.name == FITTED or not (height := _height(x, np.square(x))):
        return None  # The fitted value would itself change with the fault.
    return Unseen(
        _responses(site, np.square(x)) / height,
        lambda size: f"a bend of {rounded(size)}{site.subject.unit} along {site.x.name}",
    )


BEND = Fault(
    (ViewKind("bend", Family("bend", 1.1), "parabola", fitted_family=Family("link")),),
    "mean",
    _bend,
    _describe_bend,
    _unseen_bend,
)


def _curve(site: Site, _: Fit) -> Iterator[Mend]:
    odds = HALF + WITH_LINE * (not site.is_held) + _of_link(site)
    return (Mend("link", columns.curves(site.x.values, length), odds) for length in LENGTHS)


def peak(x: Covariate, heights: Array) -> tuple[float, str]:
    """The mean of (row,) heights where they are over half of their furthest, and where that is."""
    order = np.argsort(x.values, kind="stable")
    values, heights = x.values[order], heights[order]
    margin = len(values) // 20  # a curve is least sure at its ends
    top = margin + int(np.abs(heights[margin : len(values) - margin]).argmax())
    low = np.flatnonzero(heights * np.sign(heights[top]) < abs(heights[top]) / 2)
    first, last = low[low < top].max(initial=-1) + 1, low[low > top].min(initial=len(values)) - 1
    where = f"for {the(x)} from {place(x, values[first])} to {place(x, values[last])}"
    if values[first] == values[last]:
        where = f"where {the(x)} is {place(x, values[first])}"
    return float(heights[first : last + 1].mean()), where


def _describe_curve(found: Mended) -> Description:
    site, x = found.site, columns.line(found.site.x.values)[0]
    term = found.term - site.is_held * x * (x @ found.term) / len(x)
    size, where = peak(site.shown, term * found.unit)
    measure = f"{where}, the {site.subject.noun} are {higher(size, site)} than on average"
    mend = f"a spline or a Gaussian process in {site.x.name}"
    if any((one.kind, one.about) == ("parabola", site.about) for one in site.subject.directions):
        mend = f"a more flexible curve in {site.x.name}"
    if site.x.name == FITTED:
        mend = "another link, or a spline in the strongest covariate,"
    show = Show("mean", [site.shown])
    return Description(f"Missed curve along {the(site.x)}", measure, mend, size, show)


CURVE = Fault((ViewKind("mean", Family("curve"), "curve"),), "mean", _curve, _describe_curve)


def explained(sums: Array, sizes: Array, residuals: Array) -> Array:
    """The gain in log likelihood from candidates with these squared sums, if the scale is free."""
    shares = sums / np.maximum(sizes, 1e-9) / (np.square(residuals).sum() + 1e-300)
    return np.asarray(-len(residuals) / 2 * np.log1p(-np.minimum(shares, 1 - 1e-9)))


def _step(site: Site, fit: Fit) -> Iterator[Mend]:
    order = np.argsort(x := site.x.values, kind="stable")
    weights = site.scores.sensitivities[order] / site.scores.sensitivities.max()
    # Each row's part in a step is what the level, and a line that the model holds, leave of it.
    known = np.c_[weights, site.is_held * weights * columns.line(x)[0][order]]
    known = np.linalg.qr(known[:, : 1 + site.is_held])[0]
    left = fit.residuals[order] - known @ (known.T @ fit.residuals[order])
    sizes = np.cumsum(weights**2) - np.square(np.cumsum(weights[:, None] * known, 0)).sum(axis=1)
    cuts = np.flatnonzero(np.diff(x[order]) > 0)
    cuts = cuts[(cuts >= LEAST_SIDE - 1) & (cuts < len(x) - LEAST_SIDE)]
    if len(cuts):
        gains = explained(np.square(np.cumsum(weights * left))[cuts], sizes[cuts], left)
        odds, cut = (
            logsumexp(gains) - gains.max() - np.log(len(cuts)),
            x[order][cuts[gains.argmax()]],
        )
        yield Mend("link", columns.centred(x[:, None] > cut), odds + IN_TIME * site.x.is_time, cut)


def _describe_step(found: Mended) -> Description:
    site, cut = found.site, found.mend.detail
    size = found.coefficients[0] * found.unit
    side = "after" if site.x.is_time else "above"
    measure = f"the {site.subject.noun} are {higher(size, site)} {side} {place(site.x, cut)}"
    show, title = Show("mean", [site.x], cut), f"Missed step along {site.x.name}"
    line = Mend("link", columns.line(site.x.values)[0][:, None])
    with_line = found.fit.without([found.mend]).plus(line, 0)
    is_clear = found.fit.log_likelihood - with_line.log_likelihood > CLEARLY_BETTER
    mend = "a change point" if is_clear else "a change point, or a line, which fits nearly as well,"
    return Description(title, measure, mend, size, show)


STEP = Fault((ViewKind("step", Family("step", 1.2), "step"),), "mean", _step, _describe_step)


def _levels(site: Site, _: Fit) -> Iterator[Mend]:
    masks, names = columns.indicators(site.x)
    yield Mend(
        "link", columns.centred(masks), detail=(masks, [f"{site.x.name}={name}" for name in names])
    )


def among_levels(found: Mended, unit: float, what: str) -> tuple[float, str]:
    """The size and the words: the odd one among a few levels, or the scatter among many."""
    (masks, names), site = found.mend.detail, found.site
    level, contrast = columns.odd_level(found.coefficients * unit, masks)
    if len(names) <= N_FEW:
        return contrast, f"{what} is {higher(contrast, site)} for {names[level]} than for the rest"
    size = found.scatter * unit
    most = f"most of all for {names[level]}"
    return size, f"{what} varies between them with sd {rounded(size)}{site.subject.unit}, {most}"


def _describe_levels(found: Mended) -> Description:
    site, name = found.site, found.site.x.name
    size, measure = among_levels(found, found.unit, f"the mean of the {site.subject.noun}")
    is_few = len(found.coefficients) <= N_FEW
    mend = _term_in(site, f"a term in {name}" if is_few else f"an intercept for each {name}")
    title = f"Missed differences between levels of {name}"
    return Description(title, measure, mend, size, Show("mean", [as_levels(site.x)]))


LEVELS = Fault(
    (ViewKind("mean", Family("levels", 0.8), "levels"),), "mean", _levels, _describe_levels
)
