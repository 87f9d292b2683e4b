"""The findings of `calibration_test`."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtri, softmax

import pymc_credal as pc

QUICK = {"n_resamples": 199, "random_seed": 1}
LEVELS = np.array([0.1, 0.5, 0.9])


def findings(*arguments, **options):
    """The table of all findings, and the names of those that the verdict lists."""
    dataset = pc.calibration_test(*arguments, **options, **QUICK).dataset
    parts = ["text", "observed", "lower", "upper", "p_value", "direction", "unseen"]
    table = dataset[[f"finding_{part}" for part in parts]].to_dataframe().set_axis(parts, axis=1)
    assert table.index.is_unique
    assert (table["p_value"] >= float(dataset["p_value"])).all()
    return table, table.index[table["p_value"] <= 0.05].tolist()


@pytest.mark.parametrize(
    ("boldness", "lift", "name", "direction"),
    [(2, 0, "overconfident", -1), (0.5, 0, "too timid", 1), (1, -1, "understates class 2", 1)],
)
def test_one_fault_of_a_classifier_gives_one_finding(boldness, lift, name, direction):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (4000, 3))
    labels = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    chances = softmax(boldness * logits + [0, 0, lift], axis=1)[:, None]
    table, listed = findings(chances, labels, given={"noise": rng.normal(size=4000)})
    assert listed == [name] == table.index[:1].tolist()
    assert table["direction"].iloc[0] == direction


def test_a_finding_has_the_binomial_range_and_p_value():
    table, _ = findings(np.full(200, 0.3), np.arange(200) < 80)
    first = table.loc["understates class True"]
    assert first["observed"] == 0.4
    assert (200 * first["lower"], 200 * first["upper"]) == stats.binom.interval(0.95, 200, 0.3)
    assert first["p_value"] == pytest.approx(2 * 2 * stats.binom.sf(79, 200, 0.3))  # of 2 topics
    assert "40.0% of cases (24.0% to 36.5% expected)" in first["text"]


def test_a_subgroup_is_named_before_the_overall_error_that_it_causes():
    site = np.repeat(["north", "south"], 1000)
    labels = np.arange(2000) % 10 < np.where(site == "north", 3, 5)
    table, listed = findings(np.full(2000, 0.3), labels, given={"site": site})
    assert listed == ["error by site"]
    assert (
        table["text"]
        .iloc[0]
        .startswith("Missed differences between levels of site: where site is south")
    )


def test_errors_that_cancel_along_the_curve_are_found_there():
    rng = np.random.default_rng(0)
    chances = rng.uniform(0.05, 0.45, 6000)
    assert findings(chances, rng.random(6000) < 0.25)[1] == ["reliability curve"]


@pytest.mark.parametrize(
    ("shift", "scale", "name"), [(0, 1.5, "too narrow"), (0, 0.6, "too wide"), (0.6, 1, "too low")]
)
def test_one_fault_of_quantiles_leads(shift, scale, name):
    rng = np.random.default_rng(0)
    mean = rng.normal(0, 2, 1000)
    values = mean[:, None, None] + ndtri(LEVELS)
    assert findings(values, rng.normal(mean + shift, scale), levels=LEVELS)[1] == [name]


def test_ties_with_true_quantiles_are_no_fault():
    rng = np.random.default_rng(0)
    mean = np.exp(rng.uniform(-3, 3, 5000))
    values = stats.poisson.ppf(LEVELS, mean[:, None, None])
    assert not findings(values, rng.poisson(mean), levels=LEVELS)[0]["direction"].any()


@pytest.mark.parametrize(
    "options",
    [
        {"probabilities": np.full(2000, 0.8), "tolerance": 0.2},
        {"probabilities": {"a": np.full(2000, 0.65), "b": np.full(2000, 0.95)}},
        {"probabilities": np.full(2000, 0.8), "unit": np.arange(2000) % 10},
    ],
    ids=["tolerance", "set", "unit"],
)
def test_what_the_null_allows_is_no_fault(options):
    table, _ = findings(labels=np.arange(2000) % 10 < 7, weights="adaptive", **options)
    assert not table["direction"].any()
    assert ((table["lower"] <= table["observed"]) & (table["observed"] <= table["upper"])).all()


def test_draws_that_fail_in_spite_of_a_tolerance_get_only_findings_that_allow_for_it():
    rng = np.random.default_rng(0)
    is_east, draws = np.arange(240) % 2, rng.normal(size=(200, 240))
    options = {
        "given": {"site": np.where(is_east, "east", "west")},
        "kind": "regression",
        "tolerance": 0.05,
    }
    dataset = pc.calibration_test([draws], rng.normal(2 * is_east - 1), **options, **QUICK).dataset
    assert dataset["reject"]
    assert dataset["finding"][0] == "error by site"
    assert dataset["picture_is_witness"].all()


def test_after_a_pass_more_cases_leave_less_unseen():
    def unseen(n):
        table, listed = findings(np.full(n, 0.7), np.arange(n) % 10 < 7)
        assert not listed
        return float(table.loc["class rates", "unseen"].split()[3])

    assert unseen(100) == pytest.approx(196 * (0.21 / 100) ** 0.5, rel=0.15)
    assert unseen(10_000) == pytest.approx(196 * (0.21 / 10_000) ** 0.5, rel=0.15)


def test_a_pass_says_once_that_errors_could_have_gone_unseen():
    text = repr(pc.calibration_test(np.full(100, 0.7), np.arange(100) % 10 < 7, **QUICK))
    assert "Could have gone unseen: an error of" in text
    assert text.count("gone unseen") == 1


def test_a_rejection_that_no_single_rate_shows_names_the_likeliest_fault():
    age = np.linspace(-1, 1, 600)
    labels = np.diff(np.round(np.cumsum(expit(0.5 * age))), prepend=0) > 0
    table, listed = findings(np.full(600, 0.5), labels, given={"age": age})
    assert listed == ["error by age"]
    assert table["text"].iloc[0].startswith("Probably")
