"""The band between a credal set's lower and upper CDFs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_credal.api.credal_set import CredalSet, as_vertices
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.curves import MAX_COLUMNS
from pymc_credal.diagnostics.samples.bounds import Bounds
from pymc_credal.errors import InputError
from pymc_credal.reporting.plots.bars import draw_bars
from pymc_credal.reporting.plots.canvas import ONE_MIXTURE, Canvas, need_values, one_test
from pymc_credal.reporting.plots.pane import ACCENT, GREY, MAIN, padded
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import tests_each_vertex

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

N_LEVELS = 200  # percentiles that stand for each vertex of a set
MAX_CURVES = 8
SIZE = 4.2, 3.4  # of a pane, in inches
Y_SPAN, Y_LABEL = (-0.03, 1.03), "cumulative probability"


def plot_credal(
    result: CredalResult | CredalSet,
    *,
    group: Any = None,
    backend: str | None = None,
    labeller: Any = None,
) -> "PlotCollection":
    """Plot each side's band of CDFs, and the nearest mixture, for each column.

    Every mixture lies inside its set's band, but a curve inside the band need not be a mixture.
    The curves are those of the samples, and show no sampling error. The columns at fault come
    first, and six are shown at most. A class column is drawn as bars.

    Parameters
    ----------
    result : CredalResult or CredalSet
        For a set, its own band is drawn, with its vertices if they are few.
    group, backend, labeller
        As in `plot_witness`.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.specification_test(np.arange(40), {"a": np.arange(30), "b": np.arange(9)})
    >>> type(pc.plot_credal(result)).__name__
    'PlotCollection'
    """
    if isinstance(result, CredalSet):
        if group is not None:
            raise InputError(f"group={group!r}: a CredalSet has no groups. Leave it out.")
        return _plot_set(result, backend, labeller)
    dataset = one_test(result, group)
    need_values(dataset, "plot_credal")
    canvas = Canvas(dataset, backend, labeller)
    caption = "One column at a time, with no allowance for sampling error."
    if dataset.attrs["job"] != "samples":
        caption = "Pooled over observations, so misfit along a covariate may not show."
    caption += f" {ONE_MIXTURE}" * (dataset.attrs["method"] == "adaptive")
    columns, bars = dataset["column"].values.tolist(), {}
    if dataset.attrs["job"] == "samples":  # It lists every column. Take those with a witness.
        pictures = [dataset.isel(picture=index) for index in range(dataset.sizes["picture"])]
        named = {one["picture_xlabel"].item(): one for one in pictures}
        bars = {name: one for name, one in named.items() if one["picture_kind"] == "bars"}
        columns = [name for name in named if name in bars or name in columns]
    for name, pane in zip(columns, canvas.panes(columns, SIZE, caption), strict=True):
        if name in bars:
            draw_bars(canvas, pane, bars[name])
            continue
        column = dataset.sel(column=name)
        at = column["cdf_at"].values
        x = np.r_[at[0], np.repeat(at, 2)[1:], padded(at)[1]]
        for side, colour in (1, MAIN), (0, ACCENT):
            # The first point holds all that lies below it, so no step is drawn up from 0.
            lower, upper, nearest = (
                np.r_[cdf[0], np.repeat(cdf, 2)]
                for cdf in (column[f"cdf_{p}"].values[side] for p in ("lower", "upper", "nearest"))
            )
            band, curve = _keys(canvas, side)
            if band:
                pane.band(x, lower, upper, band, color=colour, alpha=0.3)
            pane.line(x, nearest, curve, color=colour, linestyle="C1" if side else "C0")
        pane.frame(padded(at), Y_SPAN, canvas.variable(name), Y_LABEL)
    return canvas.finish()


def _plot_set(credal_set: CredalSet, backend: str | None, labeller: Any) -> "PlotCollection":
    percentiles = Bounds(as_vertices(credal_set, "result"), "raise").percentiles(N_LEVELS)
    curves = [_cdfs(column) for column in percentiles.transpose("column", ...).values]
    widest = np.argsort([-np.ptp(cdfs, axis=0).max() for _, cdfs in curves], kind="stable")
    shown, columns = np.sort(widest[:MAX_COLUMNS]), percentiles["column"].values
    caption = "Every mixture lies in the band. There is no allowance for sampling error."
    if len(shown) < len(curves):
        caption += f" The {len(shown)} of {len(curves):,} columns that differ most are shown."
    title = f"Credal set of {len(credal_set):,} {'vertex' if len(credal_set) == 1 else 'vertices'}"
    canvas = Canvas(percentiles.to_dataset(name="value"), backend, labeller, title)
    panes = canvas.panes(columns[shown].tolist(), SIZE, caption)
    for index, pane in zip(shown, panes, strict=True):
        at, cdfs = curves[index]
        x, heights = np.repeat(at, 2), np.repeat(np.c_[0 * cdfs[:, 0], cdfs], 2, axis=1)[:, 1:-1]
        lower, upper = heights.min(axis=0), heights.max(axis=0)
        pane.band(x, lower, upper, "lower to upper CDF", color=GREY, alpha=0.35)
        for vertex, height in enumerate(heights[: MAX_CURVES * (len(heights) <= MAX_CURVES)]):
            pane.line(x, height, canvas.label("vertex", vertex), color=f"C{vertex}", width=1.2)
        pane.frame(padded(at), Y_SPAN, canvas.variable(columns[index]), Y_LABEL)
    return canvas.finish()


def _cdfs(percentiles: Array) -> tuple[Array, Array]:
    """From (vertex, level) values, common points and each vertex's CDF at them."""
    at = np.unique(np.quantile(percentiles, np.linspace(0, 1, 2 * N_LEVELS), method="nearest"))
    return at, np.array([np.searchsorted(own, at, "right") for own in percentiles]) / N_LEVELS


def _keys(canvas: Canvas, index: int) -> tuple[str | None, str]:
    """What a side's band, if it has one, and its curve are called."""
    dataset = canvas.dataset
    side, sources = dataset["side"].values[index], dataset["source"].values.tolist()
    own = np.flatnonzero(dataset["source_side"].values == side)
    name = str(side).replace("_", " ")
    if len(own) == 1:
        lone = canvas.label("source", int(own[0]))
        names_its_side = (
            side in (sources[own[0]], f"{sources[own[0]]}s")
            or sources != dataset["source_name"].values.tolist()
        )
        return None, lone if names_its_side else f"{name}: {lone}"
    band = f"{name}: lower to upper CDF"
    if tests_each_vertex(dataset):
        tested = sources.index(dataset["observation_source"].item())
        if tested in own:
            return band, f"most significant: {canvas.label('source', tested)}"
    return band, f"{name}: nearest mixture"
