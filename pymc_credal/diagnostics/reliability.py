"""Where calibration fails: by class, by confidence and by case."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, xlogy

from pymc_credal.backend.forecasts.views import Ensemble
from pymc_credal.backend.records import Array, Forecasts, Variables

N_BINS = 10
N_CLASS_CURVES = 3
SIMPLEX_STEPS = 4
PARTS = (
    "count",
    "predicted",
    "observed",
    "null_lower",
    "null_upper",
    "credal_lower",
    "credal_upper",
)


def describe_classes(
    data: Forecasts, weights: Array, classes: Sequence[str], alpha: float
) -> Variables:
    ensemble, labels = Ensemble(data.probabilities), data.labels
    mixture = ensemble.mixture(weights)
    n_cases, n_classes = mixture.shape
    everyone = np.zeros(n_cases, int)

    def event(chosen: Array) -> tuple[Array, Array, Array]:
        return ensemble.of_class(chosen), labels == chosen, weights

    by_class = np.hstack(
        [_rates(*event(everyone + k), everyone, 1, alpha) for k in range(n_classes)]
    )
    surprise = np.abs(by_class[2] - by_class[1]) / (by_class[4] - by_class[3] + 1 / n_cases)
    worst = np.sort(np.argsort(-surprise)[:N_CLASS_CURVES]) if n_classes > 2 else [1]
    events = {"top label": mixture.argmax(axis=1)}
    events |= {f"class {classes[k]}": everyone + k for k in worst}
    curves = []
    for chosen in events.values():
        bins = np.minimum(mixture[np.arange(n_cases), chosen] * N_BINS, N_BINS - 1).astype(int)
        curves.append(_rates(*event(chosen), bins, N_BINS, alpha))

    chance = mixture[np.arange(n_cases), labels]
    excess = xlogy(mixture, mixture).sum(axis=1) - np.log(np.maximum(chance, 1e-12))
    variables = _reliability(list(events), np.stack(curves, axis=1))
    variables |= {
        f"class_{part}": (("class",), row)
        for part, row in zip(PARTS[1:], by_class[1:], strict=True)
    }
    variables |= {
        "class": (("class",), np.array(classes)),
        "curve_class": (("curve",), np.r_[-1, worst]),  # a position among the classes, if any
        "contribution": (("observation",), excess / n_cases),
        "label_probability": (("observation",), chance),
        "label_probability_upper": (("observation",), ensemble.of_class(labels).max(axis=1)),
    }
    return variables | (_simplex(ensemble, mixture, labels) if n_classes == 3 else {})


def describe_quantiles(data: Forecasts, weights: Array, alpha: float) -> Variables:
    """For regression: how often the outcome falls below each of a range of quantiles."""
    below, everyone = np.cumsum(data.probabilities, axis=2), np.zeros(len(data.labels), int)
    ends = range(1, below.shape[2] - 2)
    rates = [_rates(below[:, :, k], data.labels <= k, weights, everyone, 1, alpha) for k in ends]
    return _reliability(["below the quantile"], np.hstack(rates)[:, None])


def _reliability(names: list[str], rates: Array) -> Variables:
    variables: Variables = {"curve": (("curve",), np.array(names))}
    pairs = zip(PARTS, rates, strict=True)
    return variables | {f"reliability_{part}": (("curve", "bin"), rate) for part, rate in pairs}


def _rates(
    chances: Array, happened: Array, weights: Array, bins: Array, n_bins: int, alpha: float
) -> Array:
    """(part, bin): how often an event with (case, member) chances was expected, and happened."""
    count = np.bincount(bins, minlength=n_bins)
    mixed = np.clip(chances @ weights, 0, 1)

    def mean(values: Array) -> Array:
        means: Array = np.bincount(bins, values, n_bins) / np.where(count, count, np.nan)
        return means

    predicted = mean(mixed)
    margin = ndtri(1 - alpha / 2) * np.sqrt(mean(mixed * (1 - mixed)) / np.maximum(count, 1))
    band = np.clip([predicted - margin, predicted + margin], 0, 1)
    credal = mean(chances.min(axis=1)), mean(chances.max(axis=1))
    return np.stack([count, predicted, mean(happened), *band, *credal])


def _simplex(ensemble: Ensemble, mixture: Array, labels: Array) -> Variables:
    corners = np.minimum(mixture * SIMPLEX_STEPS, SIMPLEX_STEPS - 1).astype(int)
    _, cells, counts = np.unique(corners @ [1, 8, 64], return_inverse=True, return_counts=True)
    averager = np.equal.outer(np.arange(len(counts)), cells) / counts[:, None]
    members = [averager @ ensemble.member(j) for j in range(ensemble.totals.shape[1])]
    return {
        "simplex_count": (("cell",), counts),
        "simplex_predicted": (("cell", "class"), averager @ mixture),
        "simplex_observed": (("cell", "class"), averager @ np.eye(3)[labels]),
        "simplex_members": (("cell", "vertex", "class"), np.stack(members, axis=1)),
    }
