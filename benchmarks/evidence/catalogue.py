"""Every row of the evidence, and the subsets that CI runs."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.evidence import (
    awkward,
    classifiers,
    credal,
    differences,
    distances,
    ensembles,
    estimates,
    fits,
    found,
    models,
    naming,
    nodes,
    paper,
    refits,
    samples,
    tables,
    unseen,
)
from benchmarks.evidence.rows import Key, Row

MODULES = (
    samples,
    differences,
    estimates,
    models,
    fits,
    awkward,
    naming,
    unseen,
    nodes,
    found,
    credal,
    refits,
    classifiers,
    paper,
    distances,
    tables,
    ensembles,
)
N_SAMPLED = 1  # rows of each table, which makes about a minute


@functools.cache
def all_rows() -> dict[Key, Row]:
    rows: dict[Key, Row] = {}
    for row in (row for module in MODULES for row in module.rows()):
        if rows.setdefault(row.key, row) is not row:
            raise ValueError(f"Two rows are named {row.label!r}. Rename one.")
    return rows


def quick(rows: Sequence[Row]) -> list[Row]:
    """The rows marked `quick`, with only their targeted arms, on few data sets."""

    def shortened(row: Row) -> Row:
        targeted = {name: arm for name, arm in row.arms.items() if arm.has_target}
        arms = {name: replace(arm, count=row.quick) for name, arm in targeted.items()}
        return replace(row, arms=arms)

    return [shortened(row) for row in rows if row.quick]


def sample(rows: Sequence[Row]) -> list[Row]:
    """Of each table, rows that need no further package, without their peers.

    A hash of the name picks them, so a new row displaces one at most.
    """
    by_table: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: zlib.crc32(row.name.encode())):
        if not row.needs:
            by_table.setdefault(row.table, []).append(row)
    chosen = {row.key for table in by_table.values() for row in table[:N_SAMPLED]}
    return [
        replace(row, arms={name: arm for name, arm in row.arms.items() if arm.peer is None})
        for row in rows
        if row.key in chosen
    ]
