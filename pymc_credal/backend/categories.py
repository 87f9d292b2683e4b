"""Categories, given as codes from 0."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.records import Array


def rows_by_code(codes: Array, n_codes: int) -> list[Array]:
    """The increasing positions at which each code from 0 occurs."""
    ends = np.cumsum(np.bincount(codes + 1, minlength=n_codes + 1))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])[1:]


def indicators(columns: Array, n_levels: Sequence[int]) -> Array:
    """Put a 0/1 array for each level in place of each of `columns` (column, ...) of codes.

    A column with no levels is left as it is.
    """
    parts = [
        np.equal.outer(np.arange(count), column) if count else column[None]
        for column, count in zip(columns, n_levels, strict=True)
    ]
    return np.concatenate(parts, dtype=np.float64)
