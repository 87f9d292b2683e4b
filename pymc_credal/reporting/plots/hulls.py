"""A flat map of the two hulls."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.reporting.plots.canvas import Canvas, need_values, one_test, shorten
from pymc_credal.reporting.plots.pane import ACCENT, MAIN
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import tests_each_vertex, vertex_noun

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

MAX_NAMED = 6  # on each side


def plot_hulls(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot a flat map of the vertices' kernel embeddings, their hulls, and the gap.

    The first axis runs along the gap, which so has its true length; other distances may look
    shorter than they are. For inclusion and equality, the gap is that of the most significant
    vertex. For a model check, the map is that of the raw values, pooled over observations.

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
    >>> type(pc.plot_hulls(result)).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    need_values(dataset, "plot_hulls")
    positions, ends = dataset["map_position"].values, dataset["map_nearest"].values
    gap = float(np.linalg.norm(ends[0] - ends[1]))
    gap *= gap > 1e-9
    canvas = Canvas(dataset, backend, labeller)
    # One scale for both axes, in a frame of a fixed shape.
    half = 0.65 * max(np.ptp(positions[:, 0]), 1.6 * np.ptp(positions[:, 1]), 1e-3)
    x, y = (positions.min(axis=0) + positions.max(axis=0)) / 2
    (pane,) = canvas.panes(["map"], (7, 4.7), _caption(dataset, gap))
    named = []
    for index, (colour, marker) in enumerate([(ACCENT, "C2"), (MAIN, "C0")]):
        side = str(dataset["side"].values[index])
        own = np.flatnonzero(dataset["source_side"].values == side)
        if len(own) > 1:
            pane.hull(positions[own], color=colour)
        size = 60 if len(own) < 30 else 12
        across, up = positions[own].T
        pane.points(across, up, side.replace("_", " "), color=colour, marker=marker, size=size)
        nearness = np.abs(positions[own] - ends[index]) @ [1, 1e-3 if gap else 1]
        named += own[np.argsort(nearness)[: MAX_NAMED if len(own) <= MAX_NAMED else 3]].tolist()
    pane.line(ends[:, 0], ends[:, 1], f"gap: {gap:.2g}", linestyle="C1")
    labels = (
        ("along the gap", "widest other direction") if gap else ("widest direction", "next widest")
    )
    pane.frame(
        (x - half, x + half),
        (y - half / 1.6, y + half / 1.6),
        f"{labels[0]} (kernel distance)",
        labels[1],
    )
    pane.equal_aspect()
    pane.names(positions[named, 0], positions[named, 1], [canvas.label("source", i) for i in named])
    return canvas.finish()


def _caption(dataset: xr.Dataset, gap: float) -> str:
    what = "The gap"
    if tests_each_vertex(dataset):
        what = f"The gap from {shorten(dataset['observation_source'].item())} to the other set"
    caption = (
        f"{what} is drawn at its true length; noise alone leaves one."
        if gap
        else "There is no gap."
    )
    share = float(dataset["map_share"])
    points = "its points" if vertex_noun(dataset) == "model" else "all vertices"
    caption += f" The map shows {share:.0%} of the squared distances between {points}."
    if dataset.attrs["job"] != "samples":
        caption += " It is of the raw values, pooled, so misfit along a covariate may not show."
    if models_coincide(dataset):
        caption += " The models share one point, as they always do for censored data."
    return caption


def models_coincide(dataset: xr.Dataset) -> bool:
    models = dataset["map_position"].values[1:]
    return (
        dataset.attrs["job"] != "samples"
        and len(models) > 1
        and np.allclose(models, models[0], 0, 1e-6)
    )
