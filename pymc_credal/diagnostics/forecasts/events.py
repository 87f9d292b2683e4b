"""Things that a forecast gives a chance, and that either happen or do not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.forecasts.draws import CLASS_SCORES
from pymc_credal.backend.forecasts.quantiles import label_ranges
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.forecasts.sets import CredalSets
from pymc_credal.backend.records import Array
from pymc_credal.wording import TOO_HIGH, TOO_LOW, TOO_NARROW, TOO_WIDE, of_predictions

TAIL = 0.1  # on each side of the central interval, as nearly as the forecast's levels allow
USUAL = 0.9  # a class that is the favourite this often makes the top label its double


@dataclass(frozen=True)
class Words:
    """How to speak of an event."""

    name: str
    happens: str
    seldom: str  # the forecast's fault, if it happens too seldom
    often: str
    titles: tuple[str, ...] = ()  # of those two faults, if a model check finds them too
    of_spread: bool = False


@dataclass(frozen=True)
class Event:
    """Each array has a value for each case."""

    words: Words
    predicted: Array  # by one mixture
    happened: Array  # 0 or 1; in between for an outcome that ties with a quantile
    lower: Array  # over many cases, the mean of these is the least rate that the sets allow
    upper: Array


LOW, HIGH = of_predictions(TOO_LOW), of_predictions(TOO_HIGH)
TOP_LABEL = Words("top label", "the top label is right", "overconfident", "too timid")
IMPOSSIBLE = Words("impossible", "the label has a chance of exactly 0", "", "impossible labels")


def _below(level: float) -> Words:
    name = f"below the {100 * level:.3g}% quantile"
    return Words(name, f"the outcome is {name}", TOO_LOW, TOO_HIGH, (LOW, HIGH))


def _inside(chance: float) -> Words:
    name = f"inside the {100 * chance:.3g}% interval"
    titles = of_predictions(TOO_NARROW), of_predictions(TOO_WIDE)
    return Words(name, f"the outcome is {name}", TOO_NARROW, TOO_WIDE, titles, of_spread=True)


def _occurs(label: str) -> Words:
    name = f"class {label}"
    titles = f"{HIGH} for {name}", f"{LOW} for {name}"
    return Words(name, f"{name} occurs", f"overstates {name}", f"understates {name}", titles)


def class_events(
    sets: CredalSets, mixture: Array, labels: Array, classes: Sequence[str]
) -> list[Event]:
    """That the mixture's favourite is right, and then each class."""
    cases, favourite = np.arange(len(labels)), mixture.argmax(axis=1)
    tables = mixture, sets.lower, sets.upper
    predicted, lower, upper = (table[cases, favourite] for table in tables)
    by_class = zip(classes, *(np.ascontiguousarray(table.T) for table in tables), strict=True)
    return [Event(TOP_LABEL, predicted, labels == favourite, lower, upper)] + [
        Event(_occurs(name), chance, labels == code, least, most)
        for code, (name, chance, least, most) in enumerate(by_class)
    ]


def distinct(events: Sequence[Event]) -> list[Event]:
    """Of `class_events`, those that do not merely repeat another, with the top label last."""
    top, *classes = events
    favourite_varies = all(np.mean(one.predicted == top.predicted) < USUAL for one in classes)
    return (classes if len(classes) > 2 else classes[1:]) + [top] * favourite_varies


def impossible_event(sets: CredalSets, labels: Array) -> Event:
    """That the whole set rules the label out."""
    never = np.zeros(len(labels))
    return Event(IMPOSSIBLE, never, sets.upper[np.arange(len(labels)), labels] == 0, never, never)


def draw_events(data: Forecasts, weights: Array) -> tuple[list[Event], list[Event]]:
    """For discretised draws: being below each of some quantiles, and the two central events."""

    def within(first: int, last: int) -> Event:
        chances = data.probabilities[:, :, first : last + 1].sum(axis=2)
        happened = (first <= data.labels) & (data.labels <= last)
        mixed = np.clip(chances @ weights, 0, 1)
        words = (_inside if first else _below)(round(mixed.mean(), 2))
        return Event(words, mixed, happened, chances.min(axis=1), chances.max(axis=1))

    count = len(CLASS_SCORES)
    # The ranges are 0.4 wide in the normal score, so the middle six hold 77%.
    middle = count // 2
    by_quantile = [within(0, last) for last in range(1, count - 2)]
    return by_quantile, [within(0, middle - 1), within(middle - 3, middle + 2)]


def quantile_events(
    data: Quantiles, weights: Array, of_sets: bool
) -> tuple[list[Event], list[Event]]:
    """Being below each of an average's quantiles, and the central events.

    An outcome that ties with a quantile may count either way, and so may, for `of_sets`, one that
    the members' quantiles enclose. The events' bounds leave room for both.
    """
    average, levels = weights @ data.values, data.levels
    n_below, n_at_most = label_ranges(average, average, data.outcomes).T
    members = data.values if of_sets else average[:, None]
    fewest, most = label_ranges(members.min(axis=1), members.max(axis=1), data.outcomes).T
    by_quantile = []
    for index, level in enumerate(levels):
        surely = n_at_most <= index
        tied = (n_below <= index) & ~surely
        # Ties count as far as they bring the rate to the level.
        share = np.clip((level * len(tied) - surely.sum()) / max(tied.sum(), 1), 0, 1)
        happened, chance = surely + share * tied, np.full(len(tied), level)
        lower, upper = (level + happened - (count <= index) for count in (fewest, most))
        by_quantile.append(Event(_below(level), chance, happened, lower, upper))
    low, centre, high = (by_quantile[np.abs(levels - at).argmin()] for at in (TAIL, 0.5, 1 - TAIL))
    if low is high:
        return by_quantile, [centre]
    chance, happened = high.predicted - low.predicted, high.happened - low.happened
    bounds = high.lower - low.upper, high.upper - low.lower
    return by_quantile, [centre, Event(_inside(chance[0]), chance, happened, *bounds)]
