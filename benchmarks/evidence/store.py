"""The stored evidence: a JSON file for each table, with an entry for each row."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.stats import binomtest, sem

from benchmarks import pages
from benchmarks.evidence.rows import Arm
from benchmarks.evidence.stamps import Stamp, Trial

FOLDER = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Design:
    """How many data sets an arm is given, and the target that it must meet."""

    count: int
    at_least: float
    at_most: float
    rerun: int

    @classmethod
    def of(cls, arm: Arm) -> "Design":
        if not arm.has_target:
            return cls(arm.count, 0, 1, 0)
        return cls(arm.count, arm.at_least, min(arm.at_most, 1), arm.rerun)

    @property
    def has_target(self) -> bool:
        return self.at_least > 0 or self.at_most < 1


@dataclass(frozen=True)
class Rate:
    value: float
    lower: float
    upper: float
    count: int  # of the values averaged, which may be the rejections alone
    is_rerun: bool = False

    @classmethod
    def of(cls, outcomes: Sequence[float], is_rerun: bool = False) -> "Rate":
        """The mean with its 95% interval: Clopper-Pearson for a rate, else normal."""
        if not len(outcomes):  # a share of no rejections: nothing is known, and a floor is missed
            return cls(0, 0, 1, 0, is_rerun)
        mean = float(np.mean(outcomes))
        if set(outcomes) <= {0, 1}:
            lower, upper = binomtest(int(sum(outcomes)), len(outcomes)).proportion_ci()
        else:
            lower, upper = mean - 1.96 * sem(outcomes), mean + 1.96 * sem(outcomes)
        return cls(*(round(float(x), 8) for x in (mean, lower, upper)), len(outcomes), is_rerun)

    @classmethod
    def of_median(cls, values: Sequence[float], is_rerun: bool = False) -> "Rate":
        """With the 95% interval of its order statistics. Of no values, it misses any ceiling."""
        if not len(values):
            return cls(1, 0, 1, 0, is_rerun)
        reach = min(0.98 / len(values) ** 0.5, 0.5)
        found = np.quantile(values, [0.5, 0.5 - reach, 0.5 + reach])
        return cls(*(round(float(x), 8) for x in found), len(values), is_rerun)

    def misses(self, design: Design, surely: bool = False) -> bool:
        """`surely` is for too few data sets to judge the rate itself: its interval must miss."""
        lower, upper = (self.lower, self.upper) if surely else (self.value, self.value)
        return design.has_target and (upper < design.at_least or lower > design.at_most)


@dataclass(frozen=True)
class Cell:
    """One arm of one row."""

    design: Design
    rate: Rate
    seconds: float | None  # that the rate took, summed over workers; None if it was not timed
    stamp: Stamp | None  # None in a trial run, which stores nothing


@dataclass(frozen=True)
class Entry:
    """One row."""

    facts: dict[str, Any]
    cells: dict[str, Cell]


Table: TypeAlias = dict[str, Entry]  # by the rows' names, in the page's order


def load_all() -> dict[str, Table]:
    return {path.stem: load(path.stem) for path in sorted(FOLDER.glob("*.json"))}


def load(table: str) -> Table:
    path = FOLDER / f"{table}.json"
    entries = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {
        name: Entry(entry["facts"], {arm: _cell(**cell) for arm, cell in entry["cells"].items()})
        for name, entry in entries.items()
    }


def save(table: str, entries: Mapping[str, Entry]) -> None:
    path = FOLDER / f"{table}.json"
    if entries:
        text = _layout({name: asdict(entry) for name, entry in entries.items()})
        pages.write_atomically(path, f"{text}\n")
    else:
        path.unlink(missing_ok=True)


def _cell(design: Any, rate: Any, seconds: float | None, stamp: Any) -> Cell:
    trials = [Trial(**trial) for trial in stamp["trials"]]
    return Cell(Design(**design), Rate(**rate), seconds, Stamp(**stamp | {"trials": trials}))


def _layout(value: Any, indent: str = "") -> str:
    """JSON with each innermost record on one line, so that a diff shows a rate or a trial whole."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    if not any(isinstance(part, dict) for part in parts):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    inner = f"{indent}  "
    lines = [_layout(part, inner) for part in parts]
    if isinstance(value, dict):
        lines = [f"{_layout(name)}: {line}" for name, line in zip(value, lines, strict=True)]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    body = ",\n".join(inner + line for line in lines)
    return f"{opening}\n{body}\n{indent}{closing}"
