"""What more than one job says: of findings, views, mixtures and distances."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import xarray as xr

from pymc_credal.backend.records import FITTED, SUMMED
from pymc_credal.results.schema import compares_values

MAX_LISTED = 5


def finding_texts(dataset: xr.Dataset) -> list[str]:
    """The faults that one test has shown."""
    if not dataset["reject"]:
        return []
    shown = dataset["finding_p_value"].values <= dataset.attrs["alpha"]
    return [str(text) for text in dataset["finding_text"].values[shown]]


def unseen_lines(dataset: xr.Dataset) -> list[str]:
    """After a pass, the sizes that the check would miss about as often as not."""
    if dataset["reject"]:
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


def view_lines(dataset: xr.Dataset) -> list[str]:
    """Where a rejection was seen, if no finding accounts for it."""
    if not dataset["reject"] or finding_texts(dataset) or dataset.sizes["view"] == 1:
        return []
    views, alpha = dataset["view_p_value"][view_order(dataset)], dataset.attrs["alpha"]
    named = views[views["view_aspect"] != SUMMED.aspect]
    return [f"Seen in: {significant(named if (named <= alpha).any() else views, alpha)}."]


def view_order(dataset: xr.Dataset) -> list[int]:
    """The most significant view first. Among ties, those that say most about what to mend."""
    aspects, contexts = dataset["view_aspect"].values, dataset["view_context"].values
    vague = (aspects == "raw values") | (contexts == FITTED)
    sizes = dataset["view_statistic"].values  # NaN for a view that does not apply
    named = dataset["view"].values == dataset.get("likely_fault", xr.DataArray("")).item()
    keys = [dataset["view_p_value"].values, ~named, np.isnan(sizes), aspects == SUMMED.aspect]
    keys += [(contexts == "") | vague, vague]
    return [int(i) for i in np.lexsort([-sizes, *reversed(keys)])]


def mixture_lines(dataset: xr.Dataset) -> list[str]:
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
            loose = compares_values(dataset) and dataset["weight_unpinned"][sides == side].any()
            remark = " (the data do not pin these weights down)" if loose else ""
            owner = f" of {side}" if len(set(sides)) > 1 else ""
            lines.append(
                f"Nearest mixture{owner}: {heaviest or 'every weight is below 0.005'}{remark}."
            )
    return lines


def confidence(dataset: xr.Dataset) -> str:
    """The level of its intervals and bands, such as "95%"."""
    return f"{100 * (1 - dataset.attrs['alpha']):g}%"


def distance_line(dataset: xr.Dataset, name: str = "Kernel distance") -> str:
    low, high = dataset["distance_interval"].values
    interval = f"{confidence(dataset)} interval {low:.2g} to {high:.2g}"
    return f"{name}: {float(dataset['distance']):.2g} ({interval})."


def tolerance_lines(dataset: xr.Dataset) -> list[str]:
    """Beside a model's findings, the distance is said only if there is a tolerance."""
    if not (dataset.attrs["tolerance"] and compares_values(dataset)):
        return []
    return [distance_line(dataset, "Kernel distance of the raw values")]


def significant(p_values: xr.DataArray, alpha: float) -> str:
    order = np.argsort(p_values.values, kind="stable")
    return with_p_values(p_values[order[: max(np.count_nonzero(p_values <= alpha), 1)]])


def with_p_values(p_values: xr.DataArray) -> str:
    labels = p_values[p_values.dims[0]].values
    return listed(f"{name} (p = {p:.2g})" for name, p in zip(labels, p_values.values, strict=True))


def listed(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    rest = len(texts) - MAX_LISTED
    return ", ".join(texts[:MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
