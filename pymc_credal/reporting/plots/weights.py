"""The weights of the nearest mixture."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.reporting.plots.canvas import Canvas, one_test
from pymc_credal.reporting.plots.pane import ACCENT, MAIN, Pane
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import compares_values, tests_each_vertex, vertex_noun
from pymc_credal.results.words.shared import confidence

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

MAX_VERTICES = 20
MAX_TESTED = 4


def plot_weights(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot the weights of the nearest mixture, with their intervals.

    The weights say which mixture is nearest, not how probable a model is. The 20 heaviest
    vertices are shown; for inclusion and equality, in the nearest mixtures of the four most
    significant tested vertices.

    Parameters
    ----------
    result, group, backend, labeller
        As in `plot_witness`.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.specification_test(np.arange(40), {"a": np.arange(30), "b": np.arange(9)})
    >>> type(pc.plot_weights(result)).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    canvas = Canvas(dataset, backend, labeller)
    sides, vertices = dataset["vertex_side"].values, vertex_noun(dataset, plural=True)
    caption = f"The nearest mixture. Its weights are not probabilities of the {vertices}."
    if dataset.attrs["job"] == "samples" and dataset["reject"]:
        caption = "No mixture fits, so these weights only describe the nearest one."
    if tests_each_vertex(dataset):
        parts = _tested_parts(canvas)
        if len(parts) < (count := dataset.sizes["tested_vertex"]):
            caption += f" The {len(parts)} most significant of {count:,} tested vertices are shown."
    else:
        names = list(dict.fromkeys(sides.tolist()))
        parts = [(side, side * (len(names) > 1), dataset, sides == side) for side in names]
    if dataset.attrs["method"] == "adaptive":
        caption = "These weights only describe: under the adaptive null each case has its own."
    elif not compares_values(dataset):
        caption += " This test gives them no intervals."
    n_rows = min(max(part[3].sum() for part in parts), MAX_VERTICES)
    panes = canvas.panes([part[0] for part in parts], (5.5, 1.3 + 0.24 * n_rows), caption, 2)
    for pane, (_, title, part, own) in zip(panes, parts, strict=True):
        _draw(canvas, pane, title, part, np.flatnonzero(own))
    return canvas.finish()


def _tested_parts(canvas: Canvas) -> list[tuple[str, str, xr.Dataset, Array]]:
    """A name, a title, the weights, and the vertices that they are for."""
    dataset, parts = canvas.dataset, []
    p_values, sides = dataset["vertex_p_value"].values, dataset["vertex_side"]
    no_interval = np.isnan(dataset["weight_interval"].values).all(axis=(1, 2))
    for index in np.lexsort([no_interval, p_values])[:MAX_TESTED].tolist():
        name, others = str(dataset["tested_vertex"].values[index]), np.ones(len(sides), bool)
        if dataset.attrs["test"] == "equality":
            others = sides.values != sides.sel(vertex=name).item()
        title = f"for {canvas.label('tested_vertex', index)}\n(p = {p_values[index]:.2g})"
        parts.append((name, title, dataset.isel(tested_vertex=index), others))
    return parts


def _draw(canvas: Canvas, pane: Pane, title: str, part: xr.Dataset, own: Array) -> None:
    weights, loose = part["weights"].values, np.zeros(part.sizes["vertex"], bool)
    bounds = np.full((len(weights), 2), np.nan)
    if compares_values(part):
        bounds, loose = part["weight_interval"].values, part["weight_unpinned"].values
    order = own[np.lexsort([-bounds[own, 1], -weights[own]])]
    shown, rest = order[:MAX_VERTICES], order[MAX_VERTICES:]
    rows, loose = np.arange(len(shown))[::-1], loose[shown]
    if np.isfinite(bounds[shown]).any():
        key = f"{confidence(part)} interval"
        pane.segments(bounds[shown].T, (rows, rows), key, color=MAIN, alpha=0.45, width=5)
    pane.points(weights[shown][~loose], rows[~loose], "weight", size=40)
    key = "weight not pinned down"
    pane.points(weights[shown][loose], rows[loose], key, color=ACCENT, marker="C2", size=55)
    xlabel = "weight"
    if len(rest):
        vertices = vertex_noun(part, plural=True)
        xlabel += f" ({len(rest):,} more {vertices} hold {weights[rest].sum():.2f} in all)"
    pane.frame((-0.03, 1.03), (-0.7, len(shown) - 0.3), xlabel, title=title)
    pane.ticks("y", rows, [canvas.label("vertex", index) for index in shown.tolist()])
