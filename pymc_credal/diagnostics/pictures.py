"""What a plot draws in one pane: a curve or levels beside their null band, or a map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pymc_credal.backend.records import Array, Variables
from pymc_credal.diagnostics.curves import unique_names

MAX_DOTS = 2_000  # observations that are drawn under a witness
N_NAMED = 3  # of those, the largest contributions
WAITING = "waiting witnesses"


class Band(NamedTuple):
    """(mark,) numbers of the data, and the range that noise alone would keep them in."""

    observed: Array
    lower: Array
    middle: Array
    upper: Array


NO_MARKS = Band(*np.zeros((4, 0)))


@dataclass(frozen=True)
class Picture:
    """A finding, an outcome's counts, a node's scores, or a witness."""

    name: str
    kind: str  # "curve", "steps", "levels", "bars", "quantiles", "map" or "scatter"
    xlabel: str
    ylabel: str
    at: Array = field(default_factory=partial(np.zeros, 0))  # (mark,)
    size: Any = NO_MARKS  # a `Band`, or a model's `Size`, which also has the mended model's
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
        Band(difference, band[0], np.zeros(len(at)), band[1]),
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
        rows = [[*part, *[blank] * (length - len(part))] for part in parts]
        stacked[name] = ("picture", dim), np.array(rows, type(blank)).reshape(-1, length)

    # A witness may share its name with the picture of a finding along the same covariate.
    stack("picture", [one.name + " (witness)" * one.is_witness for one in pictures], "")
    stacked["picture"] = ("picture",), unique_names(stacked["picture"][1]).astype(str)
    for text in "name", "kind", "title", "xlabel", "ylabel", "outcome":
        stack(f"picture_{text}", [getattr(one, text) for one in pictures], "")
    stack("picture_is_witness", [one.is_witness for one in pictures], False)
    stack("picture_at", [one.at for one in pictures], np.nan, "mark")
    for part in Band._fields:
        stack(f"picture_{part}", [getattr(one.size, part) for one in pictures], np.nan, "mark")
    mends = [getattr(one.size, "mended", np.full(len(one.at), np.nan)) for one in pictures]
    stack("picture_mended", mends, np.nan, "mark")
    stack("picture_level", [one.levels or [""] * len(one.at) for one in pictures], "", "mark")
    for axis, part in enumerate(("x", "y", "value")):
        stack(f"picture_dot_{part}", [one.dots[:, axis] for one in pictures], np.nan, "dot")
    rows = [np.full(len(one.dots), np.nan) if one.rows is None else one.rows for one in pictures]
    stack("picture_dot_row", rows, np.nan, "dot")
    return stacked
