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
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.pictures import with_witnesses
from pymc_credal.errors import warn
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import (
    COORDINATES,
    FORMAT_VERSION,
    JOBS,
    KINDS,
    Remark,
    remark_attrs,
)

UNPINNED = 0.5  # the width of a weight's interval past which it is flagged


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


def remarks_in(diagnosis: Diagnosis) -> list[Remark]:
    return [Remark(kind, text) for kind in KINDS for text in getattr(diagnosis, kind)]


def finish(header: Header, diagnosis: Diagnosis, by_group: Sequence[Remark] = ()) -> CredalResult:
    """Build the result, and issue its warnings."""
    variables, options = with_witnesses(diagnosis.variables), header.options
    remarks = [*remarks_in(diagnosis), *by_group]
    if "weight_interval" in variables:
        dims, bounds = variables["weight_interval"]
        variables["weight_unpinned"] = dims[:-1], bounds[..., 1] - bounds[..., 0] > UNPINNED
    if any("bound" in dims for dims, _ in variables.values()):
        variables["bound"] = ("bound",), np.array(["lower", "upper"])
    dims, rejected = variables["reject"]
    if not dims:
        variables["inconclusive_reason"] = (), diagnosis.why_inconclusive(rejected)
    reasons = np.asarray(variables["inconclusive_reason"][1])
    floor = float(np.nanmin(variables["min_p_value"][1]))
    if "testable" in variables and header.settings["correction"] == "holm":
        floor *= variables["testable"][1].sum()
    if floor > options.alpha:
        reason = (
            "This test could not have rejected: its smallest possible p-value is "
            f"{min(floor, 1):.3g}. Raise n_resamples, or the number of draws or points if they "
            "set the bound."
        )
        remarks.append(Remark("warnings", reason))
        reasons = np.where(reasons == "", reason, reasons)
    variables |= {"conclusive": (dims, reasons == ""), "inconclusive_reason": (dims, reasons)}
    sizes = np.nansum(
        np.reshape(variables["n_points"][1], (-1, len(variables["source"][1]))), axis=0
    )
    attrs: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "job": JOBS[header.test],
        "test": header.test,
        "null": header.null,
        "method": diagnosis.method or header.method,
        "alpha": options.alpha,
        "n_resamples": options.n_resamples,
        "tolerance": options.tolerance,
        "random_seed": options.seed,
        **header.settings,
        "sizes": json.dumps(
            dict(zip(variables["source"][1].tolist(), map(int, sizes), strict=True))
        ),
        "n_omitted": diagnosis.n_omitted,
        **remark_attrs(remarks),
        "versions": _versions(),
    }
    coords = {name: variables.pop(name) for name in COORDINATES if name in variables}
    for text in json.loads(attrs["warnings"]):
        warn(text)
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
