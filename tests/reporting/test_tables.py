import pandas as pd
import pytest

import pymc_credal as pc


def test_each_test_and_each_group_has_a_row(stored):
    table = pc.summary({"crash": stored("model_check"), "sites": stored("by")})
    groups = [("sites", site) for site in ("north", "south", "tiny")]
    assert table.index.tolist() == [("crash", ""), *groups]
    assert table["reject"].tolist() == [True, True, False, pd.NA]
    assert table.loc[("sites", "north"), ["p_value", "adjusted_p_value"]].tolist() == [0.01, 0.02]
    bounds = table.loc[("crash", ""), ["distance_lower", "distance_upper"]]
    assert bounds.tolist() == stored("model_check").dataset["distance_interval"].values.tolist()


def test_rival_models_are_called_models(stored):
    models, vertices = (pc.summary(stored("model_check"), kind=one) for one in ("model", "vertex"))
    pd.testing.assert_frame_equal(models, vertices.rename_axis("model"))


def test_the_vertex_table_holds_the_weights_of_each_tested_group(stored):
    table = pc.summary(stored("by"), kind="vertex")
    assert table.index[0] == ("north", "high")
    assert len(table) == 4
    for (site, vertex), weight in table["weight"].items():
        assert weight == stored("by").weights.sel(site=site, vertex=vertex)


def test_the_vertex_table_of_an_equality_test_says_who_is_outside(stored):
    row = pc.summary(stored("equality"), kind="vertex").loc["far"]
    assert row[["p_value", "nearest", "side"]].tolist() == [0.01, "a/b", "second"]


def test_the_view_table_starts_with_the_most_telling_view(stored):
    table = pc.summary(stored("model_check"), kind="view")
    assert table.index[0] == "mean by times"
    assert table["p_value"].is_monotonic_increasing


@pytest.mark.parametrize("bad", [{}, "result.nc", {"a": 0.05}])
def test_only_results_are_summarised(bad):
    with pytest.raises(pc.InputError, match=r"result_or_dict.*load_result"):
        pc.summary(bad)
