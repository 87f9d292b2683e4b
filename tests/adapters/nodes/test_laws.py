"""Every kind of node on a true model.

A draw from the joint distribution is an exact posterior draw for its own data. Repeated, it makes
a fit with no sampler in which each node is a plain sample of its law.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr

import pymc_credal as pc
from pymc_credal.adapters.interpreter import interpreted, quietly

pytestmark = pytest.mark.filterwarnings("ignore:Data in .* contains missing values")
N = 240
X = np.linspace(-1, 1, N)
GROUPS = np.arange(N) % 40
KERNEL = np.exp(-np.abs(np.subtract.outer(X[::3], X[::3])) / 0.3)
PAIR = np.array([[1, 0.8], [0.8, 2]])
LIMITS = np.random.default_rng(0).normal(0.5, 1, N)


def lognormal(mu, size):
    return pt.exp(pm.Normal.dist(mu, 1, size=size))


def by_hand(mu, rng, size):
    return rng.laplace(mu, 1, size)


#: Each takes a name, a location and the arguments that make it observed.
KINDS = {
    "normal": lambda n, m, **o: pm.Normal(n, m + X, 2, shape=N, **o),
    "student": lambda n, m, **o: pm.StudentT(n, 3, mu=m + X, sigma=2, shape=N, **o),
    "gamma": lambda n, m, **o: pm.Gamma(n, alpha=4, beta=pt.exp(m + X), shape=N, **o),
    "weibull": lambda n, m, **o: pm.Weibull(n, 2, pt.exp(m + X), shape=N, **o),
    "poisson": lambda n, m, **o: pm.Poisson(n, pt.exp(m + X), shape=N, **o),
    "negbin": lambda n, m, **o: pm.NegativeBinomial(n, mu=pt.exp(m + X), alpha=3, shape=N, **o),
    "bernoulli": lambda n, m, **o: pm.Bernoulli(n, logit_p=m + X, shape=N, **o),
    "ordinal": lambda n, m, **o: pm.OrderedLogistic(
        n, m + X, [-1, 0, 1], compute_p=False, shape=N, **o
    ),
    "categorical": lambda n, m, **o: pm.Categorical(
        n, logit_p=pt.stack([X, 0 * X, m - X], axis=1), shape=N, **o
    ),
    "inflated": lambda n, m, **o: pm.ZeroInflatedPoisson(n, 0.7, pt.exp(1 + m + X), shape=N, **o),
    "hurdle counts": lambda n, m, **o: pm.HurdlePoisson(n, 0.7, pt.exp(1 + m + X), shape=N, **o),
    "hurdle gamma": lambda n, m, **o: pm.HurdleGamma(
        n, 0.7, alpha=3, beta=pt.exp(m + X), shape=N, **o
    ),
    "mixture": lambda n, m, **o: pm.NormalMixture(
        n, [0.3, 0.7], pt.stack([m - 2, m + 2]), 1, shape=N, **o
    ),
    "truncated normal": lambda n, m, **o: pm.TruncatedNormal(n, m + X, 1, lower=0, shape=N, **o),
    "truncated": lambda n, m, **o: pm.Truncated(
        n, pm.Logistic.dist(m + X, 1), lower=0, shape=N, **o
    ),
    "censored": lambda n, m, **o: pm.Censored(
        n, pm.Normal.dist(m + X, 1), None, LIMITS, shape=N, **o
    ),
    "autoregression": lambda n, m, **o: pm.AR(
        n, pt.stack([m, 0.5, 0.3]), constant=True, init_dist=pm.Normal.dist(0, 100), shape=N, **o
    ),
    "random walk": lambda n, m, **o: pm.GaussianRandomWalk(
        n, m, 2, init_dist=pm.Normal.dist(0, 100), shape=N, **o
    ),
    "zero sum": lambda n, m, **o: pm.ZeroSumNormal(n, pt.exp(m), shape=N, **o),
    "process": lambda n, m, **o: pm.MvNormal(n, pt.zeros(N // 3), KERNEL * pt.exp(2 * m), **o),
    "pairs": lambda n, m, **o: pm.MvNormal(n, pt.stack([m, 0]), PAIR, shape=(N, 2), **o),
    "student pairs": lambda n, m, **o: pm.MvStudentT(
        n, 5, mu=pt.stack([m, 0]), scale=PAIR, shape=(N, 2), **o
    ),
    "multinomial": lambda n, m, **o: pm.Multinomial(
        n, 6, pm.math.softmax(pt.stack([m, 0, 0])), shape=(N, 3), **o
    ),
    "custom graph": lambda n, m, **o: pm.CustomDist(n, m + X, dist=lognormal, shape=N, **o),
    "custom draws": lambda n, m, **o: pm.CustomDist(n, m + X, random=by_hand, shape=N, **o),
}


def repeated(count=20, **values):
    return xr.Dataset(
        {
            name: (
                ("chain", "draw", *(f"{name}_{axis}" for axis in range(np.ndim(value)))),
                np.broadcast_to(value, (1, count, *np.shape(value))),
            )
            for name, value in values.items()
        }
    )


def simulate(kind, location):
    with pm.Model(model=None), quietly():
        return interpreted([], [KINDS[kind]("y", pt.as_tensor(location))], 1)()[0]


def check(fit, model, **options):
    return pc.check_nodes(fit, model=model, n_resamples=199, random_seed=1, **options).dataset


@pytest.mark.parametrize("kind", KINDS)
def test_a_true_law_passes_and_a_moved_one_does_not(kind):
    with pm.Model() as model:
        KINDS[kind]("y", pm.Flat("m"), observed=simulate(kind, 0.2))
    true, moved = (check(repeated(m=m), model) for m in (0.2, -0.9))
    assert true["node_skipped"].sel(node="y") == ""
    assert true["p_value"] > 0.01
    assert moved["node_p_value"].sel(node="y") <= 0.01


@pytest.mark.parametrize("kind", ["autoregression", "random walk", "zero sum", "process", "pairs"])
def test_dependent_effects_are_checked_too(kind):
    with pm.Model() as model:
        u = KINDS[kind]("u", pm.Flat("m"))
        pm.Normal("y", u.sum(), 1, observed=0)
    value = simulate(kind, 0.2)
    true, moved = (check(repeated(m=m, u=value), model, var_names="u") for m in (0.2, -0.9))
    assert true["node_role"].item() == "effects"
    assert true["p_value"] > 0.01
    assert moved["p_value"] <= 0.01


def test_a_process_whose_rows_are_sorted_by_outcome_passes():
    rng = np.random.default_rng(0)
    covariance = 0.5 + np.eye(300)
    y = np.sort(rng.multivariate_normal(np.zeros(300), covariance))
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(300), covariance * pm.Flat("m"), observed=y)
    assert check(repeated(m=1.0), model)["p_value"] > 0.01


def test_an_autoregression_of_too_low_an_order_is_named_without_being_told_the_time():
    with pm.Model() as model:
        rho = pm.Flat("rho", shape=2)
        y = simulate("autoregression", 0.0)[40:]
        pm.AR("y", rho, constant=True, init_dist=pm.Normal.dist(0, 100), observed=y)
    assert check(repeated(rho=[0, 0.3]), model)["likely_fault"] == "y: neighbours by step"


@pytest.mark.parametrize("kind", ["normal", "poisson", "pairs"])
def test_imputed_data_are_checked_with_covariates_of_all_rows(kind):
    y = simulate(kind, 0.2)
    missing = np.random.default_rng(0).random(y.shape) < 0.2
    with pm.Model() as model:
        KINDS[kind]("y", pm.Flat("m"), observed=np.ma.masked_array(y, missing))
    fit = repeated(m=0.2, y_unobserved=y[missing])
    assert check(fit, model, given={"x": X})["p_value"] > 0.01
    telling = y.reshape(N, -1)[:, 0] + np.random.default_rng(1).normal(0, 2, N)
    assert "by z" in check(fit, model, given={"z": telling})["likely_fault"].item()


def test_uncensored_draws_are_checked_by_censored():
    y, bounds = simulate("custom draws", 0.2), LIMITS
    with pm.Model() as model:
        KINDS["custom draws"]("y", pm.Flat("m"), observed=np.minimum(y, bounds))
    assert check(repeated(m=0.2), model, censored=y > bounds)["p_value"] > 0.01
    assert check(repeated(m=0.2), model)["reject"]


def test_bounds_that_follow_the_outcome_pass_and_may_not_be_a_covariate():
    y = simulate("censored", 0.2)
    with pm.Model() as model:
        upper = np.where(y < LIMITS, np.inf, y)
        pm.Censored("y", pm.Normal.dist(pm.Flat("m") + X, 1), None, upper, observed=y)
    assert check(repeated(m=0.2), model, given={"x": X})["p_value"] > 0.01
    with pytest.raises(pc.InputError, match="says which rows are censored"):
        check(repeated(m=0.2), model, given={"event": y < LIMITS})


PRIORS = {
    "half-normal": (lambda: pm.HalfNormal("p", 100), 0.001, 500),
    "uniform": (lambda: pm.Uniform("p", 0, 1000), 0.001, None),
    "lognormal": (lambda: pm.LogNormal("p", 0, 0.1), 1.0, 0.5),
    "student": (lambda: pm.StudentT("p", 5, mu=3, sigma=1), 3.0, -30),
    "many scales": (lambda: pm.HalfNormal("p", 100, shape=30), np.ones(30), np.r_[700, [1] * 29]),
    "many slopes": (lambda: pm.Normal("p", 0, 10, shape=30), X[:30], np.r_[70, X[:29]]),
    "shares": (lambda: pm.Dirichlet("p", [20, 20, 20]), [0.3, 0.3, 0.4], [0.9, 0.05, 0.05]),
    "count": (lambda: pm.Poisson("p", 5), 5, 30),
    "child": (lambda: pm.Gamma("p", 20, 20 * pm.Flat("m")), 1.0, 5),
    "covariance": (
        lambda: pm.LKJCholeskyCov("p", n=2, eta=2, sd_dist=pm.Exponential.dist(0.1)),
        [0.01, 0.001, 0.01],
        [300, 1, 1],
    ),
}


@pytest.mark.parametrize("kind", PRIORS)
def test_a_prior_is_at_fault_only_if_its_value_lies_in_a_tail(kind):
    prior, inside, outside = PRIORS[kind]
    with pm.Model() as model:
        prior()
        pm.Normal("y", observed=0)
    more = {"m": 1.0} if kind == "child" else {}
    found = check(repeated(p=inside, **more), model, var_names="p")
    assert found["node_role"].item() == "prior"
    assert found["p_value"] > 0.2
    if outside is not None:
        assert check(repeated(p=outside, **more), model, var_names="p")["reject"]
