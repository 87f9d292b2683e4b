"""What an arm does on its row's first few data sets. While that stays, its rate is kept."""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import version
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence.rows import Row

DIGITS = 9  # significant, and well beyond any tolerance


@dataclass(frozen=True)
class Trial:
    """One data set, and what a judge made of it."""

    data: float  # a checksum. It shows a changed scenario even if the p-value is at its floor
    p_values: list[float | None]  # of every result that a public function returned
    findings: list[str]  # the label of the first one, for each rejection
    outcome: list[float | None]


@dataclass(frozen=True)
class Stamp:
    trials: list[Trial]  # none for an arm that follows another
    readings: list[float | None]  # what the arm would average
    versions: dict[str, str]  # of a peer's packages


@dataclass(frozen=True)
class Stamped:
    """A row as it is now."""

    stamps: dict[str, Stamp]
    seconds: dict[str, float]  # for one data set, of each arm that follows no other


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float
    odd_trials: int  # how many of a stamp's trials may lie outside, if more than that agree
    same_setup: bool  # whether peers' versions and the draws of NUTS must be the same too


EXACT = Tolerance(1e-6, 1e-9, odd_trials=0, same_setup=True)
#: For another CPU or other versions. Rounding may move some replicates past the statistic, and in
#: one data set it may tip a verdict, a pivot or the order of two findings.
TOLERANT = Tolerance(0.02, 0.005, odd_trials=1, same_setup=False)


def stamp(row: Row, names: Sequence[str]) -> Stamped:
    """Run the arms of these names on the row's first data sets."""
    leaders = [name for name in names if row.arms[name].follows is None]
    trials: dict[str, list[Trial]] = {name: [] for name in names}
    outcomes: dict[str, list[Any]] = {name: [] for name in leaders}
    seconds = dict.fromkeys(leaders, np.inf)
    for index in range(row.stamped):
        start = time.perf_counter()
        data = row.data_set(index)
        simulating = time.perf_counter() - start
        for name in leaders:
            start = time.perf_counter()
            outcome, trial = _trial(row, name, data, index)
            # The least, since the first data set pays for imports and compilation.
            seconds[name] = min(seconds[name], simulating + time.perf_counter() - start)
            outcomes[name].append(outcome)
            trials[name].append(trial)
    stamps = {}
    for name in names:
        arm = row.arms[name]
        versions = {package: version(package) for package in arm.peer or ()}
        readings = _rounded(arm.read(outcomes[arm.follows or name]))
        stamps[name] = Stamp(trials[name], readings, versions)
    return Stamped(stamps, seconds)


def difference(old: Stamp, new: Stamp, tolerance: Tolerance) -> str:
    """What moved, in words. It is empty if nothing did."""
    if tolerance.same_setup and old.versions != new.versions:
        return f"versions {old.versions} became {new.versions}"
    if len(old.trials) != len(new.trials):
        return "another number of stamped data sets"
    moved = [
        f"{change} on data set {index}"
        for index, pair in enumerate(zip(old.trials, new.trials, strict=True))
        if (change := _change(*pair, tolerance))
    ]
    if moved:
        is_odd = len(moved) <= tolerance.odd_trials < len(new.trials) - len(moved)
        return "" if is_odd else moved[0]
    # A follower's stamp does not show whether its leader had an odd trial, which moves readings.
    is_comparable = new.trials or not tolerance.odd_trials
    if is_comparable and not _close(old.readings, new.readings, tolerance):
        return f"readings {old.readings} became {new.readings}"
    return ""


def checksum(data: Any) -> float:
    """A sum of a data set's numbers, weighted by position. Unlike a hash, it survives rounding."""
    values = np.concatenate([[], *_numbers(data)])
    tamed = np.arcsinh(np.nan_to_num(values, nan=0, posinf=1, neginf=-1))
    return float(f"{tamed @ np.cos(np.arange(len(tamed))):.{DIGITS}g}")


def _trial(row: Row, name: str, data: Any, seed: int) -> tuple[Any, Trial]:
    arm = row.arms[name]
    with _public_calls() as returned:
        outcome = np.asarray(arm.judge(data, seed), float).tolist()
    if bool(returned) == (arm.peer is not None):
        raise ValueError(
            f"{row.label}: the arm {name!r} must either call a public function as pc.name(...), "
            "or be made by rows.peer(...) and call none."
        )
    results = [one for one in returned if isinstance(one, pc.CredalResult)]
    p_values = [p for result in results for p in _rounded(result.p_value)]
    findings = [label for result in results for label in _first_findings(result)]
    return outcome, Trial(checksum(data), p_values, findings, _rounded(outcome))


@contextmanager
def _public_calls() -> Iterator[list[Any]]:
    """Collect what the public functions return, so that a judge need do nothing to be stamped."""
    returned: list[Any] = []

    def recording(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            returned.append(function(*arguments, **options))
            return returned[-1]

        return call

    public = {name: getattr(pc, name) for name in pc.__all__}
    recorders = {name: recording(one) for name, one in public.items() if inspect.isfunction(one)}
    with mock.patch.multiple(pc, **recorders):
        yield returned


def _first_findings(result: pc.CredalResult) -> list[str]:
    if result.reject.ndim:  # a test for each group of by=
        groups = result.reject[result.reject.dims[0]].values[result.reject.values.astype(bool)]
        return [label for group in groups for label in _first_findings(result.sel(group))]
    if not result.reject or "finding" not in result.dataset.variables:
        return []
    return result.dataset["finding"].values[:1].tolist()


def _numbers(data: Any) -> Iterator[np.ndarray]:
    """Names, functions, PyMC models and the library's own objects hold none that count."""
    if isinstance(data, xr.DataTree):
        data = [data[group].to_dataset() for group in sorted(data.children)]
    if type(data).__module__.partition(".")[0] == pc.__name__:
        return
    if isinstance(data, np.ndarray | np.number | xr.DataArray | pd.Series | int | float):
        values = np.ravel(np.asarray(data))
        yield values if values.dtype.kind in "biuf" else pd.factorize(values)[0]
    elif isinstance(data, Mapping | pd.DataFrame):
        yield from _numbers([data[name] for name in sorted(data, key=str)])
    elif is_dataclass(data):
        yield from _numbers([getattr(data, field.name) for field in fields(data)])
    elif isinstance(data, list | tuple):
        for part in data:
            yield from _numbers(part)


def _rounded(values: Any) -> list[float | None]:
    """Flat, and with None for what JSON cannot hold."""
    flat = np.asarray(values, float).ravel()
    return [float(f"{value:.{DIGITS}g}") if np.isfinite(value) else None for value in flat]


def _change(old: Trial, new: Trial, tolerance: Tolerance) -> str:
    if not _close([old.data], [new.data], tolerance):
        return "other data"
    if not _close(old.p_values, new.p_values, tolerance):
        return f"p-values {old.p_values} became {new.p_values}"
    if old.findings != new.findings:
        return f"first findings {old.findings} became {new.findings}"
    if not _close(old.outcome, new.outcome, tolerance):
        return f"outcome {old.outcome} became {new.outcome}"
    return ""


def _close(old: Sequence[float | None], new: Sequence[float | None], tolerance: Tolerance) -> bool:
    pair = np.array(new, float), np.array(old, float)
    return len(old) == len(new) and np.allclose(*pair, tolerance.relative, tolerance.absolute, True)
