"""What a stored result holds. `migrations` brings those of earlier formats to this."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import xarray as xr

from pymc_credal.diagnostics.diagnosis import VIEW_FIELDS

FORMAT_VERSION = 3
#: The job of each test. A result's attribute ``job`` decides what it holds, says and plots.
JOBS = {
    **dict.fromkeys(("specification", "inclusion", "equality", "plausibility"), "samples"),
    "model check": "models",
    "node check": "nodes",
    "calibration": "forecasts",
}
NEEDED_VARIABLES = ("p_value", "reject", "statistic", "min_p_value", "weights", "view_p_value")
NEEDED_ATTRS = ("test", "null", "method", "alpha", "n_omitted", "notes", "warnings")
KINDS = ("notes", "warnings", "method_notes")
TOO_SMALL = "The group is too small to test."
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


def tests_each_vertex(dataset: xr.Dataset) -> bool:
    """Whether each ``tested_vertex`` has a p-value and a nearest mixture of its own."""
    return dataset.attrs["test"] in ("inclusion", "equality")


def compares_values(dataset: xr.Dataset) -> bool:
    """Whether it holds a distance, CDFs, witnesses, a map, and intervals for its weights."""
    attrs = dataset.attrs
    if attrs["job"] == "forecasts":  # All of those need draws, and independent cases.
        return attrs["kind"] == "regression" and "unit" not in attrs
    return attrs["job"] in ("samples", "models")


def tests_the_average(dataset: xr.Dataset) -> bool:
    """Whether a calibration test has a second verdict, on the forecast that would be shipped."""
    attrs = dataset.attrs
    if attrs["job"] != "forecasts" or attrs["kind"] == "interval":  # Bounds have no members.
        return False
    is_other = dataset.sizes["vertex"] > 1 or attrs["method"] == "adaptive"
    return is_other and bool(dataset["even_p_value"].notnull().any())


def vertex_noun(dataset: xr.Dataset, plural: bool = False) -> str:
    """What to call a vertex. To the user of a model check or a node check, it is a model."""
    if dataset.attrs["job"] in ("models", "nodes"):
        return "models" if plural else "model"
    return "vertices" if plural else "vertex"


def group_noun(by: str) -> str:
    """What to call the groups. Values that came without a name are stored under the argument's."""
    return "group" if by == "by" else by
