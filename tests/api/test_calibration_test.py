"""`calibration_test`, for classes and for numbers."""

import numpy as np
import pytest
import xarray as xr
from scipy.special import softmax

import pymc_credal as pc

QUICK = {"n_resamples": 199, "random_seed": 1}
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


def test_labels_from_each_cases_boldest_member_pass_the_adaptive_test_only(logits):
    chances = softmax(logits, axis=2)
    labels = draw_labels(chances[np.arange(1000), chances.max(axis=2).argmax(axis=1)])
    assert not pc.calibration_test(chances, labels, weights="adaptive", **QUICK).reject
    assert pc.calibration_test(chances, labels, **QUICK).reject


@both_nulls
def test_an_overstated_class_is_found_and_named(logits, weights):
    labels = np.array(["ant", "bee", "cat"])[draw_labels(softmax(logits[:, 0], axis=1))]
    chances = softmax(logits[:, :1] + 0.2 * logits + [0, 1.5, 0], axis=2)
    result = pc.calibration_test(chances, labels, weights=weights, **QUICK)
    assert 0 < result.p_value <= 0.005
    assert result.dataset["view_p_value"].sel(view="class") <= 0.05
    assert "Class bee" in str(result)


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
