"""Faults in an outcome's distribution as a whole."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from pymc_credal.backend.features import MAX_VALUES
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.models import pictures
from pymc_credal.diagnostics.models.residuals import Residuals, Size
from pymc_credal.diagnostics.models.wording import Description, stated
from pymc_credal.wording import (
    TOO_HIGH,
    TOO_LOW,
    TOO_NARROW,
    TOO_WIDE,
    between,
    of_predictions,
    rounded,
)


def location(residuals: Residuals) -> Description:
    if residuals.kind == "binary":
        return shares(residuals)
    size = residuals.size(residuals.means(np.ones(len(residuals.labels))))
    mean, expected = stated(size)
    return Description(
        of_predictions(TOO_LOW if size.is_high else TOO_HIGH).capitalize(),
        f"the {residuals.noun} average {mean}{residuals.unit} {expected}",
        "Check the intercept and its prior, and whether the data were selected or have drifted.",
        size,
        partial(pictures.of_outcome, residuals),
        lambda reach: f"a bias of {rounded(reach - size.middle)}{residuals.unit}",
    )


def spread(residuals: Residuals) -> Description:
    picture = partial(pictures.of_outcome, residuals)
    if residuals.kind == "counts":
        size = residuals.size(residuals.relative(np.square(residuals.standardised).mean(axis=1)))
        ratio, expected = stated(size)
        return Description(
            "Overdispersion" if size.is_high else "Underdispersion",
            f"the {residuals.noun} have {ratio} times the model's variance {expected}",
            "Try a negative binomial, or a beta-binomial for counts out of trials."
            if size.is_high
            else "Try a family that allows less spread, such as a binomial or generalised Poisson.",
            size,
            picture,
            lambda reach: f"{rounded(reach, 1)} times the model's variance",
        )
    size = residuals.size(residuals.spreads(np.ones(len(residuals.labels))))
    ratio, expected = stated(size)
    return Description(
        of_predictions(TOO_NARROW if size.is_high else TOO_WIDE).capitalize(),
        f"the {residuals.noun} are {ratio} times as large as the model's {expected}",
        f"Let the scale be {'larger' if size.is_high else 'smaller'}, and check its prior.",
        size,
        picture,
        lambda reach: f"{residuals.noun} {rounded(reach, 1)} times as large as the model's",
    )


def zeros(residuals: Residuals) -> Description:
    size = residuals.size((residuals.values == 0).sum(axis=1))
    count, expected = stated(size, whole=True)
    return Description(
        "Too many zeros" if size.is_high else "Too few zeros",
        f"{count} of {len(residuals.labels):,} {expected}",
        f"Try a {'zero-inflated' if size.is_high else 'zero-truncated'} or a hurdle model.",
        size,
        partial(pictures.of_outcome, residuals),
        lambda reach: f"{reach - size.middle:,.0f} extra zeros",
    )


def shares(residuals: Residuals) -> Description:
    is_binary = residuals.kind == "binary"
    values = np.ones(1) if is_binary else np.unique(residuals.values[-20:])[: 2 * MAX_VALUES]
    counts = residuals.size(np.stack([(residuals.values == v).sum(axis=1) for v in values], axis=1))
    size, value = counts[counts.worst], values[counts.worst]
    count, expected = stated(size, whole=True)
    # An indicator of a category is named after it.
    event = residuals.name if is_binary and "=" in residuals.name else f"{residuals.name}={value:g}"
    return Description(
        f"Too {'many' if size.is_high else 'few'} cases of {event}",
        f"{count} of {len(residuals.labels):,} {expected}",
        "Check its intercept and that prior, and whether the data have drifted."
        if is_binary
        else "Give each value a probability of its own, as an ordinal or categorical model does.",
        size,
        partial(pictures.of_outcome, residuals),
        lambda reach: f"{reach - size.middle:,.0f} extra cases of {event}",
    )


def _moment(residuals: Residuals, power: int) -> Size:
    centred = residuals.standardised - residuals.standardised.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    centred /= centred.std(axis=1, keepdims=True) + 1e-300
    squares = np.square(centred)
    return residuals.size((squares * (centred if power == 3 else squares)).mean(axis=1))


def skew(residuals: Residuals) -> Description:
    size = _moment(residuals, 3)
    skewness, expected = stated(size)
    return Description(
        f"Skew to the {'right' if size.is_high else 'left'}",
        f"the {residuals.noun} have a skewness of {skewness} {expected}",
        "Try skewed or Student t effects, or a group-level covariate."
        if residuals.of_effects
        else "Try a skewed family, or transform the outcome.",
        size,
        partial(pictures.of_outcome, residuals),
    )


def tails(residuals: Residuals) -> Description:
    size = _moment(residuals, 4)
    kurtosis, expected = stated(size)
    measure = f"the {residuals.noun} have a kurtosis of {kurtosis} {expected}"
    picture = partial(pictures.of_outcome, residuals)
    if not size.is_high:
        mend = "Look for a missed grouping, or try a mixture."
        return Description("Light tails or clusters", measure, mend, size, picture)
    row = int(np.abs(residuals.own(residuals.standardised)).argmax())
    return Description(
        "Heavy tails",
        f"{measure}, and {_where(residuals, row)}",
        "Look at the outliers, and try a family with heavier tails"
        + (", such as Student's t." if residuals.kind == "continuous" else "."),
        size,
        picture,
        lambda reach: f"tails with a kurtosis of {rounded(reach, 1)}",
    )


def _where(residuals: Residuals, row: int) -> str:
    error = residuals.own(residuals.errors[:, row])
    label = f"{residuals.name}[{residuals.labels[row]}]"
    side = "above" if error > 0 else "below"
    return f"{label} lies {rounded(abs(error))}{residuals.unit} {side} its prediction"


def furthest(residuals: Residuals) -> Description:
    row = int(np.abs(residuals.own(residuals.standardised)).argmax())
    size = residuals.size(np.abs(residuals.standardised).max(axis=1))
    distance, expected = stated(size)
    return Description(
        "An outlier",
        f"{_where(residuals, row)}, and the furthest is {distance} sd out {expected}",
        "Look at that group's data, and try Student t effects.",
        size,
        partial(pictures.of_ranks, residuals),
    )


def shape(residuals: Residuals, raw: bool = False) -> Description:
    """The range of values, or of errors, that is the most crowded or the most empty."""
    values, what = (residuals.values, "values") if raw else (residuals.errors, residuals.noun)
    unit = "" if raw else residuals.unit
    pooled = np.r_[values[0], values[-1]]
    cuts = np.unique(np.quantile(pooled, np.arange(1, 10) / 10, method="nearest"))
    edges = np.r_[-np.inf, cuts, np.inf]
    reached = np.stack([(values <= edge).sum(axis=1) for edge in edges], axis=1)
    starts, ends = np.array(
        [p for p in combinations(range(len(edges)), 2) if p != (0, len(cuts) + 1)]
    ).T
    counts = residuals.size(reached[:, ends] - reached[:, starts])
    size = counts[worst := counts.worst]
    count, expected = stated(size, whole=True)
    ranges = [between(*pair, np.ptp(cuts)) for pair in pairwise(edges)]
    window = between(edges[starts[worst]], edges[ends[worst]], np.ptp(cuts))
    axis = residuals.name if raw else f"{what} of {residuals.name}"
    return Description(
        "Wrong shape",
        f"{count} of {values.shape[1]:,} {what} lie {window}{unit} {expected}",
        "Look for a missed grouping, or try a mixture."
        if residuals.of_effects
        else "Try another family, or transform the outcome.",
        size,
        partial(
            pictures.of_levels,
            f"{residuals.name} (ranges)",
            axis,
            "count",
            residuals.size(np.diff(reached, axis=1)),
            [text.removeprefix("from ") for text in ranges],
        ),
    )


def dependence(outcomes: Sequence[Residuals]) -> Description:
    """The pair of outcomes whose correlation is furthest out."""
    errors = np.stack([one.bounded for one in outcomes], axis=1)
    errors -= errors.mean(axis=2, keepdims=True)
    errors /= np.linalg.norm(errors, axis=2, keepdims=True) + 1e-300
    rows, columns = np.triu_indices(len(outcomes), 1)
    correlations = outcomes[0].size((errors @ errors.swapaxes(1, 2))[:, rows, columns])
    size = correlations[worst := correlations.worst]
    first, second = outcomes[rows[worst]], outcomes[columns[worst]]
    value, expected = stated(size)
    return Description(
        "Wrong dependence",
        f"the {first.noun} of {first.name} and {second.name} have a correlation of "
        f"{value} {expected}",
        "That fits, so look for clusters, a curve or joint outliers."
        if size.is_usual
        else "Model them jointly, with a correlation.",
        size,
        partial(pictures.of_pair, first, second),
    )


def statistic(name: str, size: Size) -> Description:
    value, expected = stated(size)
    return Description(
        f'Your statistic "{name}" is too {"high" if size.is_high else "low"}',
        f"{value} {expected}",
        "",
        size,
        partial(pictures.of_number, name, "statistic", size),
    )


def prior(label: str, own: Array, replicates: Array, alpha: float) -> Description:
    """From one element's posterior draws, and draws from its prior."""
    ends = np.quantile(replicates, [alpha / 2, 0.5, 1 - alpha / 2])
    size = Size(np.asarray(own.mean()), *ends)
    value, expected = stated(size)
    return Description(
        "Prior in conflict with the data",
        f"they pull {label} {'up' if size.is_high else 'down'} to {value} {expected}",
        "Check the units, and widen or move that prior.",
        size,
        partial(pictures.of_number, label, "posterior mean, beside the prior's range", size),
    )
