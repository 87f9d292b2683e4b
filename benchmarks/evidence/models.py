"""Mixtures, priors and latent values for `check_model`, with exact posteriors and 400 draws."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from benchmarks.evidence.rows import ALPHA, N_PEER, N_POWER, Arm, Rng, Row, level
from pymc_credal.adapters.predictive.influence import HELD_OUT
from pymc_credal.adapters.psis import psis_weights
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Influence, Predictive

N_DRAWS = 400
N_FITS = 1_000  # data sets for a level
Outcome = Callable[[np.ndarray, Rng], np.ndarray]

OUTCOMES: dict[str, Outcome] = {
    "true": lambda x, rng: x + rng.normal(size=len(x)),
    "+ 0.8 sin 3x": lambda x, rng: x + 0.8 * np.sin(3 * x) + rng.normal(size=len(x)),
    "noise × exp(0.35x)": lambda x, rng: x + np.exp(0.35 * x) * rng.normal(size=len(x)),
    "t(3) noise": lambda x, rng: x + rng.standard_t(3, len(x)),
    "Gamma(4, 0.5) noise": lambda x, rng: x + rng.gamma(4, 0.5, len(x)),
}


@dataclass(frozen=True)
class Case:
    observed: np.ndarray
    draws: Sequence[np.ndarray]  # for each model (draw, observation)
    posterior: np.ndarray | None = None  # (draw, parameter); none for bare or held-out draws
    log_likelihood: np.ndarray | None = None  # (draw, observation)


def prepare(case: Case, seed: int) -> ModelCheck:
    """What `check_model` runs for a fit with these groups, short of the diagnostics."""
    influence = HELD_OUT
    if case.posterior is not None:
        influence = Influence(case.posterior.shape[1])
    if case.log_likelihood is not None:
        weights, pareto_k = psis_weights(-case.log_likelihood.T)
        influence = replace(influence, weights=weights.T.astype(np.float32), pareto_k=pareto_k)
    draws = tuple(one[:, :, None] for one in case.draws)
    data = Predictive(case.observed[:, None].astype(float), draws, (0,), (influence,) * len(draws))
    return ModelCheck(data, ["y"], Options(seed))


def rejects(case: Case, seed: int) -> bool:
    # The p-value is the largest of the candidates', so the first that passes settles it.
    return all(test.p_value <= ALPHA for test in prepare(case, seed).candidates())


def rejects_unaided(case: Case, seed: int) -> bool:
    return rejects(replace(case, log_likelihood=None), seed)


def pit_rejects(case: Case, seed: int) -> bool:
    from arviz_stats.base import array_stats

    below = (case.draws[0] < case.observed).sum(axis=0)
    pit = (below + np.random.default_rng(seed).random(len(below))) / (len(case.draws[0]) + 1)
    return bool(array_stats.uniformity_test(pit, method="pot_c")[0] <= ALPHA)


def regression(outcome: str, held_out: bool, rng: Rng, n: int = 100) -> Case:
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
    draws = [mean + sigma * rng.normal(size=mean.shape)]
    if held_out:
        return Case(y, draws)
    density = -0.5 * np.square((y - mean) / sigma) - np.log(sigma)
    return Case(y, draws, np.c_[beta, sigma], density)


def sorted_regression(rng: Rng) -> Case:
    case = regression("true", True, rng)
    order = np.argsort(case.observed)
    return Case(case.observed[order], [case.draws[0][:, order]])


def three_lines(weights: Sequence[float], rng: Rng) -> Case:
    x = rng.uniform(-2, 2, 100)
    means = np.array([x - 1, x + 1, 2 * x])
    y = means[rng.choice(3, 100, p=weights), np.arange(100)] + rng.normal(size=100)
    return Case(y, [mean + rng.normal(size=(N_DRAWS, 100)) for mean in means])


def priors(laws: Sequence[tuple[float, float]], weights: Sequence[float], rng: Rng) -> Case:
    y = rng.choice([rng.normal(*law) for law in laws], 60, p=weights) + rng.normal(size=60)
    draws = [rng.normal(*law, (N_DRAWS, 1)) + rng.normal(size=(N_DRAWS, 60)) for law in laws]
    return Case(y, draws)


def random_effects(n_groups: int, size: int, tau: float, effects: str, rng: Rng) -> Case:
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
    return Case(y, [mean + rng.normal(size=mean.shape)], posterior, density)


def count_effects(n_groups: int, rng: Rng) -> Case:
    """Four Poisson counts for each group. Groups with high counts are fitted most closely."""
    grid, offsets = np.linspace(-2.5, 2.5, 201), rng.normal(1, 1.2, n_groups)
    y = rng.poisson(np.exp(offsets + rng.normal(0, 0.5, n_groups)), (4, n_groups))
    logs = offsets[:, None] + grid
    logs = y.sum(axis=0)[:, None] * logs - 4 * np.exp(logs) - 2 * grid**2
    cdf = np.cumsum(softmax(logs, axis=1), axis=1)
    posterior = np.stack([grid[row.searchsorted(row[-1] * rng.random(N_DRAWS))] for row in cdf], 1)
    mean = np.tile(np.exp(offsets + posterior), 4)
    density = y.ravel() * np.log(mean) - mean
    return Case(y.ravel(), [rng.poisson(mean)], posterior, density)


def one_mean(rng: Rng) -> Case:
    y = rng.normal(size=30)
    mean = rng.normal(y.mean(), 30**-0.5, (N_DRAWS, 1))
    draws = [mean + rng.normal(size=(N_DRAWS, 30))]
    return Case(y, draws, mean, -0.5 * np.square(y - mean))


def fixed(
    draw: Callable[[Rng, tuple[int, ...]], np.ndarray], n: int, n_draws: int, rng: Rng
) -> Case:
    values = draw(rng, (1 + n_draws, n))
    return Case(values[0], [values[1:]])


def far_apart(rng: Rng) -> Case:
    draws = [rng.normal(mean, 1, (100, 80)) for mean in range(0, 30, 5)]
    return Case(rng.normal(rng.choice([0, 25], 80)), draws)


def too_narrow(rng: Rng) -> Case:
    draws = [rng.normal(mean, 1, (N_DRAWS, 100)) for mean in (0, 20, -20)]
    return Case(rng.normal(0, 0.6, 100), draws)


def rows() -> Iterator[Row]:
    pit = {"ArviZ PIT": Arm(pit_rejects, N_PEER)}
    unaided = {"no log likelihood": Arm(rejects_unaided, N_PEER)}

    def null(name: str, simulate: Any, floor: float = 0, **arms: Arm) -> Row:
        check = replace(level(rejects, floor), count=N_FITS)
        return Row("model-level", name, simulate, {"check": check} | arms, floor > 0)

    yield null("Regression, held out", partial(regression, "true", True), 0.025, **pit)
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
    arms = {"check": Arm(rejects, N_PEER // 2)}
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

    check = {"check": Arm(rejects, N_POWER, 0.95)}
    yield Row("model-power", "100 of N(0, 0.6²) against N(0, 1) and N(±20, 1)", too_narrow, check)
    peers = unaided | pit
    for outcome, target in zip(list(OUTCOMES)[1:], (0.745, 0.908, 0.775, 0.682), strict=True):
        arms = {"check": Arm(rejects, N_POWER, target)} | peers
        simulate = partial(regression, outcome, False)
        yield Row("model-power", f"Regression in sample, {outcome}", simulate, arms)
    for effects, target in ("two-point", 0.78), ("skewed", 0.805):
        arms = {"check": Arm(rejects, N_PEER, target)} | pit
        simulate = partial(random_effects, 200, 1, 1.5, effects)
        yield Row(
            "model-power", f"A strong latent value for each of 200, truly {effects}", simulate, arms
        )
