"""How small and how large an input may be."""

import psutil

from pymc_credal.errors import InputError

MIN_POINTS = 5
MIN_DRAWS = 20
MAX_VERTICES = 2_000
MAX_COLUMNS = 20_000
MAX_ROWS = 10**9
MAX_RESAMPLES = 10**6
MAX_EXACT_ROWS = 50_000


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse more than `limit` of something; `what` names the argument and the unit."""
    if count > limit:
        raise InputError(f"{what}: {count:,} is over the limit of {limit:,}. {remedy}")


def has_room(n_bytes: float) -> bool:
    """Whether this much memory can be spared merely to save time."""
    return n_bytes < 2**27 or bool(n_bytes < psutil.virtual_memory().available / 4)


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work that would not fit in the memory that is free now."""
    if n_bytes < 2**28:
        return
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(
            f"{what} would need about {n_bytes / 2**30:,.1f} GiB of memory, and "
            f"{free / 2**30:,.1f} GiB is free. {remedy}"
        )
