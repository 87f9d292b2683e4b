"""Columns that were made from the outcome. Along one, even a true model is rejected."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.records import Array

MOST_LAGS = 3
#: The share of rows in which a column equals a varied outcome, as a censoring bound does.
COPIED = 0.2
N_ROWS = 2_000  # in which sums of columns are compared


def how_derived(column: Array, outcome: Array, others: Sequence[Array]) -> str:
    """In words, or empty if it shows no sign of that. All are (observation,) numbers."""
    if _is_monotone(column, outcome):
        return "it rises or falls with the outcome in every row"
    is_varied = len(np.unique(outcome)) > len(outcome) / 2
    for lag in range(-MOST_LAGS, MOST_LAGS + 1):
        if np.mean(column == np.roll(outcome, lag)) > (COPIED if is_varied else 0.95):
            return "it holds values of the outcome" + ", shifted" * bool(lag)
    if _is_group_mean(column, outcome):
        return "it is the outcome's mean in some groups"
    x, y = column[:N_ROWS], outcome[:N_ROWS]
    with np.errstate(all="ignore"):
        wholes = np.stack([x + y, x - y, y - x])
        for other in (one[:N_ROWS] for one in others):
            if np.isclose(wholes, other).all(axis=1).any() or np.allclose(x * other, y):
                return "it gives the outcome, together with another column"
    return ""


def _is_monotone(column: Array, outcome: Array) -> bool:
    order = np.argsort(outcome, kind="stable")
    steps, is_tied = np.diff(column[order]), np.diff(outcome[order]) == 0
    return not steps[is_tied].any() and bool((steps >= 0).all() or (steps <= 0).all())


def _is_group_mean(column: Array, outcome: Array) -> bool:
    """Also if it has been centred or scaled. Any two or three means lie nearly on a line."""
    if not outcome.any():
        return False
    distinct, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    means = np.bincount(codes, outcome / np.abs(outcome).max()) / counts
    if len(distinct) < 4 or not np.ptp(means):
        return len(distinct) > 2 and np.allclose(distinct, means * np.abs(outcome).max())
    return bool(abs(np.corrcoef(distinct / np.abs(distinct).max(), means)[0, 1]) > 1 - 1e-5)
