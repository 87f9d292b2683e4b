"""True models whose fits are easily misread pass, and false ones of the same kind do not."""

from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence import awkward, posteriors
from benchmarks.evidence.awkward import as_fit
from benchmarks.evidence.posteriors import with_intercept

QUICK = {"n_resamples": 199, "random_seed": 1}
CHECKS = pytest.mark.parametrize("check", [pc.check_model, pc.check_nodes])
X, W, NOISE = np.random.default_rng(5).normal(size=(3, 150))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def run(call, check=pc.check_model, **more):
    return check(call.fit, **call.options | more, **QUICK)


def assert_passes(result):
    assert result.conclusive & ~result.reject, result


@pytest.mark.parametrize(
    "simulate",
    [
        partial(awkward.rounded, 1, 600),
        awkward.masked,
        awkward.angles,
        awkward.yes_or_no,
        awkward.truncated_response,
    ],
)
def test_a_true_model_passes(simulate, rng):
    assert_passes(run(simulate(rng)))


@CHECKS
def test_rounded_data_meet_rounded_draws(check, rng):
    assert_passes(result := run(awkward.rounded_graph(rng), check))
    assert '"y" is rounded to steps of 1' in repr(result)


@CHECKS
def test_a_row_counts_as_often_as_its_frequency_weight(check, rng):
    assert_passes(result := run(awkward.frequency_weights(rng), check))
    assert result.dataset["n_points"].sel(source="data") == 400


@CHECKS
def test_other_weights_are_refused(check, rng):
    data = pd.DataFrame({"x": X, "y": NOISE, "w": np.exp(W)})
    draws = dict(zip(("Intercept", "x", "sigma"), rng.uniform(0.1, 1, (3, 250)), strict=True))
    with pytest.raises(pc.InputError, match="not whole numbers"):
        run(awkward.by_bambi("weighted(y, w) ~ x", data, "gaussian", **draws), check)


def weighted_by_hand(y, weights):
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("a", 0, 5),
            dist=lambda a, size: pm.Normal.dist(a, size=size),
            logp=lambda y, a: weights * pm.logp(pm.Normal.dist(a), y),
            observed=y,
        )
    return model


@CHECKS
def test_a_custom_density_may_mask_rows_but_not_weigh_them(check, rng):
    kept = np.arange(150) < 120
    y = np.where(kept, NOISE, -99)
    fit = as_fit(a=rng.normal(y[kept].mean(), 120**-0.5, 250))
    assert_passes(result := check(fit, model=weighted_by_hand(y, 1.0 * kept), **QUICK))
    assert "30 " in repr(result)
    with pytest.raises(pc.InputError, match="weights the log density"):
        check(fit, model=weighted_by_hand(y, 1.0 + kept))


def test_an_observed_covariate_is_not_taken_for_a_missed_one(rng):
    dataset = run(awkward.observed_covariate(rng)).dataset
    assert dataset["view_p_value"].sel(view="trend by x") > 0.5


def test_masked_rows_are_counted(rng):
    assert run(awkward.masked(rng)).dataset.attrs["n_omitted"] == 30


@CHECKS
def test_a_trend_in_angles_keeps_its_sign_across_the_cut(check, rng):
    with pm.Model() as model:
        pm.VonMises("y", pm.Normal("mu", 3, 1), 5, observed=rng.vonmises(3.1 + 0.25 * X, 8))
    result = check(as_fit(mu=rng.normal(3.1, 0.03, 250)), model=model, given={"x": X}, **QUICK)
    assert result.dataset["finding"][0].item().endswith("trend by x")
    assert result.dataset["finding_direction"][0] == 1


def test_bambis_labels_need_the_model_that_coded_them(rng):
    call = awkward.yes_or_no(rng)
    draws = xr.Dataset({"y": (("chain", "draw", "__obs__"), rng.integers(2, size=(1, 250, 200)))})
    call.fit["posterior_predictive"] = draws
    with pytest.raises(pc.InputError, match="which of them Bambi drew as 1"):
        pc.check_model(call.fit, observed=call.options["observed"])


def test_an_observed_covariate_that_the_model_misses_is_still_found(rng):
    y = X + 0.6 * X**2 + NOISE
    beta, sigma = posteriors.linear_posterior(with_intercept(X), y, rng)
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * pm.Normal("x", observed=X)
        pm.Normal("y", line, pm.HalfNormal("s", 10), observed=y)
    fit = as_fit(a=beta[:, 0], b=beta[:, 1], s=sigma[:, 0])
    result = pc.check_model(fit, model=model, var_names="y", given={"x": X}, **QUICK)
    assert result.dataset["likely_fault"].item().startswith("bend")


def test_stans_generated_quantities_and_data_are_sorted_out(rng):
    fit = posteriors.linear(with_intercept(X), X + 0.6 * X**2 + NOISE, rng, 300)
    arrays = {"theta": fit.posterior, "y_rep": fit.draws, "log_lik": fit.log_likelihood}
    posterior = {k: (("chain", "draw", f"{k}_dim_0"), v[None]) for k, v in arrays.items()}
    data = {"y": ("y_dim_0", fit.observed), "x": ("x_dim_0", X), "N": ("N_dim_0", [150])}
    stan = {"inference_library": "cmdstanpy"}
    groups = {"posterior": xr.Dataset(posterior, attrs=stan), "observed_data": xr.Dataset(data)}
    dataset = pc.check_model(xr.DataTree.from_dict(groups), given="x", **QUICK).dataset
    assert (dataset.attrs["method"], dataset.attrs["outcomes"]) == ("leave-one-out", "y")
    assert dataset["reject"]


def test_two_series_with_the_same_labels_in_two_orders_are_refused(rng):
    x, w = (pd.Series(values, [f"p{i}" for i in range(150)]) for values in (X, W))
    fit = posteriors.linear(with_intercept(X), X + NOISE, rng, 100).tree()
    with pytest.raises(pc.InputError, match="same labels in different orders"):
        pc.check_model(fit, given={"x": x, "w": w[::-1]})


def test_stans_csv_files_and_minibatches_get_a_way_out(tmp_path, rng):
    (tmp_path / "output.csv").write_text("lp__,a\n0,1\n")
    with pytest.raises(pc.InputError, match="from_cmdstanpy"):
        pc.check_model(tmp_path / "output.csv")
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a"), observed=pm.Minibatch(X, batch_size=9), total_size=150)
    with pytest.raises(pc.InputError, match="minibatches"):
        pc.check_model(as_fit(a=rng.normal(size=250)), model=model)


def test_labels_that_repeat_and_discrete_parameters_are_no_sign_of_another_model(rng):
    with pm.Model(coords={"g": list("aabbcc")}) as model:
        z = pm.Bernoulli("z", 0.5, dims="g")
        pm.Normal("y", 0.01 * z[np.arange(150) % 6], observed=NOISE)
    draws = rng.integers(2, size=(1, 250, 6))
    groups = {
        "posterior": xr.Dataset({"z": (("chain", "draw", "g"), draws)}, {"g": list("aabbcc")}),
        # A Gibbs step changes z after NUTS has recorded this.
        "sample_stats": xr.Dataset({"lp": (("chain", "draw"), rng.normal(size=(1, 250)))}),
    }
    assert_passes(pc.check_nodes(xr.DataTree.from_dict(groups), model=model, **QUICK))


def test_the_data_bound_the_variance_of_an_overfitted_binary_model(monkeypatch):
    from pymc_credal.backend.models import evidence

    call = awkward.all_given("logistic", 150, 20, np.random.default_rng(0))

    def typical_evidence():
        dataset = run(call).dataset
        return dataset["view_statistic"][dataset["view_aspect"] == "interaction"].mean()

    bounded = typical_evidence()
    monkeypatch.setattr(evidence, "_excess_variance", lambda *_: 1.0)
    assert bounded < typical_evidence() - 0.05
