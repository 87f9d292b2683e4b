"""Run the level and power scenarios. The exit status is 1 if a target is missed."""

import argparse
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks import pages
from benchmarks.evidence import presenting
from benchmarks.evidence.rows import Arm, Row
from benchmarks.evidence.running import Key, Rate, Store, all_rows, code_digest, measure, workers

CACHE = Path(__file__).parent.parent / ".cache"


def is_missed(arm: Arm, rate: Rate, quick: bool) -> bool:
    if not arm.has_target:
        return False
    if quick:  # too few data sets for the rate itself, so its whole interval must miss
        return rate.upper < arm.at_least or rate.lower > arm.at_most
    return not arm.at_least <= rate.value <= arm.at_most


def parts_of(rows: list[Row]) -> list[list[Row]]:
    """Rows that are published together: a table, or the tables that share a figure."""
    parts: dict[str, list[Row]] = {}
    for row in rows:
        name = presenting.OVERVIEW[0] if row.table in presenting.OVERVIEW else row.table
        parts.setdefault(name, []).append(row)
    return list(parts.values())


def shortened(row: Row) -> Row:
    arms = {name: replace(arm, count=row.quick) for name, arm in row.arms.items() if arm.has_target}
    return replace(row, arms=arms)


def judge(
    rows: list[Row], store: Store, pool: ProcessPoolExecutor, quick: bool, rerun: bool
) -> tuple[dict[Key, Rate], list[Key]]:
    """The rates, and the arms that miss their targets."""
    arms = {(r.table, r.name, name): (r, arm) for r in rows for name, arm in r.arms.items()}

    def missed() -> dict[Key, tuple[Row, Arm]]:
        return {key: pair for key, pair in arms.items() if is_missed(pair[1], rates[key], quick)}

    rates = measure({key: (row, 0, arm.count) for key, (row, arm) in arms.items()}, store, pool)
    if rerun:
        # An exact test misses by chance too, so a miss is decided on more data sets, all fresh.
        again = {key: (r, arm.count, arm.rerun * arm.count) for key, (r, arm) in missed().items()}
        rates |= measure(again, store, pool)
    return rates, list(missed())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evidence", description=__doc__)
    parser.add_argument("--only", default="", help='a pattern that "table: row" must match')
    parser.add_argument("--quick", action="store_true", help="a small subset, for CI")
    parser.add_argument("--broken", action="store_true", help="break the reference law on purpose")
    parser.add_argument("--resume", action="store_true", help="keep what this very code has run")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--cache", type=Path, default=CACHE, help="a folder for finished chunks")
    given = parser.parse_args()

    rows = [row for row in all_rows().values() if re.search(given.only, f"{row.table}: {row.name}")]
    rows = [shortened(row) for row in rows if row.quick] if given.quick else rows
    if not rows:
        parser.error(f"--only {given.only!r} matches no row")
    trial, digest = given.quick or given.broken, code_digest()
    stamp, whole = f"<!-- met by the code {digest} -->", parts_of(list(all_rows().values()))
    store = Store(None if trial else given.cache / f"evidence-{digest}.jsonl")
    if not given.resume:
        store.done.clear()

    n_missed = 0
    with workers(given.workers, given.broken) as pool:
        for part in [rows] if trial else parts_of(rows):
            if (
                given.resume
                and not trial
                and stamp in pages.read_block("evidence.md", part[0].table)
            ):
                print(f"\n{part[0].table}: published from this code, with every target met")
                continue
            rates, missed = judge(part, store, pool, given.quick, rerun=not trial)
            for name, text in presenting.tables(part, rates).items():
                print(f"\n{name}\n\n{text}", flush=True)
            for key in missed:
                print(f"MISSED: {': '.join(key)} = {rates[key].value:.4f}", flush=True)
            n_missed += len(missed)
            if not trial and part in whole:
                presenting.publish(part, rates, "" if missed else stamp)
    n_targets = sum(arm.has_target for row in rows for arm in row.arms.values())
    print(f"\nTargets missed: {n_missed} of {n_targets}")
    return int(bool(n_missed))


if __name__ == "__main__":
    sys.exit(main())
