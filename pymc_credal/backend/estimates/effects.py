"""Where a further term in the mean of some effects would move each estimate.

The effects are to their parents what data are to a model, and each draw holds their scores. A term
tilts the posterior by its sum against those, so an estimate moves by its covariance with that sum.
"""

import numpy as np

from pymc_credal.backend.estimates.moves import (
    HELD,
    LEAST_SHARE,
    NEW,
    Moves,
    UntoldError,
    follow_mean,
    jackknife,
)
from pymc_credal.backend.records import Array

OF_SPREAD = 0.1  # the share of an estimate's variance that goes with the scores' spread, if a scale


def moves_by_effects(
    estimates: Array, are_bounded: Array, scores: Array, term: Array, known: Array
) -> Moves:
    """`estimates` and `scores` have a row for each draw; `term` and `known` one for each effect."""
    left = term - known @ np.linalg.lstsq(known, term)[0]
    if left @ left < NEW * term @ term:
        raise UntoldError(HELD)
    sums, spread = scores @ np.c_[term, left], np.square(scores).sum(axis=1)

    def step(draws: Array) -> Array:
        """(2, estimate): the move, and the variance that it adds."""
        own, scale = sums[draws] - sums[draws].mean(axis=0), spread[draws] - spread[draws].mean()
        # The effects' scale is held fixed, or a large term would seem to be uncertain by itself.
        own -= np.outer(scale, scale @ own / (scale @ scale + 1e-300))
        information = max(left @ left - own[:, 1].var(), LEAST_SHARE * left @ left)
        covariances = own[:, 0] @ estimates[draws] / len(own)
        size = sums[draws, 1].mean() / information
        return np.array([size * covariances, np.square(covariances) / information])

    move, added = step(np.ones(len(scores), bool))
    centred = estimates - estimates.mean(axis=0)
    of_spread = np.square(np.corrcoef(spread, estimates.T)[0, 1:]) > OF_SPREAD
    follows = follow_mean(centred, scores @ known, spread) | ~(are_bounded | of_spread)
    return Moves(move, jackknife(step, len(scores))[0], added, follows)
