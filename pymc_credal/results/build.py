"""Put a method's findings into a labelled Dataset, alone or stacked over groups."""

import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.backend import parallel, pvalues
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Variables, Verdict
from pymc_credal.errors import TooSmallError, warn
from pymc_credal.results.result import FORMAT_VERSION, CredalResult

CORRECTIONS = ("holm", "fdr")
UNPINNED = 0.5  # the width of a weight's interval past which it is flagged
COORDINATES = ("vertex_side", "source_side", "observation_group")


@dataclass(frozen=True)
class Findings:
    """One test's arrays, and what should be said about them."""

    variables: Variables
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    n_omitted: int = 0


@dataclass(frozen=True)
class Header:
    """What was tested, and how."""

    test: str
    null: str
    method: str
    options: Options
    settings: Mapping[str, str | int | float] = field(default_factory=dict)


def verdict_variables(verdict: Verdict, options: Options) -> Variables:
    return {
        "p_value": ((), verdict.p_value),
        "reject": ((), verdict.p_value <= options.alpha),
        "statistic": ((), verdict.statistic),
        "min_p_value": ((), verdict.min_p_value),
        "null_distribution": (("replicate",), verdict.null),
        "view": (("view",), np.array(verdict.views)),
        "view_p_value": (("view",), verdict.view_p_values),
        "view_statistic": (("view",), verdict.view_statistics),
    }


def source_variables(sides: Mapping[str, Mapping[str, int]]) -> Variables:
    """Label both sides' samples, given their sizes. Names used on both sides get the side's."""
    names = [name for sizes in sides.values() for name in sizes]
    owners = [side for side, sizes in sides.items() for _ in sizes]
    if len(set(names)) < len(names):
        names = [f"{side}: {name}" for side, name in zip(owners, names, strict=True)]
    return {
        "side": (("side",), np.array(list(sides))),
        "source": (("source",), np.array(names)),
        "source_side": (("source",), np.array(owners)),
        "n_points": (("source",), np.array([n for s in sides.values() for n in s.values()])),
    }


def finish(header: Header, findings: Findings) -> CredalResult:
    """Build the result, and issue its warnings."""
    variables, options, doubts = dict(findings.variables), header.options, list(findings.warnings)
    if "weight_interval" in variables:
        dims, bounds = variables["weight_interval"]
        variables["weight_unpinned"] = dims[:-1], bounds[..., 1] - bounds[..., 0] > UNPINNED
    if any("bound" in dims for dims, _ in variables.values()):
        variables["bound"] = ("bound",), np.array(["lower", "upper"])
    floor = float(np.nanmin(variables["min_p_value"][1]))
    if "testable" in variables and header.settings["correction"] == "holm":
        floor *= variables["testable"][1].sum()
    if floor > options.alpha:
        doubts.append(
            "This test could not have rejected: its smallest possible p-value is "
            f"{min(floor, 1):.3g}. Raise n_resamples, or the number of draws or points if they "
            "set the bound."
        )
    sizes = np.nansum(
        np.reshape(variables["n_points"][1], (-1, len(variables["source"][1]))), axis=0
    )
    attrs = {
        "format_version": FORMAT_VERSION,
        "test": header.test,
        "null": header.null,
        "method": header.method,
        "alpha": options.alpha,
        "n_resamples": options.n_resamples,
        "tolerance": options.tolerance,
        "random_seed": options.seed,
        **header.settings,
        "sizes": json.dumps(
            dict(zip(variables["source"][1].tolist(), map(int, sizes), strict=True))
        ),
        "n_omitted": findings.n_omitted,
        "notes": json.dumps(list(dict.fromkeys(findings.notes))),
        "warnings": json.dumps(list(dict.fromkeys(doubts))),
        "versions": _versions(),
    }
    coords = {name: variables.pop(name) for name in COORDINATES if name in variables}
    for doubt in dict.fromkeys(doubts):
        warn(doubt)
    return CredalResult(xr.Dataset(variables, coords, attrs))


def finish_groups(
    header: Header,
    run: Callable[[Any, Options], Findings],
    groups: Mapping[Any, Any],
    by: str,
    correction: str,
) -> CredalResult:
    """Run a test on each group that is not a `TooSmallError`, and stack the findings."""
    options, labels = header.options, list(groups)
    jobs = [
        (
            run,
            group,
            replace(options, seed=int(options.rng("group", i).integers(2**31)), progressbar=False),
        )
        for i, group in enumerate(groups.values())
    ]
    found = parallel.map_tests(_run_group, jobs, options.label("Testing groups"))
    parts = {i: one for i, one in enumerate(found) if isinstance(one, Findings)}
    skipped = {labels[i]: one for i, one in enumerate(found) if isinstance(one, TooSmallError)}
    if not parts:
        raise TooSmallError(f'by="{by}" leaves no group large enough. In the first: {found[0]}')

    taken = {name for part in parts.values() for name in part.variables}
    taken |= {dim for part in parts.values() for dims, _ in part.variables.values() for dim in dims}
    taken |= {"testable", "adjusted_p_value", "weight_unpinned", "observation_group", "bound"}
    dim = by if by.isidentifier() and by not in taken else "group"
    coordinate = np.array(labels)
    if coordinate.dtype.kind not in "iufU" or coordinate.ndim > 1:
        coordinate = np.array([str(label) for label in labels])
    variables = _stack({i: part.variables for i, part in parts.items()}, dim, coordinate)
    testable = np.isin(np.arange(len(labels)), list(parts))
    adjusted = np.full(len(labels), np.nan)
    adjusted[testable] = _adjust(variables["p_value"][1][testable], correction)
    variables |= {
        "testable": ((dim,), testable),
        "adjusted_p_value": ((dim,), adjusted),
        "reject": ((dim,), adjusted <= options.alpha),
    }

    def said(texts: dict[int, tuple[str, ...]]) -> tuple[str, ...]:
        # What holds for all groups is said once; the rest names its group.
        common = set.intersection(*map(set, texts.values()))
        return tuple(
            t if t in common else f"{by} {labels[i]}: {t}" for i in texts for t in texts[i]
        )

    notes = said({i: part.notes for i, part in parts.items()})
    notes += tuple(f"{by} {label} was not tested: {error}" for label, error in skipped.items())
    doubts = said({i: part.warnings for i, part in parts.items()})
    n_omitted = sum(part.n_omitted for part in parts.values())
    settings = {**header.settings, "by": dim, "correction": correction}
    return finish(replace(header, settings=settings), Findings(variables, notes, doubts, n_omitted))


def _run_group(job: tuple[Callable[[Any, Options], Findings], Any, Options]) -> Any:
    run, group, options = job
    try:
        return group if isinstance(group, TooSmallError) else run(group, options)
    except TooSmallError as error:
        return error


def _adjust(p_values: Array, correction: str) -> Array:
    if correction == "holm":
        return pvalues.holm(p_values)
    from scipy.stats import false_discovery_control

    return np.asarray(false_discovery_control(p_values))


def _stack(parts: dict[int, Variables], dim: str, labels: Array) -> Variables:
    """Stack along `dim`, uniting labels. Observations are listed one group after another."""
    places: dict[int, dict[str, Array]] = {index: {} for index in parts}
    stacked: Variables = {dim: ((dim,), labels)}
    sizes: dict[str, int] = {}
    first = next(iter(parts.values()))
    for name in dict.fromkeys(
        d for part in parts.values() for dims, _ in part.values() for d in dims
    ):
        known: dict[Any, int] = {}
        for index, part in parts.items():
            length = next(
                np.shape(v)[dims.index(name)] for dims, v in part.values() if name in dims
            )
            keys = part[name][1].tolist() if name in part else range(length)
            if name == "observation":
                keys = [(index, position) for position in range(length)]
            places[index][name] = np.array([known.setdefault(k, len(known)) for k in keys], int)
        sizes[name] = len(known)
    for name, (dims, _) in first.items():
        values = {index: np.asarray(part[name][1]) for index, part in parts.items()}
        shared = name in dims or name in COORDINATES or "observation" in dims
        dtype = np.result_type(*{v.dtype for v in values.values()})
        dtype = np.dtype(float) if dtype.kind in "iu" and not shared else dtype
        shape = [len(labels)] * (not shared) + [sizes[d] for d in dims]
        filled = np.full(shape, math.nan, dtype) if dtype.kind == "f" else np.zeros(shape, dtype)
        for index, value in values.items():
            where = np.ix_(*(places[index][d] for d in dims))
            (filled if shared else filled[index, ...])[where] = value
        stacked[name] = (dims if shared else (dim, *dims)), filled
    counts = [len(places[index]["observation"]) for index in parts]
    stacked["observation_group"] = ("observation",), np.repeat(labels[list(parts)], counts)
    return stacked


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
