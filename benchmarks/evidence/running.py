"""Run rows in worker processes, in seeded chunks that are saved as they finish."""

import functools
import hashlib
import json
import multiprocessing
import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import track
from scipy.stats import binomtest, sem

from benchmarks.evidence import (
    classifiers,
    differences,
    distances,
    estimates,
    fits,
    models,
    nodes,
    paper,
    samples,
)
from benchmarks.evidence.rows import Row
from pymc_credal.backend import faces
from pymc_credal.backend.forecasts import views
from pymc_credal.backend.models import evidence

CHUNK = 50
ROOT = Path(__file__).parents[2]
Key = tuple[str, str, str]  # a table, a row and an arm
Task = tuple[str, str, str, int, int]  # and a range of data sets


@dataclass(frozen=True)
class Rate:
    value: float
    lower: float
    upper: float
    count: int

    @classmethod
    def of(cls, outcomes: Sequence[float]) -> "Rate":
        """The mean with its 95% interval: Clopper-Pearson for a rate, else normal."""
        mean = float(np.mean(outcomes))
        if set(outcomes) <= {0, 1}:
            return cls(
                mean, *binomtest(int(sum(outcomes)), len(outcomes)).proportion_ci(), len(outcomes)
            )
        return cls(mean, mean - 1.96 * sem(outcomes), mean + 1.96 * sem(outcomes), len(outcomes))


def code_digest() -> str:
    """A short hash of all code behind the rates. Plots, pages and the command compute none."""
    files = [*ROOT.glob("pymc_credal/**/*.py"), *ROOT.glob("benchmarks/evidence/*.py")]
    paths = sorted(path.relative_to(ROOT) for path in files)
    texts = [(ROOT / p).read_text("utf-8") for p in paths if p.parts[1] not in ("reporting", "cli")]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


@functools.cache
def all_rows() -> dict[tuple[str, str], Row]:
    modules = samples, differences, estimates, models, fits, nodes, classifiers, paper, distances
    return {(row.table, row.name): row for module in modules for row in module.rows()}


def run_task(task: Task) -> list[float]:
    table, name, arm, start, stop = task
    row, outcomes = all_rows()[table, name], []
    for index in range(start, stop):
        # All arms of a row see the same data sets.
        rng = np.random.default_rng([zlib.crc32(f"{table} {name}".encode()), index])
        outcomes.append(np.asarray(row.arms[arm].judge(row.simulate(rng), index), float).tolist())
    return outcomes


def break_reference_law() -> None:
    """Shrink the replicates by a quarter, to show that the checks can fail."""
    refit, weigh, labels = faces.refit, evidence._to_evidence, views.ErrorFeatures.replicates

    def shrunk_labels(features: Any, *arguments: Any) -> np.ndarray:
        return features.expected + 0.75 * (labels(features, *arguments) - features.expected)

    faces.refit = lambda *arguments: tuple(0.75**2 * part for part in refit(*arguments))
    evidence._to_evidence = lambda sizes: weigh(np.c_[sizes[:, 0], 0.75**2 * sizes[:, 1:]])
    views.ErrorFeatures.replicates = shrunk_labels


class Store:
    """Finished chunks, appended to a file so that an interrupted run can go on."""

    def __init__(self, path: Path | None) -> None:
        self.path, self.done = path, {}
        if path is not None and path.exists():
            whole = (line for line in path.read_text().splitlines() if line.endswith("]]"))
            self.done = {tuple(task): outcomes for task, outcomes in map(json.loads, whole)}

    def add(self, task: Task, outcomes: list[float]) -> None:
        self.done[task] = outcomes
        if self.path is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write("\n" + json.dumps([task, outcomes]))


def chunks(row: Row, arm: str, start: int, count: int) -> list[Task]:
    stop = start + count
    return [(row.table, row.name, arm, i, min(i + CHUNK, stop)) for i in range(start, stop, CHUNK)]


@contextmanager
def workers(count: int, broken: bool) -> Iterator[ProcessPoolExecutor]:
    # One BLAS thread for each worker, and a heap that is not handed back between data sets.
    os.environ.update(
        dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    )
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**28), MALLOC_TRIM_THRESHOLD_=str(2**30))
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, context, break_reference_law if broken else None)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def measure(
    plan: dict[Key, tuple[Row, int, int]], store: Store, pool: ProcessPoolExecutor
) -> dict[Key, Rate]:
    """For each arm, its row, the first data set and their count. The store's chunks are reused."""
    tasks = {
        key: chunks(row, row.arms[key[2]].follows or key[2], start, count)
        for key, (row, start, count) in plan.items()
    }
    wanted = dict.fromkeys(task for part in tasks.values() for task in part)
    futures = {pool.submit(run_task, task): task for task in wanted if task not in store.done}
    for future in track(as_completed(futures), "Simulating", len(futures), transient=True):
        store.add(futures[future], future.result())
    outcomes = {key: [x for task in part for x in store.done[task]] for key, part in tasks.items()}
    return {key: Rate.of(plan[key][0].arms[key[2]].read(outcomes[key])) for key in plan}
