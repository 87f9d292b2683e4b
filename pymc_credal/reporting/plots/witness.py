"""Where the data and the nearest mixture differ."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.diagnostics.pictures import largest_rows
from pymc_credal.reporting.plots.bars import draw_bars
from pymc_credal.reporting.plots.canvas import ONE_MIXTURE, Canvas, need_values, one_test, shorten
from pymc_credal.reporting.plots.pictures import SIZE, draw_picture
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import tests_each_vertex

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


def plot_witness(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot each finding, then the data less the nearest mixture along each outcome and covariate.

    A model check's findings come first, in the verdict's order. A discrete outcome is shown
    by its counts, and a right-censored one by its Kaplan-Meier curve. Along another outcome the
    curve is a difference of densities; along a covariate it is the smoothed residual. The band is
    pointwise, so a true null leaves it here and there. The observations that add most to the
    distance are named. With many outcomes or covariates, the most telling are shown. In a test of
    samples the columns at fault come first, and a class column is drawn as bars.

    Parameters
    ----------
    result : CredalResult
        What a test returned.
    group : label, optional
        The group to show, if the test was run with ``by=``.
    backend : {"matplotlib", "plotly", "bokeh"}, optional
        By default ArviZ's ``rcParams["plot.backend"]``.
    labeller : labeller, optional
        One of ``arviz_base.labels``, to rename variables and labels.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.specification_test(np.arange(40), {"a": np.arange(30), "b": np.arange(9)})
    >>> type(pc.plot_witness(result)).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    need_values(dataset, "plot_witness")
    canvas = Canvas(dataset, backend, labeller)
    pictures = [dataset.isel(picture=index) for index in range(dataset.sizes["picture"])]
    found = [one["picture_name"].item() for one in pictures if not one["picture_is_witness"]]
    shown = [one for one in pictures if not _repeats(one, found)]
    panes = canvas.panes([one["picture_name"].item() for one in shown], SIZE, _caption(dataset))
    named = largest_rows(dataset["contribution"].values).tolist()
    for pane, picture in zip(panes, shown, strict=True):
        if picture["picture_kind"] == "bars":
            draw_bars(canvas, pane, picture)
            continue
        if _is_discrete(dataset, picture["picture_outcome"].item()):
            # Its residuals fall in stripes, which would only squash the band.
            picture = picture.assign(picture_dot_y=np.nan * picture["picture_dot_y"])
        draw_picture(canvas, pane, picture, named)
    return canvas.finish()


def _repeats(picture: xr.Dataset, found: list[str]) -> bool:
    """Whether it is a witness of what another picture shows, or of a category that one counts."""
    own, is_of_outcome = picture["picture_name"].item(), picture["picture_outcome"] == ""
    is_shown = any(own == name or (is_of_outcome and own.startswith(f"{name}=")) for name in found)
    return is_shown and bool(picture["picture_is_witness"])


def _is_discrete(dataset: xr.Dataset, outcome: str) -> bool:
    is_own = dataset["picture_is_witness"] & (dataset["picture_name"] == outcome)
    values = dataset["picture_dot_x"].values[is_own.values]
    values = values[np.isfinite(values)]
    return bool(values.size and (values == values.round()).all())


def _caption(dataset: xr.Dataset) -> str:
    if dataset.attrs["job"] != "samples":
        model = "the model" if dataset.sizes["vertex"] == 1 else "the nearest mixture"
        caption = f"The data against {model}: above the band, it expects too little."
        return f"{caption} {ONE_MIXTURE}" if dataset.attrs["method"] == "adaptive" else caption
    if (dataset["picture_kind"] == "bars").all():
        return "Each level's share of the rows, beside its share in the nearest mixture."
    source = shorten(dataset["observation_source"].item())
    if dataset.attrs["test"] == "plausibility":
        return f"The first set's nearest mixture less the second's. The marks are rows of {source}."
    if tests_each_vertex(dataset):
        return f"The most significant vertex, {source}, less its nearest mixture."
    return "The sample less the nearest mixture: above 0, the mixture has too few points."
