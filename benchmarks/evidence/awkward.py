"""True models whose fits are easily misread. None may be blamed: rejected, and conclusively."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, log_ndtr

import pymc_credal as pc
from benchmarks.evidence import posteriors, true_models
from benchmarks.evidence.posteriors import Fit, with_intercept
from benchmarks.evidence.rows import CEILINGS, N_SETS, Arm, Rng, Row

N_DRAWS = 250


@dataclass(frozen=True)
class Call:
    """A fit and the further arguments of its check."""

    fit: Any
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Fit) -> "Call":
        if fit.posterior is None:
            return cls(fit.draws, {"observed": fit.observed, **fit.options})
        return cls(fit.tree(), fit.options)


def blames(check: str, call: Call, seed: int) -> bool:
    result = getattr(pc, check)(call.fit, random_seed=seed, progressbar=False, **call.options)
    return bool(result.reject & result.conclusive)


def as_fit(library: dict[str, str] | None = None, **draws: np.ndarray) -> xr.DataTree:
    """A posterior of scalars, as a sampler leaves it."""
    arrays = {name: (("chain", "draw"), one[None, :N_DRAWS]) for name, one in draws.items()}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, attrs=library)})


def rounded(step: float, n: int, rng: Rng) -> Call:
    x = rng.standard_normal(n)
    y = step * np.rint(rng.normal(0.3 + x) / step)
    return Call.of(posteriors.linear(with_intercept(x), y, rng).given(x=x))


def rounded_graph(rng: Rng) -> Call:
    import pymc as pm

    x = rng.standard_normal(300)
    y = np.rint(rng.normal(0.3 + x))
    beta, sigma = posteriors.linear_posterior(with_intercept(x), y, rng)
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x
        pm.Normal("y", line, pm.HalfNormal("s", 10), observed=y)
    return Call(as_fit(a=beta[:, 0], b=beta[:, 1], s=sigma[:, 0]), {"model": model})


def lost_effects(size: int, kept: int, rng: Rng) -> Call:
    """Of the posterior, only the last `kept` columns, which are scales."""
    groups = np.repeat(np.arange(200 // size), size)
    y = rng.normal(rng.standard_normal(200 // size)[groups])
    effects = rng.normal(
        np.bincount(groups, y) / (size + 1), (size + 1) ** -0.5, (400, 200 // size)
    )
    scales = rng.normal(1, 0.05, (400, kept)) if kept else None
    return Call.of(Fit(y, rng.normal(effects[:, groups]), scales))


def other_rows(rng: Rng) -> Call:
    x, other = rng.standard_normal((2, 150))
    fit = posteriors.linear(with_intercept(x), rng.normal(x), rng)
    draws = rng.normal(fit.posterior[:, :2] @ with_intercept(other).T, fit.posterior[:, 2:])
    return Call.of(replace(fit, draws=draws, log_likelihood=None))


def masked(rng: Rng) -> Call:
    x = rng.standard_normal(150)
    fit = posteriors.linear(with_intercept(x), rng.normal(3 + x), rng)
    density = np.c_[fit.log_likelihood, np.zeros((len(fit.draws), 30))]
    padded = Fit(np.r_[fit.observed, np.zeros(30)], np.c_[fit.draws, fit.draws[:, :30]])
    return Call.of(replace(padded, posterior=fit.posterior, log_likelihood=density))


def angles(rng: Rng) -> Call:
    """Directions near the cut at ±π."""
    x = rng.standard_normal(150)
    y = rng.vonmises(3 + 0.4 * x, 4)

    def density(theta: np.ndarray) -> float:
        kappa = np.exp(theta[2])
        return (kappa * np.cos(y - theta[0] - theta[1] * x) - np.log(np.i0(kappa))).sum()

    theta = posteriors.laplace(density, np.array([3, 0.4, 1.4]), rng)
    draws = rng.vonmises(theta[:, :2] @ with_intercept(x).T, np.exp(theta[:, 2:]))
    return Call.of(Fit(y, draws, theta).given(x=x))


def observed_covariate(rng: Rng) -> Call:
    import pymc as pm

    x = rng.standard_normal(150)
    y = rng.normal(1 + x)
    beta, sigma = posteriors.linear_posterior(with_intercept(x), y, rng)
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * pm.Normal("x", observed=x)
        pm.Normal("y", line, pm.HalfNormal("s", 10), observed=y)
    fit = as_fit(a=beta[:, 0], b=beta[:, 1], s=sigma[:, 0])
    return Call(fit, {"model": model, "var_names": "y", "given": {"x": x}})


def by_bambi(formula: str, data: pd.DataFrame, family: str, **draws: np.ndarray) -> Call:
    import bambi

    logging.getLogger("bambi").setLevel(logging.WARNING)
    wide = {name: bambi.Prior("Normal", mu=0, sigma=10) for name in ("Intercept", "x")}
    wide |= {"sigma": bambi.Prior("HalfNormal", sigma=10)} if "sigma" in draws else {}
    model = bambi.Model(formula, data, family=family, priors=wide, auto_scale=False)
    return Call(as_fit({"modeling_interface": "bambi"}, **draws), {"model": model, "given": "x"})


def frequency_weights(rng: Rng) -> Call:
    x = rng.integers(4, size=400).astype(float)
    y = rng.poisson(np.exp(0.5 + 0.3 * x))
    beta = posteriors.glm("poisson", with_intercept(x), y, rng).posterior
    table = pd.DataFrame({"x": x, "y": y}).value_counts().rename("w").reset_index()
    return by_bambi("weighted(y, w) ~ x", table, "poisson", Intercept=beta[:, 0], x=beta[:, 1])


def yes_or_no(rng: Rng) -> Call:
    """Bambi models the first label, and the user passes the labels."""
    x = rng.standard_normal(200)
    is_no = rng.random(200) < expit(1.5 * x)
    data = pd.DataFrame({"x": x, "y": np.where(is_no, "no", "yes")})
    beta = posteriors.glm("logistic", with_intercept(x), is_no, rng).posterior
    call = by_bambi("y ~ x", data, "bernoulli", Intercept=beta[:, 0], x=beta[:, 1])
    return replace(call, options=call.options | {"observed": data["y"]})


def truncated_response(rng: Rng) -> Call:
    """The fit holds draws that ignore the bound, as Bambi's own do."""
    x = rng.standard_normal(300)
    y = rng.normal(x)
    x, y = x[y > -0.5], y[y > -0.5]

    def density(theta: np.ndarray) -> float:
        mean, sd = theta[0] + theta[1] * x, np.exp(theta[2])
        return -(np.square((y - mean) / sd) / 2 + theta[2] + log_ndtr((mean + 0.5) / sd)).sum()

    a, b, scale = posteriors.laplace(density, np.array([0.0, 1, 0]), rng)[:N_DRAWS].T
    name, data = "truncated(y, lb=-0.5)", pd.DataFrame({"x": x, "y": y})
    call = by_bambi(f"{name} ~ x", data, "gaussian", Intercept=a, x=b, sigma=np.exp(scale))
    draws = rng.normal(a + b * x[:, None], np.exp(scale)).T[None]
    call.fit["posterior_predictive"] = xr.Dataset({name: (("chain", "draw", "__obs__"), draws)})
    return call


def all_given(family: str, n: int, width: int, rng: Rng) -> Call:
    return Call.of(true_models.regression(family, n, width, 0.3, rng, n_given=width))


def rows() -> Iterator[Row]:
    def row(name: str, simulate: Callable[[Rng], Call], check: str = "check_model") -> Row:
        arm = Arm(partial(blames, check), N_SETS, at_most=CEILINGS[N_SETS], rerun=2)
        return Row("fit-awkward", name, simulate, {"blamed": arm}, stamped=2)

    for family in "logistic", "poisson":
        for width, n in (20, 100), (20, 200), (20, 400), (50, 500):
            name = f"{family.capitalize()}, {width} covariates, all given, n = {n}"
            yield row(name, partial(all_given, family, n, width))
    yield row("Rounded to one sd, n = 300", partial(rounded, 1, 300))
    yield row("Rounded to half an sd, n = 1,500", partial(rounded, 0.5, 1_500))
    yield row("Rounded to one sd, by `check_nodes`", rounded_graph, "check_nodes")
    yield row("Effects of 100 pairs dropped from the posterior", partial(lost_effects, 2, 2))
    yield row("An effect for each row dropped from the posterior", partial(lost_effects, 1, 2))
    yield row("Multilevel draws as a bare array", partial(lost_effects, 4, 0))
    yield row("Draws for other rows, with no model", other_rows)
    yield row("30 masked rows among 180", masked)
    yield row("Angles near the cut", angles)
    yield row("A covariate that the model observes too", observed_covariate)
    for name, simulate in [
        ("frequency weights", frequency_weights),
        ("labels yes and no", yes_or_no),
        ("a truncated response", truncated_response),
    ]:
        yield replace(row(f"Bambi: {name}", simulate), needs=("bambi",))
