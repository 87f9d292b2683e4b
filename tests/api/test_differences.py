"""The four tests say what differs, by how much, and what the mixture's proportions are."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import pymc_credal as pc
from benchmarks.evidence import differences

QUICK = {"n_resamples": 199, "random_seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def patients(rng, n, age=50, dose=0, spread=1):
    columns = {"height": rng.normal(170, 8, n), "age": rng.normal(age, 10, n)}
    return pd.DataFrame(columns | {"dose": rng.normal(dose, spread, n)})


@pytest.fixture
def sites(rng):
    return {"north": patients(rng, 400, 30), "south": patients(rng, 400, 70)}


@pytest.mark.parametrize(
    ("change", "words", "size"),
    [({"dose": -0.8}, "is lower", -0.8), ({"spread": 2}, "varies more", 2 * 2.56)],
)
def test_a_changed_column_is_named_and_a_new_mix_of_sites_is_not(rng, sites, change, words, size):
    sample = pd.concat([patients(rng, 360, 30, **change), patients(rng, 40, 70, **change)])
    result = pc.specification_test(sample, sites, **QUICK)
    named = result.dataset["column_p_value"].to_series() <= 0.05
    assert named.to_dict() == {"height": False, "age": False, "dose": True}
    assert repr(result).splitlines()[1].startswith(f"  1. dose {words} in the sample than")
    assert pc.summary(result, kind="finding")["observed"].item() == pytest.approx(size, rel=0.2)
    assert "only describe the nearest" in repr(result)
    assert pc.plot_witness(result).viz["panel"].values[0] == "dose"


def test_a_missing_tail_is_told_as_a_share(rng):
    whole = rng.gamma(1.2, 3, (2, 2_000))
    result = pc.specification_test(whole[0][whole[0] > 0.4], [whole[1]], **QUICK)
    assert "has another shape in the sample" in repr(result)
    assert result.dataset["finding_observed"] < 0.01 < 0.05 < result.dataset["finding_lower"]


def test_wrong_dependence_is_told_from_wrong_columns(rng):
    x, y = rng.normal(size=(2, 300, 3))
    x[:, 2] = 0.8 * x[:, 1] + 0.6 * x[:, 2]
    result = pc.specification_test(x, [y], **QUICK)
    assert "The dependence of x[1] and x[2] is more positive" in repr(result)
    assert "Each column fits on its own" in repr(result)


def test_fine_structure_is_seen(rng):
    case = differences.ripple(600, 8, 0.7, rng)
    result = pc.specification_test(case.left, case.right, **QUICK)
    assert result.reject
    assert pc.summary(result, kind="view").index[0].startswith("bandwidth median/")
    assert result.dataset["view_p_value"].sel(view="bandwidth median") > 0.05


def test_far_vertices_cost_no_power(rng):
    case = differences.with_far(0.55, 1, 10, rng)
    result = pc.specification_test(case.left, case.right, **QUICK)
    assert result.reject
    assert (result.dataset["weight_interval"][1:, 1] < 0.06).all()


def test_weights_of_separate_vertices_have_about_the_binomial_interval(rng):
    counts = [300, 700, 0]
    vertices = list(rng.normal([[-8], [0], [8]], 1, (3, 1_000)))
    result = pc.specification_test(rng.normal(np.repeat([-8, 0, 8], counts)), vertices, **QUICK)
    for (lower, upper), count in zip(result.dataset["weight_interval"].values, counts, strict=True):
        exact = binomtest(count, 1_000).proportion_ci()
        assert lower <= exact.low <= exact.high <= upper < lower + 0.12


@pytest.mark.parametrize("test", [pc.specification_test, pc.inclusion_test, pc.plausibility_test])
def test_the_share_that_fits_no_mixture_is_bounded_from_below(rng, test):
    def share(n_far):
        sample = rng.normal(12 * (np.arange(1_000) < n_far))
        first = sample if test is pc.specification_test else [sample]
        result = test(first, [rng.normal(size=1_000), rng.normal(1, 1, 1_000)], **QUICK)
        assert ("At least" in repr(result)) == bool(n_far)
        return result.dataset["misfit_share"]

    assert share(0) == 0
    assert 0.12 < share(200) <= 0.2


def test_each_week_meets_the_same_references(rng, sites, tmp_path):
    weeks = [patients(rng, 150, 30, dose).assign(week=week) for week, dose in enumerate([0, 1, 0])]
    result = pc.specification_test(pd.concat(weeks), sites, by="week", **QUICK)
    assert result.reject.values.tolist() == [False, True, False]
    assert (result.dataset["n_points"].sel(source="north") == 400).all()
    result.to_netcdf(tmp_path / "weeks.nc")
    assert "dose is higher" in repr(pc.load_result(tmp_path / "weeks.nc").sel(1))
    sites["north"]["week"] = 0
    with pytest.raises(pc.InputError, match="all vertices of a set, or to none"):
        pc.specification_test(pd.concat(weeks), sites, by="week")


@pytest.mark.parametrize(
    ("test", "means", "expected"),
    [
        ("inclusion", [0], 0),
        ("inclusion", [0, 9], 1),
        ("equality", [0], 1),
        ("equality", [0, 4], 0),
        ("plausibility", [0, 9], 0),
        ("plausibility", [9], 1),
    ],
)
def test_power_serves_the_tests_of_two_sets(rng, test, means, expected):
    vertices = [rng.normal(mean, 1, 2_000) for mean in (0, 4)]
    drawn = [lambda n, rng, mean=mean: rng.normal(mean, 1, n) for mean in means]
    found = pc.power(vertices, drawn, test=test, sizes=30, n_simulations=8, **QUICK)
    assert found.item() == pytest.approx(expected, abs=0.26)


def test_of_many_columns_all_get_a_p_value_and_the_named_are_plotted(rng):
    x, y = rng.normal(size=(2, 100, 100))
    x[:, 77] += 1
    result = pc.specification_test(x, [y], **QUICK)
    assert result.dataset["column_p_value"].notnull().sum() == 100
    assert "x[77]" in pc.plot_credal(result).viz["panel"].values
