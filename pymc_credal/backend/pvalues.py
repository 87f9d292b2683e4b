"""From statistics and their replicates to p-values, with views and vertices combined."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.records import Array, Verdict, View
from pymc_credal.errors import SolverError

TIE = 1e-9


def p_value(evidence: Array) -> float:
    """The share of (1 + replicate,) values that reach the first, which is the observed one."""
    if not np.isfinite(evidence).all():
        raise SolverError("A statistic is NaN or inf, so there is no p-value.")
    return float(np.mean(evidence >= evidence[0] - TIE * abs(evidence[0])))


def to_evidence(observed: Array, replicates: Array, resolution: float) -> Array:
    """Put each view's squared distances on one scale, about -log p: (view, 1 + replicate).

    Ranks run out in the far tail, where views most need telling apart, so the top hundredth is
    placed on an exponential tail instead. The map treats the observed value like any replicate,
    which keeps an exact test exact. Near-ties count against the observed value.
    """
    lowered = np.square(np.maximum(np.sqrt(observed) - resolution, 0))
    values = np.concatenate([lowered[:, None], replicates], axis=1)
    if not np.isfinite(values).all():
        raise SolverError("A statistic is NaN or inf, so there is no p-value.")
    n = values.shape[1]
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    fresh = np.diff(ordered, axis=1, prepend=-1) > 0
    below = np.maximum.accumulate(fresh * np.arange(n), axis=1)
    evidence = np.log(n / (n - np.arange(n)))[below]
    n_top = min(max(3, n // 100), n - 1)
    n_wide = min(10 * n_top, n)
    knee = ordered[:, [n - n_top - 1]]
    scale = (knee - ordered[:, [n - n_wide]]) / np.log(max(n_wide / (n_top + 1), 2))
    excess = (ordered[:, -n_top:] - knee) / (np.maximum(scale, 0.05 * knee) + resolution**2)
    tail = np.log(n / (n_top + 1)) + excess
    evidence[:, -n_top:] = np.where(excess > 0, tail, evidence[:, -n_top:])
    result: Array = np.empty_like(evidence)
    np.put_along_axis(result, order, evidence, axis=1)
    return result


def step_down(evidence: Array) -> Array:
    """Westfall and Young's adjusted p-values for the rows of (hypothesis, 1 + replicate)."""
    order = np.argsort(evidence[:, 0], kind="stable")
    maxima = np.maximum.accumulate(evidence[order], axis=0)
    adjusted = np.empty(len(order))
    adjusted[order[::-1]] = np.maximum.accumulate([p_value(row) for row in maxima[::-1]])
    return adjusted


def holm(p_values: Array) -> Array:
    """Holm's adjusted p-values, valid under any dependence."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def combine(views: Sequence[View], statistics: Array, evidence: Array, weights: Array) -> Verdict:
    """Take the strongest of (view, 1 + replicate) evidence. Views of one name count as one."""
    evidence = evidence + np.log([view.share for view in views])[:, None]
    rows: dict[str, list[int]] = {}
    for row, view in enumerate(views):
        rows.setdefault(view.name, []).append(row)
    by_name = np.stack([evidence[own].max(axis=0) for own in rows.values()])
    strongest = by_name.max(axis=0)
    return Verdict(
        p_value=p_value(strongest),
        statistic=float(strongest[0]),
        null=strongest[1:],
        min_p_value=1 / len(strongest),
        views=tuple(views[own[0]] for own in rows.values()),
        view_p_values=step_down(by_name),
        view_statistics=np.array([statistics[own].max() for own in rows.values()]),
        weights=weights,
    )
