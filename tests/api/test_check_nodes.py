"""`check_nodes` on multilevel models, with exact posterior draws in place of a sampler's."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence import posteriors
from benchmarks.evidence.nodes import as_fit
from pymc_credal import progress

QUICK = {"n_resamples": 199, "random_seed": 1}
RNG = np.random.default_rng(0)
COUNTIES = [f"county {letter}{digit}" for letter in "ABCDE" for digit in range(8)]
GROUPS = np.repeat(np.arange(40), 5)
X, NOISE = RNG.normal(size=(2, 200))
U, W = RNG.normal(size=(2, 40))


def intercepts(y, centred=True, scale=10):
    design, rng = posteriors.with_intercept(X), np.random.default_rng(1)
    theta, sigma, tau = (
        draws[:60] for draws in posteriors.mixed_posterior(design, [np.eye(40)[GROUPS]], y, rng)
    )
    with pm.Model(coords={"county": COUNTIES}) as model:
        beta, sd = pm.Normal("beta", 0, scale, shape=2), pm.HalfNormal("tau", 10)
        u = pm.Normal("u", 0, sd, dims="county") if centred else sd * pm.Normal("u", dims="county")
        mean = beta[0] + beta[1] * pm.Data("x", X) + u[GROUPS]
        pm.Normal("y", mean, pm.HalfNormal("sigma", 10), observed=y)
    effects = theta[:, 2:] if centred else theta[:, 2:] / tau
    fit = as_fit(beta=theta[:, :2], u=effects, tau=tau[:, 0], sigma=sigma[:, 0])
    return fit.rename(u_dim_0="county").assign_coords(county=COUNTIES), model


def check(fit, model, **options):
    return pc.check_nodes(fit, model=model, **QUICK | options)


@pytest.fixture(scope="module")
def true():
    return intercepts(4 + X + U[GROUPS] + NOISE)


@pytest.fixture(scope="module")
def odd():
    return check(*intercepts(X + np.r_[9, U[1:]][GROUPS] + NOISE))


def test_a_true_model_passes_in_context_and_nothing_of_the_users_changes(true):
    fit, model = true
    before, names = fit.copy(deep=True), list(model.named_vars)
    generator = model["y"].owner.inputs[0]
    state = generator.get_value(borrow=True).bit_generator.state
    with model:
        result = pc.check_nodes(fit, given="x", **QUICK)
    table = pc.summary(result, kind="node")
    assert table["role"].to_dict() == {
        **dict.fromkeys(["beta", "tau", "sigma"], "prior"),
        "u": "effects",
        "y": "observed",
    }
    assert not result.reject
    assert table["p_value"].min() == result.p_value
    assert "Checked along x and county" in repr(result)
    assert result.dataset.identical(check(fit, model, given="x").dataset)
    assert fit.identical(before)
    assert list(model.named_vars) == names
    assert generator.get_value(borrow=True).bit_generator.state == state


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize(
    "w", [W[GROUPS], pd.Series(W, pd.Index(COUNTIES, name="county")).iloc[::-1]], ids=len
)
def test_a_covariate_of_the_groups_is_named_at_their_node_and_only_there(centred, w):
    result = check(*intercepts(X + (U + 1.5 * W)[GROUPS] + NOISE, centred), given={"w": w})
    assert result.dataset["finding"].values.tolist() == ["u: trend by w"]
    assert result.dataset["finding_direction"] == 1


def test_groups_come_from_the_graph_unasked():
    result = check(*intercepts(X + (U[GROUPS] * X) + W[GROUPS] + NOISE), given="x")
    assert result.dataset["likely_fault"] == "y: interaction by x and county"


def test_an_odd_group_is_named_in_the_verdict_and_in_the_plot(odd):
    assert "u[county A0] is" in repr(odd)
    assert "Nodes at fault: u (p" in repr(odd)
    axes = pc.plot_nodes(odd).viz["plot"].sel(panel="u (scores)").item()
    assert axes.texts[0].get_text() == "county A0"


def test_a_node_check_is_saved_and_reported_like_any_other(odd, tmp_path):
    odd.to_netcdf(tmp_path / "nodes.nc")
    again = pc.load_result(tmp_path / "nodes.nc")
    assert repr(again) == repr(odd)
    assert pc.summary(again).loc["node check", "reject"]
    page = pc.report(again, tmp_path / "nodes.html").read_text("utf-8")
    assert page.index("county A0") < page.index("<img")
    with pytest.raises(pc.InputError, match="Use plot_nodes"):
        pc.plot_credal(again)


def test_several_priors_stand_if_one_does_and_those_in_conflict_are_named(true):
    fit, vague = true
    models = {"tight": intercepts(vague.rvs_to_values[vague["y"]].data, scale=0.5)[1]}
    result = check({"tight": fit, "vague": fit}, models | {"vague": vague})
    assert result.p_value == check(fit, vague).p_value > 0.05
    assert "In tight, the data conflict with the prior of beta." in repr(result)
    with pytest.raises(pc.InputError, match="observe different data"):
        check({"tight": fit, "other": fit}, models | {"other": intercepts(NOISE)[1]})


def test_nested_and_crossed_groups_each_get_their_covariates():
    rng = np.random.default_rng(0)
    school, pupil_of, item_of = np.arange(90) // 3, np.arange(900) // 10, np.arange(900) % 25
    funding, length = rng.normal(size=30), rng.normal(size=25)

    def named(of_schools, of_items):
        a = rng.normal(1.2 * of_schools * funding, 1 - of_schools / 2)
        b, c = rng.normal(a[school]), rng.normal(of_items * length, 1 - of_items / 2)
        with pm.Model() as model:
            pupils = pm.Normal("pupils", pm.Normal("schools", shape=30)[school], shape=90)
            mean = pupils[pupil_of] + pm.Normal("items", shape=25)[item_of]
            pm.Normal("y", mean, observed=rng.normal(b[pupil_of] + c[item_of]))
        # A draw from the joint distribution is a posterior draw for its own data.
        draws = {"schools": a, "pupils": b, "items": c}
        fit = as_fit(**{name: rng.normal(v, 0.01, (20, len(v))) for name, v in draws.items()})
        given = {"funding": funding[school][pupil_of], "length": length[item_of]}
        return check(fit, model, given=given).dataset["likely_fault"].item()

    assert named(0, 0) == ""
    assert named(1, 0) == "schools: trend by funding"
    assert named(0, 1) == "items: trend by length"


def test_a_node_without_a_known_law_is_skipped_with_its_reason():
    with pm.Model() as model:
        flat, soft = pm.Flat("flat"), pm.Normal("soft", pm.Normal("above"))
        ordered = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", shape=2, transform=ordered, initval=[0, 1])
        pm.Potential("pull", -pt.square(soft - 9))
        pm.Normal("y", flat + 0 * (soft + cuts[0]), observed=NOISE)
    values = {"flat": 0.0, "soft": 9.0, "above": 5.0, "cuts": [-9.0, 9.0]}
    fit = as_fit(**{name: np.array([value] * 20) for name, value in values.items()})
    result = check(fit, model)
    reasons = result.dataset["node_skipped"].to_series()
    for name, word in {
        "flat": "improper",
        "soft": "pull",
        "above": "pull",
        "cuts": "order",
    }.items():
        assert word in reasons[name]
        assert np.isnan(result.dataset["node_p_value"].sel(node=name))
    assert not result.reject
    assert "Skipped" in repr(result)
    with pytest.raises(pc.InputError, match=r"No node .* can be checked"):
        check(fit, model, var_names="flat")


def with_data(fit, y):
    return xr.DataTree.from_dict({"posterior": fit, "observed_data": xr.Dataset({"y": ("n", y)})})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda fit: fit.drop_vars("tau"), "tau"),
        (lambda fit: fit.assign(gamma=fit["tau"]), "gamma, which model lacks"),
        (lambda fit: fit.isel(beta_dim_0=[0]), "has the shape"),
        (lambda fit: fit.assign_coords(county=[f"{c}." for c in COUNTIES]), "has the labels"),
        (lambda fit: fit.assign(tau=fit["tau"] * np.nan), "not all finite"),
        (lambda fit: fit.isel(draw=slice(5)), "Draw more"),
        (lambda fit: with_data(fit, NOISE), "data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fit_of_another_model_is_refused(true, spoil, message):
    with pytest.raises(pc.InputError, match=message):
        check(spoil(true[0]), true[1])


def test_the_samplers_log_density_tells_one_prior_from_another(load_fit):
    stored = load_fit("newcomb_normal")
    fit = {group: xr.Dataset(stored[group].data_vars) for group in ("posterior", "observed_data")}
    mu, sigma = fit["posterior"]["mu"], fit["posterior"]["sigma"]
    misfit = np.square(fit["observed_data"]["passage"] - mu).sum("obs") / sigma**2
    # Up to a constant. NUTS samples log(sigma), which takes one from the 66 of the likelihood.
    lp = -65 * np.log(sigma) - (misfit + ((mu - 25) ** 2 + sigma**2) / 20**2) / 2
    fit = xr.DataTree.from_dict(fit | {"sample_stats": xr.Dataset({"lp": lp})})

    def newcomb(scale):
        with pm.Model(coords={"obs": fit["observed_data"]["obs"].values}) as model:
            mu, sigma = pm.Normal("mu", 25, scale), pm.HalfNormal("sigma", 20)
            pm.Normal("passage", mu, sigma, observed=fit["observed_data"]["passage"], dims="obs")
        return model

    assert "Heavy tails" in repr(check(fit, newcomb(20)))
    with pytest.raises(pc.InputError, match="log density"):
        check(fit, newcomb(1))


@pytest.mark.parametrize("progressbar", [True, False])
def test_long_work_shows_a_bar_unless_declined(true, progressbar, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    check(*true, progressbar=progressbar)
    assert ("Checking nodes" in capsys.readouterr().err) == progressbar


def test_a_model_is_needed(true):
    with pytest.raises(pc.InputError, match="model is missing"):
        pc.check_nodes(true[0])


def test_memory_does_not_grow_with_the_draws():
    y = np.random.default_rng(0).normal(size=5_000)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m"), observed=y)

    def peak(n_draws):
        tracemalloc.start()
        check(as_fit(m=np.zeros(n_draws)), model, n_resamples=n_draws)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(250) < 1.5 * peak(100)


def test_the_model_check_points_here_for_multilevel_fits_only(fit_path):
    with warnings.catch_warnings(action="ignore", category=pc.CredalWarning):
        pointed = {
            name: "looks like a multilevel" in repr(pc.check_model(fit_path(name), **QUICK))
            for name in ("oxboys_intercepts", "sleepstudy_bambi", "odd_imputed", "quine_negbin")
        }
    assert list(pointed.values()) == [True, True, False, False]
