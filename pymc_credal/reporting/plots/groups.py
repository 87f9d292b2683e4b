"""The adjusted p-value of each group of ``by=``."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_credal.errors import InputError
from pymc_credal.reporting.plots.canvas import Canvas
from pymc_credal.reporting.plots.pane import ACCENT, GREY, INK, MAIN
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import group_noun, is_stacked, tests_the_average
from pymc_credal.results.words.groups import MAX_LINES, rejecting

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

SIZE = 9, 3.4  # in inches
MAX_TICKS = 26
MAX_DECADES = 6  # a smaller p-value is drawn at the top


def plot_groups(
    result: CredalResult, *, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot the adjusted p-value of each group of ``by=``, in the groups' order.

    The strongest evidence is at the top. An ensemble's average gets marks of its own.

    Parameters
    ----------
    result, backend, labeller
        As in `plot_witness`.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.calibration_test(np.full(90, 0.5), np.arange(90) % 2, by=np.arange(90) % 3)
    >>> type(pc.plot_groups(result)).__name__
    'PlotCollection'
    """
    if not isinstance(result, CredalResult) or not is_stacked(result.dataset):
        raise InputError("result has no groups. Pass what a test returned with by=.")
    dataset, by = result.dataset, result.dataset.attrs["by"]
    canvas = Canvas(dataset, backend, labeller)
    (pane,) = canvas.panes(["groups"], SIZE, "Groups above the line are rejected.")

    def height(name: str) -> Any:
        return -np.log10(np.maximum(dataset[name].values, 10.0**-MAX_DECADES))

    at, heights, level = (
        np.arange(dataset.sizes[by]),
        height("adjusted_p_value"),
        -np.log10(dataset.attrs["alpha"]),
    )
    tested, conclusive, rejected = (dataset[n].values for n in ("testable", "conclusive", "reject"))
    span, size = (-0.7, len(at) - 0.3), 36 if len(at) <= 100 else 12
    pane.line(span, [level] * 2, f"alpha = {dataset.attrs['alpha']:g}", color=GREY, width=1)
    for chosen, key, colour, marker in (
        (conclusive & rejected, "rejected", ACCENT, "C0"),
        (conclusive & ~rejected, "not rejected", MAIN, "C0"),
        (tested & ~conclusive, "inconclusive", INK, "C2"),
    ):
        pane.points(at[chosen], heights[chosen], key, color=colour, marker=marker, size=size)
    pane.points(
        at[~tested], 0 * at[~tested], "too small to test", color=GREY, marker="|", width=1.5
    )
    if tests_the_average(dataset):
        even = height("even_adjusted_p_value")
        pane.points(at[tested], even[tested], "the average", marker="+", width=1.2, size=1.6 * size)
        heights = np.fmax(heights, even)
    top = max(np.nanmax(heights), level) + 0.5
    pane.frame(span, (-0.15, top), canvas.variable(group_noun(by)), "adjusted p-value")
    decades = np.arange(int(top) + 1)
    pane.ticks("y", decades, [f"{10.0**-k:g}" for k in decades.tolist()])
    marked = at[:: -(-len(at) // MAX_TICKS)].tolist()
    texts = [canvas.label(by, place) for place in marked]
    pane.ticks("x", marked, texts, rotation=90 * (max(map(len, texts)) * len(texts) > 90))
    if len(marked) < len(at):
        named = rejecting(dataset)[:MAX_LINES]
        pane.names(at[named], heights[named], [canvas.label(by, place) for place in named.tolist()])
    return canvas.finish()
