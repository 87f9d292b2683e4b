"""Bring results of earlier formats up to date. No other module knows that there were any.

Each step takes one format to the next and loses nothing. A variable that is new since the last
release needs a `Default` in the step from that release's format, as in `ADDED_IN_FORMAT_3`.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.backend.pvalues import holm
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.curves import unique_names
from pymc_credal.diagnostics.estimates.table import estimate_variables
from pymc_credal.results.schema import (
    JOBS,
    TOO_SMALL,
    Remark,
    is_stacked,
    remark_attrs,
    remarks_of,
)

EVERY_JOB, OF_MODELS = frozenset(JOBS.values()), ("models", "nodes")


@dataclass(frozen=True)
class Default:
    """What a variable holds in a result that was stored without it."""

    value: Any  # a number, flag or text; or a function from the Dataset to a DataArray
    jobs: Collection[str] = EVERY_JOB
    dims: tuple[str, ...] = ()  # of one test; that of the groups is added


def _old_reason(dataset: xr.Dataset) -> xr.DataArray:
    """Earlier formats told of a limited check, and of one that could not reject, in a remark."""
    by, rejected = dataset.attrs.get("by"), dataset["reject"]
    groups = np.ravel(dataset[by]).tolist() if by else [None]
    starts = ("The check was limited", "This test could not have rejected")
    reasons = [
        next((one.text for one in remarks_of(dataset, group) if _says(one, starts)), "")
        for group in groups
    ]
    found = xr.DataArray(np.reshape(reasons, rejected.shape), dims=rejected.dims)
    return found.where(~rejected, "").where(dataset.get("testable", True), TOO_SMALL)


def _says(remark: Remark, starts: tuple[str, ...]) -> bool:
    text = remark.text if remark.group is None else remark.text.partition(f"{remark.group}: ")[2]
    return text.startswith(starts)


def _old_even(dataset: xr.Dataset) -> xr.DataArray:
    """The even mixture's p-values, adjusted over any groups."""
    p_values = dataset["even_p_value"]
    adjusted, known = p_values.values.copy(), p_values.notnull().values
    if is_stacked(dataset):
        adjusted[known] = holm(adjusted[known])
    return p_values.copy(data=adjusted)


#: NaN stands for what was not measured, and the verdict is silent about it.
ADDED_IN_FORMAT_3 = {
    "inconclusive_reason": Default(_old_reason),
    "conclusive": Default(lambda dataset: dataset["inconclusive_reason"] == ""),
    "finding_text": Default("", dims=("finding",)),
    "finding_observed": Default(np.nan, dims=("finding",)),
    "finding_lower": Default(np.nan, dims=("finding",)),
    "finding_upper": Default(np.nan, dims=("finding",)),
    "finding_p_value": Default(np.nan, dims=("finding",)),
    "finding_direction": Default(0, dims=("finding",)),
    "finding_unseen": Default("", dims=("finding",)),
    "finding_picture": Default("", dims=("finding",)),
    "finding_gain": Default(np.nan, dims=("finding",)),
    "covariate_source": Default("given", OF_MODELS, ("covariate",)),
    "unused_reason": Default("", OF_MODELS, ("unused",)),
    "node_p_value": Default(np.nan, ("models",), ("node",)),
    "node_role": Default("", ("models",), ("node",)),
    "node_skipped": Default("", ("models",), ("node",)),
    "likely_fault": Default("", ("models",)),
    "deciding_vertex": Default("", ("models",)),
    "column_p_value": Default(np.nan, ("samples",), ("column",)),
    "column_variable": Default(lambda dataset: dataset["column"], ("samples",), ("column",)),
    "misfit_share": Default(np.nan, ("samples",)),
    "widening": Default(np.nan, ("forecasts",)),
    "set_width": Default(np.nan, ("forecasts",)),
    "even_p_value": Default(np.nan, ("forecasts",)),
    "even_reject": Default(
        lambda dataset: _old_even(dataset) <= dataset.attrs["alpha"], ("forecasts",)
    ),
    "repair": Default("", ("forecasts",)),
    "repair_gain": Default(np.nan, ("forecasts",)),
    "repair_text": Default("", ("forecasts",)),
    "even_finding": Default("", ("forecasts",)),
    "even_finding_text": Default("", ("forecasts",)),
}
ADDED_TO_PICTURES = {
    "picture_name": Default(lambda dataset: dataset["picture"], dims=("picture",)),
    "picture_outcome": Default("", dims=("picture",)),
    "picture_mended": Default(np.nan, dims=("picture", "mark")),
    "picture_is_witness": Default(False, dims=("picture",)),
    "picture_dot_row": Default(np.nan, dims=("picture", "dot")),
}
#: What format 3 calls a witness's variables. ``witness_quantity`` is the start of the label.
PANEL_VARIABLES = {
    "witness_variable": "picture_xlabel",
    "witness_label": "picture_ylabel",
    "witness_outcome": "picture_outcome",
    "witness_at": "picture_at",
    "witness": "picture_observed",
    "witness_lower": "picture_lower",
    "witness_upper": "picture_upper",
    "witness_level": "picture_level",
}


def migrate(dataset: xr.Dataset) -> xr.Dataset:
    """The result in the present format. The one that is passed is left as it is."""
    while (version := dataset.attrs.get("format_version", 0)) in STEPS:
        dataset = STEPS[version](dataset).assign_attrs(format_version=version + 1)
    return dataset


def _to_format_2(dataset: xr.Dataset) -> xr.Dataset:
    """Format 1 kept in its labels and texts what format 2 keeps as records."""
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
    return dataset.assign_attrs(**remark_attrs(_old_remarks(dataset)))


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
    for kind in "notes", "warnings":
        for text in json.loads(dataset.attrs[kind]):
            found = pattern.match(text) if pattern else None
            yield Remark(kind, text, found[1] if found else None)


def _to_format_3(dataset: xr.Dataset) -> xr.Dataset:
    """Format 3 names its job, has all of that job's variables, and keeps witnesses as pictures."""
    dataset = dataset.assign_attrs(job=JOBS[dataset.attrs["test"]], method_notes="[]")
    if "finding_text" not in dataset:
        dataset = _with_no_findings(dataset)
    if dataset.attrs["job"] in OF_MODELS:
        given = [name for name in dataset.attrs.get("given", "").split(", ") if name]
        labels: dict[str, list[str]] = {"covariate": given, "unused": []} | (
            {} if "node_role" in dataset else {"node": []}
        )
        dataset = _making_way(dataset, labels).assign_coords(
            {k: np.array(v, str) for k, v in labels.items()}
        )
    if "picture_kind" in dataset:
        dataset = _with_defaults(dataset, ADDED_TO_PICTURES)
    if "witness" in dataset.data_vars:
        dataset = _panels_as_pictures(dataset)
    dataset = _with_defaults(dataset, ADDED_IN_FORMAT_3)
    if "by" in dataset.attrs:
        dataset = _with_defaults(
            dataset, {"even_adjusted_p_value": Default(_old_even, ("forecasts",))}
        )
    return _with_no_estimates(dataset) if dataset.attrs["job"] == "models" else dataset


def _with_no_estimates(dataset: xr.Dataset) -> xr.Dataset:
    blank = estimate_variables({}, dataset.sizes)
    dataset = _making_way(dataset, blank).assign_coords(estimate=blank.pop("estimate"))
    for name, (dims, values) in blank.items():
        array = xr.DataArray(values, dims=dims)
        dataset[name] = array if "observation" in dims else _broadcast(array, dataset, dims)
    return dataset


def _panels_as_pictures(dataset: xr.Dataset) -> xr.Dataset:
    """Witnesses had variables of their own, along ``panel``. They follow the other pictures."""
    dataset = _making_way(dataset, ["picture", "mark", "dot"])
    # Only a group that has a witness has a label for it.
    is_there, at = dataset["witness_label"] != "", dataset["witness_at"]
    has_levels = (dataset["witness_level"] != "").any("point")
    added = {new: dataset[old] for old, new in PANEL_VARIABLES.items()} | {
        "picture_name": dataset["panel"].where(is_there, ""),
        "picture_kind": xr.where(has_levels, "levels", "curve").where(is_there, ""),  # type: ignore[no-untyped-call]
        "picture_title": xr.full_like(is_there, "", str),
        "picture_is_witness": is_there,
        "picture_middle": 0 * at,
        "picture_mended": np.nan * at,
        **_observations_as_dots(dataset),
    }
    if is_stacked(dataset):
        places = dataset.sizes.get("picture", 0) + np.arange(dataset.sizes["panel"])
        added["picture_order"] = xr.DataArray(places, dims="panel").where(is_there)
    groups = [dataset.attrs["by"]] if is_stacked(dataset) else []
    joined = {}
    for name, part in added.items():
        part = part.transpose(*groups, "panel", ...)
        dims = [{"panel": "picture", "point": "mark"}.get(str(dim), dim) for dim in part.dims]
        parts = [dataset[name].transpose(*dims).values] if name in dataset else []
        joined[name] = dims, _end_to_end([*parts, part.values], axis=len(groups))
    labels = [*np.ravel(dataset.get("picture", []))]
    labels += [f"{name} (witness)" for name in dataset["panel"].values]
    rest = dataset.drop_dims(["panel", "picture"], errors="ignore")
    return rest.assign_coords(picture=unique_names(labels)).assign(joined)


def _observations_as_dots(dataset: xr.Dataset) -> dict[str, xr.DataArray]:
    """Groups listed their observations one after another. Now each has its own dots."""
    values = np.stack([dataset[f"observation_{axis}"].values for axis in "xy"])
    dims, owned = ["panel", "dot"], [values]
    if is_stacked(dataset):
        dims.insert(0, by := dataset.attrs["by"])
        owners = dataset["observation_group"].values
        owned = [values[:, :, owners == label] for label in dataset[by].values]
    dots = _end_to_end([own[None] for own in owned], axis=0)  # (group, axis, panel, dot)
    x, y = np.moveaxis(dots if is_stacked(dataset) else dots[0], -3, 0)
    rows = np.where(np.isnan(x), np.nan, np.arange(x.shape[-1]))
    parts = {"x": x, "y": y, "value": 0 * rows, "row": rows}
    return {f"picture_dot_{name}": xr.DataArray(part, dims=dims) for name, part in parts.items()}


def _end_to_end(parts: Sequence[Array], axis: int) -> Array:
    """Join arrays along an axis. If the last axis is another, it is padded to one length."""
    if parts[0].ndim > axis + 1:
        length = max(part.shape[-1] for part in parts)
        blank = np.nan if parts[0].dtype.kind == "f" else ""
        parts = [
            np.concatenate([part, np.full((*part.shape[:-1], length - part.shape[-1]), blank)], -1)
            for part in parts
        ]
    return np.concatenate(parts, axis)


def _with_defaults(dataset: xr.Dataset, defaults: dict[str, Default]) -> xr.Dataset:
    for name, default in defaults.items():
        if dataset.attrs["job"] not in default.jobs:
            continue
        dataset = _making_way(dataset, [name])
        if name not in dataset:
            value = default.value(dataset) if callable(default.value) else default.value
            dataset = dataset.assign({name: _broadcast(value, dataset, default.dims)})
    return dataset


def _with_no_findings(dataset: xr.Dataset) -> xr.Dataset:
    dataset = _making_way(dataset, ["finding"]).assign_coords(finding=np.array([], str))
    if is_stacked(dataset):
        dataset["finding_order"] = _broadcast(np.nan, dataset, ("finding",))
    return dataset


def _broadcast(value: Any, dataset: xr.Dataset, dims: tuple[str, ...]) -> xr.DataArray:
    """Repeat a value along the groups, if there are any, and along `dims`."""
    groups = [dataset.attrs["by"]] if is_stacked(dataset) else []
    sizes = {dim: dataset.sizes[dim] for dim in (*groups, *dims)}
    array = xr.DataArray(value)
    missing = {dim: size for dim, size in sizes.items() if dim not in array.dims}
    return array.expand_dims(missing).transpose(*sizes).copy()


def _making_way(dataset: xr.Dataset, names: Collection[str]) -> xr.Dataset:
    """Groups whose name the format now needs are called "group", as in a new result."""
    by = dataset.attrs.get("by")
    return dataset.rename({by: "group"}).assign_attrs(by="group") if by in names else dataset


STEPS: dict[int, Callable[[xr.Dataset], xr.Dataset]] = {1: _to_format_2, 2: _to_format_3}
