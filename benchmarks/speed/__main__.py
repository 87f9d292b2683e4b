"""Measure time and memory beside peers. The exit status is 1 if a target is missed."""

import argparse
import re
import subprocess
import sys
from functools import partial
from statistics import median

from benchmarks import pages
from benchmarks.speed import timing
from benchmarks.speed.workloads import WORKLOADS, Workload

MAX_GROWTH = 13
N_ROUNDS = 5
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


def costs(name: str, work: Workload) -> dict[str, tuple[float, float]]:
    """By role, a call's median warm time and its peak memory.

    A shared machine has fast and slow spells, so the calls take turns. The best time would favour
    short calls, which fit into a fast spell.
    """
    roles = ("ours", "scaled", "peer") if work.peer else ("ours", "scaled")
    with timing.worker() as now, timing.worker(work.release) as then:
        peaks = now.submit(timing.prepare, name, roles).result()
        turns = {role: partial(now.submit, timing.time_one_turn, role) for role in roles}
        if work.release:
            peaks["release"] = then.submit(timing.prepare, name, ("ours",)).result()["ours"]
            turns["release"] = partial(then.submit, timing.time_one_turn, "ours")
        rounds = [{role: turn().result() for role, turn in turns.items()} for _ in range(N_ROUNDS)]
    return {role: (median(times[role] for times in rounds), peaks[role]) for role in turns}


def measure(name: str, work: Workload) -> tuple[list[str], list[str]]:
    cost = costs(name, work)
    seconds, peak = cost["ours"]
    growth = [
        (b / a) ** (1 if work.scale > 1 else -1)
        for a, b in zip(cost["ours"], cost["scaled"], strict=True)
    ]
    ratios = {role: seconds / cost[role][0] for role in ("peer", "release") if role in cost}
    row = [
        name,
        f"{seconds:.3g} s, {peak:,.0f} MiB",
        f"{work.peer}: {against(ratios['peer'], work.at_most)}" if work.peer else "",
        against(ratios["release"], work.of_release) if work.release else "",
        f"{growth[0]:.1f} ×, {growth[1]:.1f} ×" + (f". {work.reason}" if work.reason else ""),
    ]
    print(*row, sep=" | ", flush=True)
    checks = {
        "time beside the peer": ratios.get("peer", 0) <= work.at_most,
        "time beside the release": ratios.get("release", 0) <= work.of_release,
        "memory": peak < work.max_mib,
        "growth": max(growth) <= MAX_GROWTH or bool(work.reason),
    }
    return row, [f"{name}: {what}" for what, holds in checks.items() if not holds]


def against(ratio: float, target: float) -> str:
    two_digits = float(f"{ratio:.2g}")  # formatted again below, so that 140 is not 1.4e+02
    return f"{two_digits:g}" if ratio <= target else f"**{ratio:.3g}** (target {target:g})"


def in_new_process(code: str) -> float:
    timed = f"import time\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", timed])) for _ in range(5))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--only",
        default="",
        help='a pattern for "cost: WORKLOAD", "analyses", "start" or "cluster"',
    )
    only = parser.parse_args().only
    missed = []

    def chosen(workload: str) -> bool:
        return bool(re.search(only, f"cost: {workload}"))

    def publish(name: str, header: list[str], rows: list[list[str]]) -> None:
        print(f"\n{(text := pages.table(header, rows))}", flush=True)
        if name != "cost" or len(rows) == len(WORKLOADS):  # Only a whole table is written.
            pages.write_block("speed.md", name, text)

    if found := [measure(name, work) for name, work in WORKLOADS.items() if chosen(name)]:
        header = ["Work", "Cost", "Time over a peer's", "Over the release's", "At 10 × the size"]
        publish("cost", header, [row for row, _ in found])
        missed += [text for _, texts in found for text in texts]
    if re.search(only, "analyses"):
        from benchmarks.speed import analyses

        with timing.worker() as pool:
            times = pool.submit(analyses.measure).result()
        rows = [
            [name, f"{a:.1f} s", f"{b:.1f} s", f"{b / a:.2f}"] for name, (a, b) in times.items()
        ]
        ratio = median(check / sample for sample, check in times.values())
        rows.append(["Median", "", "", against(ratio, analyses.TARGET)])
        publish("analyses", ["Model", "`pm.sample`", "`check_model`", "Ratio"], rows)
        missed += ["analyses: time"] * (ratio > analyses.TARGET)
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
