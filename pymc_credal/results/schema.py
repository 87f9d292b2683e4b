"""What a stored result holds, and how those of earlier formats are brought up to date."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.diagnostics.diagnosis import VIEW_FIELDS

FORMAT_VERSION = 2
NEEDED_VARIABLES = ("p_value", "reject", "statistic", "min_p_value", "weights", "view_p_value")
NEEDED_ATTRS = ("test", "null", "method", "alpha", "n_omitted", "notes", "warnings")
KINDS = ("notes", "warnings")
#: Dimensions whose order has a meaning. Stacked groups share labels, so each stores its order.
RANKED = ("finding", "picture")
#: Variables that describe a dimension's labels, and so are the same in every group of ``by=``.
COORDINATES = (
    "vertex_side",
    "source_side",
    "source_name",
    "observation_group",
    *(f"view_{field}" for field in VIEW_FIELDS),
)


@dataclass(frozen=True)
class Remark:
    """A note or a warning. With ``by=``, it may be about one group only."""

    kind: str  # one of KINDS
    text: str
    group: str | None = None


def remark_attrs(remarks: Iterable[Remark]) -> dict[str, str]:
    """The attributes that store remarks: each kind's texts, and the groups that some are about."""
    distinct = list(dict.fromkeys(remarks))
    texts = {kind: [one.text for one in distinct if one.kind == kind] for kind in KINDS}
    groups = {one.text: one.group for one in distinct if one.group is not None}
    return {name: json.dumps(value) for name, value in {**texts, "remark_groups": groups}.items()}


def remarks_of(dataset: xr.Dataset, group: Any = None) -> list[Remark]:
    """A result's remarks. Given a group, those about the others are left out."""
    groups = json.loads(dataset.attrs["remark_groups"])
    texts = [(kind, text) for kind in KINDS for text in json.loads(dataset.attrs[kind])]
    remarks = [Remark(kind, text, groups.get(text)) for kind, text in texts]
    return [one for one in remarks if group is None or one.group in (None, str(group))]


def is_stacked(dataset: xr.Dataset) -> bool:
    """Whether the result holds one test for each group of ``by=``."""
    return dataset.attrs.get("by") in dataset.dims


def spoken(by: str) -> str:
    """What to call the groups. Values that came without a name are stored under the argument's."""
    return "group" if by == "by" else by


def in_own_order(group: xr.Dataset) -> xr.Dataset:
    """One group's part of a stacked result, with only its own findings and pictures."""
    for dim in (dim for dim in RANKED if f"{dim}_order" in group):
        order = group[f"{dim}_order"].values
        kept = np.argsort(order)[: np.isfinite(order).sum()]
        group = group.isel({dim: kept}).drop_vars(f"{dim}_order")
    return group


def migrate(dataset: xr.Dataset) -> xr.Dataset:
    """Format 1 kept in its labels and texts what format 2 keeps as records. Nothing is removed."""
    if dataset.attrs.get("format_version") != 1:
        return dataset
    sources = zip(dataset["source"].values, dataset["source_side"].values, strict=True)
    names = [name.removeprefix(f"{side}: ") for name, side in sources]
    views = dataset["view"].values.tolist()
    found = [re.fullmatch(r"(?:(.*?): )?([^:]*?)(?: by (.*))?", view, re.S) for view in views]
    fields = np.array([match.groups("") for match in found if match]).T
    dataset = dataset.assign_coords(
        source_name=("source", names),
        view_outcome=("view", fields[0]),
        view_aspect=("view", fields[1]),
        view_context=("view", fields[2]),
    )
    if "panel" in dataset.dims:
        parts = xr.apply_ufunc(
            np.frompyfunc(_panel_fields, 2, 3),
            dataset["witness_label"],
            dataset["panel"],
            output_core_dims=[[]] * 3,
        )
        for field, part in zip(("variable", "quantity", "outcome"), parts, strict=True):
            dataset[f"witness_{field}"] = part.astype(str)
    if "class" in dataset.dims:
        places = {f"class {name}": at for at, name in enumerate(dataset["class"].values)}
        dataset["curve_class"] = "curve", [places.get(c, -1) for c in dataset["curve"].values]
    return dataset.assign_attrs(format_version=2, **remark_attrs(_old_remarks(dataset)))


def _panel_fields(label: str, name: str) -> tuple[str, str, str]:
    quantity, _, outcome = label.partition(" of ")
    name = name.removeprefix(f"{outcome}: ") if outcome else name
    return name.removesuffix(" (spread)" * (quantity == "excess |residual|")), quantity, outcome


def _old_remarks(dataset: xr.Dataset) -> Iterable[Remark]:
    by, pattern = dataset.attrs.get("by"), None
    if by is not None:
        labels = "|".join(re.escape(str(label)) for label in np.ravel(dataset[by]).tolist())
        # A name that could not be a dimension's was stored as "group", but kept in the texts.
        start = f".+? ({labels})" if by == "group" else f"{re.escape(by)} ({labels}|.+?)"
        pattern = re.compile(f"{start}(?: was not tested)?: ", re.S)
    for kind in KINDS:
        for text in json.loads(dataset.attrs[kind]):
            found = pattern.match(text) if pattern else None
            yield Remark(kind, text, found[1] if found else None)
