"""Where calibration fails: by class, by confidence, along covariates and by case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrik, xlogy

from pymc_credal.backend.forecasts.sets import CredalSets, Ensemble
from pymc_credal.backend.records import Array, Covariate, Variables
from pymc_credal.backend.scores import mid_ranks
from pymc_credal.diagnostics.forecasts.events import Event

N_BINS = 10
N_CLASS_CURVES = 3
N_COVARIATES = 2  # along which rates are kept
MAX_COUNTED = 100  # a covariate's commonest levels, of which the `N_BINS` worst are kept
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


@dataclass(frozen=True)
class Tally:
    """Counts how often events were expected, and how often they happened."""

    alpha: float
    units: Array | None

    def rates(self, event: Event, bins: Array, n_bins: int) -> Array:
        """(part, bin), in the order of `PARTS`. Cases in later bins are left out."""
        return self._with_range(self.moments(event, bins, n_bins))

    def overall(self, events: Iterable[Event]) -> Array:
        """(part, event), over all cases."""
        parts = [self.moments(one, np.zeros(len(one.predicted), int), 1) for one in events]
        return self._with_range(np.hstack(parts))

    def moments(self, event: Event, bins: Array, n_bins: int) -> Array:
        """(6, bin): the count; the predicted, observed, least and greatest rate; and the trials.

        A binomial rate over that many trials has the observed rate's variance.
        """
        count = np.bincount(bins, minlength=n_bins)[:n_bins]
        size = np.where(count, count, np.nan)
        noise = event.predicted * (1 - event.predicted)
        columns = event.predicted, event.happened, event.lower, event.upper, noise
        *means, noise = (np.bincount(bins, one, n_bins)[:n_bins] / size for one in columns)
        variance = noise / size
        if self.units is not None:
            # What the units' own errors show, if that is more than independent cases would.
            cells, members = np.unique(bins * len(bins) + self.units, return_inverse=True)
            errors = event.happened - event.predicted
            errors = errors - np.nan_to_num(means[1] - means[0])[np.minimum(bins, n_bins - 1)]
            squares = np.square(np.bincount(members, errors))
            clustered = np.bincount(cells // len(bins), squares, n_bins)[:n_bins] / size**2
            variance = np.maximum(variance, clustered)
        trials = np.where(variance > 0, means[0] * (1 - means[0]) / np.fmax(variance, 1e-300), size)
        return np.stack([count, *np.clip(means, 0, 1), np.round(trials).clip(1, 1e7)])

    def null_range(self, least: Array, most: Array, trials: Array) -> Array:
        """(2, bin): where the observed rate falls, if its chance lies between these two."""
        chances, tails = np.stack([least, most]), [[self.alpha / 2], [1 - self.alpha / 2]]
        band = np.ceil(bdtrik(tails, trials, chances) - 1e-6).clip(0) / trials
        return np.where((chances > 0) & (chances < 1), band, chances)

    def _with_range(self, moments: Array) -> Array:
        count, predicted, observed, lower, upper, trials = moments
        band = self.null_range(predicted, predicted, trials)
        return np.stack([count, predicted, observed, *band, lower, upper])


def surprise(rates: Array) -> Array:
    """How far each observed rate lies from the predicted one, in widths of its null range."""
    count, predicted, observed, lower, upper = rates[:5]
    scaled: Array = np.abs(observed - predicted) / (upper - lower + 1 / np.maximum(count, 1))
    return np.nan_to_num(scaled)


def curve_places(by_class: Array) -> Array:
    """The classes that get a curve of their own, from their overall (part, class) rates."""
    worst = np.sort(np.argsort(-surprise(by_class))[:N_CLASS_CURVES])
    return worst if len(worst) > 2 else np.array([1])


def describe_classes(
    sets: CredalSets, mixture: Array, labels: Array, events: Sequence[Event], tally: Tally
) -> Variables:
    """`events` are the mixture's `class_events`."""
    cases, n_classes = np.arange(len(labels)), mixture.shape[1]
    by_class = tally.overall(events[1:])
    worst = curve_places(by_class)
    shown = [events[0], *(events[1 + place] for place in worst)]
    curves = [tally.rates(event, chance_bins(event.predicted, N_BINS), N_BINS) for event in shown]
    chance = mixture[cases, labels]
    excess = xlogy(mixture, mixture).sum(axis=1) - np.log(np.maximum(chance, 1e-12))
    variables = _reliability([event.words.name for event in shown], np.stack(curves, axis=1))
    variables |= {
        f"class_{part}": (("class",), row)
        for part, row in zip(PARTS[1:], by_class[1:], strict=True)
    }
    variables |= {
        "curve_class": (("curve",), np.r_[-1, worst]),  # a position among the classes, if any
        "contribution": (("observation",), excess / len(cases)),
        "label_probability": (("observation",), chance),
        "label_probability_upper": (("observation",), sets.upper[cases, labels]),
    }
    return variables | (_simplex(sets, mixture, labels) if n_classes == 3 else {})


def describe_quantiles(by_quantile: Sequence[Event], tally: Tally) -> Variables:
    """For regression: how often the outcome falls below each of a range of quantiles."""
    return _reliability(["below the quantile"], tally.overall(by_quantile)[:, None])


def describe_covariates(
    covariates: Sequence[Covariate], events: Sequence[Event], tally: Tally
) -> Variables:
    """Along each of the first covariates, the rates of the event that strays most."""
    if not covariates:
        return {}
    shown = covariates[:N_COVARIATES]
    names, rates, places, levels = zip(*(_along(one, events, tally) for one in shown), strict=True)
    dims = "along", "along_bin"
    variables: Variables = {
        "along_covariate": (dims[:1], np.array([one.name for one in shown])),
        "along_event": (dims[:1], np.array(names)),
        "along_value": (dims, np.array(places)),
        "along_level": (dims, np.array(levels)),
    }
    parts = zip(PARTS, np.stack(rates, axis=1), strict=True)
    return variables | {f"along_{part}": (dims, rate) for part, rate in parts}


def _along(
    covariate: Covariate, events: Sequence[Event], tally: Tally
) -> tuple[str, Array, Array, list[str]]:
    """The event's name, its (part, bin) rates, and each bin's median value or its level."""
    values, names = covariate.values, covariate.levels or ()
    bins, n_bins = covariate_bins(covariate, N_BINS)
    tables = [tally.rates(event, bins, n_bins) for event in events]
    worst = int(np.argmax([np.square(surprise(table)).sum() for table in tables]))
    name, rates = events[worst].words.name, tables[worst]
    if covariate.levels is None:
        medians = [np.median(values[bins == b]) if n else np.nan for b, n in enumerate(rates[0])]
        return name, rates, np.array(medians), [""] * N_BINS
    kept = np.lexsort([-surprise(rates), rates[0] == 0])[:N_BINS]
    levels = [names[values[bins == b][0]] if rates[0, b] else "" for b in kept]
    return name, rates[:, kept], np.full(N_BINS, np.nan), levels


def covariate_bins(covariate: Covariate, n_bins: int) -> tuple[Array, int]:
    """Equal shares of the cases, or the levels with the commonest first; and how many to count."""
    if covariate.levels is None:
        return _cut(mid_ranks(covariate.values), n_bins), n_bins
    commonest = np.argsort(-np.bincount(covariate.values), kind="stable")
    return np.argsort(commonest)[covariate.values], max(min(len(commonest), MAX_COUNTED), n_bins)


def chance_bins(chances: Array, n_bins: int) -> Array:
    """Half the bins follow the cases, and half the range: neither crowds nor tails are lumped."""
    angles = np.arcsin(np.sqrt(chances.clip(0, 1)))  # on this scale, noise is the same everywhere
    reach = (angles - angles.min()) / max(np.ptp(angles), 1e-6)
    return _cut((mid_ranks(chances) + reach) / 2, n_bins)


def _cut(positions: Array, n_bins: int) -> Array:
    bins: Array = np.minimum(positions * n_bins, n_bins - 1).astype(int)
    return bins


def _reliability(names: list[str], rates: Array) -> Variables:
    variables: Variables = {"curve": (("curve",), np.array(names))}
    pairs = zip(PARTS, rates, strict=True)
    return variables | {f"reliability_{part}": (("curve", "bin"), rate) for part, rate in pairs}


def _simplex(sets: CredalSets, mixture: Array, labels: Array) -> Variables:
    corners = np.minimum(mixture * SIMPLEX_STEPS, SIMPLEX_STEPS - 1).astype(int)
    _, cells, counts = np.unique(corners @ [1, 8, 64], return_inverse=True, return_counts=True)
    averager = np.equal.outer(np.arange(len(counts)), cells) / counts[:, None]
    tables = map(sets.member, range(sets.n_members)) if isinstance(sets, Ensemble) else [mixture]
    members = np.stack([averager @ table for table in tables], axis=1)
    return {
        "simplex_count": (("cell",), counts),
        "simplex_predicted": (("cell", "class"), averager @ mixture),
        "simplex_observed": (("cell", "class"), averager @ np.eye(3)[labels]),
        "simplex_members": (("cell", "vertex", "class"), members),
    }
