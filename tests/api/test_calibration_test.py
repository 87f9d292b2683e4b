"""`calibration_test`, for classes and for numbers."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import ndtri, softmax

import pymc_credal as pc
from pymc_credal import limits

QUICK = {"n_resamples": 199, "random_seed": 1}
LEVELS = np.array([0.1, 0.5, 0.9])
both_nulls = pytest.mark.parametrize("weights", ["constant", "adaptive"])


def draw_labels(chances, seed=1):
    return np.random.default_rng(seed).multinomial(1, chances).argmax(axis=1)


@pytest.fixture
def logits():
    """(case, member, class), for members that have nothing in common."""
    return np.random.default_rng(0).normal(0, 1.5, (1000, 3, 3))


def test_the_constant_test_returns_the_mixture_that_made_the_labels(logits):
    chances, true = softmax(2 * logits, axis=2), np.array([0.7, 0, 0.3])
    result = pc.calibration_test(chances, draw_labels(true @ chances), **QUICK)
    assert not result.reject
    np.testing.assert_allclose(result.weights, true, atol=0.08)
    assert "some fixed mixture" in str(result)


def test_members_calibrated_on_different_features_pass_the_constant_test_only():
    features = np.random.default_rng(0).integers(2, size=(2, 3000))
    labels = np.random.default_rng(1).random(3000) < 0.05 + 0.45 * features.sum(axis=0)
    members = {
        name: np.c_[0.725 - 0.45 * f, 0.275 + 0.45 * f]
        for name, f in zip("ab", features, strict=True)
    }
    assert not pc.calibration_test(members, labels, **QUICK).reject
    assert pc.calibration_test(members, labels, weights="adaptive", **QUICK).reject


def test_labels_from_each_cases_boldest_member_pass_the_adaptive_test_only():
    # Between the timid even mixture and the bold members, some mixtures are nearly calibrated.
    chances = softmax(np.random.default_rng(0).normal(0, 1.5, (5000, 3, 3)), axis=2)
    labels = draw_labels(chances[np.arange(5000), chances.max(axis=2).argmax(axis=1)])
    assert not pc.calibration_test(chances, labels, weights="adaptive", **QUICK).reject
    assert pc.calibration_test(chances, labels, **QUICK).reject


@both_nulls
def test_an_overstated_class_is_found_and_named(logits, weights):
    labels = np.array(["ant", "bee", "cat"])[draw_labels(softmax(logits[:, 0], axis=1))]
    chances = softmax(logits[:, :1] + 0.2 * logits + [0, 1.5, 0], axis=2)
    result = pc.calibration_test(chances, labels, weights=weights, **QUICK)
    assert 0 < result.p_value <= 0.005
    assert result.dataset["view_p_value"].sel(view="class") <= 0.05
    assert result.dataset["finding"][0] == "overstates class bee"


@both_nulls
def test_subgroups_reveal_errors_that_cancel_overall(weights):
    site = np.repeat(["north", "south"], 300)
    labels = np.random.default_rng(0).random(600) < np.where(site == "north", 0.3, 0.7)
    chances = np.full((600, 1, 2), 0.5)
    assert not pc.calibration_test(chances, labels, weights=weights, **QUICK).reject
    result = pc.calibration_test(chances, labels, weights=weights, given={"site": site}, **QUICK)
    assert result.dataset["view_p_value"].sel(view="class by site") <= 0.01


@both_nulls
def test_every_form_of_an_ensemble_gives_one_result_and_is_left_unchanged(logits, weights):
    chances = softmax(logits[:150], axis=2)
    labels, before = draw_labels(chances.mean(axis=1)), chances.copy()
    named = xr.DataArray(chances, dims=("case", "member", "class")).transpose("class", "case", ...)
    forms = [
        (list(chances.swapaxes(0, 1)), labels),
        (named, labels),
        (chances, np.array(list("abc"))[labels]),
    ]
    first = pc.calibration_test(chances, labels, weights=weights, n_resamples=99)
    seed = first.dataset.attrs["random_seed"]
    for form in forms:
        again = pc.calibration_test(*form, weights=weights, n_resamples=99, random_seed=seed)
        assert float(again.statistic) == pytest.approx(float(first.statistic))
        assert float(again.p_value) == pytest.approx(float(first.p_value))
    np.testing.assert_array_equal(chances, before)


@both_nulls
@pytest.mark.parametrize("dtype", [float, np.float32, np.float16])
def test_certain_and_right_passes_even_if_a_class_never_occurs(weights, dtype):
    labels = np.arange(60) % 2
    chances = np.eye(3, dtype=dtype)[labels][:, None]
    assert pc.calibration_test(chances, labels, weights=weights, **QUICK).p_value > 0.99


@both_nulls
def test_certain_and_wrong_is_rejected_with_p_above_zero(weights):
    labels = np.arange(2000) % 2
    with pytest.warns(pc.CredalWarning, match="chance of exactly 0"):
        result = pc.calibration_test(
            np.eye(2)[1 - labels][:, None], labels, weights=weights, **QUICK
        )
    assert 0 < result.p_value <= 0.005


@both_nulls
@pytest.mark.parametrize(("n_cases", "n_members"), [(5, 2), (200, 40)])
def test_five_cases_or_forty_members_work(weights, n_cases, n_members):
    chances = np.random.default_rng(0).dirichlet(np.ones(3), (n_cases, n_members))
    labels = draw_labels(chances[:, -1])
    result = pc.calibration_test(chances, labels, weights=weights, n_resamples=39, random_seed=1)
    assert not result.reject
    assert float(result.weights.sum()) == pytest.approx(1)


@both_nulls
def test_regression_passes_a_set_that_holds_the_truth_and_rejects_a_narrow_one(weights):
    rng = np.random.default_rng(0)
    mean = rng.normal(0, 2, 200)
    members = {sd: rng.normal(mean, sd, (100, 200)) for sd in (0.3, 0.5, 1)}
    y = rng.normal(mean)
    good = pc.calibration_test(members, y, weights=weights, **QUICK)
    assert not good.reject
    assert good.weights.idxmax() == "1"
    del members[1]
    assert pc.calibration_test(members, y, weights=weights, **QUICK).p_value <= 0.01


@both_nulls
def test_bad_predictions_and_labels_get_errors_that_name_the_cause(logits, weights):
    chances = softmax(logits, axis=2)
    labels = draw_labels(chances[:, 0])
    for predictions, truth, cause in [
        (logits, labels, "logits"),
        (chances * 0.8, labels, "sum to 1"),
        (chances, np.r_[7, labels[1:]], "classes"),
        (chances, labels[1:], "999"),
        (chances[:3], labels[:3], "at least 5"),
    ]:
        with pytest.raises(pc.InputError, match=cause):
            pc.calibration_test(predictions, truth, weights=weights)


def test_the_even_mixture_is_tested_and_scored_as_if_it_were_passed_alone(logits):
    from sklearn import metrics

    chances = softmax(logits, axis=2)
    labels, even = draw_labels(softmax(4 * np.log(chances.mean(axis=1)), axis=1)), chances.mean(1)
    found = pc.calibration_test(chances, labels, weights="adaptive", **QUICK).dataset
    assert found["even_p_value"] == pc.calibration_test(even, labels, **QUICK).p_value
    scores = found.sel(mixture="even")
    assert float(scores["log_loss"]) == pytest.approx(metrics.log_loss(labels, even))
    brier = np.square(even - np.eye(3)[labels]).sum(axis=1).mean()
    assert float(scores["brier_score"]) == pytest.approx(brier)
    assert scores["accuracy"] == np.mean(even.argmax(axis=1) == labels)
    assert found["even_finding"] == "too timid"
    assert f"right in {float(scores['accuracy']):.1%}" in found["even_finding_text"].item()


def test_the_sets_are_tested_even_if_replicates_would_not_fit_in_memory(monkeypatch):
    def refuse(n_bytes, what, remedy):
        if what.startswith("Testing"):
            raise pc.InputError(f"{what} would need too much memory.")

    monkeypatch.setattr(limits, "check_memory", refuse)
    chances = np.random.default_rng(0).dirichlet(np.ones(30), (20, 2))
    arguments = {"labels": draw_labels(chances[:, 0]), "classes": range(30), "random_seed": 1}
    assert not pc.calibration_test(chances, weights="adaptive", **arguments).reject
    with pytest.raises(pc.InputError, match="memory"):
        pc.calibration_test(chances, **arguments)


def test_a_pass_by_sets_that_hold_everything_says_so():
    corners, labels = np.tile(np.eye(3), (60, 1, 1)), np.arange(60) % 3
    result = pc.calibration_test(corners, labels, weights="adaptive", **QUICK)
    assert result.dataset["set_width"] == 1
    assert "too wide" in str(result)
    narrow = pc.calibration_test(0.1 * corners + 0.3, labels, weights="adaptive", **QUICK)
    assert float(narrow.dataset["set_width"]) == pytest.approx(0.1)
    assert "too wide" not in str(narrow)


@both_nulls
def test_the_widening_is_the_tolerance_at_which_the_verdict_turns(weights):
    # The kinder member gives 0.9 to what happens 72 times in 100, so it must give up a fifth.
    members, labels = np.tile([0.9, 0.95], (4000, 1))[..., None], np.arange(4000) % 100 < 72
    test = partial(pc.calibration_test, members, labels, weights=weights, **QUICK)
    widening = float(test().dataset["widening"])
    assert 0.15 < widening < 0.2
    assert test(tolerance=widening - 1e-4).reject
    assert not test(tolerance=widening + 1e-4).reject


@both_nulls
def test_draws_that_miss_a_share_of_outliers_pass_with_that_tolerance(weights):
    rng = np.random.default_rng(0)
    draws, y = rng.normal(size=(600, 1, 50)), rng.normal(size=600) + 9 * (np.arange(600) < 180)
    result = pc.calibration_test(draws, y, weights=weights, tolerance=0.3, **QUICK)
    assert not result.reject
    assert 0.15 < result.dataset["widening"] < 0.3
    assert "widened by a share 0.3" in str(result)


@both_nulls
@pytest.mark.parametrize("kind", ["classification", "regression", "quantile"])
def test_copies_of_a_case_count_once_when_their_unit_is_given(weights, kind):
    rng = np.random.default_rng(0)
    unit, y = np.repeat(np.arange(30), 20), rng.normal(size=30)
    forecasts, labels, options = {
        "classification": (np.full((30, 1, 2), 0.5), np.arange(30) < 19, {}),
        "regression": (rng.normal(size=(30, 1, 40)), y, {}),
        "quantile": (np.tile(ndtri(LEVELS), (30, 1, 1)), y, {"levels": LEVELS}),
    }[kind]
    test = partial(pc.calibration_test, forecasts[unit], weights=weights, **options, **QUICK)
    with warnings.catch_warnings(action="ignore", category=pc.CredalWarning):
        assert test(labels[unit], independent=True).reject
    assert kind == "classification" or not test(labels[unit]).reject  # its labels are sorted
    assert not test(labels[unit], unit=unit).reject
    assert test(unit < 29 if kind == "classification" else y[unit] + 3, unit=unit).reject


@both_nulls
def test_each_group_gets_its_own_test_and_all_are_stored(weights, tmp_path):
    site = np.repeat(["north", "south", "tiny"], [200, 200, 3])
    labels = np.arange(403) % 10 < np.where(site == "north", 5, 8)
    members = np.tile([0.48, 0.52], (403, 1))[..., None]
    result = pc.calibration_test(members, labels, weights=weights, by={"site": site}, **QUICK)
    result.to_netcdf(tmp_path / "result.nc")
    result = pc.load_result(tmp_path / "result.nc")
    assert result.reject.values.tolist() == [False, True, False]
    assert result.dataset["testable"].values.tolist() == [True, True, False]
    assert result.dataset["widening"].sel(site="north") == 0
    found = result.sel("south").dataset["finding_p_value"]
    assert found["finding"][found <= 0.05].values.tolist() == ["understates class True"]


def test_intervals_for_two_classes_are_the_hull_of_their_two_ends():
    rng = np.random.default_rng(0)
    lower = rng.uniform(0.1, 0.5, 300)
    bounds, labels = {"upper": lower + 0.1, "lower": lower}, rng.random(300) < 0.7
    test = partial(pc.calibration_test, labels=labels, weights="adaptive", **QUICK)
    hull = test(bounds)
    for form in (
        bounds,
        pd.DataFrame(bounds),
        xr.Dataset({k: ("case", v) for k, v in bounds.items()}),
    ):
        assert float(test(form, kind="interval").statistic) == pytest.approx(float(hull.statistic))
    assert hull.reject


def test_intervals_for_many_classes_pass_if_they_hold_the_truth(logits):
    truth = softmax(logits[:, 0], axis=1)
    test = partial(pc.calibration_test, kind="interval", weights="adaptive", **QUICK)
    bounds = {"lower": 0.9 * truth, "upper": np.ones_like(truth)}
    passed = test(bounds, draw_labels(0.9 * truth + [0.1, 0, 0]))
    assert not passed.reject
    assert float(passed.dataset["set_width"]) == pytest.approx(0.1)
    assert test(bounds, draw_labels(0.5 * truth + [0.5, 0, 0])).reject


@both_nulls
def test_quantiles_pass_if_an_average_is_true_and_are_named_too_narrow_if_none_is(weights):
    rng = np.random.default_rng(0)
    mean = rng.normal(0, 2, 1000)
    values = mean[:, None, None] + np.outer([0.5, 2.5], ndtri(LEVELS))
    test = partial(pc.calibration_test, values, kind="quantile", levels=LEVELS, weights=weights)
    passed = test(rng.normal(mean), **QUICK)
    assert not passed.reject
    np.testing.assert_allclose(passed.weights, [0.75, 0.25], atol=0.05)
    assert "Predictions too wide" in str(passed)
    failed = test(rng.normal(mean, 4), **QUICK)
    assert failed.reject
    assert failed.dataset["finding"][0] == "too narrow"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": 1}, "tolerance=1.*share"),
        ({"tolerance": "0.1"}, "tolerance="),
        ({"kind": "interval"}, 'weights="adaptive"'),
        ({"unit": np.arange(20) % 4}, "4 units"),
        ({"unit": np.r_[np.nan, np.arange(19)]}, "unit.*NaN"),
        ({"unit": np.arange(19)}, "unit has shape"),
        ({"by": np.arange(20) % 2}, "is an outcome"),
    ],
)
def test_bad_options_get_errors_that_name_the_cause(options, cause):
    with pytest.raises(pc.InputError, match=cause):
        pc.calibration_test(np.full(20, 0.5), np.arange(20) % 2, **options)


def test_groups_in_which_only_the_even_mixture_fails_are_named():
    site = np.repeat(["north", "south"], 300)
    labels = np.arange(600) % 10 < np.where(site == "north", 5, 8)
    members = np.tile([0.2, 0.8], (600, 1))[..., None]
    result = pc.calibration_test(members, labels, by={"site": site}, **QUICK)
    assert not result.reject.any()
    assert "the average is rejected in 1 of 2; the set is rejected in 0 of 2" in repr(result)
    assert "south: the average is rejected (p = 0.005, adjusted 0.01)" in repr(result)
    assert pc.summary(result)["even_reject"].tolist() == [False, True]
