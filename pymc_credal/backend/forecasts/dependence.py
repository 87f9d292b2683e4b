"""Cases that depend on each other though no unit was named: runs of neighbours, and copies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend import serial
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.backend.copies import copy_codes
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.forecasts.sets import case_slabs
from pymc_credal.backend.records import Array, Predictive

MAX_CLASSES = 32  # the likeliest, whose errors are looked at
N_DRAWS = 256  # over all members, which is ample to rank an outcome
AGREEING = 0.95  # of the repeated forecasts, if their outcomes are copies too
MIN_WRONG = 3  # repeated forecasts whose label is not their favourite


@dataclass(frozen=True)
class FoundUnits:
    codes: Array  # (case,)
    run: int | None = None  # the length of each, unless they are copies


def find_units(
    data: Forecasts | Quantiles | Predictive, groups: Array | None, is_chain: bool
) -> FoundUnits | None:
    """Look within the (case,) `groups` of ``by=``. `is_chain` says that neighbours are alike."""
    n_cases = len(data.observed if isinstance(data, Predictive) else _truth(data))
    if not is_chain and (n_cases < serial.MIN_ROWS or _is_sorted_by_label(data)):
        return None
    copies = None if is_chain or isinstance(data, Predictive) else _copies(data)
    if copies is not None:
        return FoundUnits(copies)
    order = np.arange(n_cases) if groups is None else np.argsort(groups, kind="stable")
    # An error that differs between named groups is a fault to report, and no dependence.
    strata = [one.values for one in data.covariates if one.levels is not None]
    strata += [] if groups is None else [groups]
    subsamples = serial.subsamples(n_cases)
    errors = [
        _centred(_errors(data, order[rows]), [s[order[rows]] for s in strata])
        for rows in subsamples
    ]
    is_continuous = isinstance(data, Predictive)
    if not (is_chain or serial.dependent([errors], is_continuous)[0]):
        return None
    # A sparser subsample counts only if its own rows are still alike.
    lengths = [
        rows.step * serial.block_length(own)
        for rows, own in zip(subsamples, errors, strict=True)
        if rows.step == 1 or serial.dependent([[own]], is_continuous)[0]
    ]
    return FoundUnits(np.argsort(order) // max(lengths), max(lengths))


def pooled_draws(data: Predictive, rows: Array) -> Array:
    """(draw, row): a few from the even mixture."""
    count = min(-(-N_DRAWS // len(data.draws)), *map(len, data.draws))
    thinned = (own[:: len(own) // count][:count][:, rows, 0] for own in data.draws)
    return np.concatenate([np.asarray(one, np.float64) for one in thinned])


def _truth(data: Forecasts | Quantiles) -> Array:
    return data.labels if isinstance(data, Forecasts) else data.outcomes


def _is_sorted_by_label(data: Forecasts | Quantiles | Predictive) -> bool:
    if not isinstance(data, Forecasts):
        return False
    return bool(np.count_nonzero(np.diff(data.labels)) < len(np.unique(data.labels)))


def _errors(data: Forecasts | Quantiles | Predictive, rows: Array) -> Array:
    """(row, feature) errors of the even mixture, whose mean is zero if it is calibrated."""
    if isinstance(data, Forecasts):
        slabs = case_slabs(len(rows), data.probabilities[0].size)
        chances = np.vstack([data.probabilities[rows[one]].mean(axis=1) for one in slabs])
        errors = np.equal.outer(data.labels[rows], np.arange(chances.shape[1])) - chances
        likeliest = np.argsort(-chances.sum(axis=0))[: min(MAX_CLASSES, chances.shape[1] - 1)]
        of_favourite = errors[np.arange(len(rows)), chances.argmax(axis=1)]
        return np.column_stack([errors[:, likeliest], of_favourite])
    if isinstance(data, Quantiles):
        values, outcomes = data.values[rows].mean(axis=1).T, data.outcomes[rows]
    else:
        values, outcomes = pooled_draws(data, rows), data.observed[rows, 0]
    ranks = ((values < outcomes).mean(axis=0) - (values > outcomes).mean(axis=0))[:, None]
    # With ties, the spread of the ranks would follow the forecasts.
    return ranks if (values == outcomes).any() else np.c_[ranks, np.abs(ranks)]


def _centred(errors: Array, strata: Sequence[Array]) -> Array:
    for codes in strata:
        sums = np.transpose([np.bincount(codes, column) for column in errors.T])
        errors = errors - sums[codes] / np.bincount(codes)[codes, None]
    return errors


def _copies(data: Forecasts | Quantiles) -> Array | None:
    """Equal forecasts are copies if their outcomes agree too, right or wrong."""
    table = data.probabilities if isinstance(data, Forecasts) else data.values
    forecasts, truth = table[:, :2].reshape(len(table), -1), _truth(data)
    if (codes := copy_codes(forecasts)) is None:
        return None
    repeated = [rows for rows in rows_by_code(codes, codes.max() + 1) if len(rows) > 1]
    agreeing = [rows[0] for rows in repeated if (truth[rows] == truth[rows[0]]).all()]
    if len(agreeing) < AGREEING * len(repeated):
        return None
    if isinstance(data, Forecasts):
        favourites = table[agreeing].mean(axis=1).argmax(axis=1)
        return codes if np.count_nonzero(favourites != truth[agreeing]) >= MIN_WRONG else None
    return codes
