"""Measure time and memory beside peers. The exit status is 1 if a target is missed."""

import argparse
import math
import re
import subprocess
import sys
import time
import tracemalloc
from statistics import median

from threadpoolctl import threadpool_limits

from benchmarks import pages
from benchmarks.speed.workloads import WORKLOADS, Call, Workload

MAX_GROWTH = 12
N_ROUNDS = 5
TURN_SECONDS = 1
FIRST_CALL = """
import numpy as np, pymc_credal as pc
first, *rest = np.random.default_rng(0).normal(size=(6, 1000, 10))
start = time.perf_counter()
pc.specification_test(first, rest, random_seed=0)
"""
STARTS = {
    "`import xarray, scipy.optimize`": "import xarray, scipy.optimize",
    "`import pymc_credal`": "import pymc_credal",
    "First call, specification, 6 × 1,000": FIRST_CALL,
}


def peak_memory(call: Call) -> float:
    """The peak of traced memory in MiB."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return peak


def time_one_turn(call: Call) -> float:
    """The mean time in seconds of as many calls as fill a turn."""
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < TURN_SECONDS:
        call()
        count += 1
    return elapsed / count


def costs(calls: dict[str, Call]) -> dict[str, tuple[float, float]]:
    """Each call's median warm time, and its peak memory.

    A shared machine has fast and slow spells, so the calls take turns. The best time would favour
    short calls, which fit into a fast spell.
    """
    peaks = {role: peak_memory(call) for role, call in calls.items()}  # This warms them up too.
    rounds = [{role: time_one_turn(call) for role, call in calls.items()} for _ in range(N_ROUNDS)]
    return {role: (median(turns[role] for turns in rounds), peaks[role]) for role in calls}


def measure(name: str, work: Workload) -> tuple[list[str], list[str]]:
    with threadpool_limits(None if work.all_cores else 1):
        ours, peer = work.make(1)
        calls = {"ours": ours, "scaled": work.make(work.scale)[0]}
        if work.peer:
            calls["peer"] = peer
        cost = costs(calls)
    seconds, peak = cost["ours"]
    theirs = cost.get("peer")
    growth = [
        (b / a) ** (1 if work.scale > 1 else -1)
        for a, b in zip(cost["ours"], cost["scaled"], strict=True)
    ]
    ratio = theirs[0] / seconds if theirs else 0
    checks = {
        "time": ratio >= work.at_least,
        "memory": peak < work.max_mib,
        "growth": max(growth) <= MAX_GROWTH or bool(work.reason),
    }

    def times(value: float) -> str:
        return f"{value:.3g} × faster" if value >= 1 else f"{1 / value:.3g} × its time"

    targets = [times(work.at_least)] if work.at_least else []
    targets += [f"{work.max_mib:,} MiB"] if work.max_mib < math.inf else []
    row = [
        name,
        f"{seconds:.3g} s, {peak:,.0f} MiB",
        f"{work.peer}: {theirs[0]:.3g} s, {theirs[1]:,.0f} MiB" if theirs else "",
        times(ratio) if theirs else "",
        ", ".join(targets),
        f"{growth[0]:.1f} ×, {growth[1]:.1f} ×" + (f". {work.reason}" if work.reason else ""),
    ]
    print(*row, sep=" | ", flush=True)
    return row, [f"{name}: {what}" for what, holds in checks.items() if not holds]


def in_new_process(code: str) -> float:
    timed = f"import time\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", timed])) for _ in range(5))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", default="", help='a pattern for workloads, "start" or "cluster"')
    only = parser.parse_args().only
    missed = []

    def publish(name: str, header: list[str], rows: list[list[str]]) -> None:
        print(f"\n{(text := pages.table(header, rows))}", flush=True)
        if not only:
            pages.write_block("speed.md", name, text)

    if found := [measure(name, work) for name, work in WORKLOADS.items() if re.search(only, name)]:
        header = ["Work", "pymc-credal", "Peer", "Ratio", "Target", "Time, memory at 10 × the size"]
        publish("cost", header, [row for row, _ in found])
        missed += [text for _, texts in found for text in texts]
    if re.search(only, "start"):
        rows = [[name, f"{in_new_process(code):.2f} s"] for name, code in STARTS.items()]
        publish("start", ["In a new process", "Time"], rows)
    if re.search(only, "cluster"):
        from benchmarks.speed import cluster

        rows, failed = cluster.measure()
        publish("cluster", ["Run", "Fit on disk", "Time", "p", "Statistic"], rows)
        missed += failed
    print(*(f"MISSED: {text}" for text in missed), sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
