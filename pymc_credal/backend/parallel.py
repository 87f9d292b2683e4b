"""Spread work over threads or Dask. Dask is touched only if the user has brought it in."""

import functools
import itertools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from pymc_credal.backend.records import Array, Chunked
from pymc_credal.progress import track

T = TypeVar("T")


def is_dask(array: object) -> bool:
    return hasattr(array, "__dask_graph__")


def cut(arrays: Sequence[Chunked], axis: int, step: int) -> list[tuple[slice, list[Any]]]:
    """Cut arrays into slabs along an axis: `step` at a time, or at Dask's own chunk borders."""
    length = arrays[0].shape[axis]
    lazy = [array for array in arrays if is_dask(array)]
    sizes = max((array.chunks[axis] for array in lazy), key=len) if lazy else None
    borders = [*range(0, length, step), length] if sizes is None else np.cumsum([0, *sizes])
    spans = [slice(int(a), int(b)) for a, b in itertools.pairwise(borders)]

    def pieces(array: Chunked) -> list[Any]:
        if is_dask(array):
            chunks = [sizes if dim == axis else -1 for dim in range(array.ndim)]
            return list(array.rechunk(tuple(chunks)).to_delayed().ravel())
        return [array[(slice(None),) * axis + (span,)] for span in spans]

    slabs = zip(spans, zip(*map(pieces, arrays), strict=True), strict=True)
    return [(span, list(slab)) for span, slab in slabs if span.stop > span.start]


def load_rows(arrays: Sequence[Chunked], indices: Sequence[Array]) -> list[Array]:
    """Load the chosen rows of each array, in the order given."""
    taken = []
    for array, rows in zip(arrays, indices, strict=True):
        if is_dask(array):
            order = np.argsort(rows)  # Dask reads sorted rows chunk by chunk
            taken.append(array[rows[order]].compute()[np.argsort(order)])
        else:
            taken.append(array[rows])
    return taken


def fold(
    function: Callable[..., T],
    jobs: Sequence[Sequence[Any]],
    merge: Callable[[T, T], T],
    description: str | None,
    *,
    threads: bool = True,
) -> T:
    """Call `function` on each job's arguments, and merge the results in order."""
    if any(is_dask(argument) for job in jobs for argument in job):
        return _fold_on_dask(function, jobs, merge, description)
    n_threads = _thread_budget() if threads and len(jobs) > 1 else 1
    if n_threads == 1:
        results: Iterator[T] = (function(*job) for job in jobs)
        return functools.reduce(merge, track(results, len(jobs), description))
    with _blas().limit(limits=1):
        results = _on_threads(function, jobs, n_threads)
        return functools.reduce(merge, track(results, len(jobs), description))


def map_tests(
    function: Callable[[Any], T], items: Sequence[Any], description: str | None
) -> list[T]:
    """Run many whole tests: on Dask if it has been brought in and has room, or else in turn."""
    if active_client() is None and ("dask" not in sys.modules or _thread_budget() == 1):
        return list(track(map(function, items), len(items), description))
    from dask import delayed

    jobs = [(function, delayed(item, traverse=False)) for item in items]
    return _fold_on_dask(_in_list, jobs, operator.add, description)


def _in_list(function: Callable[[Any], T], item: Any) -> list[T]:
    return [function(item)]


def active_client() -> Any:
    """The user's `dask.distributed` client, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _thread_budget() -> int:
    # Taking over BLAS's own allowance respects OMP_NUM_THREADS and the limits of Dask workers.
    return int(min((library["num_threads"] for library in _blas().info()), default=1))


def _on_threads(function: Callable[..., T], jobs: Sequence[Sequence[Any]], n: int) -> Iterator[T]:
    # Few jobs are queued at a time, which bounds memory and lets Ctrl-C through promptly.
    pool = ThreadPoolExecutor(n)
    queue: deque[Future[T]] = deque()
    try:
        for job in jobs:
            queue.append(pool.submit(function, *job))
            if len(queue) > 2 * n:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _fold_on_dask(
    function: Callable[..., T],
    jobs: Sequence[Sequence[Any]],
    merge: Callable[[T, T], T],
    description: str | None,
) -> T:
    from dask import delayed

    task, join = delayed(function, pure=False), delayed(merge, pure=False)

    def tree(part: Sequence[Sequence[Any]]) -> Any:
        half = len(part) // 2
        return join(tree(part[:half]), tree(part[half:])) if half else task(*part[0])

    # Waves give the bar its steps on any scheduler; each is wide enough to keep all workers busy.
    client = active_client()
    n_threads = sum(client.nthreads().values()) if client else _thread_budget()
    width = max(8 * n_threads, len(jobs) // 20, 1)
    starts = range(0, len(jobs), width)
    waves = (tree(jobs[start : start + width]).compute() for start in starts)
    with _blas().limit(limits=1):
        result: T = functools.reduce(merge, track(waves, len(starts), description))
    return result
