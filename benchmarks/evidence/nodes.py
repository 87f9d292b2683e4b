"""`check_nodes` on PyMC graphs, with exact posterior draws or with those of NUTS."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

import pymc_credal as pc
from benchmarks.evidence import faults, posteriors, sampled, true_models
from benchmarks.evidence.fits import (
    N_LARGER,
    N_SLOW,
    RIGHT,
    WRONG,
    named_rightly,
    rejected,
)
from benchmarks.evidence.posteriors import with_intercept
from benchmarks.evidence.rows import ALPHA, CEILINGS, N_SETS, Arm, Rng, Row, at_most, of_p_values
from benchmarks.evidence.sampled import Graph

N_LARGE, N_SAMPLED = 40, 60
STRICT_CEILINGS = {N_SAMPLED: 0.05, N_SLOW: 0.03, N_SETS: 0.024}  # for α = 0.01


def as_fit(**draws: np.ndarray) -> xr.Dataset:
    return xr.Dataset(
        {
            name: (("chain", "draw", *(f"{name}_dim_{i}" for i in range(a.ndim - 1))), a[None])
            for name, a in draws.items()
        }
    )


def normal_intercepts(
    y: np.ndarray, x: np.ndarray, groups: np.ndarray, rng: Rng, **given: np.ndarray
) -> Graph:
    """The draws are exact for flat priors, and the graph's are vague."""
    import pymc as pm

    count = int(groups.max()) + 1
    theta, sigma, tau = posteriors.mixed_posterior(
        with_intercept(x), [np.eye(count)[groups]], y, rng, most=12
    )
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 10, shape=2)
        u = pm.Normal("u", 0, pm.HalfNormal("tau", 10), shape=count)
        pm.Normal("y", beta[0] + beta[1] * x + u[groups], pm.HalfNormal("sigma", 10), observed=y)
    fit = as_fit(beta=theta[:, :2], u=theta[:, 2:], tau=tau[:, 0], sigma=sigma[:, 0])
    return Graph(model, fit, {"x": x, "group": groups.astype(str), **given})


def true_intercepts(sizes: Any, sd: float, rng: Rng) -> Graph:
    groups = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.uniform(-2, 2, len(groups))
    return normal_intercepts(
        rng.normal(1 + x + rng.normal(0, sd, len(sizes))[groups]), x, groups, rng
    )


def wrong_noise(fault: str, rng: Rng) -> Graph:
    return normal_intercepts(*faults.multilevel_data(fault, rng), rng)


def wrong_effects(fault: str, rng: Rng) -> Graph:
    x, groups, given = rng.uniform(-2, 2, 200), np.repeat(np.arange(40), 5), {}
    u = rng.standard_normal(40)
    match fault:
        case "skewed":
            u = 1.5 * (rng.exponential(size=40) - 1)
        case "two clusters":
            u = rng.normal(rng.choice([-1.2, 1.2], 40), 0.2)
        case "one odd":
            u[0] = 6
        case "covariate":
            w = rng.standard_normal(40)
            u, given = u + 0.7 * w, {"w": w[groups]}
    return normal_intercepts(rng.normal(1 + x + u[groups]), x, groups, rng, **given)


def binary_intercepts(n_groups: int, rng: Rng) -> Graph:
    import pymc as pm

    fit = true_models.binary_intercepts(n_groups, rng)
    with pm.Model() as model:
        u = pm.Normal("u", pm.Uniform("mu", -2.1, 0.1), pm.Uniform("tau", 0, 2.3), shape=n_groups)
        pm.Bernoulli("y", logit_p=u[np.repeat(np.arange(n_groups), 5)], observed=fit.observed)
    draws = fit.posterior
    return Graph(model, as_fit(u=draws[:, :-2], mu=draws[:, -2], tau=draws[:, -1]))


def latent_values(rng: Rng) -> Graph:
    """A value for each of 200 rows, with known noise. Their scale is uniform on a grid."""
    import pymc as pm

    y, grid = rng.normal(rng.normal(0, 1.5, 200)), np.linspace(0.01, 5, 500)
    logs = -100 * np.log1p(grid**2) - y @ y / (2 + 2 * grid**2)
    tau = rng.choice(grid, posteriors.N_DRAWS, p=softmax(logs))
    share = (tau**2 / (1 + tau**2))[:, None]
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("u", 0, pm.Uniform("tau", 0, 5.1), shape=200), 1, observed=y)
    return Graph(model, as_fit(tau=tau, u=rng.normal(share * y, share**0.5)))


def check(graph: Graph, seed: int) -> pc.CredalResult:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pc.CredalWarning)
        options = {"given": graph.given or None, "random_seed": seed, "progressbar": False}
        return pc.check_nodes(graph.fit, model=graph.model, **options)


def p_value(graph: Graph, seed: int) -> float:
    return float(check(graph, seed).p_value)


def diagnoses(node: str, graph: Graph, seed: int) -> int:
    result = check(graph, seed)
    named = result.dataset["likely_fault"].item().partition(":")[0]
    return (RIGHT if named == node else WRONG) * bool(result.reject)


POWER = [
    ("t(3)/1.4 noise", partial(wrong_noise, "heavy"), 0.85, "y"),
    ("+ 0.5 sin 3x", partial(wrong_noise, "sine"), 0.45, "y"),
    ("Noise × exp(0.2x)", partial(wrong_noise, "unequal"), 0.68, "y"),
    ("Slopes of sd 0.5 by group", partial(wrong_noise, "slopes"), 0.55, "y"),
    ("Noise × exp(N(0, 0.45²)) by group", partial(wrong_noise, "scales"), 0.75, "y"),
    ("u = 1.5 (Exp(1) − 1)", partial(wrong_effects, "skewed"), 0.58, "u"),
    ("u = ±1.2 + N(0, 0.2²)", partial(wrong_effects, "two clusters"), 0.68, "u"),
    ("One u is 6", partial(wrong_effects, "one odd"), 0.72, "u"),
    ("u gains 0.7w, for a given w", partial(wrong_effects, "covariate"), 0.60, "u"),
]


def null(name: str, simulate: Callable[[Rng], Graph], count: int = N_SETS) -> Row:
    ceilings = CEILINGS[count], STRICT_CEILINGS[count]
    usual = Arm(p_value, count, 0, ceilings[0], rerun=3, read=partial(at_most, ALPHA))
    strict = replace(usual, at_most=ceilings[1], read=partial(at_most, 0.01), follows="α = 0.05")
    return Row("node-level", name, simulate, {"α = 0.05": usual, "α = 0.01": strict})


def power_rows() -> Iterator[Row]:
    for name, simulate, target, node in POWER:
        power = Arm(partial(diagnoses, node), N_SETS, target, rerun=3, read=rejected)
        named = replace(power, at_least=0.8, read=named_rightly, follows="power")
        yield Row("node-power", name, simulate, {"power": power, "right node first": named})


def level_rows() -> Iterator[Row]:
    for sd in 1, 5, 0.2:
        yield null(f"40 groups of 5, u of sd {sd}", partial(true_intercepts, [5] * 40, sd))
    for count, size in (8, 4), (100, 2), (6, 30):
        row = null(f"{count} groups of {size}", partial(true_intercepts, [size] * count, 1))
        yield replace(row, quick=N_LARGER * (count == 8))
    uneven = partial(true_intercepts, [1] * 300 + [40] * 30, 1.5)
    yield null("300 groups of 1 and 30 of 40", uneven, N_SLOW)
    for count in 150, 400:
        simulate = partial(binary_intercepts, count)
        yield null(f"Binary intercepts, {count} groups of 5", simulate, N_SLOW)
    yield null("A latent value for each of 200 rows", latent_values)
    for name, scenario in sampled.SCENARIOS.items():
        row = null(f"NUTS: {name}", scenario, N_SAMPLED)
        yield replace(row, stamped=2, needs=("nutpie",))
    # Each takes ten seconds, so these are few, and would show only a gross bias.
    large = of_p_values(p_value, N_LARGE)
    name = f"NUTS: zero-inflated counts, 400 groups of 5, {N_LARGE} data sets"
    simulate = partial(sampled.sample, sampled.inflated)
    yield Row("node-level", name, simulate, {"α = 0.05": large}, stamped=1, needs=("nutpie",))


def rows() -> Iterator[Row]:
    yield from power_rows()
    yield from level_rows()
