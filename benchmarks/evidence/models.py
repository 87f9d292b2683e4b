"""Mixtures, priors and latent values for `check_model`, with exact posteriors and 400 draws."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from benchmarks.evidence import peers, true_models
from benchmarks.evidence.fits import N_SLOW, rejects, rejects_unaided
from benchmarks.evidence.posteriors import Fit
from benchmarks.evidence.rows import N_PEER, N_POWER, N_QUICK, Arm, Rng, Row, level, peer

N_DRAWS, N_SETS = 400, 1_000
Outcome = Callable[[np.ndarray, Rng], np.ndarray]

OUTCOMES: dict[str, Outcome] = {
    "true": lambda x, rng: x + rng.normal(size=len(x)),
    "+ 0.8 sin 3x": lambda x, rng: x + 0.8 * np.sin(3 * x) + rng.normal(size=len(x)),
    "noise × exp(0.35x)": lambda x, rng: x + np.exp(0.35 * x) * rng.normal(size=len(x)),
    "t(3) noise": lambda x, rng: x + rng.standard_t(3, len(x)),
    "Gamma(4, 0.5) noise": lambda x, rng: x + rng.gamma(4, 0.5, len(x)),
}


def regression(outcome: str, held_out: bool, rng: Rng, n: int = 100) -> Fit:
    def data() -> tuple[np.ndarray, np.ndarray]:
        x = rng.uniform(-2, 2, n)
        return np.c_[np.ones(n), x], OUTCOMES[outcome](x, rng)

    design, y = data()
    covariance = np.linalg.inv(design.T @ design)
    best = covariance @ design.T @ y
    sigma = np.sqrt(np.square(y - design @ best).sum() / rng.chisquare(n - 2, (N_DRAWS, 1)))
    beta = best + sigma * rng.multivariate_normal([0, 0], covariance, N_DRAWS)
    design, y = data() if held_out else (design, y)
    mean = beta @ design.T
    draws = mean + sigma * rng.normal(size=mean.shape)
    if held_out:
        return Fit(y, draws)
    density = -0.5 * np.square((y - mean) / sigma) - np.log(sigma)
    return Fit(y, draws, np.c_[beta, sigma], density)


def sorted_regression(rng: Rng) -> Fit:
    fit = regression("true", True, rng)
    order = np.argsort(fit.observed)
    return Fit(fit.observed[order], fit.draws[:, order])


def three_lines(weights: Sequence[float], rng: Rng) -> Fit:
    x = rng.uniform(-2, 2, 100)
    means = np.array([x - 1, x + 1, 2 * x])
    y = means[rng.choice(3, 100, p=weights), np.arange(100)] + rng.normal(size=100)
    return Fit(y, [mean + rng.normal(size=(N_DRAWS, 100)) for mean in means])


def priors(laws: Sequence[tuple[float, float]], weights: Sequence[float], rng: Rng) -> Fit:
    y = rng.choice([rng.normal(*law) for law in laws], 60, p=weights) + rng.normal(size=60)
    draws = [rng.normal(*law, (N_DRAWS, 1)) + rng.normal(size=(N_DRAWS, 60)) for law in laws]
    return Fit(y, draws)


def random_effects(n_groups: int, size: int, tau: float, effects: str, rng: Rng) -> Fit:
    """y = effect of the group + N(0, 1), under the prior effect ~ N(0, tau²)."""
    unit = {
        "normal": rng.normal(size=n_groups),
        "two-point": rng.choice([-1, 1], n_groups),
        "skewed": rng.exponential(size=n_groups) - 1,
    }[effects]
    groups = np.repeat(np.arange(n_groups), size)
    y = tau * unit[groups] + rng.normal(size=len(groups))
    variance = 1 / (size + tau**-2)
    posterior = rng.normal(variance * np.bincount(groups, y), variance**0.5, (N_DRAWS, n_groups))
    mean = posterior[:, groups]
    density = -0.5 * np.square(y - mean)
    return Fit(y, mean + rng.normal(size=mean.shape), posterior, density)


def count_effects(n_groups: int, rng: Rng) -> Fit:
    """Four Poisson counts for each group. Groups with high counts are fitted most closely."""
    grid, offsets = np.linspace(-2.5, 2.5, 201), rng.normal(1, 1.2, n_groups)
    y = rng.poisson(np.exp(offsets + rng.normal(0, 0.5, n_groups)), (4, n_groups))
    logs = offsets[:, None] + grid
    logs = y.sum(axis=0)[:, None] * logs - 4 * np.exp(logs) - 2 * grid**2
    cdf = np.cumsum(softmax(logs, axis=1), axis=1)
    posterior = np.stack([grid[row.searchsorted(row[-1] * rng.random(N_DRAWS))] for row in cdf], 1)
    mean = np.tile(np.exp(offsets + posterior), 4)
    density = y.ravel() * np.log(mean) - mean
    return Fit(y.ravel(), rng.poisson(mean), posterior, density)


def one_mean(rng: Rng) -> Fit:
    y = rng.normal(size=30)
    mean = rng.normal(y.mean(), 30**-0.5, (N_DRAWS, 1))
    draws = mean + rng.normal(size=(N_DRAWS, 30))
    return Fit(y, draws, mean, -0.5 * np.square(y - mean))


def fixed(
    draw: Callable[[Rng, tuple[int, ...]], np.ndarray], n: int, n_draws: int, rng: Rng
) -> Fit:
    values = draw(rng, (1 + n_draws, n))
    return Fit(values[0], values[1:])


def far_apart(rng: Rng) -> Fit:
    draws = [rng.normal(mean, 1, (100, 80)) for mean in range(0, 30, 5)]
    return Fit(rng.normal(rng.choice([0, 25], 80)), draws)


def too_narrow(rng: Rng) -> Fit:
    draws = [rng.normal(mean, 1, (N_DRAWS, 100)) for mean in (0, 20, -20)]
    return Fit(rng.normal(0, 0.6, 100), draws)


def rows() -> Iterator[Row]:
    pit = {"LOO-PIT": peer(peers.loo_pit, N_PEER, "arviz-stats")}
    unaided = {"no log likelihood": Arm(rejects_unaided, N_PEER)}

    def null(name: str, simulate: Any, floor: float = 0, **arms: Arm) -> Row:
        check = replace(level(rejects, floor), count=N_SETS)
        return Row("model-level", name, simulate, {"check": check} | arms, N_QUICK * (floor > 0))

    yield null("Regression, held out", partial(regression, "true", True), 0.025)
    yield null("Regression, held out, sorted rows", sorted_regression)
    in_sample = partial(regression, "true", False)
    yield null("Regression, in sample", in_sample, **unaided, **pit)
    yield null("Three regression lines, truth at a vertex", partial(three_lines, (1, 0, 0)))
    yield null(
        "Three regression lines, truth in the interior", partial(three_lines, (0.3, 0.3, 0.4))
    )
    yield null("Six models far apart, two of them mixed", far_apart)
    wide, narrow = [(0, 3), (0, 0.3)], [(0, 1), (-1, 0.1), (1, 0.1)]
    yield null("Prior N(0, 3²) true, beside N(0, 0.3²)", partial(priors, wide, (1, 0)))
    yield null("Prior N(0, 1) true, beside N(±1, 0.1²)", partial(priors, narrow, (1, 0, 0)))
    yield null("The first pair, mixed half and half", partial(priors, wide, (0.5, 0.5)))
    yield null("The first pair, mixed one to three", partial(priors, wide, (0.25, 0.75)))
    yield null(
        "Random intercepts, 40 groups of 4", partial(random_effects, 40, 4, 0.7, "normal"), **pit
    )
    yield null("Poisson random intercepts, 60 groups of 4", partial(count_effects, 60))
    arms = {"check": Arm(rejects, N_SLOW)}
    yield Row("model-level", "The same with 600 groups", partial(count_effects, 600), arms)
    weak = partial(random_effects, 100, 1, 0.6, "normal")
    yield null("A weak latent value for each observation", weak, **unaided)
    strong = partial(random_effects, 100, 1, 1.5)
    yield null(
        "A strong latent value for each observation", partial(strong, "normal"), **unaided, **pit
    )
    arms = {"check": Arm(rejects, N_PEER)}
    extreme = partial(random_effects, 400, 1, 10, "normal")
    yield Row("model-level", "An overwhelming latent value for each of 400", extreme, arms)
    yield null("A mean and no covariate", one_mean, **unaided)
    for name, law, n, n_draws in [
        ("Cauchy outcomes", lambda rng, shape: rng.standard_cauchy(shape), 100, N_DRAWS),
        ("Bernoulli(0.03) outcomes", lambda rng, shape: rng.random(shape) < 0.03, 100, N_DRAWS),
        (
            "500 Poisson(3) outcomes, only 30 draws",
            lambda rng, shape: rng.poisson(3, shape),
            500,
            30,
        ),
    ]:
        yield null(name, partial(fixed, law, n, n_draws))
    yield null("Two correlated outcomes, given x", true_models.two_outcomes, **unaided)
    arms = {"check": Arm(rejects, N_SLOW, at_most=0.085, rerun=3)}
    name = "Three multilevel or pooled models, one true, given x and group"
    yield Row("model-level", name, true_models.rival_groupings, arms)

    pit = {"LOO-PIT": peer(peers.loo_pit, peers.N_LOO_PIT, "arviz-stats")}
    check = {"check": Arm(rejects, N_POWER, 0.95)}
    yield Row("model-power", "100 of N(0, 0.6²) against N(0, 1) and N(±20, 1)", too_narrow, check)
    for outcome, target in zip(list(OUTCOMES)[1:], (0.745, 0.908, 0.775, 0.682), strict=True):
        arms = {"check": Arm(rejects, N_POWER, target)} | unaided | pit
        simulate = partial(regression, outcome, False)
        yield Row("model-power", f"Regression in sample, {outcome}", simulate, arms)
    for effects, target in ("two-point", 0.78), ("skewed", 0.805):
        arms = {"check": Arm(rejects, N_PEER, target)} | pit
        simulate = partial(random_effects, 200, 1, 1.5, effects)
        yield Row(
            "model-power", f"A strong latent value for each of 200, truly {effects}", simulate, arms
        )
