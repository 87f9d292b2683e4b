"""What must not change a result."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import pymc_credal as pc

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=6)
seeds = st.integers(0, 2**32 - 1)
tests = st.sampled_from(
    [pc.specification_test, pc.inclusion_test, pc.equality_test, pc.plausibility_test]
)
methods = st.sampled_from(["full", "split"])
names = st.lists(
    st.text(st.characters(exclude_categories=["C"]), max_size=6),
    min_size=3,
    max_size=3,
    unique=True,
)
scales = st.floats(-12, 12).map(lambda power: 10**power)
QUICK = {"n_resamples": 99, "random_seed": 1}
EXACT = {"kernel": pc.Kernel(bandwidth=1.5, rank="exact"), "standardize": False, **QUICK}


def make(seed, test):
    """The left side, and three vertices of different sizes."""
    rng = np.random.default_rng(seed)
    samples = [rng.normal(rng.normal(0, 0.5, 2), 1, (n, 2)) for n in rng.integers(22, 32, 5)]
    return samples[:1] if test is pc.specification_test else samples[:2], samples[2:]


def run(test, left, right, **options):
    return test(left[0] if test is pc.specification_test else left, right, **options).dataset


@seeded
@given(seeds, tests, methods, names)
def test_the_names_of_vertices_change_nothing_but_labels(seed, test, method, names):
    left, right = make(seed, test)
    plain = run(test, left, right, method=method, **QUICK)
    named = run(test, left, dict(zip(names, right, strict=True)), method=method, **QUICK)
    for variable in "p_value", "statistic", "distance", "weights":
        np.testing.assert_array_equal(named[variable], plain[variable])
    assert all(
        label.endswith(name) for label, name in zip(named["vertex"].values[-3:], names, strict=True)
    )


@seeded
@given(seeds, tests, methods, st.tuples(scales, scales), st.floats(-1e3, 1e3))
def test_each_columns_unit_and_origin_change_nothing(seed, test, method, units, origin):
    sides = make(seed, test)
    plain = run(test, *sides, method=method, **QUICK)
    converted = ([(sample + origin) * units for sample in side] for side in sides)
    other = run(test, *converted, method=method, **QUICK)
    assert float(other["p_value"]) == pytest.approx(float(plain["p_value"]), rel=0.1, abs=0.011)
    np.testing.assert_allclose(other["distance"], plain["distance"], atol=1e-3)
    np.testing.assert_allclose(other["weights"], plain["weights"], atol=1e-2)


@seeded
@given(seeds, scales, st.floats(-1e3, 1e3))
def test_the_outcomes_unit_and_origin_do_not_change_a_model_check(seed, unit, origin):
    a, b, y = np.random.default_rng(seed).normal([[[0]], [[1]], [[0.3]]], 1, (3, 50, 30))
    plain = pc.check_model([a, b], observed=y[0], **QUICK).dataset
    a, b, y = ((values + origin) * unit for values in (a, b, y))
    other = pc.check_model([a, b], observed=y[0], **QUICK).dataset
    assert other["p_value"] == plain["p_value"]
    np.testing.assert_allclose(other["distance"], plain["distance"], atol=1e-3)
    np.testing.assert_allclose(other["weights"], plain["weights"], atol=1e-3)


@seeded
@given(seeds, tests, st.permutations(range(3)))
def test_the_order_of_vertices_changes_neither_distance_nor_weights(seed, test, order):
    left, right = make(seed, test)
    plain = run(test, left, dict(zip("abc", right, strict=True)), **EXACT)
    other = run(test, left, {"abc"[i]: right[i] for i in order}, **EXACT)
    np.testing.assert_allclose(other["distance"], plain["distance"], atol=1e-6)
    np.testing.assert_allclose(
        other["weights"].reindex_like(plain["weights"]), plain["weights"], atol=1e-4
    )


@seeded
@given(seeds, tests, st.lists(st.integers(0, 2), min_size=1, max_size=3))
def test_duplicated_vertices_do_not_change_the_distance(seed, test, copies):
    left, right = make(seed, test)
    other = run(test, left, right + [right[i] for i in copies], **EXACT)
    np.testing.assert_allclose(
        other["distance"], run(test, left, right, **EXACT)["distance"], atol=1e-6
    )


@seeded
@given(seeds)
def test_the_four_distances_are_ordered_as_their_nulls_are(seed):
    left, right = make(seed, pc.equality_test)

    def distance(test, *sides):
        return float(test(*sides, **EXACT).dataset["distance"])

    inward, outward = (
        distance(pc.inclusion_test, *sides) for sides in [(left, right), (right, left)]
    )
    alone = [distance(pc.specification_test, sample, right) for sample in left]
    assert inward == pytest.approx(max(alone), abs=1e-6)
    assert distance(pc.equality_test, left, right) == pytest.approx(max(inward, outward), abs=1e-6)
    assert distance(pc.plausibility_test, left, right) <= min(alone) + 1e-6


def refusable(call):
    """A call's p-value and statistic, or None for an error of ours."""
    try:
        result = call()
    except pc.InputError:
        return None
    return [result.dataset[name].item() for name in ("p_value", "statistic")]


def dataset(frame):
    return xr.Dataset({name: ("row", column.to_numpy()) for name, column in frame.items()})


#: Each holds a pandas frame's named columns; only pandas itself keeps the labels of its rows.
TABLES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "Polars": lambda frame: pl.DataFrame({k: v.tolist() for k, v in frame.items()}),
    "Arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
    "records": lambda frame: frame.to_records(index=False),
}
COLUMNS = {
    "list": lambda values: values.tolist(),
    "masked": np.ma.array,
    "pandas": pd.Series,
    "index": pd.Index,
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "Polars": lambda values: pl.Series(values.tolist()),
    "Arrow": lambda values: pa.array(values.tolist()),
    "chunked": lambda values: pa.chunked_array([values[:7].tolist(), values[7:].tolist()]),
    "xarray": xr.DataArray,
    "Dask": lambda values: da.from_array(values, 25),
}
MATRICES = [np.asarray, np.ndarray.tolist, np.ma.array, pd.DataFrame, pl.DataFrame, da.from_array]
dtypes = st.sampled_from([np.float64, np.float32, np.int64, np.uint8])
columns = st.sampled_from(list(COLUMNS.values()))
a_few = settings(seeded, max_examples=3)
every_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@pytest.mark.parametrize("table", [*TABLES.values(), dataset], ids=[*TABLES, "Dataset"])
@a_few
@given(seeds, dtypes, st.permutations(["a", "b", "site"]))
def test_container_dtype_and_column_order_do_not_change_a_comparison(table, seed, dtype, order):
    rng = np.random.default_rng(seed)
    x, y = (
        pd.DataFrame({"a": rng.poisson(3, 30), "b": rng.poisson(9, 30), "site": [0, 1] * 15})
        for _ in range(2)
    )
    first, second = table(x.astype(dtype)), table(y[order])
    for test in pc.specification_test, pc.inclusion_test, pc.equality_test, pc.plausibility_test:
        right = refusable(partial(test, x, [y], **QUICK))
        assert right is not None
        assert refusable(partial(test, first, [second], **QUICK)) == pytest.approx(right, rel=1e-4)
    few = {"sizes": 10, "n_simulations": 2, **QUICK}
    assert pc.power([second], first, **few) == pc.power([y], x, **few)
    if table is not dataset:
        found, right = (pc.CredalSet.from_frame(f, "site", ["a", "b"]) for f in (second, y))
        xr.testing.assert_allclose(found.expectation(), right.expectation())


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
@a_few
@given(seeds, dtypes, dtypes, st.sampled_from(MATRICES), st.sampled_from(list(TABLES.values())))
def test_container_and_dtype_do_not_change_a_check_of_draws(
    column, seed, of_data, of_draws, matrix, table
):
    rng = np.random.default_rng(seed)
    y, draws = rng.poisson(4, 30), rng.poisson(4, (40, 30))
    known = pd.DataFrame({"x": rng.normal(size=30), "site": ["a", "b", "c"] * 10})
    for run in (
        lambda draws, y, known: pc.check_model(draws, observed=y, given=known, **QUICK),
        lambda draws, y, known: pc.calibration_test(
            {"model": draws}, y, given=known, kind="regression", **QUICK
        ),
    ):
        right = refusable(partial(run, draws, y, known))
        forms = matrix(draws.astype(of_draws)), column(y.astype(of_data)), table(known)
        assert right is not None
        assert refusable(partial(run, *forms)) == pytest.approx(right, rel=1e-4)


@every_table
@a_few
@given(seeds, columns, st.permutations(["ant", "cat", "dog"]), st.booleans())
def test_container_and_class_order_do_not_change_a_classifiers_test(
    table, seed, column, order, adaptive
):
    rng, names = np.random.default_rng(seed), np.array(["dog", "ant", "cat"])
    a, b = (pd.DataFrame(p, columns=names) for p in rng.dirichlet(np.ones(3), (2, 40)))
    labels, x = names[np.arange(40) % 3], rng.normal(size=40)
    run = partial(pc.calibration_test, weights="adaptive" if adaptive else "constant", **QUICK)
    right = refusable(partial(run, [a, b], labels, given=x))
    assert right is not None
    found = refusable(partial(run, [table(a), table(b[order])], column(labels), given=column(x)))
    assert found == pytest.approx(right, rel=1e-4)


@settings(seeded, max_examples=15)
@given(
    seeds, st.lists(st.sampled_from(["same", "shuffled", "text", "plain"]), min_size=3, max_size=3)
)
def test_the_order_of_labelled_rows_gives_the_same_result_or_an_error(seed, forms):
    rng, ids = np.random.default_rng(seed), np.arange(100, 130)
    y, *draws = rng.normal(np.linspace(-5, 5, 30), 1, (61, 30))
    chances = rng.uniform(0.1, 0.9, (2, 30))

    def formed(values, form):
        array = xr.DataArray(values, {"obs": ids}, ("draw", "obs")[-np.ndim(values) :])
        if form == "plain":
            return array.to_numpy()
        array = array if form == "same" else array.isel(obs=rng.permutation(30))
        return array.assign_coords(obs=array["obs"].astype(str)) if form == "text" else array

    def outcomes(forms):
        rival, data, known = forms
        given = {"given": formed(np.sin(ids), known), **QUICK}
        models = [formed(draws[:30], "same"), formed(draws[30:], rival)]
        members = [formed(chances[0], "same"), formed(chances[1], rival)]
        return [
            refusable(partial(pc.check_model, models, observed=formed(y, data), **given)),
            refusable(partial(pc.calibration_test, models, formed(y, data), **given)),
            refusable(partial(pc.calibration_test, members, formed(y > 0, data), **given)),
        ]

    in_doubt = forms[0] in ("shuffled", "text") and "plain" in forms
    for found, right in zip(outcomes(forms), outcomes(["same"] * 3), strict=True):
        assert right is not None
        assert found == (None if in_doubt else pytest.approx(right))
