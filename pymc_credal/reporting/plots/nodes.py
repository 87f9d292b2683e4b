"""Which node of a model fails, and how."""

from typing import TYPE_CHECKING, Any

from pymc_credal.errors import InputError
from pymc_credal.reporting.plots.canvas import Canvas, one_test
from pymc_credal.reporting.plots.pictures import SIZE, draw_picture
from pymc_credal.results.result import CredalResult

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


def plot_nodes(
    result: CredalResult, *, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot each finding of `check_nodes`, then each node's scores against their null band.

    Scores are standard normal under the model. They are sorted within each posterior draw and
    averaged, and the groups or observations that leave the band at its ends are named. Priors
    share the last pane. Of many nodes, the twelve with the smallest p-values are shown.

    Parameters
    ----------
    result : CredalResult
        What `check_nodes` returned.
    backend, labeller
        As in `plot_witness`.

    Returns
    -------
    PlotCollection
    """
    dataset = one_test(result, None)
    if dataset.attrs["job"] != "nodes":
        raise InputError(
            f"result is a {dataset.attrs['test']} result, which has no nodes. Pass what "
            "check_nodes returned, or use plot_witness."
        )
    caption = "Each node, given its parents."
    if dataset.sizes["vertex"] > 1:
        caption += f" The model shown is {dataset['deciding_vertex'].item()}, which fits best."
    canvas = Canvas(dataset, backend, labeller)
    for index, pane in enumerate(canvas.panes(dataset["picture"].values.tolist(), SIZE, caption)):
        draw_picture(canvas, pane, dataset.isel(picture=index))
    return canvas.finish()
