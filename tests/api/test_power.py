"""`power`: rejection rates at chosen sample sizes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import binomtest

import pymc_credal as pc

QUICK = {"n_resamples": 39, "random_seed": 1}
VERTICES = list(np.random.default_rng(0).normal([[-1], [0]], 1, (2, 300)))


def shifted(size, rng):
    return rng.normal(1, 1, size)


@pytest.mark.parametrize("method", ["full", "split"])
@pytest.mark.parametrize(
    "alternative", [shifted, shifted(2000, np.random.default_rng(1))], ids=["function", "sample"]
)
def test_power_grows_with_the_sample_size(method, alternative):
    rates = pc.power(
        VERTICES, alternative, sizes=[5, 100], n_simulations=11, method=method, **QUICK
    )
    assert rates.sel(sample_size=5) < rates.sel(sample_size=100)
    assert rates.sel(sample_size=100) >= (1 if method == "full" else 0.4)
    for rate in rates:
        interval = binomtest(round(11 * float(rate)), 11).proportion_ci()
        assert (float(rate["lower"]), float(rate["upper"])) == pytest.approx(tuple(interval))


def test_a_mixture_of_the_vertices_is_rarely_rejected():
    assert pc.power(VERTICES, np.concatenate(VERTICES), sizes=60, n_simulations=20, **QUICK) <= 0.1


def test_a_tolerance_beyond_the_distance_leaves_no_power():
    assert pc.power(VERTICES, shifted, sizes=200, n_simulations=5, tolerance=0.8, **QUICK) == 0


def test_the_recorded_seed_repeats_each_size_whatever_the_others():
    first = pc.power(VERTICES, shifted, sizes=[6, 9], n_simulations=12, n_resamples=39)
    seed = first.attrs["random_seed"]
    again = pc.power(VERTICES, shifted, sizes=9, n_simulations=12, n_resamples=39, random_seed=seed)
    xr.testing.assert_identical(again, first.sel(sample_size=[9]))


def test_the_alternatives_columns_are_matched_by_name():
    frame = pd.DataFrame({"a": VERTICES[0], "b": VERTICES[1] + 10})
    assert pc.power([frame], frame[["b", "a"]], sizes=30, n_simulations=10, **QUICK) <= 0.2


def test_a_small_alternative_sample_gives_a_warning():
    with pytest.warns(pc.CredalWarning, match="power is overstated"):
        pc.power(VERTICES, VERTICES[0][:30], sizes=30, n_simulations=1, **QUICK)


def test_a_size_at_which_the_test_cannot_reject_has_no_power():
    options = {"sizes": 5, "n_simulations": 5, "method": "split", **QUICK}
    assert pc.power(VERTICES, lambda n, rng: rng.normal(50, 1, n), **options) == 0


@pytest.mark.parametrize(
    ("alternative", "options", "message"),
    [
        (shifted, {"sizes": 4}, "at least 5"),
        (shifted, {"sizes": []}, "sizes"),
        (shifted, {"sizes": [10.5]}, "sizes"),
        (shifted, {"sizes": 10**12}, "over the limit"),
        (shifted, {"n_simulations": 0}, "n_simulations"),
        (lambda size, rng: rng.normal(size=7), {}, "returned 7 rows"),
        (lambda size, rng: np.full(size, np.nan), {}, "NaN"),
        (lambda size, rng: rng.normal(size=(size, 2)), {}, "2 column"),
    ],
)
def test_bad_input_is_refused(alternative, options, message):
    with pytest.raises(pc.InputError, match=message):
        pc.power(VERTICES, alternative, **options)
