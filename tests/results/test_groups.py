"""``by=``: one test for each group, stacked and adjusted."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_credal as pc

QUICK = {"n_resamples": 199, "random_seed": 1}
TESTS = [pc.specification_test, pc.inclusion_test, pc.equality_test, pc.plausibility_test]
SIZES = {"few": 3, "north": 70, "south": 90, "west": 80}


def frame(seed, shift=0, sizes=SIZES):
    site = np.repeat(list(sizes), list(sizes.values()))
    y = np.random.default_rng(seed).normal(shift * (site == "south"))
    return pd.DataFrame({"y": y, "site": site}).sample(frac=1, random_state=seed)


@pytest.mark.parametrize("method", ["full", "split"])
@pytest.mark.parametrize("test", TESTS)
def test_the_group_that_differs_is_found_and_a_tiny_one_is_marked(test, method):
    data = frame(0, shift=5)
    result = test(data, {"a": frame(1), "b": frame(2)}, by="site", method=method, **QUICK)
    assert result.reject.to_series().to_dict() == {site: site == "south" for site in SIZES}
    assert result.dataset["testable"].values.tolist() == [False, True, True, True]
    assert np.isnan(result.p_value.sel(site="few"))
    assert "few: too small to test" in str(result)

    south = result.sel("south")
    assert south.p_value == result.p_value.sel(site="south")
    assert set(south.dataset["observation"].values) == set(data.index[data["site"] == "south"])
    assert "site south: rejected" in str(south)
    for group, message in ("few", "too small"), ("east", "north, south"):
        with pytest.raises(pc.InputError, match=message):
            result.sel(group)


@pytest.mark.parametrize("correction", ["holm", "fdr"])
def test_p_values_are_adjusted_over_the_groups_that_were_tested(correction):
    result = pc.specification_test(
        frame(0, 0.5), [frame(1)], by="site", correction=correction, **QUICK
    )
    tested = result.dataset[["p_value", "adjusted_p_value", "reject"]].to_dataframe().dropna()
    tested = tested.sort_values("p_value")
    a, b, c = tested["p_value"]
    expected = {
        "holm": [3 * a, max(3 * a, 2 * b), max(3 * a, 2 * b, c)],
        "fdr": [min(3 * a, 1.5 * b, c), min(1.5 * b, c), c],
    }[correction]
    np.testing.assert_allclose(tested["adjusted_p_value"], np.minimum(expected, 1))
    assert tested["reject"].equals(tested["adjusted_p_value"] <= 0.05)


def test_a_groups_distance_and_weights_are_those_of_its_rows_alone():
    options = {"kernel": pc.Kernel(bandwidth=1, rank="exact"), "standardize": False, **QUICK}
    data, *vertices = frame(0, 1), frame(1), frame(2, 2)
    south = pc.specification_test(data, vertices, by="site", **options).sel("south").dataset
    x, *own = (f.loc[f["site"] == "south", "y"] for f in (data, *vertices))
    alone = pc.specification_test(x, own, **options).dataset
    for name in "distance", "weights", "n_points":
        np.testing.assert_allclose(south[name], alone[name], atol=1e-5)


def test_a_group_that_one_vertex_lacks_is_marked():
    result = pc.specification_test(frame(0), [frame(1, sizes={"north": 50})], by="site", **QUICK)
    assert result.dataset["testable"].to_series().to_dict() == {s: s == "north" for s in SIZES}


def test_no_group_large_enough_is_an_error():
    tiny = frame(0, sizes={"a": 3, "b": 4})
    with pytest.raises(pc.InputError, match="no group large enough"):
        pc.specification_test(tiny, [tiny], by="site")


@pytest.mark.parametrize(
    "labels",
    [
        [10, 20],
        [0.5, 1.5],
        [False, True],
        pd.to_datetime(["2020", "2021"]),
        [1, "b"],
        [(1, 2), (3, 4)],
    ],
    ids=["int", "float", "bool", "date", "mixed", "tuple"],
)
def test_groups_with_any_kind_of_label_can_be_selected(labels):
    names = dict(zip(["north", "south"], labels, strict=True))
    x, y = (frame(seed, shift, dict.fromkeys(names, 30)) for seed, shift in [(0, 5), (1, 0)])
    x, y = (f.assign(site=[names[site] for site in f["site"]]) for f in (x, y))
    result = pc.specification_test(x, [y], by="site", **QUICK)
    assert [bool(result.sel(label).reject) for label in labels] == [False, True]


@pytest.mark.parametrize("name", ["vertex", "weights", "my/site"])
def test_a_name_that_the_result_cannot_use_gives_way_to_group(name):
    x, y = (f.rename(columns={"site": name}) for f in (frame(0, 5), frame(1)))
    assert pc.specification_test(x, [y], by=name, **QUICK).reject.sel(group="south")


def test_omitted_rows_can_leave_a_group_too_small():
    data, other = (
        frame(seed, sizes={"few": 6, "north": 40}).assign(id=lambda f: f.index * 1.0)
        for seed in (0, 1)
    )
    data.loc[[0, 1, 10], "id"] = np.nan
    result = pc.specification_test(data, [other], by="site", unit="id", nan_policy="omit", **QUICK)
    assert result.dataset["testable"].values.tolist() == [False, True]
    assert result.sel("north").dataset["n_points"].values.tolist() == [39, 40]


@pytest.mark.parametrize("shift", [0, 5])
@pytest.mark.parametrize("job", ["samples", "models", "forecasts"])
def test_groups_get_the_replicates_that_they_need_to_reject(job, shift):
    rng, week = np.random.default_rng(0), np.repeat(np.arange(4), 30)
    y, few = rng.normal(shift * (week == 2)), {"n_resamples": 19, "random_seed": 1}
    if job == "samples":
        weeks = pd.DataFrame({"x": y, "week": week})
        result = pc.specification_test(weeks, [rng.normal(size=100)], by="week", **few)
    elif job == "models":
        result = pc.check_model(rng.normal(size=(300, 120)), observed=y, by=week, **few)
    else:
        result = pc.calibration_test(np.full(120, 0.5), y > 0, by=week, **few)
    assert result.reject.values.tolist() == [False, False, shift > 0, False]
    assert result.conclusive.all()
    assert result.dataset.sizes["replicate"] == 19


def test_the_verdict_names_the_groups_that_reject_or_are_open_and_counts_the_rest():
    site = np.repeat(list("abcdef"), [60, 60, 60, 60, 60, 3])
    # In site b the members span everything, so its pass says nothing.
    members = np.where((site == "b")[:, None], [0.01, 0.99], [0.47, 0.53])[..., None]
    labels = (np.arange(len(site)) % 2 == 0) | (site == "d")
    result = pc.calibration_test(members, labels, by=site, weights="adaptive", **QUICK)
    lines = [line.strip() for line in repr(result).splitlines()[1:5]]
    assert lines[0].startswith("d: rejected (p = ")
    assert lines[1:3] == ["b: inconclusive.", "f: too small to test"]
    assert lines[3].startswith("Not rejected in 3 other groups")


@pytest.mark.parametrize(("by", "moved"), [("school", "B"), ("variable", "theta")])
def test_columns_of_draws_are_grouped_by_coordinate_or_variable(by, moved):
    def posterior(seed, shift):
        values = np.random.default_rng(seed).normal([0, shift, 0, 0], size=(2, 200, 4))
        variables = {
            "theta": (("chain", "draw", "school"), values[..., :3]),
            "mu": (("chain", "draw"), values[..., 3]),
        }
        dataset = xr.Dataset(variables, {"school": list("ABC")})
        return dataset if by == "variable" else dataset[["theta"]]

    result = pc.equality_test(posterior(0, 0), posterior(1, 1), by=by, **QUICK)
    rejected = result.reject.to_series()
    assert list(rejected.index[rejected]) == [moved]
    assert "theta[B]" in result.sel(moved).dataset["column"]
    assert "mu" not in result.sel(moved).dataset["column"]


@pytest.mark.parametrize("n_models", [1, 2])
def test_check_model_finds_the_group_that_is_misfitted(n_models):
    data = frame(0, shift=2)
    data.loc[10, "y"] = np.nan
    models = list(np.random.default_rng(1).normal(size=(n_models, 200, len(data))))
    # Constant in one group, so that the groups' views differ.
    given = {"x": np.where(data["site"] == "north", 0, np.arange(len(data)))}
    result = pc.check_model(
        models,
        observed=data["y"].to_numpy(),
        by={"site": data["site"].to_numpy()},
        given=given,
        nan_policy="omit",
        **QUICK,
    )
    assert result.reject.to_series().to_dict() == {site: site == "south" for site in SIZES}
    assert result.dataset.attrs["n_omitted"] == 1
    south, north = result.sel("south").dataset, result.sel("north").dataset
    assert list(south["observation"].values) == list(np.flatnonzero(data["site"] == "south"))
    assert "trend by x" in south["view"]
    assert "trend by x" not in north["view"]


def test_check_model_groups_by_constant_data_under_leave_one_out(load_fit):
    result = pc.check_model(
        load_fit("penguins_flipper_species"), by="species_idx", loo=True, **QUICK
    )
    assert result.p_value["species_idx"].values.tolist() == [0, 1, 2]
    assert sum(result.sel(i).dataset["pareto_k"].size for i in range(3)) == 228
