"""Faults along covariates: in the mean, in the spread, and between neighbours."""

from functools import partial
from itertools import combinations, pairwise

import numpy as np

from pymc_credal.backend.records import FITTED, Array, Covariate, Weighed
from pymc_credal.diagnostics.curves import level_weights
from pymc_credal.diagnostics.models import pictures
from pymc_credal.diagnostics.models.residuals import Residuals, Size
from pymc_credal.diagnostics.models.wording import Description, stated
from pymc_credal.diagnostics.pictures import Picture
from pymc_credal.wording import between, rounded

N_PARTS = 12  # of a covariate, of which a stretch that misfits is made up
N_FEW = 5  # levels, up to which the worst one says more than how they vary


def trend(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    x, unit = residuals.along(name)
    size = residuals.size(residuals.coefficient(x.values))
    slope, expected = stated(size)
    title, mend = f"Missed trend along {name}", _add(name, residuals)
    if name == FITTED:
        title = "Predictions too timid" if size.is_high else "Predictions too extreme"
        mend = f"Let the coefficients shrink {'less' if size.is_high else 'more'}."
    return Description(
        title,
        f"the {residuals.noun} {'rise' if size.is_high else 'fall'}, with a slope of "
        f"{slope}{residuals.unit} per {unit} {expected}",
        mend,
        size,
        partial(pictures.along, residuals, x),
        lambda reach: f"a slope of {rounded(reach - size.middle)}{residuals.unit} per {unit}",
    )


def _add(name: str, residuals: Residuals) -> str:
    return f"Add {name} to the model{', at the level of these groups' * residuals.of_effects}."


def bend(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    x = residuals.along(name)[0]
    low, high = np.quantile(x.values, [0.025, 0.975])
    low, high = (low, high) if low < high else (x.values.min(), x.values.max())
    place = (2 * x.values - low - high) / (high - low or 1)
    size = residuals.size(residuals.coefficient(np.square(place.clip(-1.5, 1.5)), [place]))
    height, expected = stated(size)
    return Description(
        f"Missed {'upward' if size.is_high else 'downward'} bend along {_the(name)}",
        f"the {residuals.noun} at its ends, less those in its middle, are "
        f"{height}{residuals.unit} {expected}",
        "Try another link, or a curve in the strongest covariate."
        if name == FITTED
        else f"Add a square or a spline of {name}.",
        size,
        partial(pictures.along, residuals, x),
        lambda reach: (
            f"a bend of {rounded(reach - size.middle)}{residuals.unit} along {_the(name)}"
        ),
    )


def _the(name: str) -> str:
    return f"the {name}" if name == FITTED else name


def _edges(values: Array, n_parts: int) -> Array:
    """Of parts with equal shares of the values, as far as ties allow. The outer two are open."""
    cuts = np.unique(np.quantile(values, np.arange(1, n_parts) / n_parts, method="lower"))
    return np.asarray(np.r_[-np.inf, cuts[cuts < values.max()], np.inf])


def _stretches(x: Covariate) -> tuple[Array, list[str]]:
    """(row, stretch) masks of up to half of a covariate's range, with their names."""
    edges = _edges(x.values, N_PARTS)
    longest = max(len(edges) // 2, 1)
    ends = [(edges[a], edges[b]) for a, b in combinations(range(len(edges)), 2) if b - a <= longest]
    masks = np.column_stack([(low < x.values) & (x.values <= high) for low, high in ends])
    names = [f"for {x.name} {between(*pair, np.ptp(x.values))}" for pair in ends]
    return masks.astype(np.float32), names


def curve(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    masks, stretches = _stretches(x := residuals.along(name)[0])
    means = residuals.size(residuals.means(masks))
    mean, expected = stated(size := means[means.worst])
    return Description(
        f"Missed curve along {_the(name)}",
        f"{stretches[means.worst]}, the {residuals.noun} average {mean}{residuals.unit} {expected}",
        "Pass the covariates with given= to see where, and try a spline."
        if name == FITTED
        else f"Try a spline, a Gaussian process or a change point in {name}.",
        size,
        partial(pictures.along, residuals, x),
    )


def spread_trend(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    x = residuals.along(name)[0]
    low, high = np.quantile(x.values, [1 / 3, 2 / 3])
    bottom, top = residuals.spreads(np.c_[x.values <= low, x.values >= high].astype(float)).T
    size = residuals.size((top + 1e-9) / (bottom + 1e-9))
    ratio, expected = stated(size)
    return Description(
        f"Spread {'grows' if size.is_high else 'shrinks'} with {_the(name)}",
        f"standardised {residuals.noun} are {ratio} times as large in its top third as in its "
        f"bottom third {expected}",
        _let_scale_vary(name),
        size,
        partial(pictures.along, residuals, x, spread=True),
        lambda reach: f"spread that changes {rounded(reach, 1)}-fold along {_the(name)}",
    )


def _let_scale_vary(name: str) -> str:
    if name == FITTED:
        return "Try a family whose spread follows its mean, or transform the outcome."
    return f"Let the scale depend on {name}."


def _spread_or_shape(tested: Weighed, size: Size) -> str:
    """A view of the whole shape is most often tripped by the spread, which is easier to mend."""
    return "Shape" if tested.view.aspect == "shape" and size.is_usual else "Spread"


def spread_curve(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    masks, stretches = _stretches(x := residuals.along(name)[0])
    ratios = residuals.size(residuals.spreads(masks))
    ratio, expected = stated(size := ratios[ratios.worst])
    return Description(
        f"{_spread_or_shape(tested, size)} changes along {_the(name)}",
        f"{stretches[ratios.worst]}, the {residuals.noun} are {ratio} times as large as the "
        f"model's {expected}",
        _let_scale_vary(name),
        size,
        partial(pictures.along, residuals, x, spread=True),
    )


def _levels(residuals: Residuals, name: str) -> tuple[Array, list[str]]:
    """(row, level) masks, and the levels' names."""
    _, local, names = level_weights(residuals.along(name)[0])
    return (local.T > 0).astype(np.float32), names


def _of(name: str, levels: list[str]) -> list[str]:
    return [f"{name}={level}" for level in levels]


def _among_levels(
    residuals: Residuals, numbers: Array, weights: Array, names: list[str], what: str
) -> tuple[Size, str]:
    """For (data set, level) numbers, the worst of a few levels, or the scatter among many."""
    each = residuals.size(numbers)
    value, expected = stated(size := each[each.worst])
    if len(names) <= N_FEW:
        return size, f"{what} is {value} for {names[each.worst]} {expected}"
    shares = weights / weights.sum()
    size = residuals.size(np.sqrt(np.square(numbers - (numbers @ shares)[:, None]) @ shares))
    scatter, expected = stated(size)
    most = f"most of all for {names[each.worst]}, with {value}"
    return size, f"{what} varies between them with sd {scatter} {expected}, {most}"


def _extra(size: Size, reach: float) -> str:
    """The standard deviation that takes a scatter from its usual size to `reach`."""
    return rounded(np.sqrt(max(reach**2 - size.middle**2, 0)))


def levels(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    masks, names = _levels(residuals, name)
    means, what = residuals.means(masks), f"the mean of the {residuals.noun}"
    size, measure = _among_levels(residuals, means, masks.sum(axis=0), _of(name, names), what)
    ylabel = f"mean {residuals.noun} of {residuals.name}"
    return Description(
        f"Missed differences between levels of {name}",
        measure,
        _add(name, residuals) if len(names) <= N_FEW else f"Add an intercept for each {name}.",
        size,
        partial(pictures.of_levels, name, name, ylabel, residuals.size(means), names),
        lambda reach: (
            f"a bias of {rounded(reach - size.middle)}{residuals.unit} in one level of {name}"
            if len(names) <= N_FEW
            else f"effects of {name} with sd {_extra(size, reach)}"
        ),
    )


def spread_levels(residuals: Residuals, tested: Weighed) -> Description:
    (name,) = tested.about
    masks, names = _levels(residuals, name)
    ratios, what = residuals.spreads(masks), f"the size of the {residuals.noun} over the model's"
    size, measure = _among_levels(residuals, ratios, masks.sum(axis=0), _of(name, names), what)
    ylabel = f"size of {residuals.noun} of {residuals.name}, over the expected"
    return Description(
        f"{_spread_or_shape(tested, size)} differs between levels of {name}",
        measure,
        f"Let the scale differ by {name}.",
        size,
        partial(
            pictures.of_levels, f"{name} (spread)", name, ylabel, residuals.size(ratios), names
        ),
    )


def _slopes(residuals: Residuals, x: Array, masks: Array) -> tuple[Array, Array]:
    """(data set, level) slopes of the errors along x, and (level,) weights: 0 if x is constant."""
    weighted = masks.T * residuals.weights
    within = masks * (x[:, None] - weighted @ x / weighted.sum(axis=1))
    squares = residuals.weights @ np.square(within)
    squares *= squares > 1e-12 * squares.max()
    return residuals.bounded @ within / np.where(squares > 0, squares, np.inf), squares


def product(residuals: Residuals, tested: Weighed) -> Description:
    (x, unit), (other, other_unit) = map(residuals.along, tested.about)
    first, second = (one.values - one.values.mean() for one in (x, other))
    size = residuals.size(residuals.coefficient(first * second, [first, second]))
    change, expected = stated(size)

    def picture() -> Picture:
        edges = _edges(other.values, 4)
        masks = np.eye(len(edges) - 1)[np.searchsorted(edges, other.values) - 1]
        names = [between(*pair, np.ptp(second)) for pair in pairwise(edges)]
        by_part = residuals.size(_slopes(residuals, first, masks)[0])
        return pictures.of_levels(
            tested.view.context, other.name, _slope_label(residuals, x), by_part, names
        )

    return Description(
        f"Missed interaction of {tested.view.context}",
        f"the slope per {unit} {'grows' if size.is_high else 'falls'}, changing by "
        f"{change}{residuals.unit} per {other_unit} {expected}",
        "Add their product.",
        size,
        picture,
        lambda reach: (
            f"a coefficient of {rounded(reach - size.middle)} on {' × '.join(tested.about)}"
        ),
    )


def _slope_label(residuals: Residuals, x: Covariate) -> str:
    return f"slope of {residuals.noun} of {residuals.name} along {x.name}"


def slopes(residuals: Residuals, tested: Weighed) -> Description:
    name, group = tested.about
    (x, unit), (masks, names) = residuals.along(name), _levels(residuals, group)
    found, weights = _slopes(residuals, x.values, masks)
    used = np.flatnonzero(weights)
    found, names = found[:, used], [names[level] for level in used]
    what = f"the slope of the {residuals.noun} per {unit}"
    size, measure = _among_levels(residuals, found, weights[used], _of(group, names), what)
    ylabel, is_few = _slope_label(residuals, x), len(names) <= N_FEW
    return Description(
        f"Slopes along {name} differ by {group}",
        measure,
        f"Add the interaction of {name} and {group}."
        if is_few
        else f"Add a slope for each {group}.",
        size,
        partial(
            pictures.of_levels, tested.view.context, group, ylabel, residuals.size(found), names
        ),
        lambda reach: (
            f"a slope of {rounded(reach - size.middle)} per {unit} in one level of {group}"
            if is_few
            else f"slopes per {unit} that vary by {group} with sd {_extra(size, reach)}"
        ),
    )


def cells(residuals: Residuals, tested: Weighed) -> Description:
    (first, first_names), (second, second_names) = (_levels(residuals, n) for n in tested.about)
    codes = first.argmax(axis=1) * len(second_names) + second.argmax(axis=1)
    at, local, _ = level_weights(Covariate("", codes))
    places = zip(*np.divmod(at.astype(int), len(second_names)), strict=True)
    names, masks = [f"{first_names[a]}, {second_names[b]}" for a, b in places], local.T > 0
    named = [f"({', '.join(tested.about)}) = ({name})" for name in names]
    means, what = residuals.means(masks * 1.0), f"the mean of the {residuals.noun}"
    size, measure = _among_levels(residuals, means, masks.sum(axis=0), named, what)
    context, ylabel = tested.view.context, f"mean {residuals.noun} of {residuals.name}"
    return Description(
        f"Missed interaction of {context}",
        f"among their combinations, {measure}",
        "Add an effect for each combination.",
        size,
        partial(pictures.of_levels, context, context, ylabel, residuals.size(means), names),
    )


def neighbours(residuals: Residuals, tested: Weighed) -> Description:
    assert tested.pairs is not None
    pairs, context = residuals.near_rows[tested.pairs], tested.view.context
    size = residuals.size(pictures.correlation(residuals, pairs))
    value, expected = stated(size)
    if tested.in_plane:
        east, north = (residuals.along(name)[0] for name in tested.about)
        title = f"spatial correlation in {context}"
        picture = partial(pictures.of_map, residuals, east, north)
        mend = "Add a smooth function of both, such as a Gaussian process."
    else:
        title = f"autocorrelation along {context}"
        picture = partial(pictures.by_lag, residuals, context, pairs)
        mend = f"Add an autoregressive term, or a smooth function of {tested.about[0]}."
    return Description(
        title[0].upper() + title[1:] if size.is_high else f"Negative {title}",
        f"neighbouring {residuals.noun} have a correlation of {value} {expected}",
        mend,
        size,
        picture,
        lambda reach: f"{title} of {rounded(reach - size.middle, 0.1)}",
    )
