"""True PyMC models that are really sampled. Each is compiled once, and refitted to new data."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks.evidence.rows import Rng
from benchmarks.evidence.true_models import paths

GROUPS = np.repeat(np.arange(40), 5)
Data = dict[str, np.ndarray]


@dataclass(frozen=True)
class Graph:
    """A model and its fit."""

    model: Any
    fit: Any
    given: Any = field(default_factory=dict)


def intercepts(pm: Any, x: Any, count: int = 40) -> Any:
    """A line with non-centred intercepts for groups of five."""
    beta, tau = pm.Normal("beta", 0, 2.5, shape=2), pm.HalfNormal("tau", 2)
    z = pm.Normal("z", shape=count)
    return beta[0] + beta[1] * x + (tau * z)[np.repeat(np.arange(count), 5)]


def poisson(pm: Any, x: Any, y: Any) -> None:
    pm.Poisson("y", pm.math.exp(intercepts(pm, x)), observed=y)


def bernoulli(pm: Any, x: Any, y: Any) -> None:
    pm.Bernoulli("y", logit_p=intercepts(pm, x), observed=y)


def inflated(pm: Any, x: Any, y: Any) -> None:
    mean = pm.math.exp(intercepts(pm, x, 400))
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), mean, observed=y)


def censored(pm: Any, x: Any, y: Any, upper: Any) -> None:
    times = pm.Normal.dist(intercepts(pm, x), pm.HalfNormal("sigma", 2))
    pm.Censored("y", times, None, upper, observed=y)


def slopes(pm: Any, x: Any, y: Any) -> None:
    root = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0]
    u = pm.Normal("beta", 0, 2.5, shape=(2, 1)) + root @ pm.Normal("z", shape=(2, 40))
    pm.Normal("y", u[0, GROUPS] + u[1, GROUPS] * x, pm.HalfNormal("sigma", 2), observed=y)


def autoregression(pm: Any, y: Any) -> None:
    rho, sigma = pm.Normal("rho", shape=2), pm.HalfNormal("sigma", 2)
    pm.AR("y", rho, sigma, constant=True, init_dist=pm.Normal.dist(0, 10), observed=y)


def simulate(build: Callable[..., None], rng: Rng) -> Data:
    count = 400 if build is inflated else 40
    x = rng.uniform(-2, 2, 5 * count)
    line = 0.5 + 0.4 * x + np.repeat(rng.normal(0, 0.8, count), 5)
    if build is poisson or build is inflated:
        counts = rng.poisson(np.exp(line))
        return {"x": x, "y": counts if build is poisson else counts * (rng.random(len(x)) < 0.7)}
    if build is bernoulli:
        return {"x": x, "y": rng.binomial(1, expit(line))}
    if build is censored:
        y, limit = rng.normal(line), rng.normal(1.3, 1, 200)
        return {"x": x, "y": np.minimum(y, limit), "upper": np.where(y < limit, np.inf, limit)}
    if build is slopes:
        u = rng.multivariate_normal([1, 1], [[1, 0.3], [0.3, 0.25]], 40)[GROUPS]
        return {"x": x, "y": rng.normal(u[:, 0] + u[:, 1] * x)}
    return {"y": paths(np.zeros(1), np.array([0.7]), np.ones(1), 200, rng)[0]}


def compiling_afresh() -> Any:
    """Code from the compiler's cache rounds unlike fresh code, and sends a chain elsewhere."""
    import pytensor

    return pytensor.config.change_flags(numba__cache=False)


@functools.cache
def compiled(build: Callable[..., None]) -> tuple[Any, Any]:
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        data = simulate(build, np.random.default_rng(0))
        build(pm, **{name: pm.Data(f"{name}_data", values) for name, values in data.items()})
    with compiling_afresh():
        return model, nutpie.compile_pymc_model(model, freeze_model=False)


def sample(build: Callable[..., None], rng: Rng) -> Graph:
    import nutpie

    model, sampler = compiled(build)
    data = {f"{name}_data": values for name, values in simulate(build, rng).items()}
    for name, values in data.items():
        model.set_data(name, values)
    data = {name: model[name].get_value() for name in data}
    options = {"draws": 500, "tune": 300, "chains": 1, "progress_bar": False}
    fit = nutpie.sample(sampler.with_data(**data), seed=int(rng.integers(2**31)), **options)
    return Graph(model, fit, [name for name in data if name == "x_data"])


SCENARIOS = {
    name: functools.partial(sample, build)
    for name, build in {
        "Poisson intercepts": poisson,
        "Bernoulli intercepts": bernoulli,
        "correlated slopes": slopes,
        "`pm.Censored`, a third at random, with intercepts": censored,
        "`pm.AR`, ρ = 0.7": autoregression,
    }.items()
}
