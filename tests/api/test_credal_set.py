import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from pymc_credal import CredalSet
from pymc_credal.adapters.samples.matching import match_groups
from pymc_credal.api.credal_set import as_sample, as_vertices
from pymc_credal.errors import InputError

X = np.arange(6.0)
FRAME = pd.DataFrame(
    {"site": ["s10", "s2"] * 10, "sex": ["f"] * 10 + ["m"] * 10, "age": np.arange(20.0)}
)


def test_a_set_knows_its_names_and_sizes():
    sites = CredalSet({"a": X, 2: X[:5]})
    assert (len(sites), sites.names, list(sites)) == (2, ("a", "2"), ["a", "2"])
    assert ("a" in sites, "b" in sites) == (True, False)
    assert pickle.loads(pickle.dumps(sites)).sizes == {"a": 6, "2": 5}
    assert CredalSet([X, X]).names == ("0", "1")


def test_a_set_cannot_be_changed():
    samples = {"a": X, "b": FRAME[["age"]].copy()}
    sites = CredalSet(samples)
    samples["b"].iloc[:, 0] = 0.0
    samples.clear()
    as_vertices(sites, "set").clear()
    assert sites.expectation()["value"].values.tolist() == [2.5, 9.5]
    with pytest.raises(AttributeError):
        sites.names = ()


def test_indexing_gives_subsets():
    sites = CredalSet({"a": X, "b": X[:5], "c": X})
    assert (sites["b"].sizes, sites[["c", "a"]].names) == ({"b": 5}, ("c", "a"))
    for key in ("z", [], ["a", "a"]):
        with pytest.raises(InputError, match="which has: a, b, c"):
            sites[key]


def test_a_set_prints_its_vertices_and_sizes(load_fit):
    found = CredalSet.from_draws({"a": load_fit("newcomb_normal")}, group="posterior_predictive")
    assert repr(found).splitlines() == [
        "CredalSet of 1 vertex, with 1 column: passage",
        "  a  400 draws in 2 chains, 26,400 points",
    ]
    assert repr(CredalSet([X] * 1000)).endswith("and 980 more")


def test_names_with_markup_stay_text_in_html():
    page = CredalSet({"<b>a/b</b>": pd.Series(X, name="<i>")})._repr_html_()
    assert "&lt;b&gt;a/b&lt;/b&gt;" in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({}, "no vertices"),
        ({"a": []}, "0 points, and the minimum is 5"),
        ({1: X, "1": X}, 'both read "1"'),
        ([X, np.ones((6, 2))], "same columns"),
        ({"a": FRAME}, 'Column "site" of vertex "a"'),
        ({"a": "fit.nc"}, "from_draws"),
        (xr.DataTree.from_dict({"posterior": xr.Dataset({"mu": ("draw", X)})}), "from_draws"),
    ],
)
def test_bad_vertices_are_refused_at_once(samples, message):
    with pytest.raises(InputError, match=message):
        CredalSet(samples)


@pytest.mark.parametrize("lone", [X, list(X), pd.Series(X), xr.Dataset({"x": ("i", X)})])
def test_a_lone_sample_is_one_vertex(lone):
    assert CredalSet(lone).sizes == {"0": 6}


def test_one_sample_is_rows_or_a_set_of_one():
    assert as_sample([[1, 2]] * 7, "sample")["sample"].values.shape == (7, 2)
    assert list(as_sample(CredalSet({"a": X}), "sample")) == ["a"]
    with pytest.raises(InputError, match=r"has 2 vertices.*inclusion_test"):
        as_sample({"a": X, "b": X}, "sample")


@pytest.mark.parametrize("frame", [FRAME, FRAME.set_index("site")])
def test_from_frame_groups_rows_and_keeps_other_columns_as_labels(frame):
    sites = CredalSet.from_frame(frame, by="site", columns="age")
    assert list(sites.sizes.items()) == [("s2", 10), ("s10", 10)]
    sides = {name: as_vertices(sites[name], name) for name in sites}
    men = match_groups(sides, by="sex")["m"]
    assert men.left["s2"].values[:, 0].tolist() == [11, 13, 15, 17, 19]


@pytest.mark.parametrize(
    ("frame", "by", "columns", "message"),
    [
        (X, "site", None, "Pass a pandas DataFrame"),
        (FRAME, "town", None, "which has: site, sex, age"),
        (FRAME, "site", None, 'Column "sex"'),
        (FRAME, "site", ["height"], "can be compared: sex, age"),
        (FRAME, "site", ["age", "age"], "twice"),
        (FRAME[:0], "site", "age", "no vertices"),
        (FRAME.replace("s2", None), "site", "age", "missing in 10 row.*index 1"),
    ],
)
def test_from_frame_refuses_bad_input(frame, by, columns, message):
    with pytest.raises(InputError, match=message):
        CredalSet.from_frame(frame, by, columns)
