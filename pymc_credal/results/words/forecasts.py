"""What the verdict of a calibration test adds to its findings."""

import numpy as np
import xarray as xr

from pymc_credal.backend.pvalues import holm
from pymc_credal.results.words.shared import (
    mixture_lines,
    tolerance_lines,
    unseen_lines,
    view_lines,
    with_p_values,
)
from pymc_credal.wording import rounded_down

SCORES = {
    "log_loss": ("log loss", ".3g"),
    "brier_score": ("Brier score", ".3g"),
    "accuracy": ("accuracy", ".1%"),
    "pinball_loss": ("pinball loss", ".3g"),
}


def forecast_lines(dataset: xr.Dataset) -> list[str]:
    return [
        *view_lines(dataset),
        *unseen_lines(dataset),
        *_size_lines(dataset),
        *_even_lines(dataset),
        *_weight_lines(dataset),
        *tolerance_lines(dataset),
    ]


def even_group_lines(dataset: xr.Dataset) -> list[str]:
    """For the groups of ``by=``: some mixture may pass where the one that is shipped does not."""
    if _is_lone(dataset):  # as are bounds, which have no even mixture
        return []
    p_values = dataset["even_p_value"].dropna(dataset.attrs["by"])
    adjusted = p_values.copy(data=holm(p_values.values))
    fallen = adjusted[adjusted <= dataset.attrs["alpha"]]
    if not len(fallen):
        return []
    return [f"The even mixture is rejected, by Holm's method, in {with_p_values(fallen)}."]


def _size_lines(dataset: xr.Dataset) -> list[str]:
    lines, adaptive = [], dataset.attrs["method"] == "adaptive"
    if (widening := float(dataset["widening"])) > 0:
        confidence = f"{100 * (1 - dataset.attrs['alpha']):g}% confidence"
        what = "The sets" if adaptive else "The forecast" if _is_lone(dataset) else "Any mixture"
        lines.append(f"{what} must widen by at least {rounded_down(widening)} ({confidence}).")
    if adaptive and (width := float(dataset["set_width"])) > 0:
        lines.append(f"The sets are {width:.2g} wide in probability, on average.")
    return lines


def _is_lone(dataset: xr.Dataset) -> bool:
    return dataset.sizes["vertex"] == 1


def _even_lines(dataset: xr.Dataset) -> list[str]:
    if dataset.attrs["kind"] == "interval":  # Bounds have no members to mix.
        return []
    p_value, alpha = float(dataset["even_p_value"]), dataset.attrs["alpha"]
    if np.isnan(p_value) or (_is_lone(dataset) and (dataset["reject"] or p_value > alpha)):
        return []
    what = "The forecast itself" if _is_lone(dataset) else "The even mixture"
    line = f"{what} is {'rejected' if p_value <= alpha else 'not rejected'} (p = {p_value:.3g})"
    fault, text = (str(dataset[name].item()) for name in ("even_finding", "even_finding_text"))
    listed = dataset["finding"][(dataset["finding_p_value"] <= alpha) & dataset["reject"]]
    if fault in listed.values:
        return [f"{line}, with the same fault."]
    return [f"{line}. {text[0].upper()}{text[1:]}." if text else f"{line}."]


def _weight_lines(dataset: xr.Dataset) -> list[str]:
    # Weights that are scored beside the even ones are there to be shipped, not to be nearest.
    if any(name in dataset for name in SCORES):
        return _shipping_lines(dataset)
    return [] if dataset.attrs["method"] == "adaptive" else mixture_lines(dataset)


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
    return lines
