"""A finding has the planted fault's name, direction and size, and a picture that shows it."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import pymc_credal as pc

QUICK = {"n_resamples": 199, "random_seed": 1}
N = 600
RNG = np.random.default_rng(0)
X, W = RNG.uniform(-1, 1, (2, N))
NOISE, DRAWS = RNG.normal(size=N), RNG.normal(size=(200, N))
COUNTS = RNG.poisson(4, (200, N))
SITE = np.array(["north", "south", "east"])[np.arange(N) % 3]
MANY = np.char.add("g", (np.arange(N) % 20).astype(str))
EFFECTS = np.tile([-1, 1], 10)[np.arange(N) % 20]
SLOPE = np.polyfit(X, NOISE, 1)[0]
SERIES = (NOISE + np.roll(NOISE, 1)) / 2**0.5


def check(y, draws=DRAWS, **given):
    return pc.check_model(draws, observed=y, given=given or None, **QUICK)


def first_picture(result):
    return result.dataset.isel(picture=0).dropna("mark", subset=["picture_at"])


@pytest.mark.parametrize(
    ("y", "given", "words", "size"),
    [
        (NOISE + 0.5, {}, "Predictions too low", 0.5),
        (NOISE - 0.5, {}, "Predictions too high", -0.5),
        (NOISE * 1.4, {}, "Predictions too narrow", 1.4),
        (NOISE * 0.7, {}, "Predictions too wide", 0.7),
        (NOISE - 0.7 * X, {"x": X}, "Missed trend along x: the residuals fall", SLOPE - 0.7),
        (NOISE + 1.2 * (X**2 - 1 / 3), {"x": X}, "Missed upward bend along x", 1.1),
        (NOISE + 0.8 * np.sin(7 * X), {"x": X}, "Missed curve along x", None),
        (NOISE * np.exp(-0.4 * X), {"x": X}, "Spread shrinks with x", np.exp(-0.4 * 1.8)),
        (NOISE + 1.2 * X * W, {"x": X, "w": W}, "Missed interaction of x and w", 1.2),
        (NOISE + 0.6 * (SITE == "east") - 0.2, {"site": SITE}, "for site=east", 0.6),
        (NOISE + 0.5 * EFFECTS, {"g": MANY}, "An intercept for each g", 0.53),
        (NOISE * np.exp(0.4 * EFFECTS), {"g": MANY}, "Spread differs between levels of g", 1.5),
        (NOISE + EFFECTS * X, {"x": X, "g": MANY}, "Slopes along x differ by g", 0.85),
        (SERIES, {"time": np.arange(N)}, "Autocorrelation along time", 0.5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_finding_names_and_measures_the_planted_fault(y, given, words, size):
    result = check(y, **given)
    first = pc.summary(result, kind="finding").iloc[0]
    assert words in first["finding"]
    assert repr(result).splitlines()[1] == f"  1. {first['finding']}"
    np.testing.assert_equal(first["gain"], result.dataset["finding_gain"].values[0])
    assert not first["lower"] <= first["observed"] <= first["upper"]
    if size is not None:
        assert_allclose(first["observed"], size, rtol=0.2)
    picture = first_picture(result)
    observed, lower, upper = (picture[f"picture_{p}"] for p in ("observed", "lower", "upper"))
    assert ((observed < lower) | (observed > upper)).any()


def test_the_expected_range_is_that_of_the_models_own_data_sets():
    first = pc.summary(check(NOISE + 0.5), kind="finding").iloc[0]
    assert_allclose([first["lower"], first["upper"]], np.array([-1.96, 1.96]) / N**0.5, rtol=0.25)


def test_overdispersion_is_named_without_the_zeros_that_it_brings():
    y = np.random.default_rng(1).negative_binomial(2, 1 / 3, N)
    table = pc.summary(result := check(y, COUNTS), kind="finding")
    assert [text.partition(":")[0] for text in table["finding"]] == ["Overdispersion"]
    assert_allclose(table["observed"], np.mean(np.square(y - 4)) / 4, rtol=0.25)
    picture = first_picture(result)
    assert picture["picture_level"].values[:3].tolist() == ["0", "1", "2"]
    assert_allclose(picture["picture_observed"][:8], np.bincount(y)[:8])


def test_zeros_come_first_and_alone_when_the_other_counts_fit():
    rng = np.random.default_rng(1)
    y = rng.poisson(4 / 0.7, N) * (rng.random(N) < 0.7)
    assert check(y, COUNTS).dataset["finding"].values.tolist() == ["zeros"]


def test_overdispersion_of_large_counts_is_not_blamed_on_a_few_zeros(fit_path):
    assert "1. Overdispersion" in repr(pc.check_model(fit_path("quine_poisson_tight"), **QUICK))


def test_two_faults_get_a_line_each():
    found = check(NOISE + 0.8 * X + 0.5 * EFFECTS, x=X, g=MANY).dataset["finding"].values
    assert set(found) == {"trend by x", "mean by g"}


def test_a_finding_names_its_outcome_even_if_a_covariate_begins_alike():
    y = {"s": NOISE + (SITE == "east") - 1 / 3, "si": NOISE[::-1] + (SITE == "north") - 1 / 3}
    draws = xr.Dataset({"s": (("draw", "row"), DRAWS), "si": (("draw", "row"), DRAWS[::-1])})
    found = check(y, draws, site=SITE).dataset
    for name in y:
        own = found.sel(finding=f"{name}: mean by site")
        assert f'levels of site in "{name}"' in own["finding_text"].item()
        assert own["finding_picture"] == f"{name}: site"


def test_a_field_is_drawn_as_a_map_and_a_series_by_lag():
    distances = np.hypot(np.subtract.outer(X, X), np.subtract.outer(W, W))
    field = np.linalg.cholesky(np.exp(-distances / 0.08)) @ NOISE
    assert check(field, east=X, north=W).dataset["picture_kind"][0] == "map"
    lags = first_picture(check(SERIES, time=np.arange(N)))["picture_observed"]
    assert_allclose(lags[:3], [0.5, 0, 0], atol=0.1)


def test_bends_along_two_axes_are_also_named_as_a_field_only_if_curves_would_not_do():
    bowl = 3 * (X**2 + W**2) - 2 + NOISE
    plain, rippled = (
        check(bowl + height * np.sin(5 * X) * np.sin(5 * W), east=X, north=W).dataset
        for height in (0, 1.2)
    )
    plane = "neighbours by east and north"
    assert plain["view_p_value"].sel(view=plane) <= 0.05
    assert set(plain["finding"].values) == {"bend by east", "bend by north"}
    assert rippled["finding"][0] == plane
    assert "A Gaussian process in both" in rippled["finding_text"].values[0]
    assert rippled["picture_kind"][0] == "map"


def test_censored_times_are_drawn_as_their_kaplan_meier_curve():
    from scipy import stats

    rng = np.random.default_rng(1)
    times, limits = rng.weibull(2, N), rng.exponential(2, N)
    y, censored = np.minimum(times, limits), times > limits
    draws = rng.exponential(1, (200, N))
    result = pc.check_model(draws, observed=y, censored=censored, **QUICK)
    assert "1. Too few early events" in repr(result)
    picture = first_picture(result)
    at, curve = picture["picture_at"].values, stats.CensoredData.right_censored(y, censored)
    assert_allclose(picture["picture_observed"], stats.ecdf(curve).sf.evaluate(at))
    assert_allclose(picture["picture_middle"], np.exp(-at), atol=0.02)


def test_a_fault_of_the_size_that_could_go_unseen_is_caught_about_half_the_time():
    x, draws = X[:100], DRAWS[:, :100]
    passed = check(NOISE[:100], draws, x=x).dataset
    (text,) = passed["finding_unseen"].sel(finding=["trend by x"]).values
    slope, rng = float(text.split()[3]), np.random.default_rng(1)
    caught = [bool(check(rng.normal(slope * x), draws, x=x).reject) for _ in range(20)]
    assert 4 <= sum(caught) <= 17


def test_the_verdict_says_who_survives_and_when_only_a_mixture_does():
    rivals = {"low": DRAWS - 2, "high": DRAWS[::-1] + 2}
    one, both = (repr(check(NOISE + shift, rivals)) for shift in (2, 2 * EFFECTS))
    assert "Not rejected alone: high" in one
    assert "Rejected alone: low" in one
    assert "only a mixture fits" in both
    assert "Kernel distance" not in one + both


def test_each_group_keeps_its_own_findings_when_saved(tmp_path):
    y = np.select([SITE == "north", SITE == "east"], [NOISE + 1, NOISE * 2], NOISE)
    pc.check_model(DRAWS, observed=y, by=SITE, **QUICK).to_netcdf(tmp_path / "by.nc")
    result = pc.load_result(tmp_path / "by.nc")
    table = pc.summary(result, kind="finding")["finding"]
    assert table["north", 1].startswith("Predictions too low")
    assert table["east", 1].startswith("Predictions too narrow")
    assert table["south", 1].startswith("Not shown")
    assert table["east", 1] in repr(result.sel("east"))
    assert "by by" not in repr(result)
