import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_credal as pc

STORED = Path(__file__).parents[1] / "stored"
FEW = {"n_resamples": 99, "random_seed": 1}


def stored(name):
    return pc.load_result(STORED / f"v1_{name}.nc")


def test_among_equal_views_the_users_covariate_comes_first():
    text = repr(stored("model_check"))
    assert "Seen in: mean by times (p = 0.01)" in text
    assert "all views summed" not in text
    assert "proves nothing" not in text


def test_the_summed_view_is_named_when_it_alone_rejects():
    dataset = stored("model_check").dataset
    dataset["view_p_value"][:] = np.where(dataset["view"] == "all views summed", 0.01, 0.5)
    assert "Seen in: all views summed (p = 0.01)." in repr(pc.CredalResult(dataset))


def test_a_side_is_named_once():
    sets = [np.arange(30), np.arange(30) + 50], [np.arange(30) + 99, np.arange(30) + 150]
    text = repr(pc.plausibility_test(*sets, **FEW))
    assert "Nearest mixture of first: #" in text
    assert "first: first" not in text


def test_a_stack_lists_its_groups_and_says_that_passing_proves_nothing():
    text = repr(stored("by"))
    for line in "north: rejected (p = 0.01, adjusted 0.02)", "tiny: too small", "proves nothing":
        assert line in text


@pytest.mark.parametrize(("by", "dim"), [("site", "site"), ("study site", "group")])
def test_one_group_of_format_1_keeps_its_own_and_the_common_warnings(by, dim):
    warnings = json.dumps(["For all.", f"{by} north: Mine.", f"{by} south: Theirs."])
    old = xr.load_dataset(STORED / "v1_by.nc").rename(site=dim)
    part = pc.CredalResult(old.assign_attrs(warnings=warnings, by=dim)).sel("north")
    assert [text in repr(part) for text in ("For all.", "Mine.", "Theirs.")] == [True, True, False]
    assert json.loads(part.dataset.attrs["sizes"]) == {"sample": 40, "low": 40, "high": 40}


@pytest.mark.parametrize("by", ["site", "source", "study site"])
def test_a_groups_warning_stays_with_it_whatever_the_groups_are_called(by):
    sites, units = np.repeat(["few", "many"], 60), np.r_[np.arange(60) // 10, np.arange(60) + 10]
    x, y = (
        pd.DataFrame({"x": values, by: sites, "unit": units})
        for values in np.random.default_rng(0).normal(size=(2, 120))
    )
    with pytest.warns(pc.CredalWarning, match=f"{by} few: Too few independent"):
        result = pc.specification_test(x, [y], by=by, unit="unit", **FEW)
    assert pc.summary(result)["warning"].to_dict() == {"few": True, "many": False}
    assert json.loads(result.sel("many").dataset.attrs["warnings"]) == []


def test_a_covariates_name_does_not_change_the_order_of_the_views():
    rng = np.random.default_rng(0)
    x, draws = np.linspace(-2, 2, 80), rng.normal(size=(200, 80))
    y = rng.normal(x)
    orders = [
        pc.summary(pc.check_model(draws, observed=y, given={name: x}, **FEW), kind="view").index
        for name in ("x", "raw values")
    ]
    assert [view.replace("by x", "by raw values") for view in orders[0]] == list(orders[1])


def test_a_group_can_be_selected_by_its_number():
    frame = pd.DataFrame({"x": np.arange(40.0) % 7, "year": np.repeat([2020, 2021], 20)})
    result = pc.specification_test(frame, {"a": frame}, by="year", **FEW)
    assert repr(result.sel(2021)).startswith("Specification test, year 2021: not rejected")


def test_names_stay_text_in_a_notebook():
    result = pc.inclusion_test({"<b>": np.arange(30)}, {"a": np.arange(30) + 50}, **FEW)
    assert "Outside the outer set: &lt;b&gt; (p = 0.01)" in result._repr_html_()
