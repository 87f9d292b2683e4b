"""The band between a credal set's lower and upper CDFs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_credal.reporting.plots.canvas import ONE_MIXTURE, Canvas, need_values, one_test
from pymc_credal.reporting.plots.pane import ACCENT, MAIN, padded
from pymc_credal.results.result import CredalResult

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


def plot_credal(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot each side's band of CDFs, and the nearest mixture, for each column.

    Every mixture lies inside its set's band, but a curve inside the band need not be a mixture.
    The curves are those of the samples, and show no sampling error. With many columns, the six
    that differ most are shown.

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
    >>> type(pc.plot_credal(result)).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    need_values(dataset, "cdf_at", "plot_credal")
    canvas = Canvas(dataset, backend, labeller)
    caption = "One column at a time, with no allowance for sampling error."
    if "observation_source" not in dataset:
        caption = "Pooled over observations, so misfit along a covariate may not show."
    caption += f" {ONE_MIXTURE}" * (dataset.attrs["method"] == "adaptive")
    columns = dataset["column"].values.tolist()
    for index, pane in enumerate(canvas.panes(columns, (4.2, 3.4), caption)):
        column = dataset.isel(column=index)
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
        pane.frame(
            padded(at), (-0.03, 1.03), canvas.variable(columns[index]), "cumulative probability"
        )
    return canvas.finish()


def _keys(canvas: Canvas, index: int) -> tuple[str | None, str]:
    """What a side's band, if it has one, and its curve are called."""
    dataset = canvas.dataset
    side, sources = dataset["side"].values[index], dataset["source"].values.tolist()
    own = np.flatnonzero(dataset["source_side"].values == side)
    name = str(side).replace("_", " ")
    if len(own) == 1:
        lone = canvas.label("source", int(own[0]))
        names_its_side = (
            sources[own[0]] == side or sources != dataset["source_name"].values.tolist()
        )
        return None, lone if names_its_side else f"{name}: {lone}"
    band = f"{name}: lower to upper CDF"
    if "tested_vertex" in dataset.dims:
        tested = sources.index(dataset["observation_source"].item())
        if tested in own:
            return band, f"most significant: {canvas.label('source', tested)}"
    return band, f"{name}: nearest mixture"
