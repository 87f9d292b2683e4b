import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from pymc_credal.adapters.samples.arrays import read_sample
from pymc_credal.adapters.samples.matching import match_sides
from pymc_credal.errors import InputError

TABLE = np.arange(12.0).reshape(6, 2)


def draws(n_chains=2, n_draws=30):
    values = np.arange(n_chains * n_draws * 2.0).reshape(n_chains, n_draws, 2)
    coords = {"chain": range(n_chains), "draw": range(n_draws), "school": ["a", "b"]}
    return xr.DataArray(values, coords, tuple(coords), name="theta")


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (TABLE, None),
        (TABLE.tolist(), None),
        (np.ma.array(TABLE), None),
        (da.from_array(TABLE, chunks=2), None),
        (xr.DataArray(TABLE), None),
        (pd.DataFrame(TABLE, columns=["a", "b"]), ("a", "b")),
        (pd.DataFrame(TABLE, columns=["a", "b"]).astype("Int64"), ("a", "b")),
        (np.rec.fromarrays(TABLE.T, names="a,b"), ("a", "b")),
        (xr.Dataset({"a": ("i", TABLE[:, 0]), "b": ("i", TABLE[:, 1])}), ("a", "b")),
        (xr.DataArray(TABLE, {"j": ["a", "b"]}, ("i", "j"), name="y"), ("y[a]", "y[b]")),
    ],
)
def test_every_container_gives_the_same_independent_rows(given, names):
    sample = read_sample(given, "sample")
    assert_array_equal(sample.values, TABLE)
    assert (sample.names, sample.steps) == (names, None)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Index, xr.DataArray])
def test_a_vector_is_one_column(wrap):
    assert read_sample(wrap([3, 1, 2]), "sample").values.tolist() == [[3], [1], [2]]


def test_booleans_beside_floats_are_zero_and_one():
    frame = pd.DataFrame({"ok": [True, False], "x": [0.5, 1.5]})
    assert read_sample(frame, "sample").values.tolist() == [[1, 0.5], [0, 1.5]]


@pytest.mark.parametrize(
    "given",
    [
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        [1, np.ma.masked, 3],
        [np.ma.array([1]), np.ma.array([2], mask=True), np.ma.array([3])],
        da.from_array(np.ma.array([1, 2, 3], mask=[0, 1, 0]), chunks=2),
        pd.Series([1, None, 3], dtype="Int64"),
    ],
)
def test_masked_and_nullable_values_become_nan(given):
    assert_array_equal(np.asarray(read_sample(given, "sample").values)[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize(
    "column",
    [["a", "b"], pd.Series([1, 2], dtype=object), pd.to_datetime([0, 1]), [1j, 2j]],
)
def test_a_column_that_is_not_numeric_is_named_with_the_ways_out(column):
    frame = pd.DataFrame({"x": [1.0, 2.0], "odd": column})
    for given in (frame, frame.to_xarray()):
        with pytest.raises(InputError, match=r'"odd" of sample.*Drop it.*category.*by= or unit='):
            read_sample(given, "sample")
        assert read_sample(given, "sample", labels=["odd"]).names == ("x",)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "single NoneType"),
        (xr.DataArray(1.0), "no variable with a dimension"),
        (xr.Dataset(), "no variable with a dimension"),
        (np.zeros((5, 5, 5)), r"shape \(5, 5, 5\)"),
        (np.zeros((5, 0)), "no columns"),
        (np.zeros((1, 20_001)), "limit of 20,000"),
        (da.zeros(10**9 + 1), "limit of 1,000,000,000"),
        ([[1, 2], [3]], "rows of one length"),
        (["a", "b"], "dtype object"),
        ({"a": [1, 2]}, "pandas DataFrame"),
        ([pd.Series({"a": 1}), pd.Series({"b": 1})], "matched by name"),
        (pd.DataFrame(TABLE, columns=[1, "1"]), 'two columns named "1"'),
        (xr.Dataset({"a": ("i", [1]), "b": ("j", [1])}), '"b" of sample lacks the dimension i'),
        ("fit.nc", "CredalSet.from_draws"),
    ],
)
def test_what_is_no_sample_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        read_sample(given, "sample")


@pytest.mark.parametrize("wrap", [np.asarray, xr.DataArray, lambda x: pd.DataFrame(x, copy=False)])
def test_big_arrays_are_neither_copied_nor_upcast_nor_writable(wrap):
    big = np.ones((200_000, 10), dtype=np.float32)
    given = wrap(big)
    tracemalloc.start()
    sample = read_sample(given, "sample")
    values = match_sides({"a": {"a": sample}, "b": {"b": sample}}).left["a"].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < big.nbytes / 20
    assert np.shares_memory(values, big)
    assert (values.dtype, values.flags.writeable, big.flags.writeable) == (np.float32, False, True)


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda x: x,
        lambda x: x.to_dataset(),
        lambda x: xr.DataTree(x.to_dataset()),
        lambda x: x.chunk(draw=7),
        lambda x: x.transpose("school", "draw", "chain"),
        lambda x: x.isel(chain=[1, 0], draw=slice(None, None, -1)),
        lambda x: x.stack(sample=("chain", "draw")),
        lambda x: x.stack(sample=("draw", "chain")).reset_index("sample"),
        lambda x: x.stack(sample=("chain", "draw")).isel(sample=np.arange(60) * 7 % 60),
    ],
)
def test_draws_in_any_layout_come_out_sorted_by_chain_and_draw(rearrange):
    sample = read_sample(rearrange(draws()), "sample")
    assert_array_equal(sample.values, np.arange(120).reshape(60, 2))
    assert sample.names == ("theta[a]", "theta[b]")
    assert sample.steps.chain.tolist() == ["0"] * 30 + ["1"] * 30
    assert sample.steps.draw.tolist() == [*range(30)] * 2
    assert sample.steps.size.tolist() == [1] * 60


def test_one_thinned_chain_keeps_its_labels():
    steps = read_sample(draws().sel(chain=1, draw=slice(None, None, 10)), "sample").steps
    assert (steps.chain.tolist(), steps.draw.tolist()) == (["1"] * 3, [0, 10, 20])


def test_copies_of_a_resampled_draw_share_a_step():
    stacked = draws().stack(sample=("chain", "draw")).isel(sample=[5, 31, 5, 5])
    steps = read_sample(stacked, "sample").steps
    assert (steps.draw.tolist(), steps.size.tolist()) == ([5, 1], [3, 1])


@pytest.mark.parametrize(("dim", "n_chains"), [("chain", 4), ("draw", 2)])
def test_concatenated_runs_with_repeated_labels_keep_their_order(dim, n_chains):
    both = xr.concat([draws(), draws() + 1000], dim)
    sample = read_sample(both, "sample")
    assert_array_equal(sample.values, both.values.reshape(-1, 2))
    assert (len(sample.steps.size), len(set(sample.steps.chain))) == (120, n_chains)


def test_a_dimension_merely_called_sample_holds_plain_rows():
    assert read_sample(xr.DataArray(TABLE, dims=("sample", "feature")), "sample").steps is None
