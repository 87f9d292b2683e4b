"""Where the data and the nearest mixture differ."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.reporting.plots.canvas import ONE_MIXTURE, Canvas, need_values, one_test, shorten
from pymc_credal.reporting.plots.pane import ACCENT, GREY, MAIN, Pane, bulk, padded
from pymc_credal.reporting.plots.pictures import SIZE, band_key, draw_picture
from pymc_credal.results.result import CredalResult

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

N_NAMED = 3
MAX_POINTS = 2_000
MAX_LEVELS = 24


def plot_witness(
    result: CredalResult, *, group: Any = None, backend: str | None = None, labeller: Any = None
) -> "PlotCollection":
    """Plot each finding, then the data less the nearest mixture along each outcome and covariate.

    A model check's findings come first, the most specific leading. A discrete outcome is shown
    by its counts, and a right-censored one by its Kaplan-Meier curve. Along another outcome the
    curve is a difference of densities; along a covariate it is the smoothed residual. The band is
    pointwise, so a true null leaves it here and there. The observations that add most to the
    distance are named. With many outcomes or covariates, the most telling are shown.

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
    need_values(dataset, "witness", "plot_witness")
    canvas = Canvas(dataset, backend, labeller)
    shares = dataset["contribution"].values
    worst = [int(i) for i in np.argsort(-shares, kind="stable")[:N_NAMED] if shares[i] > 0]
    pictures = dataset["picture"].values.tolist() if "picture" in dataset.dims else []
    panels = [p for p in dataset["panel"].values.tolist() if not _is_pictured(dataset, p, pictures)]
    panes = canvas.panes([*pictures, *panels], SIZE, _caption(dataset))
    for name, pane in zip(pictures, panes, strict=False):
        draw_picture(canvas, pane, dataset.sel(picture=name))
    for name, pane in zip(panels, panes[len(pictures) :], strict=True):
        _draw(canvas, pane, dataset.sel(panel=name), worst)
    return canvas.finish()


def _is_pictured(dataset: xr.Dataset, panel: str, pictures: list[str]) -> bool:
    """Whether a picture shows the same, or the counts of the category that the panel is for."""
    is_outcome = dataset["witness_outcome"].sel(panel=panel) == ""
    return any(panel == name or (is_outcome and panel.startswith(f"{name}=")) for name in pictures)


def _is_discrete(dataset: xr.Dataset, outcome: str) -> bool:
    values = dataset["observation_x"].values[dataset["panel"].values == outcome]
    return bool(values.size and (values == values.round()).all())


def _caption(dataset: xr.Dataset) -> str:
    if "observation_source" not in dataset:
        model = "the model" if dataset.sizes["vertex"] == 1 else "the nearest mixture"
        caption = f"The data against {model}: above the band, it expects too little."
        return f"{caption} {ONE_MIXTURE}" if dataset.attrs["method"] == "adaptive" else caption
    source = shorten(dataset["observation_source"].item())
    if dataset.attrs["test"] == "plausibility":
        return f"The first set's nearest mixture less the second's. The marks are rows of {source}."
    if "tested_vertex" in dataset.dims:
        return f"The most significant vertex, {source}, less its nearest mixture."
    return "The sample less the nearest mixture: above 0, the mixture has too few points."


def _draw(canvas: Canvas, pane: Pane, panel: xr.Dataset, worst: list[int]) -> None:
    kept = np.isfinite(panel["witness_at"].values)
    at, witness, lower, upper, levels = (
        panel[f"witness{part}"].values[kept] for part in ("_at", "", "_lower", "_upper", "_level")
    )
    x, y = panel["observation_x"].values, panel["observation_y"].values
    xlabel, ylabel = _axis_labels(canvas, panel)
    band = band_key(panel)
    discrete = bool((levels != "").any())
    if discrete and levels.tolist() != [f"{value:g}" for value in at]:
        reach = np.abs(witness) / np.maximum(upper - lower, 1e-300)
        chosen = np.sort(np.argsort(-reach, kind="stable")[:MAX_LEVELS])
        xlabel += f" (the {MAX_LEVELS} levels that differ most)" * (len(at) > MAX_LEVELS)
        at, witness, lower, upper, levels = (v[chosen] for v in (at, witness, lower, upper, levels))
        x = np.where(np.isin(x, at), np.searchsorted(at, x), np.nan)
        at = np.arange(len(at))
        names = [canvas.escape(shorten(level, 16)) for level in levels]
        crowded = max(map(len, names)) * len(names) > 40
        pane.ticks("x", at, names, rotation=90 * crowded)
    elif discrete and np.ptp(at) <= 12 and (at == at.round()).all():
        pane.ticks("x", at, levels.tolist())
    xspan = padded(at, max(0.5 / len(at), 0.04))
    # The residuals of a discrete outcome fall in stripes, which would only squash the band.
    rug = not np.isfinite(y).any() or _is_discrete(canvas.dataset, panel["witness_outcome"].item())
    y = np.full(len(x), np.nan) if rug else y
    yspan = padded(np.r_[0, witness, lower, upper, bulk(y)], 0.12)
    if rug:
        y = np.full(len(x), yspan[0])
        yspan = yspan[0] - 0.04 * np.ptp(yspan), yspan[1]

    pane.line(xspan, [0, 0], color=GREY, width=0.8)
    shown = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(x + y)))[:MAX_POINTS]
    if rug:
        pane.points(x[shown], y[shown], marker="|", color=GREY, width=0.7, size=40)
    else:
        pane.points(x[shown], y[shown], "observations", color=GREY, alpha=0.55, size=11)
    if discrete:
        pane.segments((at, at), (lower, upper), band, color=MAIN, alpha=0.35, width=9)
        pane.points(at, witness, "difference at a level")
    else:
        pane.band(at, lower, upper, band)
        pane.line(at, witness, "smoothed difference")
    # Probabilities have a known scale, on which rounding can be told from a difference.
    slack = 1e-12 * (ylabel == "probability difference")
    outside = (witness < lower - slack) | (witness > upper + slack)
    size = 36 if discrete else 16
    pane.points(at[outside], witness[outside], "outside the band", color=ACCENT, size=size)
    pane.frame(xspan, yspan, xlabel, ylabel)
    _name_worst(canvas, pane, x, y, [i for i in worst if np.isfinite(x[i] + y[i])])


def _axis_labels(canvas: Canvas, panel: xr.Dataset) -> tuple[str, str]:
    name, quantity, outcome = (
        str(panel[f"witness_{field}"].item()) for field in ("variable", "quantity", "outcome")
    )
    if not outcome:
        return canvas.variable(name), quantity
    ylabel = canvas.variable(outcome)
    return canvas.variable(name), quantity + (" of\n" if len(ylabel) > 14 else " of ") + ylabel


def _name_worst(canvas: Canvas, pane: Pane, x: Array, y: Array, worst: list[int]) -> None:
    points = np.c_[x[worst], y[worst]]
    margin = 0.02 * np.ptp(pane.spans, axis=1)
    inside = np.clip(points, pane.spans[:, 0] + margin, pane.spans[:, 1] - margin)
    texts = [
        canvas.label("observation", index)
        + "".join(f" (off the axis, at {v:.3g})" for v in p[p != q])
        for index, p, q in zip(worst, points, inside, strict=True)
    ]
    pane.points(inside[:, 0], inside[:, 1], "largest contributions", marker="C2", size=28)
    pane.names(inside[:, 0], inside[:, 1], texts)
