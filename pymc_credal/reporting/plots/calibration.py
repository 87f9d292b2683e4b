"""Reliability diagrams, class frequencies and the simplex."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError
from pymc_credal.reporting.plots.canvas import Canvas, one_test
from pymc_credal.reporting.plots.pane import ACCENT, GREY, MAIN, Pane, padded
from pymc_credal.results.result import CredalResult

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

MAX_CLASSES = 12
FEW = 10  # cases, below which a frequency says little and the normal band is rough
CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
PARTS = ("predicted", "observed", "null_lower", "null_upper", "credal_lower", "credal_upper")
CREDAL = "credal band: the members' range"


def plot_calibration(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot observed frequencies against predicted probabilities, with the credal band.

    A classifier gets reliability diagrams for the top label and up to three classes, each
    class's overall frequency and, with three classes, the simplex. A regression gets the share
    of outcomes below each predicted quantile.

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
    >>> members = {"a": np.tile([0.05, 0.95], (90, 1)), "b": np.tile([0.1, 0.9], (90, 1))}
    >>> result = pc.calibration_test(members, np.arange(90) % 2, random_seed=1)
    >>> type(pc.plot_calibration(result)).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    if "curve" not in dataset.dims:
        raise InputError(
            f"result comes from the {dataset.attrs['test']}, which has no predicted probabilities. "
            "Pass a result of calibration_test, or use plot_witness."
        )
    canvas = Canvas(dataset, backend, labeller)
    curves, n_classes = dataset["curve"].values.tolist(), dataset.sizes.get("class", 0)
    names = curves + ["classes"] * (n_classes > 2) + ["simplex"] * (n_classes == 3)
    caption = "Predictions are those of the nearest mixture. Null ranges are pointwise."
    if dataset.attrs["method"] == "adaptive":
        caption = "Predictions are those of one mixture; the null allows the whole credal band."
    panes = canvas.panes(names, (3.9, 3.7), caption)
    for index, name in enumerate(curves):
        place = int(dataset["curve_class"][index]) if n_classes else -1
        title = canvas.escape(name) if place < 0 else f"class {canvas.label('class', place)}"
        _reliability(panes[index], dataset.isel(curve=index), title)
    if n_classes > 2:
        _classes(canvas, panes[len(curves)])
    if n_classes == 3:
        _simplex(canvas, panes[-1])
    return canvas.finish()


def _rates(dataset: xr.Dataset, prefix: str) -> Array:
    """(part, bin). Under the adaptive null, noise is added to the whole credal band."""
    rates = np.array([dataset[f"{prefix}_{part}"].values for part in PARTS])
    if dataset.attrs["method"] == "adaptive":
        margin = np.maximum(rates[0] - rates[2], rates[3] - rates[0])
        rates[2:4] = np.clip([rates[4] - margin, rates[5] + margin], 0, 1)
    return rates


def _null_key(dataset: xr.Dataset) -> str:
    return f"{100 * (1 - dataset.attrs['alpha']):g}% null range"


def _reliability(pane: Pane, curve: xr.Dataset, title: str) -> None:
    counts = curve["reliability_count"].values
    x, seen, lower, upper, least, most = _rates(curve, "reliability")[:, counts > 0]
    many = counts[counts > 0] >= FEW
    pane.line([0, 1], [0, 1], color=GREY, width=0.8)
    if len(x) > 1:
        pane.band(x, least, most, CREDAL)
    else:
        pane.segments((x, x), (least, most), CREDAL, color=MAIN, alpha=0.25, width=12)
    pane.segments((x[many], x[many]), (lower[many], upper[many]), _null_key(curve), width=1)
    pane.points(x[many], seen[many], "observed", color=ACCENT, size=36)
    key = f"observed, in under {FEW} cases"
    pane.points(x[~many], seen[~many], key, color=GREY, marker="C2", size=16)
    pane.frame((-0.03, 1.03), (-0.03, 1.03), "predicted probability", "observed frequency", title)


def _classes(canvas: Canvas, pane: Pane) -> None:
    rates = _rates(canvas.dataset, "class")
    rates -= rates[0].copy()
    surprise = np.abs(rates[1]) / (rates[3] - rates[2] + 1 / canvas.dataset.sizes["observation"])
    shown = np.argsort(-surprise, kind="stable")[:MAX_CLASSES]
    rows, (_, seen, lower, upper, least, most) = np.arange(len(shown))[::-1], rates[:, shown]
    span = -0.7, len(shown) - 0.3
    pane.line([0, 0], span, color=GREY, width=0.8)
    pane.segments((least, most), (rows, rows), CREDAL, color=MAIN, alpha=0.25, width=10)
    pane.segments((lower, upper), (rows, rows), _null_key(canvas.dataset), width=1)
    pane.points(seen, rows, "observed", color=ACCENT, size=36)
    title = "by class"
    if len(surprise) > MAX_CLASSES:
        title = f"the {MAX_CLASSES} worst of {len(surprise):,} classes\n(some stray by chance)"
    pane.frame(
        padded(rates[:, shown].ravel()), span, "observed less predicted frequency", title=title
    )
    pane.ticks("y", rows, [canvas.label("class", index) for index in shown.tolist()])


def _simplex(canvas: Canvas, pane: Pane) -> None:
    cells = canvas.dataset.isel(cell=canvas.dataset["simplex_count"].values >= FEW)
    outline = CORNERS[[0, 1, 2, 0]]
    pane.line(outline[:, 0], outline[:, 1], color=GREY, width=0.8)
    for members in cells["simplex_members"].values:
        pane.hull(members @ CORNERS)
    start, end = (cells[f"simplex_{part}"].values @ CORNERS for part in ("predicted", "observed"))
    pane.segments((start[:, 0], end[:, 0]), (start[:, 1], end[:, 1]), color=GREY, width=1)
    pane.points(start[:, 0], start[:, 1], "predicted, in the members' hull", color=MAIN, size=12)
    pane.points(end[:, 0], end[:, 1], "observed", color=ACCENT, size=36)
    pane.frame((-0.05, 1.05), (-0.17, 0.98), title=f"simplex: cells of {FEW} or more cases")
    names = [canvas.label("class", index) for index in range(3)]
    pane.text(0, -0.05, names[0], align="left")
    pane.text(1, -0.05 - 0.07 * (len(names[0] + names[1]) > 32), names[1], align="right")
    pane.text(0.5, 0.92, names[2])
    pane.equal_aspect()
    pane.draw.remove_axis(pane.target, axis="both")
