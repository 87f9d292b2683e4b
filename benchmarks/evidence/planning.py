"""Which stored rows no longer hold, and which of their arms must be measured again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from benchmarks.evidence import stamps
from benchmarks.evidence.rows import Key, Row
from benchmarks.evidence.stamps import Stamped, Tolerance
from benchmarks.evidence.store import Cell, Design, Entry, Table


@dataclass(frozen=True)
class Stale:
    row: Row
    reason: str
    arms: list[str]  # to measure
    stamped: Stamped
    seconds: float  # that they will take: as last time, or else at the pace of the stamp


def stale_rows(
    rows: Sequence[Row],
    stamped: Sequence[Stamped],
    tables: Mapping[str, Table],
    tolerance: Tolerance,
    force: bool,
) -> list[Stale]:
    found = []
    for row, fresh in zip(rows, stamped, strict=True):
        cells = tables.get(row.table, {}).get(row.name, Entry({}, {})).cells
        reasons = {
            name: reason
            for name in row.arms
            if (reason := _reason(row, name, cells.get(name), fresh, tolerance, force))
        }
        if reasons:
            arms = _to_measure(row, list(reasons))
            seconds = sum(_seconds(row, name, cells.get(name), fresh) for name in arms)
            name, reason = next(iter(reasons.items()))
            found.append(Stale(row, f"{name}: {reason}", arms, fresh, seconds))
    return found


def as_defined(name: str, table: Table, rows: Mapping[Key, Row]) -> Table:
    """The table in the code's order and with its facts, less the rows and arms that are gone."""
    defined = [row for row in rows.values() if row.table == name and row.name in table]
    return {
        row.name: replace(
            entry := table[row.name],
            facts=row.facts,
            cells={arm: entry.cells[arm] for arm in row.arms if arm in entry.cells},
        )
        for row in defined
    }


def _reason(
    row: Row, name: str, cell: Cell | None, fresh: Stamped, tolerance: Tolerance, force: bool
) -> str:
    arm = row.arms[name]
    if cell is None or cell.stamp is None:
        return "new"
    if cell.design != Design.of(arm):
        return "another count or target"
    if force and arm.peer is None:
        return "forced"
    if row.runs_nuts and not tolerance.same_setup:
        return ""  # rounding sends a chain elsewhere, and then no p-value is comparable
    return stamps.difference(cell.stamp, fresh.stamps[name], tolerance)


def _to_measure(row: Row, moved: Sequence[str]) -> list[str]:
    """Our arms go together, as one that moved casts doubt on the rest. Each peer goes alone."""

    def group(name: str) -> str | None:
        arm = row.arms[name]
        return None if arm.peer is None else arm.follows or name

    groups = {group(name) for name in moved}
    return [name for name in row.arms if group(name) in groups]


def _seconds(row: Row, name: str, cell: Cell | None, fresh: Stamped) -> float:
    count = row.arms[name].count
    if cell is not None and cell.seconds is not None:
        return cell.seconds * count / cell.design.count
    return fresh.seconds.get(name, 0) * count
