"""What the verdict of a model check adds to its findings."""

import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.results.words.estimates import estimate_lines
from pymc_credal.results.words.shared import (
    MAX_LISTED,
    finding_texts,
    listed,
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
        *estimate_lines(dataset),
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
    rejected, passing = p_values[p_values <= alpha], p_values[p_values > alpha]
    lines = []
    if finding_texts(dataset):
        best = dataset["deciding_vertex"].item() or "the nearest mixture"
        lines.append(f"These are the faults of {best}, and no rival does better.")
    if len(passing):
        lines.append(f"Not rejected alone: {with_p_values(passing.sortby(-passing))}.")
    elif not dataset["reject"] and len(rejected) == len(p_values):
        lines.append("No model passes alone: only a mixture fits.")
    if len(rejected):
        lines.append(f"Rejected alone: {with_p_values(rejected)}.")
    return lines


def covariate_lines(dataset: xr.Dataset) -> list[str]:
    """One line that says what was checked."""
    parts = [f"along {_and(dataset['covariate'].values)}"] * bool(dataset.sizes["covariate"])
    if dataset.attrs["job"] == "models":
        roles = dataset["node_role"].values
        effects = dataset["node"].values[roles == "effects"]
        parts += [f"the effects in {_and(effects)}"] * bool(len(effects))
        parts += ["the priors"] * ("prior" in roles)
    line = f"Checked {'; '.join(parts)}." if parts else ""
    if not dataset.sizes["covariate"]:
        way = "Name them with given=" + (", or pass model=" * (not dataset.sizes["node"]))
        line += f" No covariate, group or time was found. {way}."
    if dataset.sizes["unused"] and not dataset.sizes["node"]:  # A model leaves no doubt.
        line += f' Left out: {listed(dataset["unused"].values)}; dataset["unused_reason"] says why.'
    return [line.strip()]


def _and(names: Array) -> str:
    return (
        " and ".join(listed(names).rsplit(", ", 1)) if len(names) <= MAX_LISTED else listed(names)
    )
