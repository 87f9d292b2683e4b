"""How small and how large an input may be."""

from contextlib import suppress
from pathlib import Path

import psutil

from pymc_credal.errors import InputError, TooSmallError

MIN_POINTS = 5
MIN_DRAWS = 20
MAX_VERTICES = 2_000
MAX_COLUMNS = 20_000
MAX_CATEGORIES = 2_000  # of a classifier, or of a category that is compared
MAX_ROWS = 10**9
MAX_RESAMPLES = 10**6
MAX_EXACT_ROWS = 50_000
#: Where Linux states a container's memory limit, in cgroups 2 and 1.
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse more than `limit` of something; `what` names the argument and the unit."""
    if count > limit:
        raise InputError(f"{what}: {count:,} is over the limit of {limit:,}. {remedy}")


def free_memory() -> int:
    """Bytes that the machine, the container and the process's own limits all leave free."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if psutil.LINUX:
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
        for path in CGROUP_LIMITS:
            with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                free.append(int(Path(path).read_text("ascii")) - used.rss)
    return max(int(min(free)), 0)


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work that would not fit in the memory that is free now."""
    if n_bytes < 2**28:
        return
    free = free_memory()
    if n_bytes > free:
        raise InputError(
            f"{what} would need about {n_bytes / 2**30:,.1f} GiB of memory, and "
            f"{free / 2**30:,.1f} GiB is free. {remedy}"
        )


def check_minimum(count: int, minimum: int, noun: str, where: str) -> None:
    """Refuse fewer than `minimum` points, draws or units."""
    if count < minimum:
        raise TooSmallError(
            f"{where} has {count} {noun}{'' if count == 1 else 's'}, and the minimum is "
            f"{minimum}. Give it more {noun}s, or leave it out."
        )


def check_vertex_count(count: int, argument: str) -> None:
    """Refuse no vertices, or more than the limit."""
    if not count:
        raise InputError(f"{argument} has no vertices, and the minimum is 1. Pass some samples.")
    check_limit(count, MAX_VERTICES, f"Vertices of {argument}", "Merge or drop some of them.")
