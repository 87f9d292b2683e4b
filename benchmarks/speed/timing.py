"""Time a workload's calls in a process of their own, on this checkout or on a past release."""

import io
import multiprocessing
import subprocess
import sys
import tarfile
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[2]
TURN_SECONDS = 1

_calls: dict[str, Callable[[], Any]] = {}  # by role, in a worker


@contextmanager
def worker(commit: str | None = None) -> Iterator[Executor]:
    """A process that imports the library as it was at a commit, or else as it is."""
    with tempfile.TemporaryDirectory() as folder:
        if commit is not None:
            files = subprocess.check_output(["git", "archive", commit, "pymc_credal"], cwd=ROOT)
            with tarfile.open(fileobj=io.BytesIO(files)) as archive:
                archive.extractall(folder, filter="data")
        source = folder if commit else str(ROOT)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _use, (source,)) as pool:
            yield pool


def _use(source: str) -> None:
    sys.path.insert(0, source)
    import pymc_credal

    if not Path(pymc_credal.__file__).is_relative_to(source):
        raise RuntimeError(f"The library was imported from {pymc_credal.__file__}, not {source}.")


def prepare(name: str, roles: tuple[str, ...]) -> dict[str, float]:
    """Make a workload's calls and warm them up. Returns the peak of each in traced MiB."""
    from benchmarks.speed.workloads import WORKLOADS

    work, peaks = WORKLOADS[name], {}
    threadpool_limits(None if work.all_cores else 1)
    _calls["ours"], _calls["peer"] = work.make(1)
    if "scaled" in roles:
        _calls["scaled"] = work.make(work.scale)[0]
    for role in roles:
        tracemalloc.start()
        _calls[role]()
        peaks[role] = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    return peaks


def time_one_turn(role: str) -> float:
    """The mean time in seconds of as many calls as fill a turn."""
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < TURN_SECONDS:
        _calls[role]()
        count += 1
    return elapsed / count
