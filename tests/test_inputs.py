"""Inputs that users bring, through every public function that each can reach."""

import tracemalloc
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
import xarray as xr
from scipy import sparse

import pymc_credal as pc
from pymc_credal import limits

QUICK = {"n_resamples": 99, "random_seed": 1}
TESTS = [pc.specification_test, pc.inclusion_test, pc.equality_test, pc.plausibility_test]
COMPARISONS = {
    f"{test.__name__}-{method}": partial(test, method=method, **QUICK)
    for test in TESTS
    for method in ("full", "split")
}
CHECKS = {
    "check_model": lambda draws, y, **options: pc.check_model(
        draws, observed=y, **QUICK, **options
    ),
    "constant": partial(pc.calibration_test, kind="regression", **QUICK),
    "adaptive": partial(pc.calibration_test, kind="regression", weights="adaptive", **QUICK),
}
every_comparison = pytest.mark.parametrize("compare", COMPARISONS.values(), ids=COMPARISONS)
every_check = pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)


def power(sample, vertices):
    return pc.power(vertices, lambda size, rng: sample, sizes=len(sample), n_simulations=1, **QUICK)


every_refusal = pytest.mark.parametrize(
    "compare", [*COMPARISONS.values(), power], ids=[*COMPARISONS, "power"]
)


def with_outlier(values, outlier):
    return np.where(np.arange(values.size).reshape(values.shape) == 3, outlier, values)


#: Each keeps the difference between N(3, 1) and N(0, 1).
FORMS = {
    "tiny": lambda values: values * 1e-300,
    "huge": lambda values: values * 1e300,
    "timestamps": lambda values: (values > 1.5) + 1.7e9,
    "outlier": partial(with_outlier, outlier=1e12),
    "huge outlier": partial(with_outlier, outlier=-1e300),
    "bool": lambda values: values > 1.5,
    "uint8": lambda values: (values * 20 + 100).astype(np.uint8),
    "int64": lambda values: (values * 1e18).astype(np.int64),
    "float32": lambda values: (values * 1e37).astype(np.float32),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture
def samples():
    """One sample far from the two others."""
    return np.random.default_rng(0).normal([[3], [0], [0]], 1, (3, 80))


@pytest.fixture
def draws():
    return np.random.default_rng(1).normal(size=(60, 80))


def assert_same(first, second):
    for name in "p_value", "statistic", "distance", "weights":
        np.testing.assert_allclose(first.dataset[name], second.dataset[name], rtol=1e-6, atol=1e-9)


@every_comparison
@every_form
def test_samples_of_any_scale_or_dtype_show_their_difference(compare, form, samples):
    x, a, b = map(form, samples[:, :60])
    assert compare(x, [a, b]).reject


@every_form
def test_scales_and_dtypes_need_no_standardising_and_suit_power(form, samples):
    x, a, b = map(form, samples)
    assert pc.specification_test(x, [a, b], standardize=False, **QUICK).reject
    assert not pc.specification_test(a, [x, b], standardize=False, **QUICK).reject
    assert pc.power([a, b], x, sizes=30, n_simulations=1, **QUICK) == 1


@every_check
@every_form
def test_draws_of_any_scale_or_dtype_show_their_misfit(check, form, samples, draws):
    assert check([form(draws)], form(samples[0])).reject


@every_comparison
def test_a_difference_in_a_small_column_is_found_beside_a_large_and_a_constant_one(
    compare, samples
):
    large = np.random.default_rng(1).normal(0, 1e6, samples.shape)
    x, a, b = np.stack([samples * 2, large, np.ones_like(samples)], axis=2)
    assert compare(x, [a, b]).reject


@every_comparison
def test_different_constants_reject_and_equal_ones_give_p_of_one(compare):
    assert compare([1] * 60, [[2] * 60, [2] * 70]).reject
    assert compare([1] * 60, [[1] * 60, [1] * 70]).p_value == 1
    assert compare([1] * 60, [[1] * 70]).p_value == 1


@every_check
def test_constant_draws_reject_another_constant_and_give_their_own_p_of_one(check):
    assert check([np.full((40, 30), 2.0)], np.ones(30)).reject
    assert check([np.ones((40, 30))], np.ones(30)).p_value > 0.99


@every_comparison
def test_categories_are_matched_by_label(compare):
    def colours(counts, order):
        return pd.Series(pd.Categorical(np.repeat(["red", "green", "blue"], counts), order))

    x = colours([70, 5, 5], ["red", "green", "blue"])
    assert not compare(x, [colours([70, 5, 5], ["blue", "green", "red"])]).reject
    assert compare(x, [colours([5, 5, 70], ["blue", "green", "red"])]).reject


def test_categorical_outcomes_are_checked():
    rng, names = np.random.default_rng(0), np.array(["bus", "car", "tram"])
    drawn = rng.choice(names, (101, 90), p=[0.6, 0.2, 0.2])
    assert pc.check_model(drawn[1:], observed=drawn[0], **QUICK).p_value > 0.01
    assert pc.check_model(
        drawn[1:], observed=rng.choice(names, 90, p=[0.2, 0.2, 0.6]), **QUICK
    ).reject


@pytest.mark.parametrize("test", TESTS)
def test_five_points_are_enough(test, samples):
    x, a, _ = samples[:, :5]
    assert test(x + 20, [a], random_seed=1).reject


@every_check
def test_five_observations_and_twenty_draws_are_enough(check, samples, draws):
    assert not check([draws[:20, :5], draws[20:40, :5]], samples[1, :5]).reject


@every_refusal
@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_too_few_points_get_an_error_that_gives_the_minimum(compare, count, samples):
    with pytest.raises(pc.InputError, match="minimum is 5"):
        compare(samples[0], [samples[1], samples[2, :count]])


@every_check
@pytest.mark.parametrize("count", [0, 1, 3])
def test_too_few_observations_get_an_error_that_gives_the_minimum(check, count, samples, draws):
    with pytest.raises(pc.InputError, match="at least 5"):
        check([draws[:, :count]], samples[0, :count])


@every_refusal
def test_no_vertices_other_widths_and_text_are_refused(compare, samples):
    with pytest.raises(pc.InputError, match="no vertices, and the minimum is 1"):
        compare(samples[0], {})
    with pytest.raises(pc.InputError, match=r"has 1 column\(s\) and .* has 3"):
        compare(samples[0], [samples.T])
    frame = pd.DataFrame({"y": samples[0], "site": "north"})
    with pytest.raises(pc.InputError, match='Column "site"'):
        compare(frame, [frame])


def spoiled(values):
    fourth = np.arange(len(values)) == 3
    return [
        with_outlier(values, np.nan),
        with_outlier(values, np.inf),
        np.ma.array(values, mask=fourth),
    ]


@every_comparison
def test_missing_values_are_located_or_compared(compare, samples):
    x, a, b = samples
    found = []
    for bad in spoiled(b):
        with pytest.raises(pc.InputError, match=r'vertex "1" of \w+ has .* in row 3'):
            compare(x, [a, bad])
        found.append(compare(x, [a, bad], nan_policy="omit"))
        assert found[-1].dataset["column_variable"].values.tolist() == ["x", "x"]
        assert_same(found[-1], found[0])


@every_check
def test_missing_observations_are_located_or_omitted_and_counted(check, samples, draws):
    clean = check([np.delete(draws, 3, axis=1)], np.delete(samples[1], 3))
    for bad in spoiled(samples[1]):
        with pytest.raises(pc.InputError, match=r"\b3\b"):
            check([draws], bad)
        omitted = check([draws], bad, nan_policy="omit")
        assert omitted.dataset.attrs["n_omitted"] == 1
        assert_same(omitted, clean)
    with pytest.raises(pc.InputError, match="draw 0 of observation 3"):
        check([with_outlier(draws, np.nan)], samples[1], nan_policy="omit")


@every_comparison
def test_columns_are_matched_by_name_and_inputs_are_left_unchanged(compare, samples):
    x, y = (pd.DataFrame({"a": values, "b": values**2 + 5}) for values in samples[1:])
    before = samples.copy(), x.copy()
    assert_same(compare(x, [y[["b", "a"]]]), compare(x, [y]))
    compare(samples[0], list(samples[1:]))
    np.testing.assert_array_equal(samples, before[0])
    pd.testing.assert_frame_equal(x, before[1])


@every_comparison
def test_names_with_markup_or_slashes_stay_text_in_a_saved_dataset(compare, samples, tmp_path):
    names = ["<b>a</b>", "x/y"]
    result = compare(samples[0], dict(zip(names, samples[1:], strict=True)))
    result.dataset.to_netcdf(tmp_path / "result.nc")
    assert list(xr.load_dataset(tmp_path / "result.nc")["vertex"].values[-2:]) == names


@pytest.mark.parametrize("test", TESTS)
def test_long_vertices_need_modest_memory_and_refuse_the_exact_kernel(test):
    x, y = np.random.default_rng(0).normal([[0.1], [0]], 1, (2, 108_800))
    with pytest.raises(pc.InputError, match=r"would need about [\d,.]+ GiB"):
        test(x, [y], kernel=pc.Kernel(rank="exact"))
    tracemalloc.start()
    try:
        assert test(x, [y], **QUICK).reject
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


def edited(fit, **changes):
    """The fit, with a function applied to some of its groups."""
    groups = {name: node.to_dataset() for name, node in fit.children.items()}
    return xr.DataTree.from_dict(
        {n: changes.get(n, lambda g: g)(group) for n, group in groups.items()}
    )


def check(fits, **options):
    return pc.check_model(fits, **QUICK, **options)


@pytest.fixture
def newcomb(load_fit):
    return load_fit("newcomb_student")


def test_a_predictive_under_another_name_is_listed_and_can_be_paired(newcomb):
    fit = edited(newcomb, posterior_predictive=lambda g: g.rename(passage="simulated"))
    with pytest.raises(pc.InputError, match="simulated"):
        check(fit)
    assert_same(check(fit, var_names={"passage": "simulated"}), check(newcomb))


@pytest.mark.parametrize(
    "change",
    [
        lambda group: group.rename(obs="passage_dim_0"),
        lambda group: group.transpose("obs", "draw", "chain"),
        lambda group: group.stack(sample=("chain", "draw")),
        lambda group: group.isel(obs=slice(None, None, -1)),
    ],
    ids=["renamed", "transposed", "extracted", "reversed"],
)
def test_a_rearranged_predictive_gives_the_same_result_which_can_be_saved(
    newcomb, change, tmp_path
):
    fit = edited(newcomb, posterior_predictive=change)
    result = check([newcomb, fit])
    assert_same(result, check([newcomb, newcomb]))
    assert_same(check(fit), check(newcomb))
    result.dataset.to_netcdf(tmp_path / "result.nc")
    assert xr.load_dataset(tmp_path / "result.nc")["p_value"] == result.p_value


@pytest.mark.parametrize("name", ["posterior", "posterior_predictive"])
@pytest.mark.parametrize("test", TESTS)
def test_extracted_draws_are_the_same_sample_as_the_fits_own(newcomb, test, name):
    group = newcomb[name].to_dataset()
    whole, stacked = (
        pc.CredalSet.from_draws(g, group=name)
        for g in (group, group.stack(sample=("chain", "draw")))
    )
    result = test(whole, stacked, **QUICK)
    assert result.p_value == 1
    assert result.dataset["distance"] < 1e-4


@every_check
def test_held_out_data_are_aligned_by_label_and_never_joined_in_part(check, load_fit, fit_path):
    fit = load_fit("penguins_flipper")
    run = partial(check, fit, group="predictions")
    mass = pd.read_csv(fit_path("penguins_heldout.csv"), index_col="obs")["body_mass_g"]
    assert_same(run(mass.sample(frac=1, random_state=0)), run(mass))
    with pytest.raises(pc.InputError, match="labels"):
        run(mass.rename(lambda label: label + 1))
    with pytest.raises(pc.InputError, match="228"):
        run(fit["observed_data"]["mass"])


def test_predictions_without_their_data_and_models_of_different_data_are_refused(load_fit, newcomb):
    with pytest.raises(pc.InputError, match="observed="):
        check(load_fit("penguins_flipper"), group="predictions")
    with pytest.raises(pc.InputError, match="fitted to the same data"):
        check([newcomb, edited(newcomb, observed_data=lambda group: group + 1)])


def test_a_covariate_lines_up_with_the_rows_that_were_not_imputed(load_fit):
    fit = load_fit("odd_imputed")
    whole, seen = (
        fit["posterior_predictive"][n].values[0, 0] for n in ("log_ozone", "log_ozone_observed")
    )
    temp = fit["constant_data"]["temp"].values[np.isin(whole, seen)]
    assert_same(check(fit, given="temp"), check(fit, given={"temp": temp}))


def test_two_observed_variables_are_joint_only_if_they_share_observations(load_fit):
    fit = load_fit("odd_two_observed")
    assert "dependence" in check(fit).dataset["view"]

    def shorten(group):
        return group.assign(dist=group["dist"].isel(obs=slice(30)).rename(obs="car"))

    apart = edited(
        fit, **dict.fromkeys(["observed_data", "posterior_predictive", "log_likelihood"], shorten)
    )
    with pytest.raises(pc.InputError, match=r"speed.*dist|dist.*speed"):
        check(apart)


@pytest.mark.parametrize(
    ("name", "obs_dims", "n_observations", "n_outcomes"),
    [
        ("odd_mvnormal", None, 100, 2),
        ("odd_mvnormal", ["obs", "measure"], 200, 1),
        ("odd_unnamed_dims", "y_dim_1", 18, 10),
    ],
)
def test_the_log_likelihood_or_an_argument_says_what_an_observation_is(
    load_fit, name, obs_dims, n_observations, n_outcomes
):
    found = check(load_fit(name), obs_dims=obs_dims).dataset
    assert found.sizes["observation"] == n_observations
    assert len(found.attrs["outcomes"].split(", ")) == n_outcomes


def test_a_bambi_fit_takes_covariates_as_an_array_a_series_or_a_frame(load_fit):
    fit, days = load_fit("sleepstudy_bambi"), np.tile(np.arange(10), 18)
    first = check(fit, given=days)
    assert_same(check(fit, given=pd.Series(days, name="dose")), first)
    assert_same(check(fit, given=pd.DataFrame({"dose": days})), first)


def test_a_fit_with_only_prior_groups_and_huge_draws_is_checked(load_fit):
    fit = load_fit("quine_poisson_wide")
    assert fit["prior_predictive"]["days"].max() > 1e6
    groups = {
        name: fit[name].to_dataset() for name in ("prior", "prior_predictive", "observed_data")
    }
    result = check(xr.DataTree.from_dict(groups), group="prior_predictive")
    assert_same(result, check(fit, group="prior_predictive", discover=False))
    assert result.dataset["distance"] > 0.05


def test_an_extra_sample_dimension_and_a_thinned_model_work(load_fit, newcomb):
    doubled = edited(
        newcomb,
        posterior_predictive=lambda g: xr.concat(
            [g.isel(draw=slice(100)), g.isel(draw=slice(100, None)).assign_coords(draw=range(100))],
            "again",
        ),
    )
    result = check(doubled, sample_dims=["chain", "draw", "again"])
    assert not result.reject
    assert result.dataset["n_points"].values.tolist() == [66, 400]
    thinned = edited(newcomb, posterior_predictive=lambda g: g.isel(draw=slice(None, None, 4)))
    result = check({"whole": load_fit("newcomb_normal"), "thinned": thinned})
    assert not result.reject
    assert result.weights.idxmax() == "thinned"


def test_a_path_or_a_lazy_fit_gives_the_same_result_and_leaves_no_file_open(newcomb, tmp_path):
    newcomb.to_netcdf(path := tmp_path / "fit.nc")
    assert_same(check(path), check(newcomb))
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
    with xr.open_datatree(path) as lazy:
        assert_same(check(lazy), check(newcomb))


@every_check
def test_bare_draws_are_read_by_their_documented_shape(check, newcomb):
    draws = newcomb["posterior_predictive"]["passage"].values.reshape(400, 66)
    data = newcomb["observed_data"]["passage"].values
    assert not check([draws], data).reject
    with pytest.raises(pc.InputError, match="60"):
        check([draws], data[:60])


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, xr.DataArray])
def test_integers_that_floats_cannot_tell_apart_are_refused(wrap):
    stamps = 1_700_000_000_000_000_000 + np.arange(40) % 7
    with pytest.raises(pc.InputError, match="Subtract one offset"):
        pc.specification_test(wrap(stamps + 5), [wrap(stamps)])
    with pytest.raises(pc.InputError, match="Subtract one offset"):
        pc.check_model(np.tile(stamps[:, None], 40), observed=wrap(stamps + 5))


class Opaque:
    shape = (80,)

    def __len__(self):
        return 80

    def __array__(self, *arguments, **options):
        raise KeyError("it lives on another device")


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (Opaque(), "another device"),
        (sparse.csr_array(np.eye(80)), r"sparse matrix\. Pass its \.toarray"),
        (pl.LazyFrame({"x": range(80)}), "lazy frame"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name_in_every_argument(odd, message, samples, draws):
    y, half = samples[1], np.full(80, 0.5)
    for name, call in {
        "sample": lambda: pc.specification_test(odd, [y]),
        "credal_set": lambda: pc.specification_test(y, [odd]),
        "alternative": lambda: pc.power([y], odd, sizes=10),
        "frame": lambda: pc.CredalSet.from_frame(odd, by="x"),
        "fits": lambda: pc.check_model(odd, observed=y),
        "observed": lambda: pc.check_model(draws, observed=odd),
        "given": lambda: pc.check_model(draws, observed=y, given=odd),
        "by": lambda: pc.check_model(draws, observed=y, by=odd),
        "probabilities": lambda: pc.calibration_test(odd, y > 0),
        "labels": lambda: pc.calibration_test(half, odd),
    }.items():
        with pytest.raises(pc.InputError, match=f"{name}.*{message}"):
            call()


def test_a_mask_inside_a_list_marks_a_missing_value(samples, draws):
    y, gap = samples[1], np.arange(80) == 3
    masked = list(np.ma.array(y, mask=gap))
    table = np.ma.array(np.full((80, 1, 2), 0.5), mask=np.repeat(gap, 2))
    for call in (
        partial(pc.check_model, draws, observed=masked),
        partial(pc.check_model, draws, observed=samples[2], given={"x": masked}),
        partial(pc.check_model, draws, observed=y, given=np.ma.array(["a", "b"] * 40, mask=gap)),
        partial(pc.calibration_test, [list(case) for case in table], y > 0),
        partial(pc.calibration_test, table.data, list(np.ma.array(y > 0, mask=gap))),
    ):
        assert call(nan_policy="omit", **QUICK).dataset.attrs["n_omitted"] == 1
    with pytest.raises(pc.InputError, match="masked value in row 3"):
        pc.specification_test([[value] for value in masked], [y])
    with pytest.raises(pc.InputError, match="masked, first in draw 0 of observation 3"):
        pc.check_model([np.ma.array(draw, mask=gap) for draw in draws], observed=y)


def test_draws_may_be_a_nested_list(samples, draws):
    for rows in draws.tolist(), list(draws):
        assert_same(check(rows, observed=samples[1]), check(draws, observed=samples[1]))


@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda x: da.from_array(x, 30)], ids=["NumPy", "Dask"]
)
class TestGuardsHoldInMemoryAndInDask:
    @every_check
    def test_draws_that_echo_the_data_or_are_not_finite(self, check, wrap, samples, draws):
        with pytest.raises(pc.InputError, match="equals the data"):
            check([wrap(np.tile(np.float32(samples[1]), (40, 1)))], samples[1])
        with pytest.raises(pc.InputError, match="draw 0 of observation 3"):
            check([wrap(with_outlier(draws, np.inf))], samples[1])

    def test_integers_that_floats_cannot_tell_apart(self, wrap):
        stamps = wrap(1_700_000_000_000_000_000 + np.arange(40) % 7)
        for sample in stamps, xr.DataArray(stamps, dims="draw"):
            with pytest.raises(pc.InputError, match="Subtract one offset"):
                pc.specification_test(sample, [sample])

    def test_draws_that_are_no_codes_of_the_categories(self, wrap):
        with pytest.raises(pc.InputError, match="codes from 0 to 1"):
            check(wrap(np.arange(1600).reshape(40, 40) % 3), observed=pd.Categorical([*"ab"] * 20))


def test_numeric_categories_meet_draws_of_their_values_and_never_of_their_codes():
    codes = np.random.default_rng(0).integers(4, size=(41, 60))
    ratings = pd.Categorical(codes[0] + 1)
    assert_same(check(codes[1:] + 1, observed=ratings), check(codes[1:] + 1, observed=codes[0] + 1))
    for observed in ratings, pd.Categorical(codes[0], [3, 2, 1, 0]), pd.Categorical(codes[0] * 2):
        with pytest.raises(pc.InputError, match=r"\.cat\.codes"):
            check(codes[1:], observed=observed)
    with pytest.raises(pc.InputError, match="numbers sorted as text"):
        check(codes[1:], observed=pd.Categorical((codes[0] + 8).astype(str)))


def test_a_plain_array_is_refused_beside_models_in_different_orders(samples, draws):
    ids, y = [f"id{row}" for row in range(80)], samples[1]
    first = xr.DataArray(draws, {"obs": ids}, ("draw", "obs"))
    models, observed = [first, first[:, ::-1]], pd.Series(y, ids)
    assert_same(check(models, observed=observed), check([first, first], observed=y))
    table = pd.DataFrame({"no": 0.4, "yes": 0.6}, ids)
    words = pd.Series(np.where(y > 0, "yes", "no"), ids)
    for call in (
        partial(check, models, observed=y),
        partial(check, models, observed=pd.Series(y)),
        partial(check, models, observed=observed, given=samples[2]),
        partial(check, models, observed=observed, by=samples[2] > 0),
        partial(check, [*models, draws], observed=observed),
        partial(check, [draws, *models], observed=observed),
        partial(pc.calibration_test, models, y),
        partial(pc.calibration_test, [table, table[::-1]], words.to_numpy()),
        partial(pc.calibration_test, [table, table[::-1]], words, given=samples[2]),
        partial(pc.calibration_test, [table, table[::-1], table.to_numpy()], words),
        partial(pc.calibration_test, [table, table[["yes", "no"]], table.to_numpy()], words),
    ):
        with pytest.raises(pc.InputError, match="different orders"):
            call()


@pytest.mark.filterwarnings("ignore:Pareto k")
def test_stans_log_lik_is_used_beside_other_data(load_fit):
    fit = load_fit("newcomb_student")
    stan = edited(
        fit,
        posterior_predictive=lambda g: g.rename(passage="y_rep"),
        log_likelihood=lambda g: g.rename(passage="log_lik"),
        observed_data=lambda g: g.assign(N=66, x=g["passage"] ** 2),
    )
    for loo in False, True:
        assert_same(check(stan, var_names={"passage": "y_rep"}, loo=loo), check(fit, loo=loo))


@pytest.mark.parametrize(
    ("library", "remedy"),
    [("cmdstanpy", "generated quantities"), ("numpyro", "from_numpyro"), ("nutpie", r"Run pm\.")],
)
def test_a_remedy_suits_the_library_that_made_the_fit(newcomb, library, remedy):
    for group in newcomb.children.values():
        group.attrs["inference_library"] = library
    for group in "posterior_predictive", "log_likelihood":
        with pytest.raises(pc.InputError, match=remedy) as error:
            check(newcomb.drop_nodes(group), loo=True)
        assert ("model=" in str(error.value)) == (library == "nutpie")


def test_input_past_a_limit_is_refused_before_it_is_read(samples, draws):
    def unread(*shape):
        return da.from_delayed(dask.delayed(pytest.fail)("It was read."), shape, float)

    many = 10**9 + 1
    levels = pd.Categorical.from_codes(range(80), [f"c{level}" for level in range(10_000)])
    each_its_own = pd.Categorical(range(10_000))
    for call in (
        partial(pc.specification_test, unread(many), [samples[0]]),
        partial(pc.check_model, unread(20, many), observed=unread(many)),
        partial(pc.calibration_test, unread(many), unread(many)),
        partial(pc.check_model, draws, observed=samples[1], given=dict.fromkeys(range(20_001))),
        partial(pc.check_model, np.zeros((20, 80)), observed=levels),
        partial(pc.specification_test, each_its_own, [each_its_own]),
        pc.CredalSet([each_its_own]).expectation,
    ):
        with pytest.raises(pc.InputError, match="over the limit"):
            call()


@pytest.mark.skipif(not psutil.LINUX, reason="These limits are Linux's")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA", "container"])
def test_a_limit_on_the_processs_memory_is_heeded(limit, tmp_path, monkeypatch):
    x, process = np.random.default_rng(0).normal(size=1500), psutil.Process()
    used, kind = process.memory_info(), getattr(psutil, limit, psutil.RLIMIT_AS)
    before = process.rlimit(kind)
    if limit == "container":
        (tmp_path / "memory.max").write_text(f"{used.rss + 2**28}\n")
        monkeypatch.setattr(limits, "CGROUP_LIMITS", [tmp_path / "absent", tmp_path / "memory.max"])
    else:
        process.rlimit(kind, ((used.vms if limit == "RLIMIT_AS" else used.data) + 2**28, before[1]))
    try:
        with pytest.raises(pc.InputError, match=r"0\.[0-3] GiB is free"):
            pc.specification_test(x, [x + 1], kernel=pc.Kernel(rank="exact"))
    finally:
        process.rlimit(kind, before)
