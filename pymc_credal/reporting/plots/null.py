"""The statistic against its null distribution."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.errors import InputError
from pymc_credal.reporting.plots.canvas import Canvas, one_test
from pymc_credal.reporting.plots.pane import ACCENT, padded
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import compares_values

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

N_BINS = 40


def plot_null(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot the statistic against its replicates under the null.

    A statistic far beyond them all is marked at the edge, with its value. A calibration test by
    bets, as the adaptive one always is, has no replicates, and so no such plot.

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
    >>> type(pc.plot_null(result)).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    null, observed = dataset["null_distribution"].values, float(dataset["statistic"])
    if not null.size:
        raise InputError(
            "result is a calibration test by bets, whose p-value comes from an e-value (its log "
            f"is {observed:.3g}) and not from replicates, so it has no null distribution. Use "
            "plot_calibration."
        )
    reached = np.count_nonzero(null >= observed - 1e-9 * abs(observed))
    caption = f"{reached:,} of {len(null):,} replicates reach the observed value."
    if "by" in dataset.attrs and dataset["min_p_value"] < 1 / (1 + len(null)):
        caption += " They are the first of those that were drawn."
    elif not np.isclose((1 + reached) / (1 + len(null)), float(dataset["p_value"])):
        caption += " The p-value also allows for the other comparisons that were made."
    canvas = Canvas(dataset, backend, labeller)
    (pane,) = canvas.panes(["null"], (7, 3.4), caption)

    # Replicates have a long tail too: the last few may not squeeze the rest into one bin.
    low, bulk = np.quantile(null, [0, 0.99])
    reach = bulk + 2 * (bulk - low) if bulk > low else np.inf
    counts, edges = np.histogram(null, N_BINS, padded([low, min(null.max(), reach)], 0.001))
    beyond = len(null) - counts.sum()
    key = "replicates under the null" + f" ({beyond:,} more lie off the axis)" * bool(beyond)
    pane.band(np.repeat(edges, 2)[1:-1], np.zeros(2 * N_BINS), np.repeat(counts, 2), key, alpha=0.6)
    top, far = 1.15 * counts.max(), observed > reach
    span = padded([edges[0], edges[-1], edges[-1] + 0.3 * np.ptp(edges) if far else observed])
    if far:
        text = f"observed: {observed:.3g},\nfar off the axis  →"
        pane.text(span[1], 0.5 * top, text, align="right")
    else:
        pane.line([observed] * 2, [0, top], f"observed: {observed:.3g}", color=ACCENT, width=2.5)
    pane.frame(span, (0, top), _statistic_name(dataset), "replicates")
    return canvas.finish()


def _statistic_name(dataset: xr.Dataset) -> str:
    has_tolerance = dataset.attrs["tolerance"] and compares_values(dataset)
    if has_tolerance and dataset["statistic"] == dataset["distance"]:
        return "kernel distance (replicates: the tolerance plus its error)"
    if dataset.attrs["method"] == "split":
        return "unbiased MMD²"
    return "strongest evidence over the views (about −log p)"
