import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from pymc_credal import CredalSet
from pymc_credal.errors import CredalWarning, InputError

X = np.arange(10.0)
FRAMES = {"a": pd.DataFrame({"u": X, "v": -X}), "b": pd.DataFrame({"v": -2 * X, "u": 2 * X})}


def autocorrelated(rng, shape, rho):
    noise = rng.normal(size=(shape[0], shape[1] + 200)) * np.sqrt(1 - rho**2)
    return xr.DataArray(lfilter([1], [1, -rho], noise)[:, 200:], dims=("chain", "draw"))


def test_bounds_are_labelled_by_column_and_name_their_vertex():
    bounds = CredalSet(FRAMES).expectation()
    assert bounds["column"].values.tolist() == ["u", "v"]
    assert bounds["lower"].values.tolist() == [4.5, -9]
    assert bounds["upper"].values.tolist() == [9, -4.5]
    assert bounds["upper_vertex"].values.tolist() == ["b", "a"]
    assert_allclose(bounds["lower_mcse"], np.array([1, 2]) * X.std(ddof=1) / np.sqrt(10))


def test_functions_read_columns_by_name_and_a_lone_column_directly():
    assert CredalSet(FRAMES).probability(lambda d: d["u"] > 7)["upper"] == 0.6
    lone = CredalSet(pd.Series(X, name="mu"))
    for event in (lambda d: d["mu"] > 6, lambda x: x > 6):
        assert lone.probability(event)["lower"] == 0.3


def test_functions_read_a_variable_in_its_shape():
    theta = np.broadcast_to(np.arange(6.0).reshape(2, 3), (20, 2, 3))
    found = CredalSet(xr.Dataset({"theta": (("draw", "i", "j"), theta)}))
    assert found.expectation(lambda d: d["theta"][:, 1])["lower"].values.tolist() == [3, 4, 5]
    named = found.expectation(lambda d: {"one": d["theta[0, 1]"], "sum": d.sum(axis=1)})
    assert named["upper"].to_series().to_dict() == {"one": 1, "sum": 15}


def test_categories_are_seen_as_labels_and_averaged_as_indicators():
    found = CredalSet([pd.Categorical(list("aabbb")), pd.Categorical(list("bcccc"))])
    assert found.probability(lambda x: x == "b")["value"].values.tolist() == [0.6, 0.2]
    assert found.expectation()["upper"].to_series().to_dict() == {
        "x=a": 0.4,
        "x=b": 0.6,
        "x=c": 0.8,
    }
    with pytest.raises(InputError, match="no quantiles"):
        found.quantile(0.5)


def test_arithmetic_on_small_integers_does_not_wrap_around():
    assert CredalSet(np.full(5, 200, np.uint8)).expectation(lambda x: x * x)["lower"] == 40_000


def test_a_function_cannot_write_to_the_users_data():
    with pytest.raises(ValueError, match="read-only"):
        CredalSet(X).expectation(lambda x: np.add(x, 1, out=x))


def test_quantile_bounds_hold_for_every_mixture():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=200), rng.exponential(0.5, size=200)
    bounds = CredalSet([a, b]).quantile([0.1, 0.5, 0.95])
    assert bounds["upper_vertex"].values.tolist() == ["1", "1", "0"]
    for weight in (0.1, 0.5, 0.9):
        weights = np.repeat([weight, 1 - weight], 200)
        mixed = np.quantile(np.r_[a, b], [0.1, 0.5, 0.95], weights=weights, method="inverted_cdf")
        assert ((bounds["lower"] <= mixed) & (mixed <= bounds["upper"])).all()


def test_the_error_of_a_median_matches_the_closed_form():
    found = CredalSet(list(np.random.default_rng(0).normal(size=(40, 10_000))))
    assert found.quantile(0.5)["mcse"].mean() == pytest.approx(np.sqrt(np.pi / 2) / 100, rel=0.06)


def test_the_error_of_a_mean_grows_with_autocorrelation_as_in_theory():
    found = CredalSet(autocorrelated(np.random.default_rng(0), (4, 10_000), 0.9)).expectation()
    assert found["lower_mcse"] == pytest.approx(np.sqrt(1.9 / 0.1 / 40_000), rel=0.15)


def test_errors_match_the_spread_of_repeated_autocorrelated_replicate_data_sets():
    rng = np.random.default_rng(0)
    noise = (
        xr.DataArray(rng.normal(size=(2, 300, 10)), dims=("chain", "draw", "obs"))
        for _ in range(150)
    )
    runs = [autocorrelated(rng, (2, 300), 0.7) + part for part in noise]
    found = CredalSet.from_draws(runs, group="posterior_predictive")
    for bounds in (found.expectation(), found.probability(lambda y: y > 1), found.quantile(0.8)):
        assert bounds["mcse"].mean() == pytest.approx(bounds["value"].std().item(), rel=0.2)


def test_nan_is_an_error_unless_omitted():
    holed = CredalSet(np.r_[X, np.nan])
    for bound in (holed.expectation, lambda: holed.probability(lambda x: x > 0)):
        with pytest.raises(InputError, match="row 10"):
            bound()
    bounds = holed.expectation(nan_policy="omit")
    assert (bounds["lower"], bounds.attrs["n_omitted"]) == (4.5, 1)


def test_a_quantile_beyond_the_sample_warns():
    with pytest.warns(CredalWarning, match="beyond the 10 points"):
        CredalSet(X).quantile(0.999)


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("expectation", "u", "must be a function"),
        ("expectation", lambda d: d["w"], "which has: u, v"),
        ("expectation", lambda d: d.mean(), "one value for each row"),
        ("expectation", lambda d: np.where(d["u"] > 1, 1, np.nan), "gave NaN"),
        ("expectation", lambda d: np.ma.log(d["u"]), "masked"),
        ("probability", lambda d: d["u"], "must return booleans"),
        ("probability", None, "must be a function"),
        *[("quantile", q, "between 0 and 1") for q in (0.0, 50, np.nan, [], "0.5", [[0.5]])],
    ],
)
def test_bad_arguments_are_refused(method, argument, message):
    with pytest.raises(InputError, match=message):
        getattr(CredalSet(FRAMES), method)(argument)
