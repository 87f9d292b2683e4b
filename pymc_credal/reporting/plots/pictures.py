"""Draw the pictures that a result stores: of its findings, its nodes and its witnesses."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.pictures import MAX_LEVELS, some_dots
from pymc_credal.reporting.plots.canvas import Canvas, shorten
from pymc_credal.reporting.plots.pane import ACCENT, GREY, MAIN, Pane, bulk, padded
from pymc_credal.results.words.shared import confidence

SIZE = 4.2, 3.5  # of a pane, in inches
MENDED, GREEN = "once mended", "#009e73"


def _band_key(dataset: xr.Dataset) -> str:
    return f"{confidence(dataset)} null band, pointwise"


def draw_picture(
    canvas: Canvas, pane: Pane, picture: xr.Dataset, named: Sequence[int] = ()
) -> None:
    """`named` are the places of the observations to name, if the picture has them."""
    kind, title, xlabel, ylabel = (
        str(picture[f"picture_{name}"].item()) for name in ("kind", "title", "xlabel", "ylabel")
    )
    dots = np.stack([picture[f"picture_dot_{name}"].values for name in ("x", "y", "value", "row")])
    x, y, values, rows = dots[:, np.isfinite(dots[0])]
    marks = picture.isel(mark=np.isfinite(picture["picture_at"].values))
    if kind == "levels":
        n_levels = marks.sizes["mark"]
        marks, x = _place_levels(canvas, pane, marks, x)
        xlabel += f" (the {MAX_LEVELS} levels that differ most)" * (marks.sizes["mark"] < n_levels)
    at, observed, lower, upper = _numbers(marks)

    # A witness spans the bulk of the data, which a wild observation may not flatten.
    across = at if picture["picture_is_witness"] else np.r_[at, x]
    xspan = padded(across, 0.6 / len(at) + 0.02 if kind == "levels" else 0.05)
    yspan = padded(np.r_[observed, lower, upper, _mended(marks)[1], bulk(y)], 0.08)
    shown, is_rug = some_dots(x, y), x.size and np.isnan(y).all()
    if is_rug:
        y, yspan = np.full(len(x), yspan[0]), (yspan[0] - 0.04 * np.ptp(yspan), yspan[1])
    names = _variable_names(canvas.dataset)
    pane.frame(xspan, yspan, *(canvas.phrase(text, names, 40) for text in (xlabel, ylabel, title)))

    if kind == "map":
        _draw_map(pane, x, y, values)
        return
    if picture["picture_is_witness"]:
        pane.line(xspan, [0, 0], color=GREY, width=0.8)
    if is_rug:
        pane.points(x[shown], y[shown], marker="|", color=GREY, width=0.7, size=40)
    else:
        pane.points(x[shown], y[shown], "observations", color=GREY, alpha=0.55, size=11)
    _draw_marks(canvas, pane, kind, marks)
    is_drawn = np.isfinite(x + y)
    places = [place for row in named for place in np.flatnonzero((rows == row) & is_drawn)]
    _name_observations(canvas, pane, np.c_[x[places], y[places]], rows[places])


def _numbers(marks: xr.Dataset) -> list[Array]:
    return [marks[f"picture_{name}"].values for name in ("at", "observed", "lower", "upper")]


def _mended(marks: xr.Dataset) -> tuple[Array, Array]:
    """Where the mended model has a number, and that number."""
    is_known = np.isfinite(mended := marks["picture_mended"].values)
    return marks["picture_at"].values[is_known], mended[is_known]


def _place_levels(
    canvas: Canvas, pane: Pane, marks: xr.Dataset, x: Array
) -> tuple[xr.Dataset, Array]:
    """Label the axis, and return the marks and the dots' `x` as they lie along it."""
    at, observed, lower, upper = _numbers(marks)
    are_numbers = marks["picture_level"].values.tolist() == [f"{value:g}" for value in at]
    if are_numbers and (np.ptp(at) >= MAX_LEVELS or (at != at.round()).any()):
        return marks, x  # An ordinary axis says it best.
    if not are_numbers:
        reach = np.abs(observed - marks["picture_middle"].values) / (upper - lower + 1e-300)
        kept = np.sort(np.argsort(-reach, kind="stable")[:MAX_LEVELS])
        x = np.where(np.isin(x, at[kept]), np.searchsorted(at[kept], x), np.nan)
        marks = marks.isel(mark=kept).assign(picture_at=("mark", np.arange(len(kept))))
    texts = [canvas.escape(shorten(level, 16)) for level in marks["picture_level"].values]
    is_crowded = max(map(len, texts)) * len(texts) > 40
    pane.ticks("x", marks["picture_at"].values, texts, rotation=90 * is_crowded)
    return marks, x


def _draw_marks(canvas: Canvas, pane: Pane, kind: str, marks: xr.Dataset) -> None:
    """The data's numbers in their null band."""
    at, observed, lower, upper = _numbers(marks)
    places, curve, low, high = _stepped(kind, at, observed, lower, upper)
    if kind == "levels":
        pane.segments((at, at), (lower, upper), _band_key(marks), color=MAIN, alpha=0.35, width=7)
    else:
        pane.band(places, low, high, _band_key(marks))
    if kind in ("curve", "steps"):
        pane.line(places, curve, "the data's curve")
    else:
        pane.points(at, observed, "the data", size=30 if kind == "levels" else 10)
    where, mended = _mended(marks)
    if len(where) and kind == "levels":
        pane.segments((where - 0.3, where + 0.3), (mended, mended), MENDED, color=GREEN, width=2)
    elif len(where):
        where, mended = _stepped(kind, where, mended)
        pane.line(where, mended, MENDED, color=GREEN, width=2)
    # Rounding is no difference, but a density may be tiny in its units.
    slack = 0 if kind == "curve" else 1e-12
    outside = (observed < lower - slack) | (observed > upper + slack)
    size = 36 if kind == "levels" else 14
    pane.points(at[outside], observed[outside], "outside the band", color=ACCENT, size=size)
    if kind == "quantiles":
        levels = marks["picture_level"].values
        named = levels != ""
        pane.names(at[named], observed[named], [canvas.escape(shorten(t)) for t in levels[named]])


def _name_observations(canvas: Canvas, pane: Pane, points: Array, rows: Array) -> None:
    """Those of the (point, 2) that lie beyond the frame are marked at its edge."""
    margin = 0.02 * np.ptp(pane.spans, axis=1)
    inside = np.clip(points, pane.spans[:, 0] + margin, pane.spans[:, 1] - margin)
    texts = [
        canvas.label("observation", int(row))
        + "".join(f" (off the axis, at {v:.3g})" for v in p[p != q])
        for row, p, q in zip(rows, points, inside, strict=True)
    ]
    pane.points(inside[:, 0], inside[:, 1], "largest contributions", marker="C2", size=28)
    pane.names(inside[:, 0], inside[:, 1], texts)


def _variable_names(dataset: xr.Dataset) -> list[str]:
    """The names that a labeller may rename, where a picture's words have them."""
    own = "node" if dataset.attrs["job"] == "nodes" else "column"
    parts = [dataset[name].values for name in ("view_context", "view_outcome", own)]
    parts.append(dataset["picture_xlabel"].values[dataset["picture_is_witness"].values])
    return list({str(name) for part in parts for name in part})


def _stepped(kind: str, at: Array, *heights: Array) -> list[Array]:
    if kind != "steps":
        return [at, *heights]
    return [np.repeat(at, 2)[1:], *(np.repeat(height, 2)[:-1] for height in heights)]


def _draw_map(pane: Pane, x: Array, y: Array, values: Array) -> None:
    """Colour gives the sign of a residual, and area its size."""
    grades = np.searchsorted([0.5, 1, 2], np.abs(values))
    for grade, area in enumerate((8, 25, 55, 110)):
        for sign, side, colour in (1, "above", ACCENT), (-1, "below", MAIN):
            own = (grades == grade) & (sign * values > 0)
            key = f"{side} the prediction" if grade == 1 else None
            pane.points(x[own], y[own], key, color=colour, alpha=0.7, size=area)
