"""The four credal tests, as users call them."""

import json

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import binom

import pymc_credal as pc
from pymc_credal import limits

METHODS = ["full", "split"]
TESTS = [pc.specification_test, pc.inclusion_test, pc.equality_test, pc.plausibility_test]
QUICK = {"n_resamples": 199, "random_seed": 1}


def normals(*means, size=300, seed=0):
    return list(np.random.default_rng(seed).normal(np.array(means)[:, None], 1, (len(means), size)))


def at_most(count, rate=0.05):
    """The rejections out of `count` that a valid test passes once in a thousand runs."""
    return binom.ppf(0.999, count, rate)


def chains(rng, n_chains=4, n_draws=1000, rho=0.9):
    noise = rng.normal(size=(n_chains, n_draws + 100)) * np.sqrt(1 - rho**2)
    return xr.Dataset({"mu": (("chain", "draw"), lfilter([1], [1, -rho], noise)[:, 100:])})


@pytest.mark.parametrize("method", METHODS)
def test_the_weights_are_those_of_the_true_mixture(method):
    a, b, c = normals(-4, 0, 4)
    x = np.random.default_rng(1).normal(np.repeat([-4, 4], [90, 210]))
    result = pc.specification_test(x, {"a": a, "b": b, "c": c}, method=method, **QUICK)
    assert not result.reject
    assert result.weights.to_series().to_dict() == pytest.approx(
        {"a": 0.3, "b": 0, "c": 0.7}, abs=0.05
    )
    assert "proves nothing" in str(result)


@pytest.mark.parametrize("method", METHODS)
def test_inclusion_has_a_direction_and_names_the_vertex_outside(method):
    a, b, c, a2, b2 = normals(-4, 0, 4, -4, 0)
    small, large = {"a2": a2, "b2": b2}, {"a": a, "b": b, "c": c}
    assert not pc.inclusion_test(small, large, method=method, **QUICK).reject
    for result in (
        pc.inclusion_test(large, small, method=method, **QUICK),
        pc.equality_test(small, large, method=method, **QUICK),
        pc.equality_test(large, small, method=method, **QUICK),
    ):
        by_vertex = result.dataset["vertex_p_value"].to_series()
        assert list(by_vertex.index[by_vertex <= 0.05]) == ["c"]
        assert result.p_value == by_vertex.min()


@pytest.mark.parametrize("method", METHODS)
def test_plausibility_finds_where_two_hulls_cross(method):
    rng = np.random.default_rng(0)

    def mixed(*means):
        return rng.normal(np.repeat(means, 200))

    first = {"ab": mixed(0, 5), "cd": mixed(10, 15)}
    second = {"ac": mixed(0, 10), "bd": mixed(5, 15)}
    result = pc.plausibility_test(first, second, method=method, **QUICK)
    assert not result.reject
    np.testing.assert_allclose(result.weights, 0.5, atol=0.15)
    assert list(result.weights["vertex_side"].values) == ["first", "first", "second", "second"]
    assert pc.inclusion_test(first, second, method=method, **QUICK).reject


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("test", TESTS)
def test_the_recorded_seed_repeats_a_run(test, method):
    x, a, b = normals(0, -0.5, 0.5, size=60)
    first = test(x, [a, b], method=method, n_resamples=99).dataset
    again = test(x, [a, b], method=method, n_resamples=99, random_seed=first.attrs["random_seed"])
    xr.testing.assert_identical(again.dataset, first)


def test_a_generator_gives_a_seed_that_repeats_the_run_and_others_differ():
    x, a = normals(0, 0, size=60)
    rng = np.random.default_rng(0)
    first, second = (pc.specification_test(x, [a], random_seed=rng).dataset for _ in range(2))
    again = pc.specification_test(x, [a], random_seed=first.attrs["random_seed"])
    xr.testing.assert_identical(again.dataset, first)
    assert not first["null_distribution"].equals(second["null_distribution"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_resamples", [19, 20, 250])
def test_p_counts_the_data_among_the_replicates_and_is_never_zero(method, n_resamples):
    for shift in 0, 50:
        x, a, b = normals(shift, 0, 1, size=100)
        found = pc.specification_test(
            x, [a, b], method=method, n_resamples=n_resamples, random_seed=1
        )
        reached = int((found.dataset["null_distribution"] >= found.statistic).sum())
        assert float(found.p_value) == pytest.approx((1 + reached) / (1 + n_resamples))
    assert found.p_value == 1 / (1 + n_resamples)
    assert found.reject


@pytest.mark.parametrize("method", METHODS)
def test_tolerance_widens_the_null_to_the_closed_form_distance(method):
    x, y = normals(1, 0, size=1500)
    true = np.sqrt(2 * (1 - np.exp(-1 / 6)) / np.sqrt(3))  # N(1, 1) against N(0, 1), bandwidth 1
    options = {"method": method, "kernel": pc.Kernel(bandwidth=1), "standardize": False, **QUICK}
    near, far = (
        pc.specification_test(x, [y], tolerance=t, **options) for t in (true / 2, true * 1.1)
    )
    low, high = near.dataset["distance_interval"].values
    assert true - 0.15 < low < true < high < true + 0.15
    assert near.reject
    assert not far.reject
    assert "to within a distance of" in str(far)


def clustered(rng, first_id):
    ids = np.repeat(np.arange(25), 8)
    return pd.DataFrame(
        {"y": rng.normal(size=25)[ids] + rng.normal(0, 0.3, 200), "id": first_id + ids}
    )


@pytest.mark.parametrize("method", METHODS)
def test_naming_the_unit_holds_the_level_of_clustered_rows(method):
    rng = np.random.default_rng(0)
    data = [(clustered(rng, 0), clustered(rng, 100)) for _ in range(15)]
    named = [
        pc.specification_test(x, [y], unit="id", method=method, **QUICK).reject for x, y in data
    ]
    assert sum(named) <= at_most(15)


def test_clusters_in_order_are_told_apart_only_if_declared_independent():
    rng = np.random.default_rng(0)
    data = [(clustered(rng, 0)["y"], [clustered(rng, 100)["y"]]) for _ in range(8)]
    assert sum(pc.specification_test(*pair, **QUICK).reject for pair in data) <= at_most(8)
    assert sum(pc.specification_test(*pair, independent=True, **QUICK).reject for pair in data) >= 5


def test_naming_the_unit_of_pairs_finds_a_shift_that_unpaired_rows_hide():
    rng = np.random.default_rng(0)
    before = pd.DataFrame({"y": rng.normal(size=80), "id": range(80)})
    after = before.assign(y=before["y"] + rng.normal(0.1, 0.05, 80)).sample(frac=1, random_state=0)
    assert pc.equality_test(before, after, unit="id", **QUICK).p_value <= 0.01
    assert pc.equality_test(before["y"], after["y"], **QUICK).p_value > 0.3


def test_too_few_units_give_a_warning():
    frame = pd.DataFrame({"y": normals(0, size=60)[0], "id": np.arange(60) % 12})
    with pytest.warns(pc.CredalWarning, match="Too few independent"):
        pc.equality_test(frame[frame["id"] < 6], frame[frame["id"] >= 6], unit="id", **QUICK)


@pytest.mark.parametrize("method", METHODS)
def test_two_well_mixed_runs_are_not_told_apart(method):
    rng = np.random.default_rng(0)
    found = [pc.equality_test(chains(rng), chains(rng), method=method, **QUICK) for _ in range(10)]
    assert sum(result.reject for result in found) <= at_most(10)


def test_a_chain_stuck_in_another_mode_is_named():
    rng = np.random.default_rng(0)
    n_false = 0
    for _ in range(6):
        stuck = pc.CredalSet.from_draws(
            chains(rng) + xr.DataArray([0, 0, 4, 0], dims="chain"), over="chain"
        )
        result = pc.inclusion_test(stuck, chains(rng), **QUICK)
        assert "set: chain 2 (p = 0.005)" in str(result)
        n_false += (result.dataset["vertex_p_value"] <= 0.05).sum() > 1
    assert n_false <= at_most(6)


def test_chains_too_short_for_their_memory_give_a_warning():
    rng = np.random.default_rng(0)
    with pytest.warns(pc.CredalWarning, match="Run the chains for longer"):
        pc.equality_test(*(chains(rng, 2, 100, 0.995) for _ in range(2)), **QUICK)


def test_fits_that_share_a_seed_show_a_small_shift():
    rng = np.random.default_rng(0)
    run = chains(rng, rho=0.5)
    assert pc.equality_test(run, run + 0.02 + 0.1 * chains(rng, rho=0.5), **QUICK).reject


@pytest.fixture(scope="module")
def power_scaled():
    """Prior N(0, 1) and likelihood N(3, 1): the power a gives N(3 / (1 + a), 1 / (1 + a))."""
    mu = np.random.default_rng(0).normal(1.5, 0.5**0.5, (4, 1000))
    posterior = xr.Dataset({"mu": (("chain", "draw"), mu)})
    fit = xr.DataTree.from_dict({"posterior": posterior, "log_prior": -(posterior**2) / 2})
    return pc.CredalSet.from_power_scaling(fit, powers=(0.8, 1, 2))


def test_a_power_scaled_vertex_matches_the_conjugate_posterior(power_scaled):
    exact = np.random.default_rng(1).normal(1, 3**-0.5, 1000)
    result = pc.specification_test(exact, power_scaled, **QUICK)
    assert not result.reject
    assert result.weights.sel(vertex="prior^2") > 0.85
    assert pc.specification_test(exact, power_scaled[["prior^0.8", "prior^1"]], **QUICK).reject


def test_a_wider_range_of_powers_adds_to_a_narrower_one(power_scaled):
    narrow = power_scaled[["prior^0.8", "prior^1"]]
    assert pc.inclusion_test(narrow, power_scaled, **QUICK).p_value == 1
    assert pc.inclusion_test(power_scaled, narrow, **QUICK).reject
    with pytest.raises(pc.InputError, match="weighted"):
        pc.inclusion_test(narrow, power_scaled, method="split")


@pytest.mark.parametrize("method", METHODS)
def test_a_thousand_vertices_work(method):
    vertices = normals(*np.linspace(0, 1, 1000), size=12)
    options = {"method": method, "split_power": 1, "n_resamples": 39, "random_seed": 1}
    result = pc.specification_test(normals(9, size=12)[0], vertices, **options)
    assert result.reject
    assert result.weights.shape == (1000,)
    assert float(result.weights.sum()) == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
def test_ten_thousand_columns_work(method):
    x, a, b = np.random.default_rng(0).normal(size=(3, 24, 10_000))
    assert pc.specification_test(x + 0.5, [a, b], method=method, **QUICK).reject
    assert pc.specification_test(x, [a, b], method=method, **QUICK).p_value > 0.01


def never_called(x, y):
    raise AssertionError("work began")


@pytest.mark.parametrize(
    ("shape", "n_vertices", "options"),
    [
        ((5, 1), limits.MAX_VERTICES + 1, {}),
        ((5, limits.MAX_COLUMNS + 1), 1, {}),
        ((limits.MAX_ROWS + 1, 1), 1, {}),
        ((5, 1), 1, {"n_resamples": limits.MAX_RESAMPLES + 1}),
        ((108_800, 1), 1, {"method": "split"}),
    ],
)
def test_limits_refuse_before_any_work(shape, n_vertices, options):
    sample = np.broadcast_to(0.0, shape)
    with pytest.raises(pc.InputError, match="over the limit of"):
        pc.specification_test(sample, [sample] * n_vertices, kernel=never_called, **options)


def test_work_that_would_not_fit_in_memory_is_refused(monkeypatch):
    scarce = psutil.virtual_memory()._replace(available=2**28)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: scarce)
    x, y = normals(0, 0, size=5000)
    with pytest.raises(pc.InputError, match=r"would need about [\d.]+ GiB.*0.2 GiB is free"):
        pc.specification_test(x, [y], kernel=pc.Kernel(never_called, rank="exact"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("alpha", 0), ("alpha", 5), ("alpha", np.nan), ("n_resamples", 18), ("n_resamples", 99.5),
        ("tolerance", -1), ("tolerance", np.inf), ("split_power", 0), ("split_power", 1.5),
        ("method", "half"), ("correction", "none"), ("nan_policy", "drop"), ("kernel", "rbf"),
        ("standardize", "no"), ("random_seed", -1), ("random_seed", 1.5), ("by", "nope"),
        ("unit", "nope"), ("independent", "yes"),
    ],
)  # fmt: skip
def test_a_bad_option_is_named(name, value):
    x, y = normals(0, 0, size=20)
    with pytest.raises(pc.InputError, match=name):
        pc.specification_test(x, [y], **{name: value})


def test_a_test_that_could_not_have_rejected_says_so():
    a, b, c = normals(0, 5, 10, size=100)
    with pytest.warns(pc.CredalWarning, match="could not have rejected") as caught:
        result = pc.inclusion_test([a, b], [c], method="split", n_resamples=19, random_seed=1)
    assert caught[0].filename == __file__
    assert json.loads(result.dataset.attrs["warnings"]) == [str(caught[0].message)]
