"""What the verdict of a model check adds to its findings."""

import xarray as xr

from pymc_credal.backend.records import FITTED
from pymc_credal.results.words.shared import (
    finding_texts,
    mixture_lines,
    tolerance_lines,
    unseen_lines,
    view_lines,
    with_p_values,
)


def model_lines(dataset: xr.Dataset) -> list[str]:
    return [
        *view_lines(dataset),
        *rival_lines(dataset),
        *unseen_lines(dataset),
        *covariate_lines(dataset),
        *mixture_lines(dataset),
        *tolerance_lines(dataset),
    ]


def rival_lines(dataset: xr.Dataset) -> list[str]:
    """Which of several models stand alone, and whose the findings are."""
    if dataset.sizes["vertex"] == 1:
        return []
    p_values, alpha = dataset["vertex_p_value"], dataset.attrs["alpha"]
    fallen, standing = p_values[p_values <= alpha], p_values[p_values > alpha]
    lines = []
    if finding_texts(dataset):
        best = dataset["deciding_vertex"].item() or "the nearest mixture"
        lines.append(f"These are the faults of {best}, and no rival does better.")
    if len(standing):
        lines.append(f"Not rejected alone: {with_p_values(standing.sortby(-standing))}.")
    elif not dataset["reject"] and len(fallen) == len(p_values):
        lines.append("No model passes alone: only a mixture fits.")
    if len(fallen):
        lines.append(f"Rejected alone: {with_p_values(fallen)}.")
    return lines


def covariate_lines(dataset: xr.Dataset) -> list[str]:
    if set(dataset["view_context"].values) - {"", FITTED}:
        return []
    return ["Nothing was checked along covariates, groups or time. Name them with given=."]
