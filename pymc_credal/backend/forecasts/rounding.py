"""Probabilities that were rounded to a few decimals, so that a 0 only means "very unlikely"."""

import math

import numpy as np

from pymc_credal.backend.forecasts.sets import case_slabs
from pymc_credal.backend.records import Array

MAX_DECIMALS = 6
MIN_TENTHS = 9  # distinct values; fewer may as well be hundredths
MIN_DISTINCT = 12  # or a zero. A few round numbers are meant as they stand
N_PASSES = 3


def rounding_error(probabilities: Array) -> float:
    """Half the last decimal of (case, member, class) values, or 0 if they do not look rounded."""
    slabs = [probabilities[rows] for rows in case_slabs(len(probabilities), probabilities[0].size)]
    scales = (10**decimals for decimals in range(1 + MAX_DECIMALS))
    scale = next((n for n in scales if all(_is_whole(n * slab.astype(float)) for slab in slabs)), 1)
    if scale == 1:  # Votes of 0 and 1 are exact too.
        return 0.0
    steps: set[int] = set()
    for slab in slabs:
        steps |= set(np.unique(np.round(scale * slab[np.isfinite(slab)])).astype(int).tolist())
    if math.gcd(scale, *steps) > 1:  # They are the votes of 5 or 20, say, and exact too.
        return 0.0
    if scale == 10 and len(steps) >= MIN_TENTHS:
        return 0.05
    return 0.5 / max(scale, 100) if 0 in steps or len(steps) >= MIN_DISTINCT else 0.0


def unrounded(stated: Array, labels: Array, error: float) -> Array:
    """The (case, class) chances within `error` of the stated ones that suit the labels best.

    Each stated value gets one offset. How far true chances lie from a stated 0 depends on the
    classifier, so no fixed value would do for all.
    """
    lower, upper = np.maximum(stated - error, 0), np.minimum(stated + error, 1)
    steps = np.round(stated / max(2 * error, 1e-3)).astype(np.intp)
    sizes, chances = np.maximum(np.bincount(steps.ravel()), 1), stated
    happened = np.bincount(steps[np.arange(len(labels)), labels], minlength=len(sizes))
    for _ in range(N_PASSES):
        offsets = (happened - np.bincount(steps.ravel(), chances.ravel())) / sizes
        chances = np.clip(chances + offsets[steps], lower, upper)
        # What a row lacks is shared by the room that its classes have, and not by their sizes.
        lacking = 1 - chances.sum(axis=1, keepdims=True)
        room = np.where(lacking > 0, upper - chances, chances - lower)
        share = lacking / np.maximum(room.sum(axis=1, keepdims=True), 1e-300)
        chances = chances + np.clip(share, -1, 1) * room
    normalised: Array = chances / chances.sum(axis=1, keepdims=True)
    return normalised


def _is_whole(values: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return not (np.abs(values - np.round(values)) > 1e-3).any()
