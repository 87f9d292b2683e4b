"""What `check_model` is compared with: LOO-PIT, checkmodel, and tests that know the fault.

Each takes a fit and a seed, and returns a p-value. The classical ones refit the data themselves.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from benchmarks.evidence.posteriors import Fit, with_intercept

Peer = Callable[[Fit, int], float]
N_LOO_PIT = 100  # data sets for its power
N_NEAREST = 5  # neighbours in Moran's test


def loo_pit(fit: Fit, seed: int) -> float:
    """The test that `arviz.plot_loo_pit` shows by default."""
    from arviz_stats import loo_pit as pit_values
    from arviz_stats.base import array_stats

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        values = pit_values(fit.tree(), random_state=seed, pareto_pit=True)["y"].values
    return float(array_stats.uniformity_test(values, method="pot_c")[0])


def checkmodel(fit: Fit, seed: int) -> float:
    """0 if its one call warns of anything, and else 1.

    Of a Bayesian fit it checks only the predictive's mean and sd, so it gets a classical refit.
    """
    import checkmodel
    import pandas as pd
    import statsmodels.api as sm

    y, design = pd.Series(fit.observed).astype(float), pd.DataFrame(_design(fit)).add_prefix("x")
    if "time" in fit.options["given"]:  # It tests for autocorrelation only if the rows have dates.
        y.index = design.index = pd.to_datetime(fit.options["given"]["time"], unit="D")
    model = sm.OLS(y, design)
    if (y % 1 == 0).all():
        model = sm.GLM(y, design, sm.families.Binomial() if y.max() == 1 else sm.families.Poisson())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(checkmodel.check_model(model.fit(), random_state=seed).passed)


def pearson(too_much: bool, fit: Fit, seed: int) -> float:
    fitted = _classical("GLM", fit, family="Poisson")
    law = stats.chi2(fitted.df_resid)
    return float((law.sf if too_much else law.cdf)(fitted.pearson_chi2))


def zeros_score(fit: Fit, seed: int) -> float:
    from statsmodels.api import Poisson

    fitted = Poisson(fit.observed, _design(fit)).fit(disp=False)
    score = fitted.get_diagnostic().test_poisson_zeroinflation(method="broek").statistic
    return float(stats.norm.sf(score))


def pregibon(fit: Fit, seed: int) -> float:
    line = _design(fit) @ _classical("GLM", fit, family="Binomial").params
    return float(_classical("GLM", fit, np.square(line), family="Binomial").pvalues[-1])


def added_terms(terms: Callable[[dict[str, Any]], np.ndarray], fit: Fit, seed: int) -> float:
    """The F test of terms made from the covariates."""
    larger = _classical("OLS", fit, terms(fit.options["given"]))
    return float(larger.compare_f_test(_classical("OLS", fit))[1])


def each_square(fit: Fit, seed: int) -> float:
    """An F test for the square of each covariate, with Bonferroni's rule."""
    names = fit.options["given"]
    least = min(added_terms(lambda given, x=x: np.square(given[x]), fit, seed) for x in names)
    return least * len(names)


def shapiro_wilk(fit: Fit, seed: int) -> float:
    return float(stats.shapiro(_classical("OLS", fit).resid).pvalue)


def breusch_pagan(name: str, fit: Fit, seed: int) -> float:
    from statsmodels.stats.diagnostic import het_breuschpagan

    along = with_intercept(fit.options["given"][name])
    return float(het_breuschpagan(_classical("OLS", fit).resid, along)[1])


def bartlett(fit: Fit, seed: int) -> float:
    residuals, groups = _classical("OLS", fit).resid, fit.options["given"]["group"]
    return float(stats.bartlett(*(residuals[groups == one] for one in np.unique(groups))).pvalue)


def durbin_watson(fit: Fit, seed: int) -> float:
    return _simulated(lambda units: -np.square(np.diff(units)).sum(axis=1), fit, seed)


def moran(fit: Fit, seed: int) -> float:
    place = np.c_[fit.options["given"]["east"], fit.options["given"]["north"]]
    nearest = KDTree(place).query(place, 1 + N_NEAREST)[1][:, 1:]
    return _simulated(lambda units: (units * units[:, nearest].sum(axis=2)).sum(axis=1), fit, seed)


def sup_f(fit: Fit, seed: int) -> float:
    """The strongest step in the middle 70% of the rows."""
    n = len(fit.observed)
    steps = _unit_residuals(np.tri(n)[int(0.15 * n) : int(0.85 * n)], fit)
    return _simulated(lambda units: np.square(units @ steps.T).max(axis=1), fit, seed)


def indicators(labels: np.ndarray) -> np.ndarray:
    """A column for each level but the first."""
    return (labels[:, None] == np.unique(labels)[1:]).astype(float)


def _design(fit: Fit) -> np.ndarray:
    """The fitted model's terms: those named x, and fixed effects in place of random ones."""
    given = fit.options["given"]
    design = with_intercept(*(values for name, values in given.items() if name.startswith("x")))
    is_multilevel = fit.posterior.shape[1] > design.shape[1] + 1
    return np.c_[design, indicators(given["group"])] if is_multilevel else design


def _classical(model: str, fit: Fit, *terms: np.ndarray, family: str = "") -> Any:
    import statsmodels.api as sm

    options = {"family": getattr(sm.families, family)()} if family else {}
    return getattr(sm, model)(
        fit.observed, np.column_stack([_design(fit), *terms]), **options
    ).fit()


def _unit_residuals(outcomes: np.ndarray, fit: Fit) -> np.ndarray:
    basis = np.linalg.qr(_design(fit))[0]
    residuals = outcomes - outcomes @ basis @ basis.T
    return residuals / np.linalg.norm(residuals, axis=1, keepdims=True)


def _simulated(statistic: Callable[[np.ndarray], np.ndarray], fit: Fit, seed: int) -> float:
    """Exact in a normal linear model, whose residuals have one law once they are scaled."""
    noise = np.random.default_rng(seed).standard_normal((999, len(fit.observed)))
    values = statistic(_unit_residuals(np.vstack([fit.observed, noise]), fit))
    return float(np.mean(values >= values[0]))
