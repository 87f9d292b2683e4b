"""Recognise draws that are cut off at the observed value, in the censored rows only."""

import numpy as np

from pymc_credal.backend.models.tiles import Piece, Slab, sweep, thin
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive

N_DRAWS = 400
FEW_VALUES = 10  # an outcome with no more has atoms by nature
LEAST_ROWS = 3


def find_censoring(data: Predictive, options: Options) -> Array:
    """(observation, outcome) sides, as in `Predictive.censoring`, that some model's draws show."""
    sides = np.zeros(data.observed.shape, np.int8)
    varied = [i for i, y in enumerate(data.observed.T) if len(np.unique(y)) > FEW_VALUES]
    for model in range(len(data.draws)) if varied else ():
        atoms = np.concatenate(sweep(_atoms, data, [model], options, "Reading")[1], axis=1)
        for outcome in (outcome for outcome in varied if not data.n_levels[outcome]):
            for side, own in zip((-1, 1), atoms[:, :, outcome], strict=True):
                sides[_cut_off(own, data.observed[:, outcome]), outcome] = side
    return sides


def _atoms(slab: Slab) -> Piece:
    """(end, observation, outcome): the least and the greatest draw where draws pile up, or NaN."""
    draws = thin(slab.draws[0], N_DRAWS)
    ends = np.stack([draws.min(axis=0), draws.max(axis=0)])
    counts = np.stack([(draws == end).sum(axis=0) for end in ends])
    piled = (counts >= max(3, 0.02 * len(draws))) & (counts < len(draws))
    constant = (counts == len(draws)) & (ends == slab.observed)
    return 0, [np.where(piled, ends, np.where(constant, np.inf, np.nan))]


def _cut_off(atoms: Array, observed: Array) -> Array:
    """The rows whose atom is there because of their outcome. Infinite atoms are whole rows.

    A limit that holds whatever the outcome, as in a Tobit model, is an ordinary atom: rows that
    did not reach it have it too.
    """
    away = atoms[np.isfinite(atoms) & (atoms != observed)]
    values, counts = np.unique(away, return_counts=True)
    common = values[counts.argmax()] if len(away) else np.nan
    at_observed: Array = atoms == observed
    # Counts pile up at their ends now and then, but seldom just where they were observed.
    clear = np.sum(at_observed & (atoms != common)) >= max(LEAST_ROWS, 5 * np.sum(away != common))
    return np.asarray((at_observed | np.isinf(atoms)) & clear)
