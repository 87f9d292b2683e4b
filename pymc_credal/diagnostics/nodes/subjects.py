"""A node's series as the scores that mends are fitted to."""

from dataclasses import replace

import numpy as np

from pymc_credal.backend.bases import Basis
from pymc_credal.backend.features import Support
from pymc_credal.backend.nodes.examine import Examined
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.models.witnesses import N_BAND
from pymc_credal.faults.record import Subject
from pymc_credal.faults.scores import Scores, centre_and_scale, edges_for, summarise


def read_node(
    examined: Examined, series: int, labels: Array, options: Options
) -> tuple[Subject, Residuals]:
    """A score that is averaged over the posterior, over its own error, is about a left-out one."""
    node, kept, layout = examined.node, examined.kept[series], examined.layout
    assert layout is not None
    errors = examined.errors[:, series]
    points = examined.scores[:, series] / errors
    observed, draws = kept.values[:, 0].mean(axis=0), kept.values[:, 1:].reshape(-1, node.n_rows)
    support = replace(Support.of(draws[:8], observed), of_trials=node.of_trials)
    is_data = node.role == "observed" and node.has_fitted
    if not is_data:  # Only the scores mean something, so normal values stand in for its own.
        spreads = (kept.values[:, 1:] - kept.centres).reshape(-1, node.n_rows)
        units = (
            np.ones(node.n_rows)
            if node.censored
            else centre_and_scale(spreads.T)[1].mean() / errors
        )
        centres = kept.centres[:, 0].mean(axis=0) * (not node.censored)
        normal = options.rng("stand-ins").standard_normal((N_BAND, node.n_rows))
        observed, draws, support = centres + units * points, centres + units * normal, Support()
    edges = edges_for(observed, draws[:8].ravel(), support)
    scores = Scores.of(summarise(np.vstack([observed, draws]).T, support, edges), support, edges)
    leverage = float(1 - np.square(errors).mean())
    if support.has_zeros:  # Ties need their intervals, but these draws have seen their own rows.
        scores = scores.stretched(np.sqrt((1 + leverage) / (1 - leverage)))
    else:
        scores = replace(scores, lower=points, upper=points)
    if not is_data:
        scores = replace(scores, means=centres, sds=units, units=units)

    name = node.series[series]
    subject = Subject(
        name,
        scores,
        labels,
        {one.name: one for one in (*node.time_covariates, *node.covariates)},
        np.arange(node.n_rows),
        np.flatnonzero(layout.has_neighbours),
        _absorbed(examined, series),
        kind="censored" if node.censored else "effects" if node.role == "effects" else "values",
        leverage=leverage,
    )
    values = np.vstack([observed, draws[:N_BAND]])
    residuals = Residuals(
        name, subject.noun, support.integer, values, scores.means, scores.sds, labels, options.alpha
    )
    return subject, residuals


def _absorbed(examined: Examined, series: int) -> list[Basis]:
    """The lines that the posterior follows, which a refit would move."""
    return [
        Basis("line", one.about, one.basis)
        for one in examined.weighed
        if (one.series, one.kind.aspect) == (series, "trend")
        and one.absorbed
        and one.basis is not None
    ]
