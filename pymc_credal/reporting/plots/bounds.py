"""A credal set's bounds as a forest plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.api.credal_set import CredalSet
from pymc_credal.reporting.bounds import as_bounds, quantity_of
from pymc_credal.reporting.plots.canvas import Canvas
from pymc_credal.reporting.plots.pane import MAIN, Pane, padded

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

MAX_PANES, MAX_VERTICES, MAX_ROWS = 6, 20, 40
RANGE = "lower to upper bound"


def plot_bounds(
    bounds: xr.Dataset | CredalSet, *, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot lower and upper bounds, with each vertex's own value.

    Up to six quantities get a pane each, with a row for each vertex and two Monte Carlo standard
    errors on either side. More share one pane; of very many, the 40 whose bounds are widest
    beside that error are shown.

    Parameters
    ----------
    bounds : Dataset or CredalSet
        What `CredalSet.expectation`, `probability` or `quantile` returned. A set stands for the
        bounds on its means.
    backend, labeller
        As in `plot_witness`.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import pymc_credal as pc
    >>> sites = pc.CredalSet({"north": [1, 2, 3, 4, 5], "south": [2, 4, 6, 8, 10, 12]})
    >>> type(pc.plot_bounds(sites.expectation())).__name__
    'PlotCollection'
    """
    dataset = as_bounds(bounds)
    quantity, n_vertices = quantity_of(dataset), dataset.sizes["vertex"]
    canvas = Canvas(dataset, backend, labeller, f"Lower and upper {quantity}, over all mixtures")
    rows = dataset.stack(row=sorted(map(str, dataset["lower"].dims))).transpose("row", "vertex")
    names = [_name(canvas, rows.isel(row=index)) for index in range(rows.sizes["row"])]
    if len(names) <= MAX_PANES and n_vertices <= MAX_VERTICES:
        panes = canvas.panes(list(map(str, range(len(names)))), (4.2, 1.2 + 0.26 * n_vertices), "")
        for index, pane in enumerate(panes):
            _draw_vertices(canvas, pane, rows.isel(row=index), quantity, names[index])
        return canvas.finish()

    widths = (rows["upper"] - rows["lower"]) / (rows["mcse"].max("vertex") + 1e-300)
    shown = np.sort(np.argsort(-widths.values, kind="stable")[:MAX_ROWS])
    caption = f"The {MAX_ROWS} of {len(names):,} that differ most." * (len(names) > MAX_ROWS)
    (pane,) = canvas.panes(["bounds"], (7, 1.2 + 0.22 * len(shown)), caption)
    values, places = rows["value"].values[shown], np.arange(len(shown))[::-1]
    ends = values.min(axis=1), values.max(axis=1)
    pane.segments(ends, (places, places), RANGE, color=MAIN, alpha=0.45, width=7)
    pane.points(values.ravel(), np.repeat(places, n_vertices), "a vertex", size=12)
    pane.frame(padded(values.ravel()), (-0.7, len(shown) - 0.3), quantity)
    pane.ticks("y", places, [names[index] for index in shown])
    return canvas.finish()


def _name(canvas: Canvas, row: xr.Dataset) -> str:
    parts = [canvas.variable(str(row[dim].item())) for dim in ("column", "output") if dim in row]
    return ", ".join(parts + [f"{100 * float(row[q]):g}%" for q in ("quantile",) if q in row])


def _draw_vertices(canvas: Canvas, pane: Pane, row: xr.Dataset, quantity: str, name: str) -> None:
    values, errors = row["value"].values, 2 * row["mcse"].values
    places, span = np.arange(len(values))[::-1], (-0.7, len(values) - 0.3)
    pane.band([values.min(), values.max()], np.full(2, span[0]), np.full(2, span[1]), RANGE)
    ends = values - errors, values + errors
    pane.segments(ends, (places, places), "two Monte Carlo errors", width=1.2)
    pane.points(values, places, "a vertex")
    pane.frame(padded(np.concatenate(ends)), span, quantity, title=name * (name != quantity))
    pane.ticks("y", places, [canvas.label("vertex", index) for index in range(len(values))])
