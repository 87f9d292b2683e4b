"""Stamp and measure rows in worker processes."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from rich.progress import track

from benchmarks.evidence import catalogue, stamps
from benchmarks.evidence.rows import Key, Row
from benchmarks.evidence.store import Cell, Design, Rate

CHUNK = 10  # data sets in a task: few, since workers wait for each other at the end of an arm


@contextmanager
def workers(count: int, broken: bool) -> Iterator[Executor]:
    # One BLAS thread for each worker, and a heap that is not handed back between data sets.
    os.environ.update(
        dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    )
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**28), MALLOC_TRIM_THRESHOLD_=str(2**30))
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, context, _break_library if broken else None)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def stamp(rows: Sequence[Row], pool: Executor) -> list[stamps.Stamped]:
    found = pool.map(_stamp, [row.key for row in rows], [list(row.arms) for row in rows])
    return list(track(found, "Stamping", len(rows), transient=True))


def measure(row: Row, names: Sequence[str], pool: Executor, rerun: bool) -> dict[str, Cell]:
    """The rates of these arms, not yet stamped. An arm and its followers share their outcomes."""
    outcomes: dict[tuple[str, range], list[Any]] = {}
    seconds = dict.fromkeys(names, 0.0)

    def read(name: str, indices: range) -> Sequence[float]:
        leader = row.arms[name].follows or name
        if (leader, indices) not in outcomes:
            chunks = [indices[start : start + CHUNK] for start in range(0, len(indices), CHUNK)]
            judged = pool.map(partial(_judge, row.key, leader), chunks)
            done = list(track(judged, f"{row.table}: {leader}", len(chunks), transient=True))
            outcomes[leader, indices] = [outcome for part, _ in done for outcome in part]
            seconds[name] += sum(spent for _, spent in done)
        return row.arms[name].read(outcomes[leader, indices])

    cells = {}
    for name in names:
        design = Design.of(row.arms[name])
        rate_of = Rate.of_median if row.arms[name].is_median else Rate.of
        rate = rate_of(read(name, range(design.count)))
        if rerun and rate.misses(design):
            # An exact test misses by chance too, so a miss is decided on more data sets, all fresh.
            fresh = range(design.count, (1 + design.rerun) * design.count)
            rate = rate_of(read(name, fresh), is_rerun=True)
        cells[name] = Cell(design, rate, round(seconds[name], 1), None)
    return cells


# Rows hold lambdas, which do not pickle, so a worker looks each up by its key.


def _stamp(key: Key, names: Sequence[str]) -> stamps.Stamped:
    return stamps.stamp(catalogue.all_rows()[key], names)


def _judge(key: Key, name: str, indices: range) -> tuple[list[Any], float]:
    row, start = catalogue.all_rows()[key], time.process_time()
    outcomes = [row.arms[name].judge(row.data_set(index), index) for index in indices]
    return [np.asarray(one, float).tolist() for one in outcomes], time.process_time() - start


def _break_library() -> None:
    # It alone imports the library's internals, so all else runs against any release.
    from benchmarks.evidence.broken import break_reference_law

    break_reference_law()
