"""What the verdict of a calibration test adds. Results of earlier releases lack some variables."""

import numpy as np
import xarray as xr

from pymc_credal.backend.pvalues import holm
from pymc_credal.diagnostics.numbers import rounded_down
from pymc_credal.results.findings_text import with_p_values

SCORES = {
    "log_loss": ("log loss", ".3g"),
    "brier_score": ("Brier score", ".3g"),
    "accuracy": ("accuracy", ".1%"),
    "pinball_loss": ("pinball loss", ".3g"),
}


def calibration_lines(dataset: xr.Dataset) -> list[str]:
    if "widening" not in dataset:
        return _class_lines(dataset) if dataset["reject"] and "class" in dataset.dims else []
    lines = _size_lines(dataset) + (_even_lines(dataset) if "even_p_value" in dataset else [])
    return lines + (_shipping_lines(dataset) if "mixture" in dataset.dims else [])


def even_group_lines(dataset: xr.Dataset) -> list[str]:
    """For the groups of ``by=``: some mixture may pass where the one that is shipped does not."""
    if "even_p_value" not in dataset or _is_lone(dataset):
        return []
    p_values = dataset["even_p_value"].dropna(dataset.attrs["by"])
    adjusted = p_values.copy(data=holm(p_values.values))
    fallen = adjusted[adjusted <= dataset.attrs["alpha"]]
    if not len(fallen):
        return []
    return [f"The even mixture is rejected, by Holm's method, in {with_p_values(fallen)}."]


def _size_lines(dataset: xr.Dataset) -> list[str]:
    lines, adaptive = [], dataset.attrs["method"] == "adaptive"
    if widening := float(dataset["widening"]):
        confidence = f"{100 * (1 - dataset.attrs['alpha']):g}% confidence"
        what = "The sets" if adaptive else "The forecast" if _is_lone(dataset) else "Any mixture"
        lines.append(f"{what} must widen by at least {rounded_down(widening)} ({confidence}).")
    if adaptive and (width := float(dataset["set_width"])):
        lines.append(f"The sets are {width:.2g} wide in probability, on average.")
    return lines


def _is_lone(dataset: xr.Dataset) -> bool:
    return dataset.sizes["vertex"] == 1


def _even_lines(dataset: xr.Dataset) -> list[str]:
    p_value, alpha = float(dataset["even_p_value"]), dataset.attrs["alpha"]
    if _is_lone(dataset) and (dataset["reject"] or p_value > alpha):
        return []
    what = "The forecast itself" if _is_lone(dataset) else "The even mixture"
    line = f"{what} is {'rejected' if p_value <= alpha else 'not rejected'} (p = {p_value:.3g})"
    fault, text = (str(dataset[name].item()) for name in ("even_finding", "even_finding_text"))
    listed = dataset["finding"][(dataset["finding_p_value"] <= alpha) & dataset["reject"]]
    if fault in listed.values:
        return [f"{line}, with the same fault."]
    return [f"{line}. {text[0].upper()}{text[1:]}." if text else f"{line}."]


def _shipping_lines(dataset: xr.Dataset) -> list[str]:
    def scores(mixture: str) -> str:
        return ", ".join(
            f"{title} {float(dataset[name].sel(mixture=mixture)):{style}}"
            for name, (title, style) in SCORES.items()
            if name in dataset
        )

    if _is_lone(dataset):
        return [f"Scores: {scores('even')}."]
    lines = [f"The returned weights have {scores('returned')}; the even ones {scores('even')}."]
    if np.allclose(dataset["weights"], 1 / dataset.sizes["vertex"]):
        lines = [f"The returned weights are the even ones, with {scores('even')}."]
    alpha = dataset.attrs["alpha"]
    if dataset["p_value"] > alpha >= dataset.get("weights_p_value", 1):
        lines.append(
            f"The returned weights do not pass (p = {float(dataset['weights_p_value']):.3g}), and "
            "no mixture that passes was shown to score as well. Recalibrate them before use."
        )
    return lines


def _class_lines(dataset: xr.Dataset) -> list[str]:
    """For stored results that have no findings."""
    top = dataset.isel(curve=0)
    means = (
        top[["reliability_predicted", "reliability_observed"]]
        .weighted(top["reliability_count"])
        .mean()
    )
    claimed, right = map(float, means.values())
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
