"""`check_model` on stored fits, on simulated draws, and on a model sampled here."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_credal as pc

QUICK = {"n_resamples": 199, "random_seed": 1}
SEEDS = [1, 2, 3]
POISSONS = ["quine_poisson_wide", "quine_poisson_tight"]


@pytest.fixture
def check(load_fit):
    return lambda names, **options: pc.check_model({n: load_fit(n) for n in names}, **options)


@pytest.fixture(scope="module")
def penguins(fit_path):
    frame = pd.read_csv(fit_path("penguins_heldout.csv"), index_col="obs")
    return {"group": "predictions", "observed": frame["body_mass_g"], "given": frame["species"]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("names", [["newcomb_normal"], ["mcycle_linear"], POISSONS], ids="+".join)
def test_bad_models_are_clearly_rejected(check, names, seed):
    assert check(names, random_seed=seed).p_value <= 0.01


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("newcomb_student", None),
        ("mcycle_spline_hetero", "times"),
        ("quine_negbin", None),
        ("birthwt_logistic", None),
    ],
)
def test_good_models_pass(check, name, given, seed):
    assert check([name], given=given, random_seed=seed).p_value > 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_held_out_penguins_need_their_species(check, penguins, seed):
    without, with_species = (
        check([name], **penguins, random_seed=seed)
        .dataset["view_p_value"]
        .sel(view="mean by species")
        for name in ("penguins_flipper", "penguins_flipper_species")
    )
    assert without <= 0.05 < with_species


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "names", [["newcomb_normal", "newcomb_student"], [*POISSONS, "quine_negbin"]], ids="+".join
)
def test_a_set_with_a_good_model_passes_with_most_weight_on_it(check, names, seed):
    result = check(names, random_seed=seed)
    assert result.p_value > 0.05
    assert result.weights.sel(vertex=names[-1]) > 0.5


@pytest.mark.parametrize(
    "name", ["odd_nutpie", "pymc5_newcomb_normal", *POISSONS, "odd_mvnormal", "sleepstudy_bambi"]
)
def test_the_default_call_rejects(fit_path, name):
    assert pc.check_model(fit_path(name), random_seed=1).reject


@pytest.mark.parametrize(
    "name", ["pymc5_quine_negbin", "mcycle_spline_hetero", "penguins_flipper_species"]
)
def test_the_default_call_does_not_reject(fit_path, name):
    result = pc.check_model(fit_path(name), random_seed=1)
    assert not result.reject
    assert result.conclusive
    assert result.dataset.attrs["method"] == "leave-one-out"


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("penguins_flipper", 228),
        ("odd_imputed", 116),
        ("odd_two_observed", 50),
        ("odd_unnamed_dims", 180),
    ],
)
def test_the_default_call_checks_every_observation_of_a_borderline_fit(fit_path, name, count):
    assert pc.check_model(fit_path(name), **QUICK).dataset.sizes["observation"] == count


def test_one_line_for_all_subjects_is_rejected_given_the_subject(check):
    result = check(["odd_unnamed_dims"], given="y_dim_1", **QUICK)
    assert result.reject
    assert result.dataset["view_p_value"].sel(view="mean by y_dim_1") <= 0.05


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "given", "fault"),
    [
        ("oxboys_intercepts", ["age", "subject"], "interaction by age and subject"),
        ("whiteside_additive", ["Insul", "Temp"], "interaction by Temp and Insul"),
        ("quine_poisson_wide", None, "dispersion"),
        ("huron_ar2", "year", ""),
        ("gbsg_lognormal", None, ""),
    ],
)
def test_structured_models_get_their_verdict(check, name, given, fault, seed):
    result = check([name], given=given, random_seed=seed)
    assert result.dataset["likely_fault"] == fault
    assert ("\n  1. " in str(result)) == bool(fault) == result.reject


def test_a_models_own_p_value_is_the_one_that_it_gets_alone(check):
    names = [*POISSONS, "quine_negbin"]
    together = check(names, **QUICK).dataset["vertex_p_value"].values
    assert together.tolist() == [check([name], **QUICK).p_value for name in names]


def test_far_models_change_nothing():
    rng = np.random.default_rng(0)
    y, near = rng.gamma(9, 1 / 3, 60) - 3, rng.normal(size=(200, 60))
    models = [near, *(rng.normal(10 * shift, 1, (200, 60)) for shift in range(1, 41))]
    alone, crowded = (pc.check_model(some, observed=y, **QUICK) for some in (near, models))
    assert crowded.p_value == alone.p_value
    assert crowded.weights[0] == 1


def test_leave_one_out_tells_a_bad_model_from_a_good_one(check):
    assert check(["mcycle_linear"], loo=True, **QUICK).reject
    with pytest.warns(pc.CredalWarning, match="Pareto k .* for 1 of 66"):
        good = check(["newcomb_student"], loo=True, **QUICK)
    assert not good.reject
    assert good.dataset["pareto_k"].sizes == {"vertex": 1, "observation": 66}


def test_the_recorded_seed_repeats_a_check_and_the_fit_is_unchanged(load_fit):
    fits = {name: load_fit(name) for name in ("newcomb_normal", "newcomb_student")}
    first = pc.check_model(fits, n_resamples=99).dataset
    again = pc.check_model(fits, n_resamples=99, random_seed=first.attrs["random_seed"])
    xr.testing.assert_identical(again.dataset, first)
    for name, fit in fits.items():
        xr.testing.assert_identical(fit, load_fit(name))


def test_whole_draws_bound_p_and_the_result_says_so():
    draws = np.random.default_rng(0).normal(size=(51, 40))
    options = {"observed": draws[0] + 5, "group": "predictions", "random_seed": 1}
    result = pc.check_model(draws[1:], **options)
    assert result.p_value == result.dataset["min_p_value"] == 1 / 51
    assert "cannot be below 0.02" in result.dataset.attrs["method_notes"]
    with pytest.warns(pc.CredalWarning, match="could not have rejected"):
        assert not pc.check_model(draws[1:], alpha=0.01, **options).reject


def test_a_covariate_reveals_what_the_margin_hides():
    rng = np.random.default_rng(0)
    x, draws = rng.permutation(np.linspace(-1, 1, 100)), rng.normal(size=(200, 100))
    y = np.sort(rng.normal(size=100))[x.argsort().argsort()]
    assert not pc.check_model(draws, observed=y, **QUICK).reject
    result = pc.check_model(draws, observed=y, given={"x": x}, **QUICK)
    assert result.dataset["view_p_value"].sel(view="trend by x") <= 0.01


@pytest.mark.parametrize("n_models", [3, 6, 40])
def test_any_number_of_models_passes_its_own_mixture_and_rejects_other_data(n_models):
    rng = np.random.default_rng(0)
    models = [rng.normal(5 * index, 1, (60, 80)) for index in range(n_models)]
    mixed = rng.normal(np.tile([0, 5 * (n_models - 1)], 40))
    result = pc.check_model(models, observed=mixed, **QUICK)
    assert result.p_value > 0.01
    assert pc.check_model(models, observed=rng.normal(10, 1, 80), **QUICK).p_value > 0.01
    assert pc.check_model(models, observed=mixed - 8, **QUICK).reject
    halves = [part.sum() for part in np.array_split(result.weights.values, 2)]
    np.testing.assert_allclose(halves, 0.5, atol=0.1)


def test_a_vector_outcome_with_right_margins_and_wrong_dependence_is_rejected():
    draws = np.random.default_rng(0).normal(size=(201, 80, 2))
    tied = draws[0] @ np.linalg.cholesky([[1, 0.9], [0.9, 1]]).T
    assert not pc.check_model(draws[1:], observed=draws[0], **QUICK).reject
    result = pc.check_model(draws[1:], observed=tied, **QUICK)
    assert result.dataset["view_p_value"].sel(view="dependence") <= 0.01


@pytest.mark.filterwarnings("ignore:Pareto k")  # rough, from so few draws
def test_a_real_model_is_sampled_and_checked():
    pm = pytest.importorskip("pymc")
    y = np.random.default_rng(0).normal(2, 1, 80)
    sampling = {"draws": 150, "tune": 150, "chains": 2, "cores": 1, "random_seed": 1}
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=y)
        fit = pm.sample(**sampling, progressbar=False, compute_convergence_checks=False)
    with pytest.raises(pc.InputError, match="sample_posterior_predictive"):
        pc.check_model(fit)
    assert not pc.check_model(fit, model=model, **QUICK).reject
    assert not pc.check_model(fit, model=model, loo=True, **QUICK).reject
    assert not hasattr(fit, "posterior_predictive")
    assert not hasattr(fit, "log_likelihood")
    pm.sample_posterior_predictive(
        fit, model, extend_inferencedata=True, random_seed=1, progressbar=False
    )
    assert not pc.check_model(fit, **QUICK).reject
    assert pc.check_model(fit, observed=2 * y, **QUICK).reject


def test_groups_come_in_the_order_that_the_tests_of_samples_give_them():
    draws, site = np.random.default_rng(0).normal(size=(201, 30)), ["s10", "s2", "s1"] * 10
    result = pc.check_model(draws[1:], observed=draws[0], by={"site": site}, random_seed=1)
    assert result.dataset["site"].values.tolist() == ["s1", "s2", "s10"]
    assert result.sel("s10").dataset["observation"].values.tolist() == list(range(0, 30, 3))
