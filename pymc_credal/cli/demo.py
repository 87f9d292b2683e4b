"""Sample four small models of public data, and check them. The credits are in data/README.md."""

import logging
import warnings
from typing import Any

from pymc_credal.api.check_model import check_model
from pymc_credal.api.load_data import load_data
from pymc_credal.results.result import CredalResult

SEED = 1882


def run_demo() -> dict[str, CredalResult]:
    """Print each verdict as it comes, and return the results by title."""
    results = {}

    def check(title: str, fits: Any, **options: Any) -> None:
        results[title] = check_model(fits, random_seed=SEED, progressbar=False, **options)
        print(f"\n{title}\n{results[title]}", flush=True)

    print("Sampling four PyMC models. The first run also compiles them.", flush=True)
    normal = _sample(_speed_of_light(robust=False))
    check("Newcomb's times of light (Stigler 1977): a normal model", {"normal": normal})
    both = {"normal": normal, "student": _sample(_speed_of_light(robust=True))}
    check("The same data: any mixture of a normal and a Student t model", both)
    line = {"line": _sample(_crash())}
    check("A motorcycle crash (Silverman 1985): a straight line", line)
    growth = _growth()
    title = "Boys' heights (Goldstein 1987): every level of a model with an intercept for each boy"
    check(title, _sample(growth), model=growth)
    print()
    return results


def _speed_of_light(robust: bool) -> Any:
    import pymc as pm

    passage = load_data("newcomb")["passage"].to_numpy(float)
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 25, 20), pm.HalfNormal("sigma", 20)
        if robust:
            pm.StudentT("passage", nu=2, mu=mu, sigma=sigma, observed=passage)
        else:
            pm.Normal("passage", mu, sigma, observed=passage)
    return model


def _crash() -> Any:
    import pymc as pm

    data = load_data("mcycle")
    with pm.Model(coords={"obs": data.index}) as model:
        times = pm.Data("times", data["times"].to_numpy(), dims="obs")
        mean = pm.Normal("level", 0, 50) + pm.Normal("slope", 0, 5) * (times - 25)
        noise = pm.HalfNormal("sigma", 50)
        pm.Normal("accel", mean, noise, observed=data["accel"].to_numpy(), dims="obs")
    return model


def _growth() -> Any:
    import pymc as pm

    data = load_data("oxboys")
    boy, names = data["boy"].factorize()
    with pm.Model(coords={"boy": names, "obs": data.index}) as model:
        age = pm.Data("age", data["age"].to_numpy(), dims="obs")
        level = pm.Normal("level", pm.Normal("mean", 150, 30), pm.HalfNormal("tau", 20), dims="boy")
        curve = level[boy] + pm.Normal("growth", 0, 20) * age + pm.Normal("spurt", 0, 5) * age**2
        noise = pm.HalfNormal("sigma", 5)
        pm.Normal("height", curve, noise, observed=data["height"].to_numpy(), dims="obs")
    return model


def _sample(model: Any) -> Any:
    import pymc as pm

    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    quiet = {"random_seed": SEED, "progressbar": False}
    try:
        with model, warnings.catch_warnings():
            # These models multiply no matrices.
            warnings.filterwarnings("ignore", ".*could not link to a BLAS")
            fit = pm.sample(500, tune=500, chains=2, cores=1, **quiet)
            pm.sample_posterior_predictive(fit, extend_inferencedata=True, **quiet)
    finally:
        logger.setLevel(level)
    return fit
