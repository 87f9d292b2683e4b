"""Measure the rows of the evidence that are stale, and render the manual's figures from them.

The exit status is 1 if a target is missed, or with --check if a row is stale.
"""

import argparse
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version

from benchmarks.evidence import catalogue, planning, presenting, running, stamps, store, summaries
from benchmarks.evidence.rows import Row
from benchmarks.evidence.store import Entry, Table


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    if given.render:
        _publish(changed=store.load_all())
        return 0
    rows = _chosen_rows(parser, given)
    tolerance = stamps.TOLERANT if given.tolerant else stamps.EXACT
    with running.workers(given.workers, given.broken) as pool:
        if given.check:
            return check(_stale(rows, pool, tolerance, given.force), len(rows))
        if given.quick or given.broken:
            return try_out(rows, pool, given.quick)
        return update(_stale(rows, pool, tolerance, given.force), rows, pool)


def check(stale: Sequence[planning.Stale], n_rows: int) -> int:
    for one in stale:
        print(f"STALE: {one.row.label} ({one.reason}; about {one.seconds:.0f} s)")
    redefined = _redefined()
    for name in redefined:
        print(f"STALE: {name} (rows, arms or facts were removed, reordered or changed)")
    print(f"Stale rows: {len(stale)} of {n_rows}, about {_minutes(stale)} on one core")
    return int(bool(stale or redefined))


def update(stale: Sequence[planning.Stale], rows: Sequence[Row], pool: Executor) -> int:
    """Measure what is stale, and store each row as it finishes, so that a run resumes."""
    print(f"Rows to measure: {len(stale)} of {len(rows)}, about {_minutes(stale)} on one core")
    for name, table in _redefined().items():
        store.save(name, table)
        _publish(changed=[name])
    for one in stale:
        row = one.row
        print(f"{row.label} ({one.reason})", flush=True)
        measured = running.measure(row, one.arms, pool, rerun=True)
        table = store.load(row.table)  # only now, to keep what another run has stored meanwhile
        cells = table[row.name].cells if row.name in table else {}
        cells |= {name: replace(c, stamp=one.stamped.stamps[name]) for name, c in measured.items()}
        table[row.name] = Entry(row.facts, cells)
        store.save(row.table, planning.as_defined(row.table, table, catalogue.all_rows()))
        _publish(changed=[row.table])
    _publish(changed=[])
    tables = store.load_all()
    return _report_misses({row.label: tables[row.table][row.name] for row in rows}, surely=False)


def try_out(rows: Sequence[Row], pool: Executor, quick: bool) -> int:
    """Measure and print, but store nothing."""
    entries = {}
    for name in dict.fromkeys(row.table for row in rows):
        table = {
            row.name: Entry(row.facts, running.measure(row, list(row.arms), pool, rerun=False))
            for row in rows
            if row.table == name
        }
        print(f"\n{name}\n\n{presenting.markdown(table)}\n", flush=True)
        entries |= {f"{name}: {row}": entry for row, entry in table.items()}
    return _report_misses(entries, surely=quick)


def _publish(changed: Collection[str]) -> None:
    presenting.publish(tables := store.load_all(), changed)
    summaries.publish(tables)


def _stale(
    rows: Sequence[Row], pool: Executor, tolerance: stamps.Tolerance, force: bool
) -> list[planning.Stale]:
    return planning.stale_rows(rows, running.stamp(rows, pool), store.load_all(), tolerance, force)


def _redefined() -> dict[str, Table]:
    """The tables that need rewriting but no measuring, as they should be."""

    def outline(table: Table) -> list[object]:
        return [(name, entry.facts, list(entry.cells)) for name, entry in table.items()]

    rows, tables = catalogue.all_rows(), store.load_all()
    wanted = {name: planning.as_defined(name, table, rows) for name, table in tables.items()}
    return {name: one for name, one in wanted.items() if outline(one) != outline(tables[name])}


def _report_misses(entries: Mapping[str, Entry], surely: bool) -> int:
    targeted = [
        (f"{label}: {name}", cell.rate, cell.design)
        for label, entry in entries.items()
        for name, cell in entry.cells.items()
        if cell.design.has_target
    ]
    missed = [(label, rate) for label, rate, design in targeted if rate.misses(design, surely)]
    for label, rate in missed:
        print(f"MISSED: {label} = {rate.value:.4f}")
    print(f"Targets missed: {len(missed)} of {len(targeted)}")
    return int(bool(missed))


def _minutes(stale: Sequence[planning.Stale]) -> str:
    return f"{sum(one.seconds for one in stale) / 60:.1f} min"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evidence", description=__doc__)
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--check", action="store_true", help="only name the stale rows, and their cost")
    mode("--render", action="store_true", help="only render the page from the stored results")
    mode("--quick", action="store_true", help="measure a small subset, and store nothing")
    add = parser.add_argument
    add("--only", default="", metavar="PATTERN", help='a regular expression for "table: row"')
    add("--force", action="store_true", help="count our arms as stale, whatever their stamps")
    add("--sample", action="store_true", help="with --check: a row of each table, for CI")
    add("--tolerant", action="store_true", help="allow for another CPU or other library versions")
    add("--broken", action="store_true", help="break the reference law, and store nothing")
    add("--workers", type=int, default=os.cpu_count(), help="processes; by default one a core")
    return parser


def _chosen_rows(parser: argparse.ArgumentParser, given: argparse.Namespace) -> list[Row]:
    if given.sample and not given.check:
        parser.error("--sample only checks stamps. Add --check.")
    rows = list(catalogue.all_rows().values())
    rows = catalogue.sample(rows) if given.sample else rows
    rows = catalogue.quick(rows) if given.quick else rows
    try:
        rows = [row for row in rows if re.search(given.only, row.label)]
    except re.error as error:
        parser.error(f"--only {given.only!r} is no regular expression: {error}")
    if not rows:
        parser.error(f"--only {given.only!r} matches no row")
    packages = {package for row in rows for package in row.needs}
    packages |= {package for row in rows for arm in row.arms.values() for package in arm.peer or ()}
    try:
        for package in sorted(packages):
            version(package)
    except PackageNotFoundError:
        parser.error(f'these rows need {package}. Run pip install ".[benchmarks]", or use --only.')
    return rows


if __name__ == "__main__":
    sys.exit(main())
