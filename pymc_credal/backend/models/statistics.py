"""The user's own statistics, of the data and of whole draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pymc_credal import limits
from pymc_credal.backend.models.nulls import Null
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.models.tiles import Piece, Slab, sweep
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive
from pymc_credal.errors import InputError


def evaluate_statistics(
    data: Predictive, weights: Array, regime: Regime, options: Options
) -> tuple[dict[str, Array], Array]:
    """Each statistic's (1 + draw,) values, and which of them each replicate takes."""
    if regime.censored:
        raise InputError(
            "statistics cannot be used with censored outcomes: the draws are not censored as the "
            "data were, so even a true model would be rejected. Leave it out."
        )
    null = Null.of(data, weights, Regime("held out", True, False), options)
    limits.check_memory(
        16 * data.observed.size * null.n_draws, "statistics", "Check fewer rows, with coords=."
    )
    parts = sweep(partial(_data_sets, null), data, null.members, options, "Drawing")[1]
    data_sets = np.concatenate(parts, axis=1)
    data_sets = data_sets[:, :, 0] if data.observed.shape[1] == 1 else data_sets
    values = {
        name: np.array([_call(name, function, one, i) for i, one in enumerate(data_sets)])
        for name, function in data.statistics.items()
    }
    if regime.whole:  # the very draws that the other views use
        return values, null.picks(0, 1)[0]
    return values, options.rng("statistics").integers(len(data_sets), size=options.n_resamples)


def _data_sets(null: Null, slab: Slab) -> Piece:
    """(1 + draw, observation, outcome), with categories left as their codes."""
    return 0, [null.tile(replace(slab, n_levels=(0,))).values.T]


def _call(name: str, function: Callable[[Array], Any], data_set: Array, position: int) -> float:
    where = "a draw" if position else "the data"
    try:
        value = np.asarray(function(data_set.copy()))
    except Exception as error:
        error.add_note(f'Raised by statistics["{name}"], given {where} of shape {data_set.shape}.')
        raise
    if value.size != 1 or value.dtype.kind not in "biuf" or not np.isfinite(value).all():
        raise InputError(
            f'statistics["{name}"] gave {value!r:.60} for {where}. It must map an array of shape '
            f"{data_set.shape} to one finite number."
        )
    return float(value.item())
