"""How far each row pulls each posterior mean: the estimate's covariance with its log likelihood.

This is the infinitesimal jackknife of Giordano and Broderick (arXiv:2305.06466).
"""

import operator
from collections.abc import Sequence
from functools import partial

import numpy as np

from pymc_credal.backend import parallel
from pymc_credal.backend.estimates.records import Density
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array

SLAB_VALUES = 2**19


def influences(draws: Array, densities: Sequence[Density], options: Options) -> Array:
    """(2, estimate, row), by each half of the (draw, estimate) draws. NaN for a broken row."""
    return np.asarray(sum(_of_variable(draws[one.positions], one, options) for one in densities))


def _of_variable(draws: Array, density: Density, options: Options) -> Array:
    halves = [(half - half.mean(axis=0)).T / (len(half) - 1) for half in np.array_split(draws, 2)]
    n_draws, _, n_outcomes = density.values.shape
    step = max(SLAB_VALUES // (n_draws * n_outcomes), 8)
    jobs = [slabs for _, slabs in parallel.cut([density.values], 1, step)]
    label = options.label("Weighing the observations")
    parts = parallel.fold(partial(_of_slab, halves), jobs, operator.add, label, threads=False)
    return np.concatenate(parts, axis=2)


def _of_slab(halves: Sequence[Array], values: Array) -> list[Array]:
    with np.errstate(invalid="ignore"):
        total = values.sum(axis=2, dtype=np.float64)
        total -= total[:1].copy()  # Its constant may dwarf what varies.
        parts = zip(halves, np.array_split(total, 2), strict=True)
        found = np.stack([weights @ own for weights, own in parts])
    return [np.where(np.isfinite(found), found, np.nan)]
