"""Ways to recalibrate a forecast, and what each gains on cases that did not fit it.

Those for classes do what scikit-learn's estimators of the same names do.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.optimize import isotonic_regression, minimize, minimize_scalar
from scipy.special import expit, logit, softmax

from pymc_credal.backend.forecasts.quantiles import pinball_losses
from pymc_credal.backend.forecasts.shipping import N_FOLDS
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.backend.stacking import FLOOR

MAX_CASES, MAX_CELLS = 5_000, 2**17  # that are cross-validated, which is ample to rank repairs
MAX_LOGISTIC = 20  # classes, past which a coefficient for each pair is too many
MAX_LEVELS = 30  # of a covariate
EPSILON = np.finfo(np.float64).eps  # at which scikit-learn clips probabilities
LOG_OFFSET = 0.001  # added before a logarithm, so that zeros do not dominate a regression


@dataclass(frozen=True)
class Fitted:
    apply: Callable[[Array], Array]  # to forecasts of other cases
    sizes: tuple[float, ...] = ()  # that are worth telling


#: Takes forecasts and what came true.
Repair: TypeAlias = Callable[[Array, Array], Fitted]


@dataclass(frozen=True)
class BestRepair:
    name: str
    before: float  # the mean loss
    after: float
    gain: float  # summed over all cases
    sizes: tuple[float, ...]


def repair_classes(
    chances: Array, labels: Array, along: Covariate | None, units: Array | None, options: Options
) -> BestRepair:
    """By the log loss of (case, class) chances. `along` is a covariate that the errors follow."""
    n_classes = chances.shape[1]
    repairs: dict[str, Repair] = {
        "temperature": _temperature,
        "sigmoid": partial(_one_against_rest, _sigmoids),
        "isotonic": partial(_one_against_rest, _isotonic),
        "smoothing": _smoothing,
    }
    if n_classes <= MAX_LOGISTIC:
        repairs["logistic"] = partial(_logistic, n_classes)
    repairs = {name: partial(_on_first, n_classes, one) for name, one in repairs.items()}
    if along is not None and n_classes <= MAX_LOGISTIC:
        repairs["covariate"] = partial(_logistic, n_classes)
        chances = np.c_[chances, _design(along)]
    return _best(repairs, chances, labels, _log_losses, units, options)


def repair_quantiles(
    quantiles: Array, levels: Array, outcomes: Array, units: Array | None, options: Options
) -> BestRepair:
    """By the pinball loss of (case, level) quantiles."""
    repairs: dict[str, Repair] = {"shift": partial(_affine, levels, False)}
    if len(levels) > 1:
        repairs |= {
            "rescale": partial(_affine, levels, True),
            "conformal": partial(_conformal, levels),
        }

    def losses(values: Array, truth: Array) -> Array:
        return pinball_losses(values, levels, truth)

    return _best(repairs, quantiles, outcomes, losses, units, options)


def _best(
    repairs: Mapping[str, Repair],
    forecasts: Array,
    truth: Array,
    losses: Callable[[Array, Array], Array],
    units: Array | None,
    options: Options,
) -> BestRepair:
    rng, n_cases = options.rng("repairs"), len(truth)
    rows = rng.permutation(n_cases)[: np.clip(MAX_CELLS // forecasts.shape[1], 500, MAX_CASES)]
    # A unit stays in one fold, or a flexible repair would be scored on what it has seen.
    _, owners = np.unique(rows if units is None else units[rows], return_inverse=True)
    folds = rng.permutation(owners.max() + 1)[owners] % N_FOLDS
    parts = [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]

    def loss(repair: Repair) -> float:
        fits = ((repair(forecasts[seen], truth[seen]), new) for seen, new in parts)
        return float(sum(losses(fit.apply(forecasts[new]), truth[new]).sum() for fit, new in fits))

    after = {name: loss(repair) / len(rows) for name, repair in repairs.items()}
    name = min(after, key=after.__getitem__)
    before = float(losses(forecasts[rows], truth[rows]).mean())
    sizes = repairs[name](forecasts[rows], truth[rows]).sizes
    return BestRepair(name, before, after[name], (before - after[name]) * n_cases, sizes)


def _log_losses(chances: Array, labels: Array) -> Array:
    return np.asarray(-np.log(np.maximum(chances[np.arange(len(labels)), labels], FLOOR)))


def _on_first(count: int, repair: Repair, columns: Array, labels: Array) -> Fitted:
    """A repair that sees the chances, and not the covariate beside them."""
    fitted = repair(columns[:, :count], labels)
    return Fitted(lambda new: fitted.apply(new[:, :count]), fitted.sizes)


def _temperature(chances: Array, labels: Array) -> Fitted:
    logs = np.log(np.maximum(chances, EPSILON))
    logs -= logs.max(axis=1, keepdims=True)
    at_labels = logs[np.arange(len(labels)), labels].sum()

    def loss(log_power: float) -> float:
        power = np.exp(log_power)
        return float(np.log(np.exp(power * logs).sum(axis=1)).sum() - power * at_labels)

    power = np.exp(minimize_scalar(loss, bounds=(-10, 10), options={"xatol": 1e-3}).x)
    return Fitted(lambda new: softmax(power * np.log(np.maximum(new, EPSILON)), 1), (1 / power,))


def _smoothing(chances: Array, labels: Array) -> Fitted:
    own, even = chances[np.arange(len(labels)), labels], 1 / chances.shape[1]

    def loss(log_odds: float) -> float:
        return float(-np.log(own + expit(log_odds) * (even - own)).sum())

    share = expit(minimize_scalar(loss, bounds=(-12, 6), options={"xatol": 1e-2}).x)
    return Fitted(lambda new: new + share * (even - new), (share,))


def _one_against_rest(fit: Repair, chances: Array, labels: Array) -> Fitted:
    """Each class gets a curve of its own. Of two classes, the first gets what the second leaves."""
    own = slice(int(chances.shape[1] == 2), None)
    curves = fit(chances[:, own], np.equal.outer(labels, np.arange(chances.shape[1]))[:, own])

    def apply(new: Array) -> Array:
        found = curves.apply(new[:, own])
        found = np.c_[1 - found, found] if new.shape[1] == 2 else found + 1e-300
        return np.asarray(found / found.sum(axis=1, keepdims=True))

    return Fitted(apply)


def _sigmoids(chances: Array, happened: Array) -> Fitted:
    def finite_logits(values: Array) -> Array:
        return np.asarray(logit(np.clip(values, EPSILON, 1 - EPSILON)))

    logits = finite_logits(chances)
    centre, scale = logits.mean(axis=0), logits.std(axis=0) + 1e-9
    scores, count = (logits - centre) / scale, happened.sum(axis=0)
    # Platt's targets stop short of 0 and 1, which keeps the slopes finite.
    targets = np.where(happened, (count + 1) / (count + 2), 1 / (len(happened) - count + 2))

    def loss(flat: Array) -> tuple[float, Array]:
        slopes, offsets = flat.reshape(2, -1)
        odds = slopes * scores + offsets
        errors = expit(odds) - targets
        gradient = np.r_[(errors * scores).sum(axis=0), errors.sum(axis=0)]
        return (np.logaddexp(0, odds) - targets * odds).sum(), gradient

    start = np.r_[np.zeros(len(count)), logit(targets.mean(axis=0))]
    slopes, offsets = _minimise(loss, start).reshape(2, -1)
    return Fitted(lambda new: expit(slopes * (finite_logits(new) - centre) / scale + offsets))


def _isotonic(chances: Array, happened: Array) -> Fitted:
    curves = []
    for column, hits in zip(chances.T, happened.T, strict=True):
        at, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        curves.append(
            (at, isotonic_regression(np.bincount(codes, hits) / counts, weights=counts).x)
        )
    return Fitted(
        lambda new: np.transpose(
            [np.interp(x, *curve) for x, curve in zip(new.T, curves, strict=True)]
        )
    )


def _logistic(n_classes: int, columns: Array, labels: Array) -> Fitted:
    """On the logs of the first columns and on any others, with scikit-learn's default penalty."""

    def inputs(new: Array) -> Array:
        return np.hstack([np.log(new[:, :n_classes] + LOG_OFFSET), new[:, n_classes:]])

    # Whitened inputs take the solver few steps. The penalty stays that of the raw ones.
    centre = (raw := inputs(columns)).mean(axis=0)
    variances, axes = np.linalg.eigh((raw - centre).T @ (raw - centre))
    whitener = axes / np.sqrt(variances.clip(0) / 4 + 1)
    penalty = np.r_[np.square(whitener).sum(axis=0), 0][:, None]
    is_free = np.arange(n_classes) >= (n_classes == 2)  # Two classes have one set of coefficients.

    def design(new: Array) -> Array:
        intercept = np.full(len(new), 2 / np.sqrt(len(raw)))
        return np.column_stack([(inputs(new) - centre) @ whitener, intercept])

    seen, happened = design(columns), np.equal.outer(labels, np.arange(n_classes))

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, n_classes)
        chances = softmax(seen @ weights, axis=1)
        gradient = (seen.T @ (chances - happened) + penalty * weights) * is_free
        value = -np.log(chances[happened] + 1e-300).sum() + (penalty * weights**2).sum() / 2
        return value, gradient.ravel()

    weights = _minimise(loss, np.zeros(seen.shape[1] * n_classes)).reshape(-1, n_classes)
    return Fitted(lambda new: softmax(design(new) @ weights, axis=1))


def _design(covariate: Covariate) -> Array:
    """(case, column): standardised, or indicators of its commonest levels."""
    values = covariate.values
    if covariate.levels is None:
        return np.asarray((values - values.mean()) / (values.std() or 1))[:, None]
    return np.equal.outer(values, np.argsort(-np.bincount(values), kind="stable")[:MAX_LEVELS])


def _minimise(loss: Callable[[Array], tuple[float, Array]], start: Array) -> Array:
    limits = {"maxiter": 100, "ftol": 1e-6}
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options=limits).x)


def _affine(levels: Array, rescales: bool, quantiles: Array, outcomes: Array) -> Fitted:
    """Move all quantiles alike and, if it `rescales`, stretch them about the central one."""
    middle = [int(np.abs(levels - 0.5).argmin())]
    errors = outcomes - quantiles[:, middle[0]]
    unit = np.abs(errors - np.median(errors)).mean() or 1.0

    def moved(sizes: Array, new: Array) -> Array:
        stretch = np.expm1(np.clip(sizes[-1], -20, 20)) * rescales
        return np.asarray(new + unit * sizes[0] + stretch * (new - new[:, middle]))

    def loss(sizes: Array) -> float:
        return float(pinball_losses(moved(sizes, quantiles), levels, outcomes).mean() / unit)

    start = np.r_[np.median(errors) / unit, [0.0] * rescales]
    simplex = start + 0.3 * np.eye(len(start) + 1, len(start))
    settings = {"initial_simplex": simplex, "xatol": 1e-2, "fatol": 1e-4}
    best = minimize(loss, start, method="Nelder-Mead", options=settings).x
    return Fitted(partial(moved, best), (unit * best[0], *np.exp(best[1:].clip(-20, 20))))


def _conformal(levels: Array, quantiles: Array, outcomes: Array) -> Fitted:
    errors = outcomes[:, None] - quantiles
    shifts = [np.quantile(own, level) for own, level in zip(errors.T, levels, strict=True)]
    return Fitted(lambda new: np.sort(new + shifts, axis=1))
