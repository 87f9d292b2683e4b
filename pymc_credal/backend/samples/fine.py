"""Features for fine structure: narrow kernels, with their strong directions levelled."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from pymc_credal.backend.records import Array, View
from pymc_credal.backend.samples.features import FeatureMap, first_distinct, fit_landmarks

DIVISORS = (8, 16, 32)  # of the median distance
TOUCHING = 1.5  # bandwidths between two landmarks at which a Gaussian kernel is still a third
MAX_RANK = 256
RIDGE = 0.2  # of a typical direction's variance: weaker ones are not raised further
NEGLIGIBLE = 0.02  # of the ridge


def fit_fine(scales: FeatureMap, pilot: Array, rank: int) -> FeatureMap | None:
    """The widest and the narrowest of the fine bandwidths under which landmarks still touch.

    A narrower kernel would see little but the landmarks themselves, and only cost power and time.
    """
    rank = min(rank, MAX_RANK)
    distances = squareform(pdist(scales.standardise(first_distinct(pilot, rank))))
    np.fill_diagonal(distances, np.inf)
    spacing, median = np.median(distances.min(axis=1)), scales.middle_bandwidth
    usable = [median / divisor for divisor in DIVISORS if spacing <= TOUCHING * median / divisor]
    if not usable:
        return None
    bandwidths = tuple(dict.fromkeys([usable[0], usable[-1]]))
    plain = fit_landmarks(replace(scales, bandwidths=bandwidths), pilot, rank, fast=True)
    parts = zip(plain.whiteners, plain(pilot), strict=True)
    return replace(plain, whiteners=tuple(whitener @ _level(part) for whitener, part in parts))


def fine_views(fine: FeatureMap, scales: FeatureMap) -> list[View]:
    median = scales.middle_bandwidth
    return [View(f"bandwidth median/{round(median / one)}") for one in fine.bandwidths]


def _level(features: Array) -> Array:
    # Even a narrow kernel varies most along smooth directions, which the wide ones test already.
    # Dividing by the regularised covariance lets the fine ones count as much.
    centred = features - features.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    ridge = RIDGE * (variances @ variances) / variances.sum()
    kept = variances > NEGLIGIBLE * ridge
    levelled: Array = directions[:, kept] * np.sqrt(ridge / (variances[kept] + ridge))
    return levelled
