"""The verdict: a headline, the findings, what the job adds, the null and the remarks."""

import html

import xarray as xr

from pymc_credal.results.schema import group_noun, is_stacked, remarks_of
from pymc_credal.results.words.decisions import common_reason, decision, tally
from pymc_credal.results.words.forecasts import forecast_lines
from pymc_credal.results.words.groups import group_lines, pooled_remarks
from pymc_credal.results.words.models import model_lines
from pymc_credal.results.words.nodes import node_lines
from pymc_credal.results.words.samples import sample_lines
from pymc_credal.results.words.shared import finding_texts

#: What each job says after its findings.
JOB_LINES = {
    "samples": sample_lines,
    "models": model_lines,
    "nodes": node_lines,
    "forecasts": forecast_lines,
}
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
MAX_REMARKS = 10  # of one kind
PRINTED = ("Note", "notes"), ("Warning", "warnings")


def verdict_lines(dataset: xr.Dataset, in_full: bool = False) -> list[str]:
    """The verdict, as a headline and a few indented lines. A report has it `in_full`."""
    attrs, first = dataset.attrs, headline(dataset)
    details = group_lines(dataset) if is_stacked(dataset) else _answer_lines(dataset)
    # A model's null is the same every time, unless it is widened.
    is_long = in_full or attrs["job"] not in ("models", "nodes") or bool(attrs["tolerance"])
    details += [f"Null: {attrs['null']}"] * is_long
    if attrs["n_omitted"]:
        details.append(f"Omitted for missing values: {attrs['n_omitted']:,}.")
    for kind, key in *[("Method", "method_notes")] * in_full, *PRINTED:
        own = pooled_remarks(dataset, key) if is_stacked(dataset) else remarks(dataset, key)
        texts = [text for text in own if text not in first]
        details += [f"{kind}: {text}" for text in texts[:MAX_REMARKS]]
        if len(texts) > MAX_REMARKS:
            details.append(f'{kind}: more are in dataset.attrs["{key}"].')
    if is_long and (dataset["conclusive"] & ~dataset["reject"]).any():
        details.append(CAVEAT)
    return [first, *(f"  {line}" for line in details)]


def verdict_html(dataset: xr.Dataset, in_full: bool = False) -> str:
    """The verdict as HTML, in which names stay text. It takes its colours from the page."""
    first, *rest = (html.escape(line.strip()) for line in verdict_lines(dataset, in_full))
    count = 0 if is_stacked(dataset) else len(finding_texts(dataset))
    findings = "".join(f"<li>{line.partition(' ')[2]}</li>" for line in rest[:count])
    numbered = f"<ol>{findings}</ol>" if count else ""
    items = "".join(
        f"<li><strong>{line}</strong></li>" if line.startswith("Warning:") else f"<li>{line}</li>"
        for line in rest[count:]
    )
    edge = "#888" if dataset["conclusive"].all() else "#e69f00"
    is_rejected = (dataset["reject"] & dataset["conclusive"]) | dataset.get("even_reject", False)
    edge = "#d55e00" if is_rejected.any() else edge
    # The classes keep a notebook's MathJax off names with dollar signs.
    return (
        '<div class="credal-verdict tex2jax_ignore mathjax_ignore" '
        f'style="border-left: 4px solid {edge}; padding-left: 1em">'
        f"<p><strong>{first}</strong></p>{numbered}<ul>{items}</ul></div>"
    )


def remarks(dataset: xr.Dataset, key: str) -> list[str]:
    """Those of one kind. One group's part of a result leaves out other groups' own."""
    by = dataset.attrs.get("by")
    group = None if by is None or is_stacked(dataset) else dataset[by].item()
    return [remark.text for remark in remarks_of(dataset, group) if remark.kind == key]


def headline(dataset: xr.Dataset) -> str:
    attrs, by = dataset.attrs, dataset.attrs.get("by")
    title, level = TITLES[attrs["test"]], f"alpha = {attrs['alpha']:g}"
    reason = common_reason(dataset)
    because = f". {reason}" if reason else ""
    if is_stacked(dataset):
        control = "Holm" if attrs["correction"] == "holm" else "false discovery rate"
        return (
            f"{title} by {group_noun(attrs['by'])}: {tally(dataset)} ({control}, {level}){because}"
        )
    if by is not None:
        title = f"{title}, {group_noun(by)} {dataset[by].item()}"
    return f"{title}: {decision(dataset, level)}{because}"


def _answer_lines(dataset: xr.Dataset) -> list[str]:
    findings = [f"{number}. {text}" for number, text in enumerate(finding_texts(dataset), 1)]
    return findings + JOB_LINES[dataset.attrs["job"]](dataset)
