"""Run the level and power scenarios. The exit status is 1 if a target is missed."""

import argparse
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks import pages
from benchmarks.evidence import presenting
from benchmarks.evidence.rows import Arm
from benchmarks.evidence.running import Rate, Store, all_rows, chunks, run

CACHE = Path(__file__).parent.parent / ".cache" / "evidence.jsonl"


def is_missed(arm: Arm, rate: Rate, quick: bool) -> bool:
    if not arm.has_target:
        return False
    if quick:  # too few data sets for the rate itself, so its whole interval must miss
        return rate.upper < arm.at_least or rate.lower > arm.at_most
    return not arm.at_least <= rate.value <= arm.at_most


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evidence", description=__doc__)
    parser.add_argument("--only", default="", help='a pattern that "table: row" must match')
    parser.add_argument("--quick", action="store_true", help="a small subset, for CI")
    parser.add_argument("--broken", action="store_true", help="break the reference law on purpose")
    parser.add_argument("--resume", action="store_true", help="keep the chunks of an earlier run")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--cache", type=Path, default=CACHE, help="where finished chunks are kept")
    given = parser.parse_args()

    rows = [row for row in all_rows().values() if re.search(given.only, f"{row.table}: {row.name}")]
    if given.quick:
        rows = [
            replace(
                row,
                arms={k: replace(a, count=row.quick) for k, a in row.arms.items() if a.has_target},
            )
            for row in rows
            if row.quick
        ]
    if not rows:
        parser.error(f"--only {given.only!r} matches no row")
    trial = given.quick or given.broken
    store = Store(None if trial else given.cache)
    arms = {
        (row.table, row.name, name): (row, arm) for row in rows for name, arm in row.arms.items()
    }

    def measure(
        plan: dict[tuple[str, str, str], tuple[int, int]],
    ) -> dict[tuple[str, str, str], Rate]:
        tasks = {
            key: chunks(arms[key][0], arms[key][1].follows or key[2], *span)
            for key, span in plan.items()
        }
        every = dict.fromkeys(task for part in tasks.values() for task in part)
        run(
            [t for t in every if not (given.resume and t in store.done)],
            store,
            given.workers,
            given.broken,
        )
        return {
            key: Rate.of(arms[key][1].read([x for t in part for x in store.done[t]]))
            for key, part in tasks.items()
        }

    def missed() -> list[tuple[str, str, str]]:
        return [key for key, (_, arm) in arms.items() if is_missed(arm, rates[key], given.quick)]

    rates = measure({key: (0, arm.count) for key, (_, arm) in arms.items()})
    if not trial:
        # An exact test misses by chance too, so a miss is decided on more data sets, all fresh.
        again = {key: arms[key][1] for key in missed()}
        rates |= measure({key: (arm.count, arm.rerun * arm.count) for key, arm in again.items()})

    # A table is rewritten only if all of its rows were run.
    skipped = {row.table for row in all_rows().values() if row not in rows}
    for name in dict.fromkeys(row.table for row in rows):
        part, publish = (
            [row for row in rows if row.table == name],
            not trial and name not in skipped,
        )
        print(f"\n{name}\n\n{presenting.table(part, rates)}")
        if publish and name == "split":
            presenting.split_figure(part, rates)
        elif publish:
            pages.write_block("evidence.md", name, presenting.table(part, rates))
    if not trial and not skipped & set(presenting.OVERVIEW):
        presenting.overview_figure(rows, rates)
    for table, name, arm in missed():
        print(f"MISSED: {table}: {name}: {arm} = {rates[table, name, arm].value:.4f}")
    print(f"\nTargets missed: {len(missed())} of {sum(a.has_target for _, a in arms.values())}")
    return int(bool(missed()))


if __name__ == "__main__":
    sys.exit(main())
