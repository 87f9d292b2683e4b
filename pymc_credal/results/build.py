"""Put a method's findings into a labelled Dataset."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Variables, Verdict
from pymc_credal.errors import warn
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import (
    COORDINATES,
    FORMAT_VERSION,
    VIEW_FIELDS,
    Remark,
    remark_attrs,
)

UNPINNED = 0.5  # the width of a weight's interval past which it is flagged


@dataclass(frozen=True)
class Draft:
    """One test's arrays and what should be said about them, before `finish` makes a result."""

    variables: Variables
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    n_omitted: int = 0
    method: str | None = None  # if it depends on what the data allowed

    @property
    def remarks(self) -> list[Remark]:
        notes = [Remark("notes", text) for text in self.notes]
        return notes + [Remark("warnings", text) for text in self.warnings]


@dataclass(frozen=True)
class Header:
    """What was tested, and how."""

    test: str
    null: str
    method: str
    options: Options
    settings: Mapping[str, str | int | float] = field(default_factory=dict)


def within(null: str, options: Options) -> str:
    """End the sentence that states a null."""
    if options.tolerance:
        return f"{null}, to within a distance of {options.tolerance:g}."
    return f"{null}."


def verdict_variables(verdict: Verdict, options: Options) -> Variables:
    views, n_unused = (*verdict.views, *verdict.unused), len(verdict.unused)
    return {
        "p_value": ((), verdict.p_value),
        "reject": ((), verdict.p_value <= options.alpha),
        "statistic": ((), verdict.statistic),
        "min_p_value": ((), verdict.min_p_value),
        "null_distribution": (("replicate",), verdict.null),
        "view": (("view",), np.array([view.name for view in views])),
        **{
            f"view_{name}": (("view",), np.array([getattr(view, name) for view in views]))
            for name in VIEW_FIELDS
        },
        "view_p_value": (("view",), np.r_[verdict.view_p_values, np.ones(n_unused)]),
        "view_statistic": (("view",), np.r_[verdict.view_statistics, [np.nan] * n_unused]),
    }


def deciding_vertex(verdict: Verdict, models: Sequence[str]) -> Variables:
    """The model that the views are of, unless they are of a mixture."""
    weights = verdict.weights if verdict.tested is None else verdict.tested
    return {"deciding_vertex": ((), models[int(weights.argmax())] if weights.max() == 1 else "")}


def source_variables(sides: Mapping[str, Mapping[str, int]]) -> Variables:
    """Label both sides' samples, given their sizes. Names used on both sides get the side's."""
    names = bare = [name for sizes in sides.values() for name in sizes]
    owners = [side for side, sizes in sides.items() for _ in sizes]
    if len(set(names)) < len(names):
        names = [f"{side}: {name}" for side, name in zip(owners, names, strict=True)]
    return {
        "side": (("side",), np.array(list(sides))),
        "source": (("source",), np.array(names)),
        "source_name": (("source",), np.array(bare)),
        "source_side": (("source",), np.array(owners)),
        "n_points": (("source",), np.array([n for s in sides.values() for n in s.values()])),
    }


def member_variables(sizes: Mapping[str, int], observations: Array, verdict: Verdict) -> Variables:
    """Label the data and the models, or members, that they were tested against."""
    variables = source_variables({"data": {"data": len(observations)}, "models": sizes})
    variables |= {
        "vertex": (("vertex",), np.array(list(sizes))),
        "vertex_side": (("vertex",), np.full(len(sizes), "models")),
        "weights": (("vertex",), verdict.weights),
        "observation": (("observation",), observations),
    }
    if len(verdict.vertex_p_values):
        variables["vertex_p_value"] = ("vertex",), verdict.vertex_p_values
    return variables


def finish(header: Header, draft: Draft, by_group: Sequence[Remark] = ()) -> CredalResult:
    """Build the result, and issue its warnings."""
    variables, options = dict(draft.variables), header.options
    remarks = [*draft.remarks, *by_group]
    if "weight_interval" in variables:
        dims, bounds = variables["weight_interval"]
        variables["weight_unpinned"] = dims[:-1], bounds[..., 1] - bounds[..., 0] > UNPINNED
    if any("bound" in dims for dims, _ in variables.values()):
        variables["bound"] = ("bound",), np.array(["lower", "upper"])
    floor = float(np.nanmin(variables["min_p_value"][1]))
    if "testable" in variables and header.settings["correction"] == "holm":
        floor *= variables["testable"][1].sum()
    if floor > options.alpha:
        doubt = (
            "This test could not have rejected: its smallest possible p-value is "
            f"{min(floor, 1):.3g}. Raise n_resamples, or the number of draws or points if they "
            "set the bound."
        )
        remarks.append(Remark("warnings", doubt))
    sizes = np.nansum(
        np.reshape(variables["n_points"][1], (-1, len(variables["source"][1]))), axis=0
    )
    attrs: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "test": header.test,
        "null": header.null,
        "method": draft.method or header.method,
        "alpha": options.alpha,
        "n_resamples": options.n_resamples,
        "tolerance": options.tolerance,
        "random_seed": options.seed,
        **header.settings,
        "sizes": json.dumps(
            dict(zip(variables["source"][1].tolist(), map(int, sizes), strict=True))
        ),
        "n_omitted": draft.n_omitted,
        **remark_attrs(remarks),
        "versions": _versions(),
    }
    coords = {name: variables.pop(name) for name in COORDINATES if name in variables}
    for doubt in json.loads(attrs["warnings"]):
        warn(doubt)
    return CredalResult(xr.Dataset(variables, coords, attrs))


@functools.cache
def _versions() -> str:
    packages: Sequence[str] = ("pymc-credal", "numpy", "scipy", "xarray", "arviz", "pymc")
    found = {}
    for package in packages:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            found[package] = "not installed"
    return json.dumps(found)
