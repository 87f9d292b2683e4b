"""What the verdict of a calibration test adds. Results of earlier releases lack some variables."""

import numpy as np
import xarray as xr

from pymc_credal.diagnostics.events import BELOW_CENTRE, INSIDE, TOP_LABEL

#: For each event: the fault if it happens too seldom, and too often, and how to state its rate.
FAULTS = {
    TOP_LABEL: ("is overconfident", "is too timid", "its top label is right"),
    INSIDE: ("is too narrow", "is too wide", "its central interval holds the outcome"),
    BELOW_CENTRE: ("is too low", "is too high", "the outcome is below its central quantile"),
}
SCORES = {
    "log_loss": ("log loss", ".3g"),
    "brier_score": ("Brier score", ".3g"),
    "accuracy": ("accuracy", ".1%"),
    "pinball_loss": ("pinball loss", ".3g"),
}


def calibration_lines(dataset: xr.Dataset) -> list[str]:
    lines, weights = [], dataset["weights"].values
    is_even = "even_p_value" in dataset and np.allclose(weights, weights.mean())
    if dataset["reject"] and "class" in dataset.dims and not is_even:
        lines += _class_lines(dataset)
    lines += _size_lines(dataset) if "widening" in dataset else []
    if "even_p_value" in dataset:
        lines += _even_lines(dataset)
    return lines + (_shipping_lines(dataset, is_even) if "mixture" in dataset.dims else [])


def _size_lines(dataset: xr.Dataset) -> list[str]:
    lines, adaptive = [], dataset.attrs["method"] == "adaptive"
    if widening := float(dataset["widening"]):
        confidence = f"{100 * (1 - dataset.attrs['alpha']):g}% confidence"
        # A lower bound is rounded down.
        step = 10 ** np.floor(np.log10(widening) - 1)
        what = "The sets" if adaptive else "The forecast" if _is_lone(dataset) else "Any mixture"
        lines.append(f"{what} must widen by at least {widening // step * step:.2g} ({confidence}).")
    if adaptive and (width := float(dataset["set_width"])):
        lines.append(f"The sets are {width:.2g} wide in probability, on average.")
    return lines


def _is_lone(dataset: xr.Dataset) -> bool:
    return dataset.sizes["vertex"] == 1


def _even_lines(dataset: xr.Dataset) -> list[str]:
    p_value = float(dataset["even_p_value"])
    fails = p_value <= dataset.attrs["alpha"]
    fault = _even_fault(dataset) if fails else ""
    if _is_lone(dataset):
        return [f"The forecast {fault}."] if fault and dataset["reject"] else []
    decision = f"The even mixture is {'rejected' if fails else 'not rejected'} (p = {p_value:.3g})."
    return [f"{decision} It {fault}." if fault else decision]


def _even_fault(dataset: xr.Dataset) -> str:
    """The event whose rate lies furthest outside its range, if any does."""
    rates = np.array([dataset[f"even_{part}"].values for part in ("observed", "lower", "upper")])
    observed, lower, upper = rates
    widths = upper - lower + 1 / dataset.sizes["observation"]
    beyond = np.maximum(lower - observed, observed - upper) / widths
    names = dataset["event"].values.tolist()
    # Among many classes some leave their ranges by chance, so each needs a margin.
    beyond -= [0 if name in FAULTS else np.log(len(names) - 2) / 10 for name in names]
    worst = int(np.argmax(beyond))
    if beyond[worst] <= 0:
        return ""
    name = names[worst]
    seldom, often, rate = FAULTS.get(
        name, (f"overstates {name}", f"understates {name}", "it occurs")
    )
    return (
        f"{seldom if observed[worst] < lower[worst] else often}: {rate} in {observed[worst]:.1%} "
        f"of cases, where it expects {lower[worst]:.1%} to {upper[worst]:.1%}"
    )


def _shipping_lines(dataset: xr.Dataset, is_even: bool) -> list[str]:
    def scores(mixture: str) -> str:
        return ", ".join(
            f"{title} {float(dataset[name].sel(mixture=mixture)):{style}}"
            for name, (title, style) in SCORES.items()
            if name in dataset
        )

    if _is_lone(dataset):
        return [f"Scores: {scores('even')}."]
    lines = [f"The returned weights have {scores('returned')}; the even ones {scores('even')}."]
    if is_even:
        lines = [f"The returned weights are the even ones, with {scores('even')}."]
    alpha = dataset.attrs["alpha"]
    if dataset["p_value"] > alpha >= dataset.get("weights_p_value", 1):
        lines.append(
            f"The returned weights do not pass (p = {float(dataset['weights_p_value']):.3g}), and "
            "no mixture that passes was shown to score as well. Recalibrate them before use."
        )
    return lines


def _class_lines(dataset: xr.Dataset) -> list[str]:
    top = dataset.isel(curve=0)
    claimed, right = (
        float(
            (top[f"reliability_{part}"] * top["reliability_count"]).sum()
            / top["reliability_count"].sum()
        )
        for part in ("predicted", "observed")
    )
    lines = [
        f"The top label is given {claimed:.1%} on average, and is right in {right:.1%} of cases."
    ]
    seen = dataset["class_observed"]
    beyond = np.maximum(dataset["class_null_lower"] - seen, seen - dataset["class_null_upper"])
    # Among many classes some leave their bands by chance, so the test must have seen it too.
    by_class = dataset["view_p_value"][dataset["view"] == "class"]
    if beyond.max() > 0 and (by_class <= dataset.attrs["alpha"]).any():
        worst = dataset.isel({"class": int(np.argmax(np.asarray(beyond)))})
        lines.append(
            f"Class {worst['class'].item()} is given {float(worst['class_predicted']):.1%}, and "
            f"occurs in {float(worst['class_observed']):.1%}."
        )
    return lines
