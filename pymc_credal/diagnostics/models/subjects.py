"""An outcome's series as the scores that mends are fitted to, from one pass over the draws."""

from dataclasses import replace
from functools import partial

import numpy as np

from pymc_credal.backend.features import Support
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.nulls import Null
from pymc_credal.backend.models.tiles import Piece, Slab, sweep, thin
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.models.witnesses import N_BAND
from pymc_credal.faults.record import Subject
from pymc_credal.faults.scores import Scores, edges_for, summarise


def read_series(
    check: ModelCheck, weights: Array, series: int, rows: Array, labels: Array, count: int | None
) -> tuple[Subject, Residuals]:
    """In the (observation,) mask `rows`, which have `labels`, from `count` draws or from all."""
    data, test, null = check.data, check.test(weights), check.null(weights)
    support, is_censored = test.supports[series], data.censoring is not None
    support = Support(nonnegative=support.nonnegative) if is_censored else support
    kept = check.surveys[null.members[0]].kept[:, series]
    edges = edges_for(check.observed[:, series], kept, support)
    visit = partial(_read_slab, null, series, support, edges, count)
    parts = sweep(
        visit, data, null.members, check.options, "Measuring", by_row=[rows], weighted=null.halved
    )[1]
    values, summary = (np.concatenate(part) for part in zip(*parts, strict=True))
    scores = Scores.of(summary, support, edges)
    name, alpha = check.outcomes[series], check.options.alpha
    residuals = Residuals(
        name, "residuals", support.integer, values.T, scores.means, scores.sds, labels, alpha
    )
    covariates = (*data.time_covariates, *data.covariates)
    subject = Subject(
        name,
        scores.in_own_units() if is_censored else scores,
        labels,
        {one.name: replace(one, values=one.values[rows]) for one in covariates},
        np.flatnonzero(rows),
        np.flatnonzero(check.neighbourhood.rows[rows]),
        test.absorption.directions,
        test.absorption.fitted is not None,
        kind="censored" if is_censored else "values",
        leverage=test.regime.leverage,
    )
    return subject, residuals


def series_totals(check: ModelCheck, weights: Array) -> Array:
    """(data set, series) sums over all observations."""
    null = check.null(weights)
    visit = partial(_sum_data_sets, null)
    sums, _ = sweep(
        visit, check.data, null.members, check.options, "Counting", weighted=null.halved
    )
    return np.asarray(sums.T)


def _data_sets(null: Null, slab: Slab, values: Array) -> Array:
    """From a tile's (..., observation, column) values, the data and then the replicates."""
    picks = null.picks(slab.start, len(slab.observed), N_BAND)
    columns = np.c_[np.zeros(len(picks), int), picks]
    return np.asarray(values[..., np.arange(len(picks))[:, None], columns])


def _sum_data_sets(null: Null, slab: Slab) -> Piece:
    return _data_sets(null, slab, null.tile(slab).values).sum(axis=1), []


def _read_slab(
    null: Null,
    series: int,
    support: Support,
    edges: Array,
    count: int | None,
    slab: Slab,
    rows: Array,
) -> Piece:
    values = null.tile(slab).values[series]
    own = (
        values[rows] if count is None else np.c_[values[rows, 0], thin(values[rows, 1:].T, count).T]
    )
    return 0, [(_data_sets(null, slab, values)[rows], summarise(own, support, edges))]
