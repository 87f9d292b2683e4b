"""Models with one planted fault each, and the views that would name it rightly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks.evidence import peers, posteriors
from benchmarks.evidence.posteriors import Fit, with_intercept
from benchmarks.evidence.rows import Rng
from benchmarks.evidence.true_models import named, paths

HEAVY = ("outliers", "tails", "shape")
SHAPIRO_WILK = "Shapiro–Wilk", peers.shapiro_wilk


@dataclass(frozen=True)
class Fault:
    name: str
    simulate: Callable[..., Fit]  # takes a generator, and the fault's size
    target: float
    right_views: tuple[str, ...]
    specialist: tuple[str, peers.Peer]  # the classical test for this very fault, and its name
    direction: int = 1
    #: What was added along a covariate. A curve has no one direction, so its picture must follow.
    curve: Callable[[np.ndarray], np.ndarray] | None = None


def counts(fault: str, rng: Rng, size: float = 1) -> Fit:
    x = rng.standard_normal(100)
    mean = np.exp(1.2 + 0.4 * x)
    if fault == "over":
        y = rng.negative_binomial(2 * mean / size, 2 / (2 + size))
    elif fault == "under":
        trials = np.ceil(mean / (1 - 0.62**size)).astype(int)
        y = rng.binomial(trials, mean / trials)
    else:
        y = rng.poisson(mean) * (rng.random(100) > 0.08 * size)
    return posteriors.glm("poisson", with_intercept(x), y, rng).given(x=x)


def bent_logit(rng: Rng, size: float = 1) -> Fit:
    x = rng.uniform(-2, 2, (600, 2))
    line = -0.3 + x @ [1.2, 0.8]
    y = rng.random(600) < expit(line + 0.6 * size * np.square(line.clip(0)))
    return posteriors.glm("logistic", with_intercept(*x.T), y, rng).given(**named(x))


def regression(fault: str, rng: Rng, size: float = 1) -> Fit:
    """`size` multiplies the fault: its term, its log scale, or the odds of its correlation."""
    n, width = (200, 20) if fault == "one of twenty" else (100, 2)
    x, noise, more = rng.standard_normal((n, width)), rng.standard_normal(n), {}
    match fault:
        case "square":
            noise += 0.25 * size * np.square(x[:, 0])
        case "one of twenty":
            noise += 0.25 * size * np.square(x[:, 7])
        case "product":
            noise += 0.35 * size * x[:, 0] * x[:, 1]
        case "groups":
            more = {"group": np.repeat(np.arange(20), 5).astype(str)}
            noise += np.repeat(rng.normal(0, 0.6 * size, 20), 5)
        case "autocorrelation":
            more = {"time": np.arange(n)}
            noise = paths(np.zeros(1), np.tanh([size * np.arctanh(0.35)]), np.ones(1), n, rng)[0]
        case "field":
            more = dict(zip(("east", "north"), place := rng.random((2, n)), strict=True))
            covariance = np.exp(-np.linalg.norm(place[:, None] - place[..., None], axis=0) / 0.12)
            noise += size * np.linalg.cholesky(covariance) @ rng.standard_normal(n)
        case "step":
            more = {"time": np.arange(n)}
            noise += 0.75 * size * (np.arange(n) >= 65)
        case "heavy":
            noise = rng.standard_t(4 / size, n)
        case "unequal":
            noise *= np.exp(0.25 * size * x[:, 1])
    fit = posteriors.linear(with_intercept(*x.T), x[:, :2] @ [1, 0.3] + noise, rng)
    return fit.given(**named(x), **more)


def multilevel_data(
    fault: str, rng: Rng, size: float = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outcome, x and the groups."""
    x, groups = rng.uniform(-2, 2, 200), np.repeat(np.arange(40), 5)
    noise = rng.standard_normal(200)
    match fault:
        case "heavy":
            noise = rng.standard_t(max(3 / size, 1), 200) / 1.4
        case "sine":
            noise += 0.5 * size * np.sin(3 * x)
        case "unequal":
            noise *= np.exp(0.2 * size * x)
        case "slopes":
            noise += rng.normal(0, 0.5 * size, 40)[groups] * x
        case "scales":
            noise *= rng.lognormal(0, 0.45 * size, 40)[groups]
    return 1 + x + rng.standard_normal(40)[groups] + noise, x, groups


def multilevel(fault: str, rng: Rng, size: float = 1) -> Fit:
    y, x, groups = multilevel_data(fault, rng, size)
    fit = posteriors.mixed(with_intercept(x), [np.eye(40)[groups]], y, rng)
    return fit.given(x=x, group=groups.astype(str))


def bends(*contexts: str) -> tuple[str, ...]:
    return tuple(f"{aspect} by {name}" for name in contexts for aspect in ("bend", "mean"))


def f_test(terms: Callable[[dict[str, Any]], np.ndarray]) -> tuple[str, peers.Peer]:
    return "F", partial(peers.added_terms, terms)


SINGLE_LEVEL = (
    Fault(
        "Counts with variance 1.5 × the mean",
        partial(counts, "over"),
        0.55,
        ("dispersion", "spread"),
        ("Pearson", partial(peers.pearson, True)),
    ),
    Fault(
        "Underdispersed counts",
        partial(counts, "under"),
        0.22,
        ("dispersion", "spread"),
        ("Pearson", partial(peers.pearson, False)),
        direction=-1,
    ),
    Fault(
        "8% of counts set to zero",
        partial(counts, "zeros"),
        0.45,
        ("zeros",),
        ("score", peers.zeros_score),
    ),
    Fault(
        "A bent logit, n = 600",
        bent_logit,
        0.22,
        bends("fitted value"),
        ("Pregibon", peers.pregibon),
        curve=lambda chance: np.square(chance - 0.5),
    ),
    Fault(
        "+ 0.25x₀²",
        partial(regression, "square"),
        0.55,
        bends("x0", "fitted value"),
        f_test(lambda given: np.square(given["x0"])),
        curve=np.square,
    ),
    Fault(
        "+ 0.35x₀x₁",
        partial(regression, "product"),
        0.60,
        ("interaction by x0 and x1",),
        f_test(lambda given: given["x0"] * given["x1"]),
    ),
    Fault(
        "+ N(0, 0.6²) for 20 groups of 5",
        partial(regression, "groups"),
        0.35,
        ("mean by group",),
        f_test(lambda given: peers.indicators(given["group"])),
    ),
    Fault(
        "AR(1) noise, ρ = 0.35",
        partial(regression, "autocorrelation"),
        0.45,
        ("neighbours by time",),
        ("Durbin–Watson", peers.durbin_watson),
    ),
    Fault(
        "+ a spatial field",
        partial(regression, "field"),
        0.32,
        ("neighbours by east and north",),
        ("Moran", peers.moran),
    ),
    Fault(
        "+ 0.75 from row 65 on",
        partial(regression, "step"),
        0.22,
        ("step by time", "trend by time", *bends("time")),
        ("sup-F", peers.sup_f),
        curve=lambda time: time >= 65,
    ),
    Fault("t(4) noise", partial(regression, "heavy"), 0.48, HEAVY, SHAPIRO_WILK),
    Fault(
        "Noise × exp(0.25x₁)",
        partial(regression, "unequal"),
        0.45,
        ("spread by x1",),
        ("Breusch–Pagan", partial(peers.breusch_pagan, "x1")),
    ),
    Fault(
        "+ 0.25x₇² among 20 covariates, n = 200",
        partial(regression, "one of twenty"),
        0.60,
        bends("x7"),
        ("20 F tests", peers.each_square),
        curve=np.square,
    ),
)
MULTILEVEL = (
    Fault("t(3)/1.4 noise", partial(multilevel, "heavy"), 0.80, HEAVY, SHAPIRO_WILK),
    Fault(
        "+ 0.5 sin 3x",
        partial(multilevel, "sine"),
        0.33,
        ("mean by x",),
        f_test(lambda given: given["x"][:, None] ** np.arange(2, 6)),
        curve=lambda x: np.sin(3 * x),
    ),
    Fault(
        "Noise × exp(0.2x)",
        partial(multilevel, "unequal"),
        0.52,
        ("spread by x", "spread by fitted value"),
        ("Breusch–Pagan", partial(peers.breusch_pagan, "x")),
    ),
    Fault(
        "Slopes of sd 0.5 by group",
        partial(multilevel, "slopes"),
        0.52,
        ("interaction by x and group",),
        f_test(lambda given: given["x"][:, None] * peers.indicators(given["group"])),
    ),
    Fault(
        "Noise × exp(N(0, 0.45²)) by group",
        partial(multilevel, "scales"),
        0.72,
        ("spread by group",),
        ("Bartlett", peers.bartlett),
    ),
)
