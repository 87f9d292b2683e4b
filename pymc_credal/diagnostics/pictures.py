"""What a plot draws in one pane: a curve or levels beside their null band, or a map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from pymc_credal.backend.records import Array, Variables
from pymc_credal.diagnostics.curves import unique_names
from pymc_credal.faults.scores import LEAST_SHARE

MAX_DOTS = 2_000  # observations that are drawn under a witness
N_NAMED = 3  # of those, the largest contributions
MAX_LEVELS = 30  # that an axis has room to name
WAITING = "waiting witnesses"


@dataclass(frozen=True)
class Band:
    """Numbers of the data, with the range that the null expects. All have one shape."""

    observed: Array
    lower: Array
    middle: Array
    upper: Array
    mended: Array  # what a mended model expects, or NaN

    @classmethod
    def of(cls, numbers: Array, alpha: float, n_mended: int = 0) -> "Band":
        """From (data set, ...) numbers: the data's, the mended model's, and then the model's."""
        mended, replicates = np.split(numbers[1:], [n_mended])
        ends = np.quantile(replicates, [alpha / 2, 0.5, 1 - alpha / 2], axis=0, method="nearest")
        typical = np.median(mended, axis=0) if n_mended else np.full(numbers.shape[1:], np.nan)
        return cls(*map(np.asarray, (numbers[0], *ends, typical)))

    @classmethod
    def unmended(cls, observed: Array, lower: Array, middle: Array, upper: Array) -> "Band":
        return cls(observed, lower, middle, upper, np.full(len(observed), np.nan))

    def __getitem__(self, index: object) -> "Band":
        return Band(*(part[index] for part in vars(self).values()))

    @property
    def excess(self) -> Array:
        """How far out the data lie, with a sign. The ends of the range are at about 1."""
        gaps, reach = self.observed - self.middle, (self.upper - self.lower) / 2
        # A count that the model holds fixed has no range, so it borrows from the others.
        floor = LEAST_SHARE * np.mean(reach) or 1.0
        return np.asarray(gaps / np.maximum(reach, floor))

    @property
    def worst(self) -> int:
        return int(np.abs(self.excess).argmax())

    @property
    def numbers(self) -> list[float]:
        return [float(part) for part in (self.observed, self.lower, self.middle, self.upper)]


NO_MARKS = Band(*np.zeros((5, 0)))


@dataclass(frozen=True)
class Picture:
    """A finding, an outcome's counts, a node's scores, or a witness."""

    name: str
    kind: str  # "curve", "steps", "levels", "bars", "quantiles", "map" or "scatter"
    xlabel: str
    ylabel: str
    at: Array = field(default_factory=partial(np.zeros, 0))  # (mark,)
    band: Band = NO_MARKS  # (mark,)
    levels: Sequence[str] = ()  # (mark,): on the axis, or for quantiles beside the odd marks
    #: (dot, 3): x, y, and a map's value. A dot with no y is a stroke on the axis.
    dots: Array = field(default_factory=partial(np.zeros, (0, 3)))
    title: str = ""
    rows: Array | None = None  # (dot,): each one's place among the observations, if it is kept
    is_witness: bool = False
    outcome: str = ""  # of a witness along a covariate: whose residuals these are


def witness(
    variable: str,
    quantity: str,
    at: Array,
    difference: Array,
    band: tuple[Array, Array],
    levels: Sequence[str],
    x: Array,
    y: Array | None = None,
) -> Picture:
    """The data less the nearest mixture along a variable, over the (observation,) `x` and `y`."""
    return Picture(
        variable,
        "levels" if levels else "curve",
        variable,
        quantity,
        at,
        Band.unmended(difference, band[0], np.zeros(len(at)), band[1]),
        levels,
        np.c_[x, np.full(len(x), np.nan) if y is None else y, np.zeros(len(x))],
        is_witness=True,
    )


def waiting(witnesses: Sequence[Picture]) -> Variables:
    """Hold witnesses back for `with_witnesses`, until findings and contributions are known."""
    return {WAITING: ((), witnesses)}


def with_witnesses(variables: Variables) -> Variables:
    """Stack the witnesses that are waiting after the other pictures."""
    variables = dict(variables)
    if WAITING not in variables:
        return variables
    witnesses, named = variables.pop(WAITING)[1], largest_rows(variables["contribution"][1])
    thinned = []
    for one, name in zip(witnesses, unique_names([one.name for one in witnesses]), strict=True):
        rows = np.union1d(some_dots(one.dots[:, 0], one.dots[:, 1]), named)
        thinned.append(replace(one, name=name, dots=one.dots[rows], rows=rows))
    return variables | stack_pictures(thinned, after=variables)


def largest_rows(contributions: Array) -> Array:
    """The few observations to name, the largest contribution first."""
    rows = np.argsort(-contributions, kind="stable")[:N_NAMED]
    return rows[contributions[rows] > 0]


def some_dots(x: Array, y: Array) -> Array:
    """The places of as many dots as can be drawn, the same at every call."""
    known = np.isfinite(x + y) if np.isfinite(y).any() else np.isfinite(x)
    return np.random.default_rng(0).permutation(np.flatnonzero(known))[:MAX_DOTS]


def stack_pictures(pictures: Sequence[Picture], after: Variables | None = None) -> Variables:
    """Pad pictures to one length, so that they share arrays. They follow those in `after`."""
    stacked: Variables = {}

    def stack(name: str, parts: Sequence[Any], blank: object, dim: str | None = None) -> None:
        parts = [*after[name][1], *parts] if after and name in after else parts
        if dim is None:
            stacked[name] = ("picture",), np.array(parts, type(blank))
            return
        length = max([1, *map(len, parts)])
        rows = [np.concatenate([part, np.full(length - len(part), blank)]) for part in parts]
        stacked[name] = ("picture", dim), np.array(rows, type(blank)).reshape(-1, length)

    # A witness may share its name with the picture of a finding along the same covariate.
    stack("picture", [one.name + " (witness)" * one.is_witness for one in pictures], "")
    stacked["picture"] = ("picture",), unique_names(stacked["picture"][1]).astype(str)
    for text in "name", "kind", "title", "xlabel", "ylabel", "outcome":
        stack(f"picture_{text}", [getattr(one, text) for one in pictures], "")
    stack("picture_is_witness", [one.is_witness for one in pictures], False)
    stack("picture_at", [one.at for one in pictures], np.nan, "mark")
    for part in (one.name for one in fields(Band)):
        stack(f"picture_{part}", [getattr(one.band, part) for one in pictures], np.nan, "mark")
    stack("picture_level", [one.levels or [""] * len(one.at) for one in pictures], "", "mark")
    for axis, part in enumerate(("x", "y", "value")):
        stack(f"picture_dot_{part}", [one.dots[:, axis] for one in pictures], np.nan, "dot")
    rows = [np.full(len(one.dots), np.nan) if one.rows is None else one.rows for one in pictures]
    stack("picture_dot_row", rows, np.nan, "dot")
    return stacked
