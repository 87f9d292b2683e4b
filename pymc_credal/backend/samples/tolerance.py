"""A tolerance holds for the whole rows, and for each column alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.records import Verdict
from pymc_credal.backend.samples.distance import Effect

MAX_COLUMNS = 8  # that differ most clearly, whose own distances are measured


def column_p_value(effect: Effect, tolerance: float, n_columns: int) -> float:
    """For one column's distance to be within the tolerance, adjusted for all the columns."""
    excess = np.array([max(effect.distance - tolerance, 0)])
    # Among many columns the replicates run out, so their tail is continued.
    evidence = pvalues.to_evidence(excess**2, np.square(effect.radius)[None], 1e-9)[0, 0]
    return float(min(n_columns * np.exp(-evidence), 1))


def widen(
    verdict: Verdict, joint: Effect, by_column: Mapping[int, float], tolerance: float
) -> Verdict:
    """The rows and the columns each have a one-sided bound at half of alpha, so either decides."""
    widened = joint.beyond(verdict, tolerance)
    p_value = min(by_column.values(), default=1.0)
    if p_value >= widened.p_value:
        return widened
    return replace(verdict, p_value=max(p_value, verdict.p_value))
