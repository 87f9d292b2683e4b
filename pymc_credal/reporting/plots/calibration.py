"""Reliability diagrams, class frequencies and the simplex."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.forecasts.reliability import PARTS
from pymc_credal.errors import InputError
from pymc_credal.reporting.plots.canvas import Canvas, one_test, shorten
from pymc_credal.reporting.plots.pane import ACCENT, GREY, MAIN, Pane, padded
from pymc_credal.results.result import CredalResult
from pymc_credal.results.words.shared import confidence

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

MAX_CLASSES = 12
FEW = 10  # cases, below which a frequency says little
CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
CREDAL = "credal band: the set's range"
#: Differences to mark on an axis, in the order in which they are kept if they crowd.
TICKS = [0, *(s * d * 10.0**-k for d in (1, 5, 2) for k in range(7) for s in (1, -1))]


def plot_calibration(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot observed frequencies against predicted probabilities, with the credal band.

    A classifier gets a reliability diagram; the difference from the diagonal for the top label and
    up to three classes; each class's overall frequency; and, with three classes, the simplex. A
    regression gets the share of outcomes below each predicted quantile. Both get the difference
    along the two covariates, or a regression's fitted value, that the verdict would name first.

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
    if dataset.attrs["job"] != "forecasts":
        raise InputError(
            f"result comes from the {dataset.attrs['test']}, which has no predicted probabilities. "
            "Pass a result of calibration_test, or use plot_witness."
        )
    # Under by=, a group is padded with the curves of the others.
    dataset = dataset.dropna("curve", how="all", subset=["reliability_count"])
    canvas = Canvas(dataset, backend, labeller)
    own = f" (p = {float(dataset['weights_p_value']):.3g})" if "weights_p_value" in dataset else ""
    caption = f"Predictions are those of the returned weights{own}."
    if dataset.attrs["method"] == "adaptive":
        caption = "Predictions are those of one mixture; the null allows the whole credal band."
    caption += " Ranges are pointwise, and long ones are cut off."
    drawings = dict(_drawings(canvas))
    panes = canvas.panes(list(drawings), (3.9, 3.5), caption)
    for pane, draw in zip(panes, drawings.values(), strict=True):
        draw(pane)
    return canvas.finish()


def _drawings(canvas: Canvas) -> Iterator[tuple[str, Callable[[Pane], None]]]:
    """Each pane's name, and what draws it."""
    dataset, n_classes = canvas.dataset, canvas.dataset.sizes.get("class", 0)
    curves = [dataset.isel(curve=index) for index in range(dataset.sizes["curve"])]
    # Of two classes, the second's own curve is the usual one.
    curves = curves[::-1] if n_classes == 2 else curves
    names = [str(curve["curve"].item()) for curve in curves]
    yield names[0], partial(_reliability, curves[0], _event_title(canvas, names[0]))
    for name, curve in zip(names, curves, strict=True):
        key = f"{name}, difference" if name == names[0] else name
        yield key, partial(_difference, curve, _event_title(canvas, name))
    for index, name in enumerate(np.ravel(dataset.get("along_covariate", []))):
        yield f"along {name}", partial(_along, canvas, dataset.isel(along=index))
    if n_classes > 2:
        yield "classes", partial(_classes, canvas)
    if n_classes == 3:
        yield "simplex", partial(_simplex, canvas)


def _event_title(canvas: Canvas, name: str) -> str:
    classes = [f"class {one}" for one in np.ravel(canvas.dataset.get("class", []))]
    return f"class {canvas.label('class', classes.index(name))}" if name in classes else name


def _rates(dataset: xr.Dataset, prefix: str) -> Array:
    """(part, bin), less the counts. A null that allows the credal band adds noise to all of it."""
    rates = np.array([dataset[f"{prefix}_{part}"].values for part in PARTS[1:]])
    if _allows_band(dataset):
        rates[2:4] = np.clip(
            rates[4:] + np.abs(rates[2:4] - rates[0]).max(axis=0) * [[-1], [1]], 0, 1
        )
    return rates


def _allows_band(dataset: xr.Dataset) -> bool:
    """The band of an average of quantiles is the room that ties leave."""
    return bool(dataset.attrs["method"] == "adaptive" or dataset.attrs["kind"] == "quantile")


def _null_key(dataset: xr.Dataset) -> str:
    return f"{confidence(dataset)} null range"


def _filled(dataset: xr.Dataset, prefix: str) -> tuple[Array, Array]:
    """The counts and the (part, bin) rates of the bins that hold any cases."""
    counts = dataset[f"{prefix}_count"].values
    return counts[counts > 0], _rates(dataset, prefix)[:, counts > 0]


def _marks(pane: Pane, dataset: xr.Dataset, x: Array, rates: Array, counts: Array) -> None:
    """Observed rates in their null ranges."""
    _, seen, lower, upper, *_ = rates
    many = counts >= FEW
    pane.segments((x, x), (lower, upper), _null_key(dataset), width=1)
    pane.points(x[many], seen[many], "observed", color=ACCENT, size=36)
    key = f"observed, in under {FEW} cases"
    pane.points(x[~many], seen[~many], key, color=GREY, marker="C2", size=16)


def _band(pane: Pane, x: Array, rates: Array) -> None:
    if (rates[5] > rates[4] + 1e-9).any():
        pane.segments((x, x), tuple(rates[4:]), CREDAL, color=MAIN, alpha=0.25, width=9)


def _in_view(rates: Array, counts: Array) -> Array:
    """The values that set an axis: small bins' ranges, and a wide credal band, would dwarf all."""
    return np.append(rates[:2], rates[2:4, counts >= min(FEW, counts.max())])


def _reliability(curve: xr.Dataset, title: str, pane: Pane) -> None:
    counts, rates = _filled(curve, "reliability")
    # Rare events fill only a corner of the unit square.
    top = min(1.2 * _in_view(rates, counts).max(), 1) or 1
    pane.line([0, top], [0, top], color=GREY, width=0.8)
    _band(pane, rates[0], rates)
    _marks(pane, curve, rates[0], rates, counts)
    span = -0.03 * top, 1.03 * top
    pane.frame(span, span, "predicted probability", "observed frequency", title)


def _difference(curve: xr.Dataset, title: str, pane: Pane) -> None:
    """The distance from the diagonal. Bins stand evenly apart, however they crowd."""
    counts, rates = _filled(curve, "reliability")
    x = np.arange(len(counts))
    _departures(pane, curve, x, rates, counts, "predicted probability", title)
    shown = x[:: -(-len(x) // 12)]
    pane.ticks("x", shown, [_chance_text(one) for one in rates[0, shown]], rotation=45)


def _chance_text(chance: float) -> str:
    """Two digits of the distance from 0 or from 1, whichever is nearer."""
    gap = float(f"{min(chance, 1 - chance):.2g}")
    return f"{round(gap if chance <= 0.5 else 1 - gap, 4):g}"


def _along(canvas: Canvas, along: xr.Dataset, pane: Pane) -> None:
    counts, rates = _filled(along, "along")
    filled = along["along_count"].values > 0
    x, levels = along["along_value"].values[filled], along["along_level"].values[filled]
    title = _event_title(canvas, str(along["along_event"].item()))
    name = canvas.variable(str(along["along_covariate"].item()))
    if not np.isnan(x).any():
        _departures(pane, along, x, rates, counts, name, title)
        return
    if counts.sum() < canvas.dataset.sizes["observation"]:
        title += f": the {len(counts)} worst levels"
    _departures(pane, along, np.arange(len(x)), rates, counts, name, title)
    texts = [canvas.escape(shorten(str(level), 14)) for level in levels]
    pane.ticks("x", range(len(x)), texts, rotation=45 * (sum(map(len, texts)) > 30))


def _departures(
    pane: Pane, dataset: xr.Dataset, x: Array, rates: Array, counts: Array, xlabel: str, title: str
) -> None:
    """Observed less predicted rates, under each bin's count."""
    # The scale is linear up to a typical null range and logarithmic beyond, so that the small
    # errors of rare events show beside the large ones of other bins.
    knee = np.median(rates[3] - rates[2]) or 1
    heights = np.arcsinh((rates - rates[0]) / knee)
    span, (low, high) = padded(x, 0.08), padded(_in_view(heights, counts))
    pane.line(span, [0, 0], color=GREY, width=0.8)
    if _allows_band(dataset):  # Otherwise it would pass for the room that the null leaves.
        _band(pane, x, heights.clip(low, high))
    _marks(pane, dataset, x, heights.clip(low, high), counts)
    ticks: dict[float, float] = {}
    for value, at in zip(TICKS, np.arcsinh(np.array(TICKS) / knee), strict=True):
        if low <= at <= high and all(
            abs(at - other) > (high - low) / 9 for other in ticks.values()
        ):
            ticks[value] = at
    if counts.sum() <= dataset.sizes["observation"]:  # Quantiles are not bins: each has all cases.
        line = 0.06 * (high - low)
        for index, (at, count) in enumerate(zip(x, counts, strict=True)):
            pane.text(at, high + line * (0.6 + index % 2), f"{count:,.0f}", color=GREY)
        high, title = high + 2.3 * line, f"{title}, with counts"
    pane.ticks("y", sorted(ticks.values()), [f"{value:g}" for value in sorted(ticks)])
    pane.frame(span, (low, high), xlabel, "observed less predicted", title)


def _classes(canvas: Canvas, pane: Pane) -> None:
    rates = _rates(canvas.dataset, "class")
    rates -= rates[0].copy()
    surprise = np.abs(rates[1]) / (rates[3] - rates[2] + 1 / canvas.dataset.sizes["observation"])
    shown = np.argsort(-surprise, kind="stable")[:MAX_CLASSES]
    rows, (_, seen, lower, upper, least, most) = np.arange(len(shown))[::-1], rates[:, shown]
    span = -0.7, len(shown) - 0.3
    pane.line([0, 0], span, color=GREY, width=0.8)
    if _allows_band(canvas.dataset):
        pane.segments((least, most), (rows, rows), CREDAL, color=MAIN, alpha=0.25, width=10)
    pane.segments((lower, upper), (rows, rows), _null_key(canvas.dataset), width=1)
    pane.points(seen, rows, "observed", color=ACCENT, size=36)
    title = "by class"
    if len(surprise) > MAX_CLASSES:
        title = f"the {MAX_CLASSES} worst of {len(surprise):,} classes\n(some stray by chance)"
    pane.frame(
        padded(rates[:4, shown].ravel()), span, "observed less predicted frequency", title=title
    )
    pane.ticks("y", rows, [canvas.label("class", index) for index in shown.tolist()])


def _simplex(canvas: Canvas, pane: Pane) -> None:
    cells = canvas.dataset.isel(cell=canvas.dataset["simplex_count"].values >= FEW)
    outline = CORNERS[[0, 1, 2, 0]]
    pane.line(outline[:, 0], outline[:, 1], color=GREY, width=0.8)
    has_members = canvas.dataset.attrs["kind"] != "interval"
    for members in cells["simplex_members"].values if has_members else ():
        pane.hull(members @ CORNERS)
    start, end = (cells[f"simplex_{part}"].values @ CORNERS for part in ("predicted", "observed"))
    pane.segments((start[:, 0], end[:, 0]), (start[:, 1], end[:, 1]), color=GREY, width=1)
    key = "predicted" + ", in the members' hull" * has_members
    pane.points(start[:, 0], start[:, 1], key, color=MAIN, size=12)
    pane.points(end[:, 0], end[:, 1], "observed", color=ACCENT, size=36)
    pane.frame((-0.05, 1.05), (-0.17, 0.98), title=f"simplex: cells of {FEW} or more cases")
    names = [canvas.label("class", index) for index in range(3)]
    pane.text(0, -0.05, names[0], align="left")
    pane.text(1, -0.05 - 0.07 * (len(names[0] + names[1]) > 32), names[1], align="right")
    pane.text(0.5, 0.92, names[2])
    pane.equal_aspect()
    pane.draw.remove_axis(pane.target, axis="both")
