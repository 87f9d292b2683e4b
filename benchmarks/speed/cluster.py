"""Check a Zarr-backed fit that is far larger than the workers' memory, and lose a worker."""

import logging
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster

import pymc_credal as pc

#: Dask pauses a worker at 80% of this for good, if the memory is that of imports and the heap.
WORKER_BYTES = 512 * 2**20
#: Dask's default hands every freed array back to the system, and half the time goes to page faults.
WORKER_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": 2**26,
    "MALLOC_MMAP_THRESHOLD_": 2**23,
    "OMP_NUM_THREADS": 1,
    "OPENBLAS_NUM_THREADS": 1,
}
SHAPE = (4, 1000, 135_000)


def write_fit(path: Path) -> None:
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, SHAPE[2])
    draws = x + da.random.default_rng(1).standard_normal(SHAPE, chunks=(4, 1000, 500))
    groups = {
        "posterior_predictive": xr.Dataset({"y": (("chain", "draw", "obs"), draws)}),
        "observed_data": xr.Dataset({"y": ("obs", x + rng.normal(size=len(x)))}),
    }
    encoding = {"/posterior_predictive": {"y": {"compressors": None}}}
    xr.DataTree.from_dict(groups).to_zarr(path, encoding=encoding, consolidated=False)


def measure() -> tuple[list[list[str]], list[str]]:
    """Rows for the table, and what was missed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.zarr"
        write_fit(path)
        size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
        settings = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": WORKER_BYTES}
        settings |= {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
        with (
            dask.config.set({"distributed.nanny.pre-spawn-environ": WORKER_ENVIRONMENT}),
            LocalCluster(local_directory=folder, **settings) as cluster,
            Client(cluster) as client,
        ):

            def check() -> tuple[float, xr.Dataset]:
                start = time.perf_counter()
                result = pc.check_model(path, random_seed=0, progressbar=False)
                return time.perf_counter() - start, result.dataset

            before = set(client.run(os.getpid).values())
            seconds, whole = check()
            survived = set(client.run(os.getpid).values()) == before
            victim = min(client.run(os.getpid).values())
            timer = threading.Timer(seconds / 2, os.kill, (victim, signal.SIGKILL))
            timer.start()
            again, disturbed = check()
            timer.cancel()
            lost = victim not in client.run(os.getpid).values()

    compared = ["p_value", "statistic", "view_statistic", "null_distribution", "distance"]
    # A view that does not apply is listed with NaN.
    same = all(np.allclose(whole[x], disturbed[x], rtol=1e-6, equal_nan=True) for x in compared)
    ratio = size / (2 * WORKER_BYTES)
    checks = {"fit size": ratio >= 4, "worker memory": survived, "lost worker": lost, "same": same}
    fit = f"{size / 2**30:.2f} GiB, {ratio:.1f} × the workers' total limit"
    rows = [
        [
            name,
            fit,
            f"{time_taken:.0f} s",
            f"{float(d['p_value']):.3f}",
            f"{float(d['statistic']):.6f}",
        ]
        for name, time_taken, d in [
            ("Undisturbed", seconds, whole),
            ("One worker killed halfway", again, disturbed),
        ]
    ]
    return rows, [name for name, holds in checks.items() if not holds]
