"""The findings of a result in words, and what is said of each model or node."""

from collections import defaultdict
from collections.abc import Iterable

import xarray as xr

from pymc_credal.backend.records import FITTED

MAX_LISTED = 5


def finding_texts(dataset: xr.Dataset) -> list[str]:
    """The faults that one test has shown. Results of earlier releases have none stored."""
    if "finding_text" not in dataset or not dataset["reject"]:
        return []
    shown = dataset["finding_p_value"].values <= dataset.attrs["alpha"]
    return [str(text) for text in dataset["finding_text"].values[shown]]


def unseen_lines(dataset: xr.Dataset) -> list[str]:
    """After a pass, the sizes that the check would miss about as often as not."""
    if "finding_unseen" not in dataset or dataset["reject"]:
        return []
    open_questions = dataset.isel(finding=dataset["finding_p_value"] > dataset.attrs["alpha"])
    owners = dict(zip(dataset["view"].values, dataset["view_outcome"].values, strict=True))
    sizes = defaultdict(list)
    for view, text in open_questions["finding_unseen"].to_series().items():
        # Each stored text names its node or outcome, which a line need do only once.
        where = f' in "{owners[view]}"' if owners.get(view) else ""
        if text:
            sizes[where].append(text.removesuffix(where).rstrip("."))
    return [f"Could have gone unseen{where}: {'; '.join(own)}." for where, own in sizes.items()]


def covariate_lines(dataset: xr.Dataset) -> list[str]:
    if "finding" not in dataset.dims or set(dataset["view_context"].values) - {"", FITTED}:
        return []
    return ["Nothing was checked along covariates, groups or time. Name them with given=."]


def model_lines(dataset: xr.Dataset) -> list[str]:
    """Which of several models stand alone, and whose the findings are."""
    if dataset.sizes["vertex"] == 1 or "vertex_p_value" not in dataset:
        return []
    p_values, alpha = dataset["vertex_p_value"], dataset.attrs["alpha"]
    fallen, standing = p_values[p_values <= alpha], p_values[p_values > alpha]
    lines = []
    if len(standing):
        lines.append(f"Not rejected alone: {with_p_values(standing.sortby(-standing))}.")
    elif not dataset["reject"] and len(fallen) == len(p_values):
        lines.append("No model passes alone: only a mixture fits.")
    if len(fallen):
        lines.append(f"Rejected alone: {with_p_values(fallen)}.")
    if "vertex_node_p_value" in dataset:
        names = fallen["vertex"].values[:MAX_LISTED]
        lines += [f"In {name}, {_nodes_at_fault(dataset, name)}." for name in names]
    if finding_texts(dataset) and "deciding_vertex" in dataset:
        best = dataset["deciding_vertex"].item() or "the nearest mixture"
        lines.insert(0, f"These are the faults of {best}, and no rival does better.")
    return lines


def node_lines(dataset: xr.Dataset) -> list[str]:
    p_values = dataset["node_p_value"]
    is_fallen = (p_values <= dataset.attrs["alpha"]) & dataset["reject"]
    lines = [f"Nodes at fault: {with_p_values(p_values[is_fallen])}."] * bool(is_fallen.any())
    if len(others := p_values[p_values.notnull() & ~is_fallen]):
        lines.append(f"Nodes not rejected: {listed(others.sortby(others)['node'].values)}.")
    return lines


def _nodes_at_fault(dataset: xr.Dataset, model: str) -> str:
    is_fallen = dataset["vertex_node_p_value"].sel(vertex=model).values <= dataset.attrs["alpha"]
    names, is_prior = dataset["node"].values, dataset["node_role"].values == "prior"
    parts = {
        "the data conflict with the prior of": names[is_fallen & is_prior],
        "there is misfit in": names[is_fallen & ~is_prior],
    }
    return ", and ".join(f"{words} {listed(own)}" for words, own in parts.items() if len(own))


def with_p_values(p_values: xr.DataArray) -> str:
    labels = p_values[p_values.dims[0]].values
    return listed(f"{name} (p = {p:.2g})" for name, p in zip(labels, p_values.values, strict=True))


def listed(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    rest = len(texts) - MAX_LISTED
    return ", ".join(texts[:MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
