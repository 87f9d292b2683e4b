"""PyMC and Bambi models as ``model=``, against what each library computes itself."""

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pymc_credal as pc
from pymc_credal.adapters.fits import groups_of, with_groups
from pymc_credal.adapters.models.read import read_models
from pymc_credal.adapters.pymc_models import ModelAdapter

pytestmark = pytest.mark.filterwarnings("ignore:.*R-hat")  # The chains are short.
QUICK = {"n_resamples": 99, "random_seed": 1}
Y = np.array([1.2, 0.4, 2.1, 1.5, 0.9, 1.7])


@pytest.fixture(scope="module", autouse=True)
def no_compiling():
    """These graphs are evaluated a few hundred times, which is far quicker than compiling them."""
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def read(fit, **options):
    with read_models(fit, random_seed=1, **options) as result:
        return result


def rows(seed, count=60):
    rng = np.random.default_rng(seed)
    site = np.arange(count) % 4
    frame = pd.DataFrame({"x": rng.normal(3, 1, count), "site": np.array([*"abcd"])[site]})
    frame["day"] = pd.date_range("2020", periods=count)
    return frame.assign(y=1 + 2 * frame["x"] + 0.3 * site + rng.normal(size=count))


def priors_of(sd):
    return {"Intercept": bambi.Prior("Normal", mu=5, sigma=sd)}


def build(sd):
    return bambi.Model("y ~ x", rows(0), priors=priors_of(sd))


@pytest.fixture(scope="module")
def whole():
    """A real Bambi fit, with every group."""
    options = {"draws": 100, "tune": 100, "chains": 1, "cores": 1, "progressbar": False}
    return pc.fit_priors(build, {"a": {"sd": 2}}, random_seed=1, **options)["a"]


@pytest.fixture(scope="module")
def model():
    model = build(2)
    model.build()
    return model


@pytest.fixture
def fit(whole):
    """As Bambi returned it."""
    groups = groups_of(whole)
    kept = {name: groups[name].copy(deep=True) for name in ("posterior", "observed_data")}
    return with_groups(type(whole)(), kept)


class TestBambi:
    def test_fit_priors_gives_the_densities_that_bambi_and_the_prior_define(
        self, whole, model, fit
    ):
        model.compute_log_likelihood(fit)
        assert_allclose(whole["log_likelihood"]["y"], fit["log_likelihood"]["y"])
        after, before = (
            whole[group]["Intercept"] + whole[group]["x"] * rows(0)["x"].mean()
            for group in ("posterior", "prior")
        )
        assert_allclose(whole["log_prior"]["Intercept"], stats.norm.logpdf(after, 5, 2))
        assert before.std() == pytest.approx(2, rel=0.3)

    def test_a_true_model_passes_and_nothing_of_the_users_is_changed(self, fit):
        unbuilt = build(2)
        assert (
            pc.check_model(fit, model=unbuilt, given=["x", "site", "day"], **QUICK).p_value > 0.05
        )
        assert not unbuilt.built
        assert set(groups_of(fit)) == {"posterior", "observed_data"}

    def test_nodes_are_checked_along_columns_of_the_data(self, fit, model):
        result = pc.check_nodes(fit, model=model, given=["x", "site"], **QUICK)
        assert set(result.dataset["node"].values) == {"Intercept", "x", "sigma", "y"}
        assert "y: mean by site" in result.dataset["view"]
        assert not result.reject
        with pytest.raises(pc.InputError, match="day"):
            pc.check_nodes(fit, model=bambi.Model("y ~ x + day", rows(0).assign(day=range(60))))

    def test_given_and_by_name_columns_of_the_data(self, whole, model):
        result = read(whole, model=model, given=["x", "day"], by="site")
        assert_array_equal(result.data.covariates[0].values, rows(0)["x"])
        assert_array_equal(result.data.covariates[1].values, 86400 * np.arange(60))
        assert result.by.levels == tuple("abcd")
        with pytest.raises(pc.InputError, match="is an outcome"):
            read(whole, model=model, given="y")
        with pytest.raises(pc.InputError, match="differs from that in observed_data"):
            read(whole, model=bambi.Model("y ~ x", rows(1)), given="x")

    def test_rows_that_bambi_dropped_are_left_out_of_the_columns(self, whole):
        gaps = rows(1, 2).assign(x=np.nan)
        data = pd.concat([gaps, rows(0).assign(unused=np.nan)])
        model = bambi.Model("y ~ x", data, dropna=True, priors=priors_of(2))
        result = read(whole, model=model, given="day")
        assert_array_equal(result.data.covariates[0].values, 86400 * np.arange(60))

    def test_the_inner_model_is_refused(self, fit, model):
        with pytest.raises(pc.InputError, match=r"Pass the bambi\.Model itself"):
            pc.check_model(fit, model=model.backend.model)
        stripped = with_groups(fit, {"posterior": groups_of(fit)["posterior"].drop_attrs()})
        for either in model, model.backend.model:
            with pytest.raises(pc.InputError, match="lost Bambi's attributes"):
                pc.check_model(stripped, model=either)

    def test_a_model_with_other_terms_is_refused(self, fit):
        with pytest.raises(pc.InputError, match=r"site.*which the posterior of fits lacks"):
            read(fit, model=bambi.Model("y ~ x + site", rows(0)))

    @pytest.mark.parametrize("count", [60, 45])
    def test_predictions_for_new_rows_need_their_outcomes(self, fit, model, count):
        new = rows(1, count)
        model.predict(fit, kind="response", data=new, random_seed=1)
        redrawn = pc.check_model(fit, model=model, **QUICK)
        assert (redrawn.dataset.sizes["observation"], bool(redrawn.reject)) == (60, False)
        result = pc.check_model(fit, observed=new["y"], given=new[["x"]], model=model, **QUICK)
        assert (result.dataset.attrs["method"], bool(result.reject)) == ("out-of-sample", False)
        with pytest.raises(pc.InputError, match="Pass the values"):
            read(fit, observed=new["y"], given="x", model=model)
        model.predict(fit, kind="response", random_seed=1)
        assert read(fit, model=model).data.influences[0].n_parameters > 0

    def test_power_scaling_uses_the_prior_of_the_graph(self, whole, fit, model):
        right = pc.CredalSet.from_power_scaling(whole, powers=[1.2]).expectation()
        stale = with_groups(fit, {"log_prior": groups_of(whole)["log_prior"].drop_attrs() * 2})
        for one in fit, stale:
            found = pc.CredalSet.from_power_scaling(one, model=model, powers=[1.2]).expectation()
            assert_allclose(found["value"], right["value"])
        with pytest.warns(pc.CredalWarning, match="another Intercept"):
            pc.CredalSet.from_power_scaling(stale, powers=[1.2])

    def test_errors_give_bambis_remedy(self, fit):
        with pytest.raises(pc.InputError, match=r'model\.predict\(fit, kind="response"\)'):
            pc.check_model(fit)

    @pytest.mark.parametrize(
        ("formula", "family"),
        [
            (("y ~ x * site + (x | batch)", "sigma ~ x"), "gaussian"),
            (("batch ~ bs(x, df=4) + site",), "categorical"),
            (("high ~ 0 + x + (1 | batch)",), "bernoulli"),
        ],
    )
    def test_the_graph_gets_the_likelihood_that_bambi_computes(self, formula, family):
        data = rows(0).assign(batch=[*"uvw"] * 20, high=lambda d: (d["y"] > 7).astype(int))
        model = bambi.Model(bambi.Formula(*formula), data, family=family)
        if family == "gaussian":
            model.set_alias({"mu": {"Intercept": "a", "x": "b", "1|batch": "u", "sigma": "s"}})
        fit = model.fit(3, 0, chains=1, init="adapt_diag", progressbar=False, random_seed=1)
        ours = ModelAdapter.of(model).compute(groups_of(fit), "log_likelihood", "fit")
        model.compute_log_likelihood(fit)
        (name,) = ours["log_likelihood"]
        assert_allclose(ours["log_likelihood"][name], fit["log_likelihood"][name], atol=1e-9)


def posterior(**variables):
    data = {name: (("chain", "draw", "k")[: v.ndim], v) for name, v in variables.items()}
    n_chains, n_draws = next(iter(variables.values())).shape[:2]
    return xr.Dataset(data, {"chain": range(n_chains), "draw": range(n_draws)})


def as_fit(draws):
    return xr.DataTree.from_dict({"posterior": draws})


@pytest.fixture(scope="module")
def conjugate():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=Y)
    return model, posterior(mu=np.random.default_rng(0).normal(Y.sum() / 7, 7**-0.5, (2, 100)))


class TestPyMC:
    def test_a_stacked_or_lone_posterior_gives_the_same_result(self, conjugate):
        model, draws = conjugate
        stacked = draws.stack(sample=("chain", "draw"))
        clean = read(as_fit(draws), model=model, loo=True)
        bounds = pc.CredalSet.from_power_scaling(as_fit(draws), model=model, powers=[1.2])
        for fit in as_fit(stacked), stacked, draws:
            found = read(fit, model=model, loo=True)
            assert_array_equal(found.data.draws[0], clean.data.draws[0])
            assert_array_equal(found.data.observed[:, 0], Y)
            scaled = pc.CredalSet.from_power_scaling(fit, model=model, powers=[1.2])
            assert_allclose(scaled.expectation()["value"], bounds.expectation()["value"])
        for part in stacked.isel(sample=slice(None, None, -3)), draws.sel(chain=1):
            assert len(read(as_fit(part), model=model, loo=True).data.draws[0]) == part["mu"].size

    @pytest.mark.skipif(pm.__version__.startswith("5."), reason="PyMC 6 brought frozen models")
    def test_a_frozen_model_works(self, conjugate):
        from pymc.model.transform.optimization import freeze_model

        model, draws = conjugate
        plain, frozen = (read(draws, model=m, loo=True) for m in (model, freeze_model(model)))
        assert_array_equal(frozen.data.draws[0], plain.data.draws[0])
        assert_allclose(frozen.data.influences[0].weights, plain.data.influences[0].weights)

    def test_a_reordered_posterior_is_matched_to_the_model_by_label(self):
        with pm.Model(coords={"k": [*"abc"]}) as model:
            pm.Normal("y", pm.Normal("mu", dims="k")[[0, 1, 2] * 2], 1, observed=Y)
        draws = posterior(mu=np.random.default_rng(0).normal([0, 5, 9], 1, (1, 20, 3)))
        draws = draws.assign_coords(k=[*"abc"])
        plain, turned = (read(d, model=model) for d in (draws, draws.isel(k=[2, 0, 1]).transpose()))
        assert_array_equal(turned.data.draws[0], plain.data.draws[0])

    def test_what_is_no_model_is_refused(self, conjugate):
        with pytest.raises(pc.InputError, match=r"model is a str\. Use a pm\.Model or a bambi"):
            read(conjugate[1], model="normal")

    @pytest.mark.parametrize("component", ["prior", "likelihood"])
    def test_power_scaling_names_a_potential_that_it_leaves_out(self, conjugate, component):
        with pm.Model() as model:
            mu = pm.Flat("mu")
            pm.Potential("belief", -(mu**2) / 2)
            pm.Normal("y", mu, 1, observed=Y)
        fit, options = as_fit(conjugate[1]), {"component": component, "powers": [1.1]}
        with pytest.warns(pc.CredalWarning, match="Potential belief was not scaled"):
            pc.CredalSet.from_power_scaling(fit, model=model, **options)
        stored = ModelAdapter.of(model).compute(groups_of(fit), f"log_{component}", "fit")
        with pytest.warns(pc.CredalWarning, match="Potential belief was not scaled"):
            pc.CredalSet.from_power_scaling(with_groups(fit, stored), **options)

    def test_a_stored_prior_that_is_flat_gets_a_warning(self, conjugate):
        fit = with_groups(as_fit(conjugate[1]), {"log_prior": conjugate[1] * 0})
        with pytest.warns(pc.CredalWarning, match="log_prior of mu is flat.*Potential"):
            pc.CredalSet.from_power_scaling(fit)

    @pytest.mark.filterwarnings("ignore:Data in y contains missing")
    def test_imputed_outcomes_are_not_scaled_with_the_prior(self, conjugate):
        complete, draws = conjugate
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu"), 1, observed=np.r_[Y, np.nan, np.nan])
        mu = draws["mu"].to_numpy()
        noise = np.random.default_rng(1).normal(size=(2, 100, 2))
        imputed = posterior(mu=mu, y_unobserved=mu[..., None] + noise)
        options = {"var_names": "mu", "powers": [1.5]}
        right = pc.CredalSet.from_power_scaling(draws, model=complete, **options)
        found = pc.CredalSet.from_power_scaling(imputed, model=model, **options)
        assert_allclose(found.expectation()["value"], right.expectation()["value"])


@pytest.mark.parametrize("spoil", ["sample_posterior_predictive", "by hand"])
def test_a_model_that_lists_its_observed_variable_twice_is_read_once_and_left_alone(spoil):
    """PyMC 5.28 does this to a model whenever it draws a predictive for a whole fit."""
    with pm.Model() as graph:
        pm.Normal("y", pm.Normal("mu", 0, 3), 1, observed=Y)
        options = {"chains": 1, "nuts_sampler": "pymc", "random_seed": 1, "progressbar": False}
        fit = pm.sample(60, tune=60, compute_convergence_checks=False, **options)

    def outcomes():
        options = {"component": "likelihood", "powers": [1, 1.2]}
        scaled = pc.CredalSet.from_power_scaling(fit, model=graph, **options)
        checks = (check(fit, model=graph, **QUICK) for check in (pc.check_nodes, pc.check_model))
        return [scaled.expectation()["upper"].item(), *(one.statistic.item() for one in checks)]

    before = outcomes()
    if spoil == "by hand":
        graph.observed_RVs.append(graph["y"])
    else:
        pm.sample_posterior_predictive(fit, model=graph, progressbar=False)
    listed = list(graph.observed_RVs)
    assert outcomes() == before
    assert graph.observed_RVs == listed
