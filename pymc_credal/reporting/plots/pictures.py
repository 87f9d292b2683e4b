"""Draw the pictures that a result stores for its findings."""

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.reporting.plots.canvas import Canvas, shorten
from pymc_credal.reporting.plots.pane import ACCENT, GREY, MAIN, Pane, bulk, padded

SIZE = 4.2, 3.5  # of a pane, in inches


def band_key(dataset: xr.Dataset) -> str:
    return f"{100 * (1 - dataset.attrs['alpha']):g}% null band, pointwise"


def draw_picture(canvas: Canvas, pane: Pane, picture: xr.Dataset) -> None:
    kind, title, xlabel, ylabel = (
        str(picture[f"picture_{name}"].item()) for name in ("kind", "title", "xlabel", "ylabel")
    )
    dots = np.stack([picture[f"picture_dot_{name}"].values for name in ("x", "y", "value")])
    x, y, values = dots[:, np.isfinite(dots[0])]
    marks = picture.isel(mark=np.isfinite(picture["picture_at"].values))
    at, observed, lower, upper, levels = (
        marks[f"picture_{name}"].values for name in ("at", "observed", "lower", "upper", "level")
    )
    xspan = padded(np.r_[at, x], 0.6 / len(at) + 0.02 if kind == "levels" else 0.05)
    yspan = padded(np.r_[observed, lower, upper, bulk(y)], 0.08)
    names = _variable_names(canvas.dataset)
    pane.frame(xspan, yspan, *(canvas.phrase(text, names, 40) for text in (xlabel, ylabel, title)))
    if kind == "map":
        _draw_map(pane, x, y, values)
        return
    places, curve, low, high = _stepped(kind, at, observed, lower, upper)
    pane.points(x, y, "observations", color=GREY, alpha=0.55, size=11)
    if kind == "levels":
        pane.segments((at, at), (lower, upper), band_key(picture), color=MAIN, alpha=0.35, width=7)
        texts = [canvas.escape(shorten(level, 16)) for level in levels]
        pane.ticks("x", at, texts, rotation=90 * (max(map(len, texts)) * len(texts) > 40))
    else:
        pane.band(places, low, high, band_key(picture))
    if kind in ("curve", "steps"):
        pane.line(places, curve, "the data's curve")
    else:
        pane.points(at, observed, "the data", size=30 if kind == "levels" else 10)
    outside = (observed < lower - 1e-12) | (observed > upper + 1e-12)
    size = 36 if kind == "levels" else 14
    pane.points(at[outside], observed[outside], "outside the band", color=ACCENT, size=size)
    if kind == "quantiles":
        named = levels != ""
        pane.names(at[named], observed[named], [canvas.escape(shorten(t)) for t in levels[named]])


def _variable_names(dataset: xr.Dataset) -> list[str]:
    parts = (dataset.get(name) for name in ("view_context", "view_outcome", "column", "node"))
    return [str(name) for part in parts if part is not None for name in set(part.values.tolist())]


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
