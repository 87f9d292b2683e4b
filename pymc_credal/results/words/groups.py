"""The verdict under ``by=``: a line for each group that rejects, and a count of the rest."""

from collections import defaultdict

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.errors import listing
from pymc_credal.results.schema import group_noun, remarks_of
from pymc_credal.results.stacking import in_own_order
from pymc_credal.results.words.decisions import common_reason, decision
from pymc_credal.results.words.estimates import estimate_lines
from pymc_credal.results.words.forecasts import even_fault
from pymc_credal.results.words.shared import finding_texts

MAX_LINES = 10  # of groups that reject
MAX_REASONS = 3
MAX_NAMED = 8  # groups in one line


def rejecting(dataset: xr.Dataset) -> Array:
    """The places of the groups that reject, or whose average does, the clearest first."""
    is_rejected = (dataset["reject"] | dataset.get("even_reject", False)).values
    p_values = np.fmin(
        dataset["p_value"].values, dataset.get("even_p_value", dataset["p_value"]).values
    )
    order = np.lexsort(
        [-np.nan_to_num(dataset["statistic"].values), p_values, ~dataset["reject"].values]
    )
    return np.asarray(order[is_rejected[order]])


def group_lines(dataset: xr.Dataset) -> list[str]:
    labels, rejected = dataset[dataset.attrs["by"]].values, rejecting(dataset)
    lines = [_line(dataset, place) for place in np.sort(rejected[:MAX_LINES])]
    if len(more := np.sort(rejected[MAX_LINES:])):
        lines.append(f"Also rejected, in {len(more):,} more: {listing(labels[more], MAX_NAMED)}.")
    tested, conclusive = dataset["testable"].values, dataset["conclusive"].values
    is_left = tested & ~np.isin(np.arange(len(labels)), rejected)
    lines += _inconclusive_lines(dataset, is_left & ~conclusive)
    if not tested.all():
        lines.append(f"{listing(labels[~tested], MAX_NAMED)}: too small to test")
    if (passed := is_left & conclusive).any():
        least = dataset["adjusted_p_value"].values[passed].min()
        count = f"{passed.sum():,} {'other ' * bool(lines)}group{'s' * int(passed.sum() > 1)}"
        lines.append(f"Not rejected in {count} (the least adjusted p is {least:.2g}).")
    return lines + estimate_lines(dataset)


def pooled_remarks(dataset: xr.Dataset, kind: str) -> list[str]:
    """What several groups have in common is said once, after their names."""
    owners: dict[str, list[str]] = defaultdict(list)
    for remark in (one for one in remarks_of(dataset) if one.kind == kind):
        if remark.group is None:
            owners[remark.text] = []
            continue
        _, colon, text = remark.text.partition(f" {remark.group}: ")
        if colon:  # Else it says why the group was not tested, which has a line of its own.
            owners[text].append(remark.group)
    name = group_noun(dataset.attrs["by"])
    return [
        f"{name} {listing(groups, MAX_NAMED)}: {text}" if groups else text
        for text, groups in owners.items()
    ]


def first_fault(group: xr.Dataset) -> str:
    """Its first finding, or else the fault of its average. Empty if it has neither."""
    if findings := finding_texts(group):
        return findings[0]
    return even_fault(group) if "even_reject" in group else ""


def _line(dataset: xr.Dataset, place: int) -> str:
    by = dataset.attrs["by"]
    one = in_own_order(dataset.isel({by: place}))
    reason = "" if common_reason(dataset) else one["inconclusive_reason"].item()
    more = " ".join(filter(None, [reason, first_fault(one)]))
    return f"{one[by].item()}: {decision(one)}" + f". {more}" * bool(more)


def _inconclusive_lines(dataset: xr.Dataset, is_inconclusive: Array) -> list[str]:
    """The groups whose pass says nothing, by their reason."""
    labels = dataset[dataset.attrs["by"]].values[is_inconclusive]
    reasons, is_said = (
        dataset["inconclusive_reason"].values[is_inconclusive],
        common_reason(dataset),
    )
    distinct = list(dict.fromkeys(reasons.tolist()))
    lines = [
        f"{listing(labels[reasons == reason], MAX_NAMED)}: inconclusive."
        + f" {reason}" * (not is_said)
        for reason in distinct[:MAX_REASONS]
    ]
    if len(rest := labels[np.isin(reasons, distinct[MAX_REASONS:])]):
        lines.append(f"{listing(rest, MAX_NAMED)}: inconclusive too; inconclusive_reason says why.")
    return lines
