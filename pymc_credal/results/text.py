"""A result in plain words."""

import html

import numpy as np
import xarray as xr

from pymc_credal.backend.records import FITTED, SUMMED
from pymc_credal.results.calibration_text import calibration_lines, even_group_lines
from pymc_credal.results.findings_text import (
    covariate_lines,
    finding_texts,
    listed,
    model_lines,
    node_lines,
    unseen_lines,
    with_p_values,
)
from pymc_credal.results.sample_text import sample_lines
from pymc_credal.results.schema import in_own_order, is_stacked, remarks_of, spoken

TITLES = {
    "specification": "Specification test",
    "inclusion": "Inclusion test",
    "equality": "Equality test",
    "plausibility": "Plausibility test",
    "model check": "Model check",
    "node check": "Node check",
    "calibration": "Calibration test",
}
CAVEAT = "Not rejecting proves nothing: the data may be too few to show a difference."
MAX_GROUPS = 20


def verdict_lines(dataset: xr.Dataset) -> list[str]:
    """The verdict, as a headline and a few indented lines."""
    attrs = dataset.attrs
    details = _group_lines(dataset) if is_stacked(dataset) else _answer_lines(dataset)
    # Findings lead. Earlier releases stored none, and their lines make sense only after the null.
    details.insert(len(details) * ("finding" in dataset.dims), f"Null: {attrs['null']}")
    if attrs["n_omitted"]:
        details.append(f"Omitted for missing values: {attrs['n_omitted']:,}.")
    for kind, key in ("Note", "notes"), ("Warning", "warnings"):
        texts = remarks(dataset, key)
        details += [f"{kind}: {text}" for text in texts[:MAX_GROUPS]]
        if len(texts) > MAX_GROUPS:
            details.append(
                f'{kind}: {len(texts) - MAX_GROUPS:,} more are in dataset.attrs["{key}"].'
            )
    if not dataset["reject"].all():
        details.append(CAVEAT)
    return [headline(dataset), *(f"  {line}" for line in details)]


def verdict_html(dataset: xr.Dataset) -> str:
    """The verdict as HTML, in which names stay text. It takes its colours from the page."""
    first, *rest = (html.escape(line.strip()) for line in verdict_lines(dataset))
    count = 0 if is_stacked(dataset) else len(finding_texts(dataset))
    findings = "".join(f"<li>{line.partition(' ')[2]}</li>" for line in rest[:count])
    numbered = f"<ol>{findings}</ol>" if count else ""
    items = "".join(
        f"<li><strong>{line}</strong></li>" if line.startswith("Warning:") else f"<li>{line}</li>"
        for line in rest[count:]
    )
    edge = "#d55e00" if dataset["reject"].any() else "#888"
    # The classes keep a notebook's MathJax off names with dollar signs.
    return (
        '<div class="credal-verdict tex2jax_ignore mathjax_ignore" '
        f'style="border-left: 4px solid {edge}; padding-left: 1em">'
        f"<p><strong>{first}</strong></p>{numbered}<ul>{items}</ul></div>"
    )


def remarks(dataset: xr.Dataset, key: str) -> list[str]:
    """The "notes" or "warnings". One group's part of a result leaves out other groups' own."""
    by = dataset.attrs.get("by")
    group = None if by is None or is_stacked(dataset) else dataset[by].item()
    return [remark.text for remark in remarks_of(dataset, group) if remark.kind == key]


def headline(dataset: xr.Dataset) -> str:
    attrs, by = dataset.attrs, dataset.attrs.get("by")
    title, level = TITLES[attrs["test"]], f"alpha = {attrs['alpha']:g}"
    if by is not None and by in dataset.dims:
        counts = int(dataset["reject"].sum()), int(dataset["testable"].sum())
        control = "Holm" if attrs["correction"] == "holm" else "false discovery rate"
        return (
            f"{title} by {spoken(by)}: rejected in {counts[0]} of {counts[1]} ({control}, {level})"
        )
    if by is not None:
        title = f"{title}, {spoken(by)} {dataset[by].item()}"
    return f"{title}: {_decision(dataset)}, {level})"


def _decision(dataset: xr.Dataset) -> str:
    p_value = float(dataset["p_value"])
    text = f"{'rejected' if dataset['reject'] else 'not rejected'} (p = {p_value:.3g}"
    if "adjusted_p_value" in dataset:
        return f"{text}, adjusted {float(dataset['adjusted_p_value']):.3g}"
    return text + (", the smallest possible" if p_value <= dataset["min_p_value"] else "")


def _group_lines(dataset: xr.Dataset) -> list[str]:
    by = dataset.attrs["by"]
    order = np.arange(dataset.sizes[by])
    if len(order) > MAX_GROUPS:
        order = np.argsort(dataset["p_value"].values, kind="stable")
    lines = []
    for index in order[:MAX_GROUPS]:
        one = dataset[["p_value", "adjusted_p_value", "reject", "testable"]].isel({by: index})
        text = f"{_decision(one)})" if one["testable"] else "too small to test"
        lines.append(f"{one[by].item()}: {text}")
        if one["reject"] and "finding_order" in dataset:
            own = in_own_order(dataset.isel({by: index}))
            lines[-1] += "".join(f". {first}" for first in finding_texts(own)[:1])
    rest = len(order) - MAX_GROUPS
    lines += [f"... and {rest:,} more, with larger p-values or none."] * (rest > 0)
    return lines + even_group_lines(dataset)


def _answer_lines(dataset: xr.Dataset) -> list[str]:
    test, alpha = dataset.attrs["test"], dataset.attrs["alpha"]
    lines = [f"{number}. {text}" for number, text in enumerate(finding_texts(dataset), 1)]
    if dataset["reject"]:
        lines += _outside_lines(dataset) + ([] if lines else _view_lines(dataset))
        lines += sample_lines(dataset)
    if test in ("model check", "node check"):
        lines += model_lines(dataset) + unseen_lines(dataset) + covariate_lines(dataset)
    if test == "node check":
        return lines + node_lines(dataset)
    if test == "calibration":
        lines += unseen_lines(dataset) + calibration_lines(dataset)
    # Weights that are scored beside the even ones are there to be shipped, not to be nearest.
    is_nearest = dataset.attrs["method"] != "adaptive" and "mixture" not in dataset.dims
    if dataset["weights"].dims == ("vertex",) and is_nearest:
        lines += _mixture_lines(dataset)
    # Beside a model's findings, the distance is said only if the null is about it.
    is_of_models = test in ("model check", "calibration") and "finding_unseen" in dataset
    is_told = not is_of_models or dataset.attrs["tolerance"]
    if "distance" in dataset and is_told:
        low, high = dataset["distance_interval"].values
        where = " of the raw values" if test in ("model check", "calibration") else ""
        interval = f"{100 * (1 - alpha):g}% interval {low:.2g} to {high:.2g}"
        lines.append(f"Kernel distance{where}: {float(dataset['distance']):.2g} ({interval}).")
    return lines


def _outside_lines(dataset: xr.Dataset) -> list[str]:
    if "tested_vertex" not in dataset.dims:
        return []
    outside = "outer" if dataset.attrs["test"] == "inclusion" else "other"
    names = _significant(dataset["vertex_p_value"], dataset.attrs["alpha"])
    return [f"Outside the {outside} set: {names}."]


def _view_lines(dataset: xr.Dataset) -> list[str]:
    lines, alpha = [], dataset.attrs["alpha"]
    if dataset.sizes["view"] > 1:
        views = dataset["view_p_value"][view_order(dataset)]
        named = views[views["view_aspect"] != SUMMED.aspect]
        lines.append(f"Seen in: {_significant(named if (named <= alpha).any() else views, alpha)}.")
    return lines


def view_order(dataset: xr.Dataset) -> list[int]:
    """The most significant view first. Among ties, those that say most about what to mend."""
    aspects, contexts = dataset["view_aspect"].values, dataset["view_context"].values
    vague = (aspects == "raw values") | (contexts == FITTED)
    sizes = dataset["view_statistic"].values  # NaN for a view that does not apply
    named = dataset["view"].values == dataset.get("likely_fault", xr.DataArray("")).item()
    keys = [dataset["view_p_value"].values, ~named, np.isnan(sizes), aspects == SUMMED.aspect]
    keys += [(contexts == "") | vague, vague]
    return [int(i) for i in np.lexsort([-sizes, *reversed(keys)])]


def _mixture_lines(dataset: xr.Dataset) -> list[str]:
    lines = []
    sides = dataset["vertex_side"].values
    bare = dict(zip(dataset["source"].values, dataset["source_name"].values, strict=True))
    for side in dict.fromkeys(sides):
        weights = dataset["weights"][sides == side]
        if len(weights) > 1:
            order = [
                i for i in np.argsort(-weights.values, kind="stable") if weights.values[i] >= 0.005
            ]
            names = [str(bare.get(name, name)) for name in weights["vertex"].values]
            # A bare number beside a weight would read as one.
            names = [f"#{name}" if name.isdecimal() else name for name in names]
            heaviest = listed(f"{names[i]} {weights.values[i]:.2f}" for i in order)
            loose = "weight_unpinned" in dataset and dataset["weight_unpinned"][sides == side].any()
            remark = " (the data do not pin these weights down)" if loose else ""
            owner = f" of {side}" if len(set(sides)) > 1 else ""
            lines.append(
                f"Nearest mixture{owner}: {heaviest or 'every weight is below 0.005'}{remark}."
            )
    if lines and dataset["reject"] and "misfit_share" in dataset:
        lines.append(
            "No mixture fits, so these weights only describe the nearest: they are no proportions."
        )
    return lines


def _significant(p_values: xr.DataArray, alpha: float) -> str:
    order = np.argsort(p_values.values, kind="stable")
    return with_p_values(p_values[order[: max(np.count_nonzero(p_values <= alpha), 1)]])
