"""First looks at the draws: a sample of their values, those near the data, and their means."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_credal.backend.models.nulls import Null
from pymc_credal.backend.models.tiles import Piece, Slab, sweep, thin
from pymc_credal.backend.models.weights import N_DRAWS, nearest_draws
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Predictive
from pymc_credal.progress import track

N_KEPT = 2_048  # the fewest draws of a model, over all observations, to stand for its raw values
REACH = 12  # mean absolute deviations, past which a draw counts no more toward a fitted value


@dataclass(frozen=True)
class Survey:
    kept: Array  # (row, series): some draws for every observation
    nearest: Array  # see `nearest_draws`; empty if there is only one model


def survey(data: Predictive, observed: Array, options: Options) -> list[Survey]:
    """Look at each model in turn. `observed` is (observation, series)."""
    n_models, scale = len(data.draws), _centre_and_scale(observed)[1]
    n_near = min(N_DRAWS, *(draws.shape[0] for draws in data.draws)) * (n_models > 1)
    depth, found = max(-(-N_KEPT // len(observed)), 4), []
    for model in track(range(n_models), n_models, options.label("Reading the models")):
        visit = partial(_survey_slab, depth, n_near, scale)
        parts = sweep(visit, data, [model], options, "Reading")[1]
        found.append(Survey(*(np.concatenate(column) for column in zip(*parts, strict=True))))
    return found


@dataclass(frozen=True)
class Fitted:
    """(series, observation) arrays, bounded so that heavy tails cannot drown a mean."""

    means: Array  # of the references
    residuals: Array
    spreads: Array
    centre: Array  # (series, 1): the value that is 0 in those units
    unit: Array


def fitted_values(
    data: Predictive, null: Null, kept: Array, binary: Array, options: Options
) -> Fitted:
    """In units of the draws `kept`; for the series marked `binary`, of probability."""
    centre, scale = _centre_and_scale(kept)
    scale *= REACH
    for series in np.flatnonzero(binary):
        centre[series], scale[series] = kept[:, series].min(), np.ptp(kept[:, series]) or 1
    visit = partial(_fit_slab, null, centre, scale)
    parts = sweep(visit, data, null.members, options, "Fitting", weighted=null.halved)[1]
    means, residuals, spreads = np.concatenate(parts, axis=2)
    return Fitted(means, residuals, spreads, centre[:, 0], scale[:, 0])


def _centre_and_scale(rows: Array) -> tuple[Array, Array]:
    """For (row, series) values, each shaped (series, 1, 1)."""
    centre = np.median(rows, axis=0)
    scale = (np.abs(rows - centre) / len(rows)).sum(axis=0)
    return centre[:, None, None], np.where(scale > 0, scale, 1)[:, None, None]


def _survey_slab(depth: int, n_near: int, scale: Array, slab: Slab) -> Piece:
    (draws,) = slab.draws
    # Each observation starts at another draw, so that all parameter values are among those kept.
    rows, depth = np.arange(draws.shape[1]), min(depth, len(draws))
    chosen = (slab.start + rows + np.arange(depth)[:, None] * len(draws) // depth) % len(draws)
    kept = slab.beside(draws[chosen, rows])[:, :, 1:]
    nearest = np.zeros((0, 0))
    if n_near:
        with np.errstate(over="ignore"):  # an infinite distance is only very far
            values = slab.beside(thin(draws, n_near)) / scale
            nearest = nearest_draws(values.clip(-1e150, 1e150), round(n_near**0.5))
    return 0, [(kept.reshape(len(kept), -1).T, nearest)]


def _fit_slab(null: Null, centre: Array, scale: Array, slab: Slab) -> Piece:
    with np.errstate(over="ignore"):
        observed, references = (
            np.clip((one - centre) / scale, -1, 1) for one in null.references(slab)
        )
    fitted = references.mean(axis=2)
    return 0, [np.stack([fitted, observed[:, :, 0] - fitted, references.std(axis=2)])]
