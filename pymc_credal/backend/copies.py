"""Rows that are copies of each other, in whatever order: a join, a bootstrap, oversampling."""

import numpy as np

from pymc_credal.backend.records import Array
from pymc_credal.backend.serial import MIN_BLOCKS, MIN_ROWS

MAX_CELLS = 2**24  # of a table that is searched
COPIED_SHARE = 1 / 3  # of the distinct rows; a bootstrap repeats 42% of its own


def fingerprints(rows: Array) -> Array:
    """(row,) integers that are equal where the (row, column) values are."""
    bits = (rows.astype(np.float64) + 0.0).view(np.uint64)
    odd = 2 * np.random.default_rng(0).integers(2**62, size=rows.shape[1], dtype=np.uint64) + 1
    # The shifts bring the leading bits down, since whole numbers have no others.
    mixed = (bits ^ (bits >> 32)) * odd
    prints: Array = (mixed ^ (mixed >> 29)).sum(axis=1)
    return prints


def copy_codes(rows: Array) -> Array | None:
    """(row,) codes of the distinct rows, if many repeat though their values are too fine to tie."""
    if rows.size > MAX_CELLS or len(rows) < MIN_ROWS:
        return None
    if len(rows) - len(np.unique(rows[:, 0])) < MIN_BLOCKS:
        return None
    _, first, codes, counts = np.unique(fingerprints(rows), True, True, True)
    if np.count_nonzero(counts > 1) < max(MIN_BLOCKS, COPIED_SHARE * len(counts)):
        return None
    # Two rows tie in a column about as often as its finest step goes into its spread.
    distinct = np.sort(rows[first].astype(np.float64), axis=0)
    steps = np.diff(distinct, axis=0)
    finest = np.where(steps > 0, steps, np.inf).min(axis=0)
    spread = np.subtract(*np.quantile(distinct, [0.75, 0.25], axis=0))
    chance = np.prod(finest[finest < spread] / spread[finest < spread])
    return codes if chance * len(counts) < 0.2 else None
