"""A forest plot of the estimates, as fitted and allowing for the misfit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.arguments import as_names
from pymc_credal.errors import InputError, listing
from pymc_credal.reporting.estimates import need_estimates, untold
from pymc_credal.reporting.plots.canvas import Canvas, one_test
from pymc_credal.reporting.plots.pane import ACCENT, GREY, INK, MAIN, Pane, padded
from pymc_credal.results.result import CredalResult
from pymc_credal.results.words.shared import confidence
from pymc_credal.wording import rounded

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

WIDTH, ROW = 9, 0.46  # in inches
MAX_SHOWN = 50
APART = 0.15  # of a row, between its two intervals
FOR_TEXT = 0.4  # the room for the numbers, over that for the intervals
MARKERS = "C2", "C3", "C1", "C4"  # of the findings


def plot_estimates(
    result: CredalResult,
    *,
    estimates: str | Sequence[str] | None = None,
    group: Any = None,
    backend: str | None = None,
    labeller: Any = None,
) -> "PlotCollection":
    """Plot each estimate's interval as fitted, and its credal interval.

    The axis counts posterior sds, so that estimates in any units can share it. The numbers at the
    right are in their own units.

    Parameters
    ----------
    result : CredalResult
        Of `check_model`, on a fit with a posterior.
    estimates : str or list, optional
        Labels such as ``"b[age]"``, or whole variables. By default the first 50.
    group, backend, labeller
        As in `plot_witness`.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import pymc_credal as pc
    >>> rng, dims = np.random.default_rng(0), ("chain", "draw", "obs")
    >>> y = rng.normal(0, 2, 50)
    >>> mu = rng.normal(y.mean(), 50**-0.5, (1, 400, 1))
    >>> fit = xr.DataTree.from_dict({
    ...     "posterior": xr.Dataset({"mu": (dims[:2], mu[..., 0])}),
    ...     "posterior_predictive": xr.Dataset({"y": (dims, rng.normal(mu, 1, (1, 400, 50)))}),
    ...     "log_likelihood": xr.Dataset({"y": (dims, -((y - mu) ** 2) / 2)}),
    ...     "observed_data": xr.Dataset({"y": ("obs", y)}),
    ... })
    >>> type(pc.plot_estimates(pc.check_model(fit, random_seed=1))).__name__
    'PlotCollection'
    """
    dataset = one_test(result, group)
    need_estimates(dataset, "result")
    dataset = dataset.isel(estimate=_chosen(dataset["estimate"].values.tolist(), estimates))
    canvas, count = Canvas(dataset, backend, labeller), dataset.sizes["estimate"]
    caption = f"{confidence(dataset)} intervals"
    if dataset.sizes["vertex"] > 1:
        caption += f" of {dataset['estimate_vertex'].item()}"
    is_open = np.array([bool(one) for one in untold(dataset)])
    caption += "." + " A star marks one that cannot allow for all findings." * bool(is_open.any())
    (pane,) = canvas.panes(["estimates"], (WIDTH, 0.9 + ROW * count), caption)

    def standard(values: Any) -> xr.DataArray:
        distance: xr.DataArray = (values - dataset["estimate_mean"]) / dataset["estimate_sd"]
        return distance

    fitted, credal, mended = (
        standard(dataset[f"estimate_{name}"])
        for name in ("posterior_interval", "interval", "mended")
    )
    at = np.arange(count, dtype=float)
    low, high = padded(np.r_[np.ravel(fitted), np.ravel(credal), np.ravel(mended)], 0.08)
    _intervals(pane, fitted, at - APART, "as fitted", color=GREY, width=4)
    pane.points(0 * at, at - APART, color=INK, size=22)
    _intervals(pane, credal, at + APART, "allowing for the misfit", color=MAIN, width=4)
    for rival in standard(dataset["estimate_rival_interval"]):
        _intervals(pane, rival, at + 2.2 * APART, "a rival model", color=MAIN, width=1.2)
    for number, (places, marker) in enumerate(zip(mended.values, MARKERS, strict=False), 1):
        told = np.isfinite(places)
        style = {"color": ACCENT, "marker": marker, "size": 60, "width": 1.5}
        pane.points(places[told], at[told] + APART, f"after mending {number}", **style)
    zeros = standard(0).values
    near = (low < zeros) & (zeros < high)
    ends = at[near] - 2.6 * APART, at[near] + 2.6 * APART
    pane.segments((zeros[near], zeros[near]), ends, "zero", color=INK, width=1)
    for place, star in zip(range(count), is_open, strict=True):
        pane.text(high, place, _numbers(dataset.isel(estimate=place)) + " *" * bool(star), "left")
    span = low, high + FOR_TEXT * (high - low)
    pane.frame(span, (count - 0.4, -0.6), "posterior sds from the posterior mean")
    ticks = _ticks(low, high)
    pane.ticks("x", ticks, [f"{tick:g}" for tick in ticks])
    pane.ticks("y", at, [canvas.variable(name) for name in dataset["estimate"].values.tolist()])
    return canvas.finish()


def _chosen(labels: list[str], estimates: Any) -> list[int]:
    if estimates is None:
        return list(range(len(labels)))[:MAX_SHOWN]
    places: list[int] = []
    for name in as_names(estimates) or [""]:
        own = [i for i, label in enumerate(labels) if label == name or label.startswith(f"{name}[")]
        if not own:
            raise InputError(
                f'estimates has "{name}", but the result has: {listing(labels)}. Choose among '
                "those, or name it in check_model(estimates=...)."
            )
        places += own
    return list(dict.fromkeys(places))


def _intervals(pane: Pane, ends: xr.DataArray, at: Any, key: str, **style: Any) -> None:
    known = np.isfinite(ends.values).all(axis=1)
    pane.segments(ends.values[known].T, (at[known], at[known]), key, **style)


def _numbers(one: xr.Dataset) -> str:
    low, high = one["estimate_interval"].values
    if np.isnan(low):
        return f"{rounded(one['estimate_mean'].values, 4 * float(one['estimate_sd']))} (?)"
    mean, low, high = (
        rounded(v, (high - low) / 2) for v in (one["estimate_mean"].values, low, high)
    )
    return f"{mean} ({low} to {high})"


def _ticks(low: float, high: float) -> list[float]:
    """Only under the intervals, and not under the numbers."""
    steps = np.outer(10.0 ** np.arange(-1, 16), [1, 2, 5]).ravel()
    step = steps[min(int(np.searchsorted(steps, (high - low) / 9)), len(steps) - 1)]
    return [float(k * step) + 0.0 for k in np.arange(np.ceil(low / step), high / step)]
