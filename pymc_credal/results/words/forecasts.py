"""What the verdict of a calibration test adds to its findings."""

import numpy as np
import xarray as xr

from pymc_credal.results.words.decisions import average
from pymc_credal.results.words.shared import (
    confidence,
    finding_texts,
    mixture_lines,
    tolerance_lines,
    unseen_lines,
    view_lines,
)
from pymc_credal.wording import rounded_down

MIN_WIDENING = 0.005  # a lower bound below this says only that the test has rejected
SCORES = {
    "log_loss": ("log loss", ".3g"),
    "brier_score": ("Brier score", ".3g"),
    "accuracy": ("accuracy", ".1%"),
    "pinball_loss": ("pinball loss", ".3g"),
}


def forecast_lines(dataset: xr.Dataset) -> list[str]:
    return [
        *_average_lines(dataset),
        *view_lines(dataset),
        *([] if dataset.get("even_reject", False) else unseen_lines(dataset)),
        *_size_lines(dataset),
        *_weight_lines(dataset),
        *tolerance_lines(dataset),
    ]


def even_fault(dataset: xr.Dataset) -> str:
    """The main fault of the average, as a sentence, if it is rejected."""
    text = str(dataset["even_finding_text"].item()) if dataset["even_reject"] else ""
    return text and f"{text[0].upper()}{text[1:]}."


def _average_lines(dataset: xr.Dataset) -> list[str]:
    """What is wrong with the average, unless a finding has said so, and its best repair."""
    if not dataset.get("even_reject", False):
        return []
    findings, owner = finding_texts(dataset), average(dataset)
    is_said = dataset["even_finding"].item() in dataset["finding"].values[: len(findings)]
    lines = []
    if (fault := even_fault(dataset)) and not is_said:
        lines.append(f"{owner.capitalize()}: {fault}")
    if (repair := dataset["repair_text"].item()) and not any(repair in text for text in findings):
        lines.append(f"To repair {owner}: {repair}")
    return lines


def _size_lines(dataset: xr.Dataset) -> list[str]:
    lines, adaptive = [], dataset.attrs["method"] == "adaptive"
    if (widening := float(dataset["widening"])) >= MIN_WIDENING:
        level = f"{confidence(dataset)} confidence"
        what = "The sets" if adaptive else "The forecast" if _is_lone(dataset) else "Any mixture"
        lines.append(f"{what} must widen by at least {rounded_down(widening)} ({level}).")
    if adaptive and (width := float(dataset["set_width"])) > 0:
        lines.append(f"The sets are {width:.2g} wide in probability, on average.")
    return lines


def _is_lone(dataset: xr.Dataset) -> bool:
    return dataset.sizes["vertex"] == 1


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
