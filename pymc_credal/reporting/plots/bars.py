"""The shares of a class column's levels, as bars."""

import numpy as np
import xarray as xr

from pymc_credal.reporting.plots.canvas import Canvas, shorten
from pymc_credal.reporting.plots.pane import ACCENT, MAIN, Pane
from pymc_credal.results.words.shared import confidence

WIDTH = 0.38  # of a bar, where levels are 1 apart


def draw_bars(canvas: Canvas, pane: Pane, picture: xr.Dataset) -> None:
    """The tested side beside the nearest mixture, with the range that noise leaves around that."""
    marks = picture.isel(mark=np.isfinite(picture["picture_at"].values))
    at, observed, lower, expected, upper = (
        marks[f"picture_{name}"].values for name in ("at", "observed", "lower", "middle", "upper")
    )
    tested = "the sample" if canvas.dataset.attrs["test"] == "specification" else "the tested side"
    for start, heights, key, colour in (
        (at - WIDTH, observed, f"share in {tested}", ACCENT),
        (at, expected, "share in the nearest mixture", MAIN),
    ):
        x = np.c_[start, start + WIDTH, start + WIDTH].ravel()
        tops = np.c_[heights, heights, np.nan * heights].ravel()  # a hole after each bar
        pane.band(x, 0 * tops, tops, key, color=colour, alpha=0.75)
    key = f"{confidence(picture)} null range of a share"
    pane.segments((at + WIDTH / 2,) * 2, (lower, upper), key, width=1.2)
    top, margin = 1.05 * max(observed.max(), upper.max(), 0.01), 0.6 if len(at) > 1 else 1.2
    name, ylabel, title = (
        picture[f"picture_{part}"].item() for part in ("xlabel", "ylabel", "title")
    )
    pane.frame((-margin, at[-1] + margin), (0, top), canvas.variable(name), ylabel, title)
    texts = [canvas.escape(shorten(level, 16)) for level in marks["picture_level"].values]
    pane.ticks("x", at, texts, rotation=90 * (max(map(len, texts)) * len(texts) > 40))
