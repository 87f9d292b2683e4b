"""What the verdict of a node check adds to its findings."""

import xarray as xr

from pymc_credal.results.words.models import covariate_lines, rival_lines
from pymc_credal.results.words.shared import (
    MAX_LISTED,
    listed,
    unseen_lines,
    view_lines,
    with_p_values,
)


def node_lines(dataset: xr.Dataset) -> list[str]:
    return [
        *view_lines(dataset),
        *rival_lines(dataset),
        *_rejected_rival_lines(dataset),
        *unseen_lines(dataset),
        *covariate_lines(dataset),
        *_decision_lines(dataset),
    ]


def _decision_lines(dataset: xr.Dataset) -> list[str]:
    p_values = dataset["node_p_value"]
    is_rejected = (p_values <= dataset.attrs["alpha"]) & dataset["reject"]
    lines = [f"Nodes at fault: {with_p_values(p_values[is_rejected])}."] * bool(is_rejected.any())
    if len(others := p_values[p_values.notnull() & ~is_rejected]):
        lines.append(f"Nodes not rejected: {listed(others.sortby(others)['node'].values)}.")
    return lines


def _rejected_rival_lines(dataset: xr.Dataset) -> list[str]:
    if dataset.sizes["vertex"] == 1:
        return []
    rejected = dataset["vertex"].values[dataset["vertex_p_value"].values <= dataset.attrs["alpha"]]
    return [f"In {name}, {_nodes_at_fault(dataset, name)}." for name in rejected[:MAX_LISTED]]


def _nodes_at_fault(dataset: xr.Dataset, model: str) -> str:
    is_rejected = dataset["vertex_node_p_value"].sel(vertex=model).values <= dataset.attrs["alpha"]
    names, is_prior = dataset["node"].values, dataset["node_role"].values == "prior"
    parts = {
        "the data conflict with the prior of": names[is_rejected & is_prior],
        "there is misfit in": names[is_rejected & ~is_prior],
    }
    return ", and ".join(f"{words} {listed(own)}" for words, own in parts.items() if len(own))
