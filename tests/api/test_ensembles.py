"""`calibration_test` on forecasts as people have them, and the repairs that it advises."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit, logit, softmax

import pymc_credal as pc
from benchmarks.evidence import ensembles
from benchmarks.evidence.predictors import draw
from pymc_credal.backend.forecasts import repairs
from pymc_credal.backend.forecasts.rounding import rounding_error
from pymc_credal.backend.forecasts.sets import Ensemble, Intervals

QUICK = {"n_resamples": 199, "random_seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_bad_average_leads_the_verdict_and_the_summary(rng):
    truth = rng.uniform(0.02, 0.98, 600)
    members = np.c_[truth, np.full(600, 0.5)][..., None]
    result = pc.calibration_test(members, rng.random(600) < truth, **QUICK)
    first, fault, repair, *_ = repr(result).splitlines()
    assert first.startswith("Calibration test: the average is rejected (p = 0.005); the set is not")
    assert fault.startswith("  The average: Too timid")
    assert repair.startswith("  To repair the average: ")
    assert pc.summary(result).iloc[0][["reject", "even_reject"]].tolist() == [False, True]


@pytest.mark.parametrize(
    ("fault", "names"),
    [
        ("bold", {"temperature"}),
        ("lifted", {"sigmoid", "logistic"}),
        ("certain", {"smoothing"}),
        ("age", {"covariate"}),
    ],
)
@pytest.mark.filterwarnings("ignore::pymc_credal.errors.CredalWarning")
def test_the_repair_suits_the_fault_and_gains_about_what_the_truth_would(rng, fault, names):
    age, logits = rng.normal(size=2_000), rng.normal(0, 1.5, (2_000, 3))
    truth = softmax(logits + np.outer(age, [1, 0, 0]) * (fault == "age"), axis=1)
    stated = softmax(
        {"bold": 2 * logits, "lifted": logits + np.eye(3)[0]}.get(fault, logits), axis=1
    )
    labels = draw(truth, rng)
    if fault == "certain":  # as the top step of an isotonic fit is
        stated[:20], truth[:20] = np.eye(3)[0], [0.8, 0.1, 0.1]
        labels[:20] = np.arange(20) < 4
    found = pc.calibration_test(stated, labels, given={"age": age}, **QUICK).dataset
    ideal = np.log(truth / np.maximum(stated, 1e-12))[np.arange(2_000), labels].sum()
    assert found["repair"].item() in names
    assert found["repair_gain"].item() == pytest.approx(ideal, rel=0.3)
    assert found["finding_gain"][0] == found["repair_gain"]
    assert found["finding_text"][0].item().endswith(found["repair_text"].item())


@pytest.mark.parametrize("n_classes", [2, 4])
def test_repairs_are_those_of_scikit_learn(rng, n_classes):
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

    chances, new = rng.dirichlet(np.ones(n_classes), (2, 400))
    labels = draw(softmax(2 * np.log(chances), axis=1), rng)
    theirs = LogisticRegression(tol=1e-8).fit(np.log(chances + 0.001), labels)
    ours = repairs._logistic(n_classes, chances, labels).apply(new)
    np.testing.assert_allclose(ours, theirs.predict_proba(np.log(new + 0.001)), atol=0.005)
    column, happened = chances[:, [1]], labels[:, None] == 1
    theirs = IsotonicRegression(out_of_bounds="clip").fit(column, happened[:, 0])
    ours = repairs._isotonic(column, happened).apply(new[:, [1]])
    np.testing.assert_allclose(ours[:, 0], theirs.predict(new[:, 1]))
    theirs = LogisticRegression(C=1e6).fit(logit(column), happened[:, 0])
    ours = repairs._sigmoids(column, happened).apply(new[:, [1]])
    np.testing.assert_allclose(
        ours[:, 0], theirs.predict_proba(logit(new[:, [1]]))[:, 1], atol=0.03
    )


def test_quantiles_are_told_how_far_to_stretch(rng):
    call = ensembles.series("quantiles", 0, rng)
    centre = call["probabilities"][:, [4]]
    call["probabilities"] = centre + (call["probabilities"] - centre) / 2
    text = pc.calibration_test(**call, **QUICK).dataset["repair_text"].item()
    assert text.startswith("Stretching the quantiles")
    assert float(text.split()[3]) == pytest.approx(2, rel=0.1)


def test_a_class_rate_and_a_trend_get_the_words_of_the_model_check(rng):
    age = rng.normal(size=1_000)
    chances, given = np.full(1_000, 0.4), {"age": age}
    low = pc.calibration_test(chances, (rng.random(1_000) < 0.55) * 1, **QUICK)
    trend = pc.calibration_test(chances, rng.random(1_000) < expit(age - 0.5), given=given, **QUICK)
    assert "1. Predictions too low for class 1" in repr(low)
    assert "1. Missed trend along age" in repr(trend)


def test_a_widening_too_small_to_matter_is_not_told():
    chances, labels = np.eye(2)[np.arange(50) % 2], np.r_[1, np.arange(1, 50) % 2]
    with pytest.warns(pc.CredalWarning, match="exactly 0"):
        result = pc.calibration_test(chances, labels, weights="adaptive", **QUICK)
    assert result.dataset["widening"] < 1e-3
    assert result.reject
    assert "widen" not in repr(result)


@pytest.mark.parametrize("weights", ["constant", "adaptive"])
def test_rounded_zeros_are_no_impossible_labels_and_a_real_fault_still_shows(rng, weights):
    true, bold = (ensembles.rounded(2, (10, 1, 3_000), 3, boldness, rng) for boldness in (1, 1.5))
    assert (true["probabilities"][np.arange(3_000), 0, true["labels"]] == 0).sum() > 5
    assert not pc.calibration_test(**true, weights=weights, **QUICK).reject
    assert pc.calibration_test(**bold, weights=weights, **QUICK).reject


def test_only_decimals_count_as_rounding(rng):
    chances = rng.dirichlet(np.ones(3), (200, 1))
    errors = [
        rounding_error(one) for one in (chances, chances.round(3), np.float32(chances.round(2)))
    ]
    assert errors == [0, 0.0005, 0.005]
    assert rounding_error((20 * chances).round() / 20) == rounding_error(chances.round()) == 0


def test_the_price_of_a_rounded_forecast_covers_all_that_rounds_to_it(rng):
    stated, bets = rng.dirichlet(np.full(6, 0.3), (300, 1)).round(2), rng.random((300, 6))
    exact = Intervals(np.clip(stated + np.array([[-0.005], [0.005]]), 0, 1)).price(bets)
    slack = Ensemble(stated, 0.005).price(bets) - exact
    assert -1e-12 < slack.min() <= slack.max() < 0.01


def test_a_pass_that_needs_a_zero_in_tenths_to_be_rounded_is_inconclusive(rng):
    result = pc.calibration_test(**ensembles.rounded(1, (2, 1, 2_000), 2, 1, rng), **QUICK)
    assert not result.reject
    assert "stated chance of 0" in result.dataset["inconclusive_reason"].item()


@pytest.mark.parametrize("kind", ["classes", "quantiles", "draws", "copies"])
def test_dependent_cases_are_read_as_units_unless_declared_independent(rng, kind):
    call = ensembles.shuffled_copies(rng) if kind == "copies" else ensembles.series(kind, 0.8, rng)
    assert "unit" in pc.calibration_test(**call, **QUICK).dataset.attrs
    if kind != "draws":
        assert "unit" not in pc.calibration_test(**call, independent=True, **QUICK).dataset.attrs


def test_sorted_cases_and_errors_of_named_groups_are_no_dependence(rng):
    site = np.repeat(np.arange(30), 30)
    by_site = {"probabilities": np.full(900, 0.5), "labels": rng.random(900) < rng.random(30)[site]}
    calls = [ensembles.in_order(by_label, rng) for by_label in (False, True)]
    for call in *calls, by_site | {"given": pd.Categorical(site)}:
        result = pc.calibration_test(**call, **QUICK)
        assert result.reject
        assert "unit" not in result.dataset.attrs


def test_a_lone_probability_is_that_of_class_1_even_if_every_label_is():
    labels = np.ones(60, int)
    assert not pc.calibration_test(np.full(60, 0.999), labels, **QUICK).reject
    assert pc.calibration_test(np.full(60, 0.7), labels, **QUICK).reject


def test_means_with_sds_or_variances_are_normal_forecasts(rng):
    means, sds = rng.normal(0, 2, (80, 1)) + rng.normal(0, 0.1, (80, 2)), np.full((80, 2), 2.0)
    y, dims = rng.normal(means[:, 0], 2), ("time", "member")
    forms = [
        {"mean": means, "sd": sds},
        {"mu": means[:, 0], "variance": 4},
        xr.Dataset({"mean": (dims, means), "std": (dims[::-1], sds.T)}),
        {"a": pd.DataFrame({"mean": means[:, 0], "sd": 2.0})},
    ]
    for form in forms:
        assert not pc.calibration_test(form, y, **QUICK).reject
    assert "too narrow" in repr(pc.calibration_test({"mean": means, "sd": sds / 2}, y, **QUICK))


@pytest.mark.parametrize("count", [10, 40])
def test_one_value_from_each_member_is_one_forecasts_draws(rng, count):
    mean = rng.normal(0, 2, 200)
    values, y = rng.normal(mean, 1, (count, 200)), rng.normal(mean)
    forms = xr.DataArray(values, dims=("member", "time")), list(values), values.T
    found = [float(pc.calibration_test(form, y, **QUICK).p_value) for form in forms]
    assert found[0] == found[1] == found[2] > 0.05
    close = pc.calibration_test(list(mean + (values - mean) / 3), y, **QUICK)
    assert "too narrow" in repr(close)
    assert "read as the draws of one forecast" in repr(close)


@pytest.mark.parametrize("shape", [(50,), (50, 2), (50, 5, 2), "pair"])
def test_too_few_values_get_the_way_to_pass_means_and_sds(rng, shape):
    values = tuple(rng.normal(size=(2, 50))) if shape == "pair" else rng.normal(size=shape)
    with pytest.raises(pc.InputError, match='"mean": '):
        pc.calibration_test(values, rng.normal(size=50))


def test_many_classes_take_little_memory_and_too_many_are_refused(rng):
    tracemalloc.start()
    pc.calibration_test(rng.dirichlet(np.ones(500), 50), np.arange(50), n_resamples=499)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20
    with pytest.raises(pc.InputError, match="limit of 2,000"):
        pc.calibration_test(rng.dirichlet(np.ones(2_001), 50), np.arange(50))
