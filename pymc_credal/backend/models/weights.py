"""Which mixture of the models to test: a first guess by likelihood, then one step without bias."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.alignment import align
from pymc_credal.backend.models.design import Design
from pymc_credal.backend.models.evidence import LEAST_ERROR, term_values
from pymc_credal.backend.models.sums import Sums
from pymc_credal.backend.records import Array

N_DRAWS = 400  # of each model, in which an observation's neighbours are looked for
FIRST_GUESS_ERROR = 0.1  # of a weight: about how far the first guess may be off
WORTH_A_TEST = 0.5  # in standard errors: how far a step must move the sums
LEAST_WEIGHT = 1e-4


def nearest_draws(values: Array, count: int) -> Array:
    """For (series, observation, 1 + draw) values in comparable units, (observation, 1 + count).

    First the number of draws that equal the observed value, then the distances to the nearest.
    """
    distances = np.square(values[:, :, 1:] - values[:, :, :1]).sum(axis=0)
    nearest = np.sort(distances, axis=1)[:, :count]
    return np.column_stack([(distances == 0).sum(axis=1), nearest])


def likelihoods(nearest: Sequence[Array]) -> Array:
    """(observation, model): how many draws lie in a window that the best model just fills."""
    reach = np.min([one[:, -1:] for one in nearest], axis=0)
    counts = [np.maximum(one[:, 0], (one[:, 1:] <= reach).sum(axis=1)) for one in nearest]
    return np.stack(counts, axis=1)


def refine(weights: Array, design: Design, sums: Sums) -> Array | None:
    """Weights that bring the sums nearer zero, or None if those tested will do.

    Counting draws in a window is noisy, which pulls the first guess toward even weights. That
    bias would stay as the data grow. The sums are linear in the weights, and have none.
    """
    linear = [term_values(term, sums) for term in design.terms if term.neighbours is None]
    values = np.hstack([one for one in linear if one.shape[1] <= 10])
    values /= np.maximum(values[sums.replicates].std(axis=0), LEAST_ERROR)
    members, active = values[sums.members], np.flatnonzero(weights)
    # Models that the sums cannot tell apart stay near the first guess.
    data = np.r_[values[1], weights[active] / FIRST_GUESS_ERROR]
    refined = align(data[None], np.c_[members, np.eye(len(active)) / FIRST_GUESS_ERROR]).right
    if np.linalg.norm((refined - weights[active]) @ members) < WORTH_A_TEST:
        return None
    moved = np.zeros(len(weights))
    moved[active] = refined
    return tidied(moved)


def tidied(weights: Array) -> Array:
    """Without the weights that are too small to give a single draw."""
    kept = np.where(weights >= min(LEAST_WEIGHT, weights.max()), weights, 0)
    return kept / float(kept.sum())
