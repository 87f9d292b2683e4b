"""One call: covariates that nobody named, and one verdict on a fit with its model."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import xarray as xr
from scipy.special import softmax
from scipy.stats import rankdata

import pymc_credal as pc
from benchmarks.evidence import faults, fits, nodes, posteriors, true_models
from benchmarks.evidence.awkward import Call, blames
from benchmarks.evidence.posteriors import Fit, with_intercept
from benchmarks.evidence.rows import CEILINGS, N_SETS, Arm, Rng, Row, of_p_values
from benchmarks.evidence.sampled import Graph

N_WITH_MODEL, N_DRAWS = 100, 500
LATITUDES = np.array([44, 55, 42, 52, 13, 44, 19, 13, 27, 42, 18, 33, 33.0])
#: Of the log risk ratios in the 13 BCG trials (Colditz et al. 1994), as are the latitudes.
ERRORS = np.array([57, 44, 64, 14, 23, 8, 47, 6, 24, 27, 11, 73, 27]) / 100
#: How the names of the true models that have covariates begin.
WITH_COVARIATES = (
    "Plain",
    "Random slopes",
    "Logistic",
    "Linear",
    "AR(1), ρ = 0.7",
    "Marginal",
    "Group effects",
    "A third",
    "The same, uncensored",
    "Counts sorted",
)
ALONG_FITTED_COVARIATES = "+ 0.25x₀²", "+ 0.35x₀x₁", "Noise × exp(0.25x₁)"
Array = np.ndarray


def stored(fit: Fit, **more: Array) -> Call:
    """The covariates are left in the fit's constant data, and are not named."""
    options, tree = dict(fit.options), fit.tree()
    columns = {**options.pop("given", {}), **more}
    tree["constant_data"] = xr.Dataset({name: ("obs", one) for name, one in columns.items()})
    return Call(tree, options)


def with_derived(kind: str, rng: Rng) -> Call:
    x, groups = rng.standard_normal(150), np.arange(150) % 15
    if kind == "censoring":
        fit = true_models.survival(150, True, rng)
        is_censored = (fit.draws == fit.observed).any(axis=0)
        bound = np.where(is_censored, fit.observed, 2 * fit.observed.max())
        return stored(fit, flag=1.0 * is_censored, bound=bound)
    y = rng.poisson(np.exp(0.6 + 0.5 * x))
    columns = {
        "log": np.log1p(y),
        "flag": 1.0 * (y == 0),
        "rest": rng.integers(12, 16, 150) - y,
        "mean": (np.bincount(groups, y) / 10)[groups],
        "rank": rankdata(y, "ordinal"),
    }
    fit = posteriors.glm("poisson", with_intercept(x), y, rng)
    return stored(fit, x=x, made=columns[kind])


DERIVED = {
    "log": "log(1 + y)",
    "flag": "a flag for y = 0",
    "censoring": "a censoring flag and bound",
    "rest": "trials less y, without the trials",
    "mean": "the mean of y in 15 groups",
    "rank": "the rank of y",
}


def unnamed(simulate: Callable[[Rng], Fit], rng: Rng) -> Call:
    return stored(simulate(rng))


def with_model(simulate: Callable[[Rng], Graph], rng: Rng) -> Call:
    graph = simulate(rng)
    return Call(graph.fit.isel(draw=slice(N_DRAWS)), {"model": graph.model})


def regression_graph(fit: Fit, family: str) -> Graph:
    """The PyMC model of one of `posteriors`' regressions on its given covariates."""
    import pymc as pm

    with pm.Model() as model:
        line = pm.Normal("level", 0, 10)
        for name, values in fit.options["given"].items():
            line += pm.Normal(f"b_{name}", 0, 10) * pm.Data(name, values)
        if family == "normal":
            pm.Normal("y", line, pm.HalfNormal("sigma", 10), observed=fit.observed)
        elif family == "poisson":
            pm.Poisson("y", pm.math.exp(line), observed=fit.observed)
        else:
            pm.Bernoulli("y", logit_p=line, observed=fit.observed)
    draws = zip((rv.name for rv in model.free_RVs), fit.posterior.T, strict=True)
    return Graph(model, nodes.as_fit(**dict(draws)))


def true_regression(family: str, rng: Rng) -> Graph:
    return regression_graph(true_models.regression(family, 150, 3, 0.5, rng, n_given=3), family)


def meta_analysis(slope: float, rng: Rng) -> Call:
    """An effect for each study, of sd 0.2 beside the slope. That sd's posterior is on a grid."""
    import pymc as pm

    y = rng.normal(rng.normal(-0.7 + slope * (LATITUDES - 33), 0.2), ERRORS)
    grid = np.linspace(0.004, 4, 1_000)
    weights = 1 / (np.square(ERRORS) + np.square(grid)[:, None])
    precision = weights.sum(axis=1) + 1 / 4
    centre = weights @ y / precision
    logs = np.log(weights).sum(axis=1) - np.log(precision) - weights @ np.square(y)
    at = rng.choice(1_000, N_DRAWS, p=softmax((logs + precision * centre**2 - grid**2) / 2))
    tau, mu = grid[at], rng.normal(centre[at], precision[at] ** -0.5)
    z = rng.normal(tau[:, None] * weights[at] * (y - mu[:, None]), ERRORS * weights[at] ** 0.5)
    with pm.Model() as model:
        effect = pm.Normal("mu", 0, 2) + pm.HalfNormal("tau", 1) * pm.Normal("z", shape=13)
        pm.Normal("y", effect, ERRORS, observed=y)
    options = {"model": model, "given": {"latitude": LATITUDES}}
    return Call(nodes.as_fit(mu=mu, tau=tau, z=z), options)


def rejects(call: Call, seed: int) -> bool:
    result = pc.check_model(call.fit, random_seed=seed, progressbar=False, **call.options)
    return bool(result.reject)


def rejects_unnamed(fit: Fit, seed: int) -> bool:
    return rejects(stored(fit), seed)


def beside_idle_columns(rng: Rng) -> Fit:
    """The model holds all 32 columns, since only such are used from a fit alone."""
    x = rng.standard_normal((300, 32))
    y = rng.normal(x[:, :2] @ [1, 0.3] + 0.21 * x[:, 0] * x[:, 1])
    return posteriors.linear(with_intercept(*x.T), y, rng).given(**true_models.named(x))


def rejects_given_two(discover: bool, fit: Fit, seed: int) -> bool:
    given = {name: fit.options["given"][name] for name in ("x0", "x1")}
    return rejects(Call(stored(fit).fit, {"given": given, "discover": discover}), seed)


def rejects_with_model(graph: Graph, seed: int) -> bool:
    """Only a covariate that the model lacks is named."""
    given = {"w": graph.given["w"]} if "w" in graph.given else None
    return rejects(Call(graph.fit, {"model": graph.model, "given": given}), seed)


def level_rows() -> Iterator[Row]:
    def row(name: str, simulate: Callable[[Rng], Call], count: int = N_SETS) -> Row:
        arm = Arm(partial(blames, "check_model"), count, at_most=CEILINGS[count], rerun=2)
        return Row("found-level", name, simulate, {"blamed": arm}, stamped=2)

    for kind, words in DERIVED.items():
        yield row(f"The constant data also hold {words}", partial(with_derived, kind))
    for known in fits.level_rows():
        if known.name.startswith(WITH_COVARIATES):
            yield row(f"A fit alone: {known.name}", partial(unnamed, known.simulate))
    for family in "normal", "poisson", "logistic":
        simulate = partial(with_model, partial(true_regression, family))
        yield row(f"With its model: {family} regression on three covariates", simulate)
    yield row("With its model: a meta-analysis of 13 studies", partial(meta_analysis, 0))
    for known in nodes.level_rows():
        if not known.runs_nuts:
            simulate = partial(with_model, known.simulate)
            yield row(f"With its model: {known.name}", simulate, N_WITH_MODEL)


def power_rows() -> Iterator[Row]:
    for fault in faults.SINGLE_LEVEL:
        if fault.name in ALONG_FITTED_COVARIATES:
            arms = {"found": Arm(rejects_unnamed, N_SETS), "named": Arm(fits.rejects, N_SETS)}
            yield Row("found-power", fault.name, fault.simulate, arms, stamped=2)
    arms = {
        "30 more found": Arm(partial(rejects_given_two, True), N_SETS),
        "`discover=False`": Arm(partial(rejects_given_two, False), N_SETS),
    }
    yield Row("found-idle", "+ 0.21x₀x₁, both given, n = 300", beside_idle_columns, arms, stamped=2)
    for name, simulate, *_ in nodes.POWER:
        arms = {"check_model": Arm(rejects_with_model, N_WITH_MODEL)}
        arms["check_nodes"] = of_p_values(nodes.p_value, N_WITH_MODEL)
        yield Row("found-levels", name, simulate, arms, stamped=2)
    arms = {"check_model": Arm(rejects, N_SETS, 0.9, rerun=2)}
    name = "A meta-analysis of 13 studies lacks a slope of 0.06"
    yield Row("found-levels", name, partial(meta_analysis, 0.06), arms, stamped=2)


def rows() -> Iterator[Row]:
    yield from level_rows()
    yield from power_rows()
