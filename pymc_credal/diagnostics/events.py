"""Things that a forecast gives a chance, and that either happen or do not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.forecasts.draws import CLASS_SCORES
from pymc_credal.backend.forecasts.quantiles import label_ranges
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.forecasts.sets import CredalSets
from pymc_credal.backend.records import Array

TOP_LABEL = "top label"
BELOW_CENTRE = "below the central quantile"
INSIDE = "inside the central interval"
TAIL = 0.1  # on each side of the central interval, as nearly as the forecast's levels allow


@dataclass(frozen=True)
class Event:
    """Each field but the name has a value for each case."""

    name: str
    predicted: Array  # by one mixture
    happened: Array  # 0 or 1; in between for an outcome that ties with a quantile
    lower: Array  # the least chance in the case's set
    upper: Array


def class_events(
    sets: CredalSets, mixture: Array, labels: Array, classes: Sequence[str]
) -> list[Event]:
    """That the mixture's favourite is right, and then each class."""
    cases, favourite = np.arange(len(labels)), mixture.argmax(axis=1)
    tables = mixture, sets.lower, sets.upper
    predicted, lower, upper = (table[cases, favourite] for table in tables)
    by_class = zip(classes, *(np.ascontiguousarray(table.T) for table in tables), strict=True)
    return [Event(TOP_LABEL, predicted, labels == favourite, lower, upper)] + [
        Event(f"class {name}", chance, labels == code, least, most)
        for code, (name, chance, least, most) in enumerate(by_class)
    ]


def draw_events(data: Forecasts, weights: Array) -> tuple[list[Event], list[Event]]:
    """For discretised draws: being below each of some quantiles, and the two central events."""

    def within(name: str, first: int, last: int) -> Event:
        chances = data.probabilities[:, :, first : last + 1].sum(axis=2)
        happened = (first <= data.labels) & (data.labels <= last)
        mixed = np.clip(chances @ weights, 0, 1)
        return Event(name, mixed, happened, chances.min(axis=1), chances.max(axis=1))

    count = len(CLASS_SCORES)
    ladder = [within("", 0, last) for last in range(1, count - 2)]
    # The ranges are 0.4 wide in the normal score, so the middle six hold 77%.
    middle = count // 2
    return ladder, [within(BELOW_CENTRE, 0, middle - 1), within(INSIDE, middle - 3, middle + 2)]


def quantile_events(data: Quantiles, weights: Array) -> tuple[list[Event], list[Event]]:
    """Being below each of an average's quantiles, and the central events."""
    average, levels = weights @ data.values, data.levels
    lowest, highest = data.values.min(axis=1), data.values.max(axis=1)
    n_below, n_at_most = label_ranges(average, average, data.outcomes).T
    edges, ladder = np.r_[0, levels, 1], []
    for index, level in enumerate(levels):
        surely, possibly = n_at_most <= index, n_below <= index
        tied = possibly & ~surely
        # Ties may go either way, so they count as far as they bring the rate to the level.
        share = np.clip((level * len(tied) - surely.sum()) / max(tied.sum(), 1), 0, 1)
        # What the members' other quantiles say of the chance to be below this one.
        lower = edges[label_ranges(highest, highest, average[:, index])[:, 1]]
        upper = edges[1 + label_ranges(lowest, lowest, average[:, index])[:, 0]]
        chance = np.full(len(tied), level)
        ladder.append(
            Event(
                "",
                chance,
                surely + share * tied,
                np.minimum(lower, level),
                np.maximum(upper, level),
            )
        )
    low, centre, high = (ladder[np.abs(levels - at).argmin()] for at in (TAIL, 0.5, 1 - TAIL))
    central = [Event(BELOW_CENTRE, centre.predicted, centre.happened, centre.lower, centre.upper)]
    if low is not high:
        chance, happened = high.predicted - low.predicted, high.happened - low.happened
        lower, upper = np.maximum(high.lower - low.upper, 0), high.upper - low.lower
        central.append(Event(INSIDE, chance, happened, lower, upper))
    return ladder, central
