import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from pymc_credal import CredalSet
from pymc_credal.adapters.samples.matching import label_names, match_groups, match_sides
from pymc_credal.api.credal_set import as_sample, as_vertices
from pymc_credal.errors import InputError, TooSmallError

FRAME = pd.DataFrame({"age": np.arange(6.0), "dose": np.arange(6.0) + 10})
TABLE = FRAME.to_numpy()


def match(sample, others, **options):
    labels = label_names(options.get("by"), options.get("unit"))
    sides = {
        "sample": as_sample(sample, "sample", labels=labels),
        "credal_set": as_vertices(others, "credal_set", labels=labels),
    }
    return (match_groups if "by" in options else match_sides)(sides, **options)


def posterior():
    rng = np.random.default_rng(0)
    variables = {
        "mu": (("chain", "draw"), rng.normal(size=(2, 20))),
        "theta": (("chain", "draw", "school", "year"), rng.normal(size=(2, 20, 2, 2))),
    }
    return xr.Dataset(variables, {"school": ["b", "a"], "year": [0, 1]})


@pytest.mark.parametrize(
    "other",
    [
        FRAME[["dose", "age"]],
        TABLE,
        xr.DataArray(TABLE[:, ::-1], {"feature": ["dose", "age"]}, ("obs", "feature")),
    ],
)
def test_columns_match_by_name_or_else_by_position(other):
    matched = match(FRAME, {"a": other})
    assert matched.columns.names == ("age", "dose")
    assert_array_equal(matched.right["a"].values, TABLE)


def test_unnamed_columns_get_names_and_lone_columns_always_match():
    assert match(TABLE, [TABLE]).columns.names == ("x[0]", "x[1]")
    assert match(TABLE[:, 0], [TABLE[:, 1]]).columns.names == ("x",)
    assert match(FRAME["age"], [FRAME["dose"]]).columns.names == ("age",)


@pytest.mark.parametrize("pick", [lambda d: d, lambda d: d["theta"]])
def test_variables_dimensions_and_labels_in_another_order_are_aligned(pick):
    turned = posterior()[["theta", "mu"]].transpose("year", ...).isel(school=[1, 0])
    matched = match(pick(posterior()), [pick(turned)])
    assert_array_equal(matched.left["sample"].values, matched.right["0"].values)


@pytest.mark.parametrize(
    ("sample", "others", "message"),
    [
        (TABLE, [TABLE[:, 0]], r'sample has 2 column\(s\) and vertex "0" of credal_set has 1'),
        (FRAME, [FRAME.rename(columns={"dose": "mg"})], "only sample has dose.*has mg"),
        (TABLE, [FRAME, FRAME[["dose", "age"]]], "positions are ambiguous"),
        (xr.DataArray(np.eye(6)), [xr.DataArray(np.eye(6)).T], "Transpose"),
        (posterior(), [posterior().assign_coords(school=["a", "c"])], r"theta\[c, 0\]"),
        (FRAME, [FRAME.astype({"age": "category"})], '"age" is categorical in vertex "0"'),
        (TABLE[:, 0], [posterior()], "check_model"),
        (TABLE, [], "no vertices, and the minimum is 1"),
        (TABLE, [TABLE] * 2001, "limit of 2,000"),
    ],
)
def test_sides_that_do_not_match_are_refused(sample, others, message):
    with pytest.raises(InputError, match=message):
        match(sample, others)


@pytest.mark.parametrize("n", [0, 1, 2, 3, 4])
def test_too_few_points_give_the_minimum(n):
    for small in (TABLE[:n], FRAME[:n], TABLE[:n].tolist()):
        with pytest.raises(TooSmallError, match=f"sample has {n} points?, and the minimum is 5"):
            match(small, [TABLE])


def test_too_few_draws_give_the_minimum():
    with pytest.raises(TooSmallError, match="18 draws, and the minimum is 20"):
        match(posterior(), [posterior().isel(draw=slice(9))])


def test_categories_become_indicators_over_the_levels_of_all_samples():
    first = pd.DataFrame({"x": range(5), "c": pd.Categorical(list("ababa"), list("zba"))})
    second = pd.DataFrame({"c": pd.Categorical(list("caaca")), "x": range(5)})
    matched = match(first, [second])
    assert matched.columns.names == ("x", "c=b", "c=a", "c=c")
    assert matched.left["sample"].values[:2].tolist() == [[0, 0, 1, 0], [1, 1, 0, 0]]
    assert matched.right["0"].values[:2].tolist() == [[0, 0, 0, 1], [1, 0, 1, 0]]


def test_a_missing_category_is_a_missing_value():
    sample = pd.Categorical([*"ababa", None])
    with pytest.raises(InputError, match="NaN or masked value in row 5"):
        match(sample, [sample])
    classes = match(sample, [sample], nan_policy="omit").columns.classes
    assert classes == {"x": {"a": 0, "b": 1, "(missing)": 2}}


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinite")])
@pytest.mark.parametrize("wrap", [np.asarray, lambda x: da.from_array(x, chunks=2)])
def test_values_that_are_not_finite_are_located_or_flagged(bad, word, wrap):
    holed = TABLE.copy()
    holed[4, 1] = bad
    with pytest.raises(InputError, match=f'"b" of credal_set has .*{word}.*row 4, column "dose"'):
        match(FRAME, {"a": TABLE, "b": wrap(holed)})
    matched = match(FRAME, {"b": wrap(holed)}, nan_policy="omit")
    assert (matched.n_omitted, matched.columns.names[2], matched.columns.flags) == (
        0,
        "dose (missing)",
        {1: 2},
    )
    values = np.asarray(matched.right["b"].values)
    assert_array_equal(values[[0, 1, 2, 3, 5], :2], TABLE[[0, 1, 2, 3, 5]])
    assert_array_equal(values[:, 2], np.arange(6) == 4)
    assert values[4, 1] in TABLE[:, 1]
    assert not np.isfinite(holed[4, 1])


def test_omitting_can_leave_too_few_points():
    frame = pd.DataFrame({"x": range(5), "id": [1, 2, 3, 4, None]})
    with pytest.raises(TooSmallError, match="omitted, has 4 points"):
        match(frame, [frame], unit="id", nan_policy="omit")


def test_an_omitted_draw_loses_its_step():
    holed = posterior()["mu"].copy()
    holed[1, 3] = np.nan
    with pytest.raises(InputError, match=r"row 23 \(chain 1, draw 3\)"):
        match(holed, [holed])
    steps = match(holed, [holed], nan_policy="omit").left["sample"].steps
    assert (len(steps.size), steps.draw[22:24].tolist()) == (39, [2, 4])


def test_finite_values_whose_sum_overflows_are_accepted():
    assert match(np.full(9, 6e4, dtype=np.float16), [range(5)]).n_omitted == 0


def test_dask_arrays_stay_lazy_and_are_validated_in_one_pass():
    calls = []

    def scheduler(graph, keys, **options):
        calls.append(keys)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=scheduler):
        matched = match(da.ones((50, 2), chunks=10), [da.zeros((70, 2), chunks=10)])
    assert len(calls) == 1
    assert isinstance(matched.right["0"].values, da.Array)


def sites(labels):
    return pd.DataFrame({"site": labels, "x": np.arange(len(labels), dtype=float)})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        lambda f: f.set_index("site")["x"],
        lambda f: f.to_xarray(),
        lambda f: f.to_xarray().set_coords("site")["x"],
    ],
)
def test_groups_come_in_natural_order_and_small_ones_hold_their_error(wrap):
    first, second = sites(["s10", "s2"] * 5 + ["s1"] * 5), sites(["s2", "s10"] * 5 + ["s3"])
    groups = match(wrap(first), [wrap(second)], by="site")
    assert list(groups) == ["s1", "s2", "s3", "s10"]
    assert groups["s2"].columns.names == ("x",)
    assert groups["s2"].left["sample"].values[:, 0].tolist() == [1, 3, 5, 7, 9]
    assert groups["s2"].right["0"].values[:, 0].tolist() == [0, 2, 4, 6, 8]
    assert isinstance(groups["s1"], TooSmallError)
    assert "has 0 points" in str(groups["s3"])


def test_a_numeric_or_categorical_column_of_a_set_is_not_compared_once_it_labels():
    frame = sites([2, 1] * 5)
    assert list(match(frame, CredalSet([frame]), by="site")) == [1, 2]
    frame["site"] = pd.Categorical(frame["site"], [2, 1])
    groups = match(frame, CredalSet([frame]), by="site")
    assert (list(groups), groups[1].columns.names) == ([2, 1], ("x",))


def test_rows_with_no_group_are_counted_and_a_missing_value_stays_in_its_group():
    frame = sites(["a", "b"] * 6 + [None])
    frame.loc[0, "x"] = np.nan
    with pytest.raises(InputError, match='by="site" is missing in row 12'):
        match(frame.fillna({"x": 0}), [frame[1:]], by="site")
    groups = match(frame, [frame], by="site", nan_policy="omit")
    assert [group.columns.flags for group in groups.values()] == [{0: 1}, {}]
    assert groups["b"].warnings == ('2 row(s) with no "site" label were omitted.',)


def test_by_a_dimension_or_by_variable_splits_the_columns():
    theta = posterior()["theta"]
    groups = match(theta, [theta.isel(school=[1, 0])], by="school")
    assert list(groups) == ["b", "a"]
    assert groups["a"].columns.names == ("theta[a, 0]", "theta[a, 1]")
    assert_array_equal(groups["a"].right["0"].values, theta.sel(school="a").values.reshape(40, 2))
    groups = match(posterior(), [posterior()], by="variable")
    assert {name: len(group.columns.names) for name, group in groups.items()} == {
        "mu": 1,
        "theta": 4,
    }


def test_a_nan_costs_only_the_column_groups_that_it_lies_in():
    holed = posterior()
    holed["mu"][0, 0] = np.nan
    groups = match(holed, [posterior()], by="variable", nan_policy="omit")
    assert [group.n_omitted for group in groups.values()] == [1, 0]


def test_by_an_observation_coordinate_splits_each_replicate_data_set():
    values = np.arange(120.0).reshape(2, 20, 3)
    y = xr.DataArray(values, {"site": ("obs", ["a", "b", "a"])}, ("chain", "draw", "obs"))
    predictive = CredalSet.from_draws(y, group="posterior_predictive")
    vertex = match(sites(["a", "b"] * 5), predictive, by="site")["a"].right["model"]
    assert_array_equal(vertex.values[:, 0], values[..., [0, 2]].ravel())
    assert vertex.steps.size.tolist() == [2] * 40


def test_a_unit_has_one_code_in_all_samples():
    first, second = sites(list("abcdea")), sites(list("fedcb"))
    matched = match(first, [second], unit="site")
    assert matched.columns.names == ("x",)
    assert matched.left["sample"].units.tolist() == [0, 1, 2, 3, 4, 0]
    assert matched.right["0"].units.tolist() == [5, 4, 3, 2, 1]


def test_units_too_large_for_a_float_stay_distinct():
    frame = sites(2**60 + np.arange(5))
    assert match(frame, CredalSet([frame]), unit="site").right["0"].units.tolist() == [*range(5)]


def test_units_follow_their_rows_into_groups():
    frame = sites(["a", "b"] * 6).assign(who=[0, 0, 1, 0, 2, 1, 3, 1, 4, 2, 4, 2])
    groups = match(frame, [frame[::-1]], by="site", unit="who")
    assert groups["a"].right["0"].units.tolist() == [4, 4, 3, 2, 1, 0]
    assert "3 units, and the minimum is 5" in str(groups["b"])


@pytest.mark.parametrize(
    ("sample", "other", "options", "message"),
    [
        (FRAME, FRAME, {"by": "site"}, "Choose from: age, dose, variable"),
        (FRAME, FRAME, {"by": ["age"]}, "name of one column"),
        (FRAME, FRAME, {"nan_policy": "drop"}, '"raise" or "omit"'),
        (sites([1] * 6), TABLE[:, 0], {"unit": "site"}, "Every sample needs it"),
        (sites(range(6)), sites(list("012345")), {"unit": "site"}, "two types"),
        (posterior(), posterior(), {"unit": "chain"}, "holds MCMC draws"),
        (posterior(), posterior(), {"by": "school"}, "gives no label to mu"),
    ],
)
def test_bad_options_are_refused(sample, other, options, message):
    with pytest.raises(InputError, match=message):
        match(sample, [other], **options)


def test_draws_flattened_into_a_frame_are_put_in_the_order_of_their_chains():
    frame = posterior()["mu"].to_dataframe()
    matched = match(frame.sample(frac=1, random_state=0), [frame])
    assert_array_equal(matched.left["sample"].values, frame.to_numpy())


@pytest.mark.parametrize(
    "vectors",
    [
        [[0.5, 0.2, 0.1, 0.1, 0.1], [0, 0, 0, 0, 1]],
        [[0.33, 0.33, 0.33], [0.1, 0.1, 0.8]],
        [[50, 20, 10, 10, 10], [10, 10, 10, 10, 60]],
        [np.random.default_rng(0).dirichlet(np.ones(30))],
    ],
)
def test_vectors_of_probabilities_are_refused(vectors):
    with pytest.raises(InputError, match=r"look like probabilities.*rng\.choice"):
        match(np.arange(9), vectors)


@pytest.mark.parametrize("sample", [np.eye(9)[0], np.full(10, 0.1), np.arange(200) % 2])
def test_samples_that_only_happen_to_add_up_are_no_probabilities(sample):
    assert match(sample, [sample, sample]).columns.names == ("x",)
