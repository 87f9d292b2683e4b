"""The four tests on tables with gaps, labels and codes."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import pymc_credal as pc
from benchmarks.evidence import tables

QUICK = {"n_resamples": 199, "random_seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def findings(result):
    return result.dataset["finding_text"].to_series().to_dict()


def animals(rng, n, shares=(0.4, 0.4, 0.2)):
    kind = rng.choice(3, n, p=shares)
    columns = {"mass": rng.normal(2 * kind), "age": rng.normal(size=n)}
    return pd.DataFrame(columns | {"kind": pd.Categorical.from_codes(kind, ["cat", "dog", "eel"])})


@pytest.mark.parametrize("column", ["age", "kind"])
def test_a_jump_in_missing_values_is_named_and_its_column_is_not_blamed_too(rng, column):
    sample = animals(rng, 300)
    sample.loc[rng.random(300) < 0.6, column] = np.nan
    result = pc.specification_test(sample, [animals(rng, 300)], nan_policy="omit", **QUICK)
    assert list(findings(result)) == [column]
    assert findings(result)[column].startswith(f"{column} is missing more often")
    assert result.dataset["finding_observed"] == pytest.approx(sample[column].isna().mean())
    assert "Also unexplained" not in repr(result)


def test_a_column_that_is_wholly_missing_is_named_and_not_plotted_from_filled_values(rng):
    sample = animals(rng, 60).assign(age=np.nan)
    result = pc.specification_test(sample, [animals(rng, 60)], nan_policy="omit", **QUICK)
    assert "100% of rows, against 0%" in repr(result)
    assert "age" not in result.dataset["picture_name"]


def test_a_site_that_misses_more_values_keeps_its_weight(rng):
    case = tables.gaps_by_site(rng)
    result = pc.specification_test(case.left, case.right, **case.options, **QUICK)
    assert not result.reject
    np.testing.assert_allclose(result.weights, 0.5, atol=0.08)


def test_a_findings_numbers_leave_out_the_values_that_were_filled_in(rng):
    sample, vertex = tables.with_gaps(0.5, rng), tables.with_gaps(0.5, rng)
    sample["a"] += 3
    result = pc.specification_test(sample, [vertex], nan_policy="omit", **QUICK)
    assert result.dataset["finding_observed"][0] == pytest.approx(sample["a"].median(), abs=0.05)


@pytest.mark.parametrize("as_codes", [False, True])
def test_shuffled_labels_are_seen_among_many_columns(rng, as_codes):
    def table(is_shuffled):
        kind, centres = rng.integers(5, size=200), np.random.default_rng(1).normal(size=(5, 40))
        values, kind = rng.normal(centres[kind]), rng.permutation(kind) if is_shuffled else kind
        return pd.DataFrame(values).assign(kind=kind if as_codes else pd.Categorical(kind))

    assert not pc.specification_test(table(False), [table(False)], **QUICK).reject
    result = pc.specification_test(table(True), [table(False)], **QUICK)
    assert findings(result)["kind"].startswith("kind is linked otherwise to the other columns")
    assert result.dataset["finding_observed"] < 0.3 < 0.9 < result.dataset["finding_lower"]


def test_new_shares_of_a_class_column_are_one_finding(rng):
    sample = animals(rng, 400, (0.1, 0.4, 0.5))[["age", "kind"]]
    result = pc.specification_test(sample, [animals(rng, 400)[["age", "kind"]]], **QUICK)
    assert list(findings(result)) == ["kind"]
    assert "kind is eel more often" in repr(result)
    assert "Also unexplained" not in repr(result)


@pytest.mark.parametrize(
    ("law", "values", "words"),
    [
        ("normal", [-999] * 6, "of -999"),
        ("lognormal", [-1] * 6, "of -1"),
        ("normal", [40, 50, 60, 70, 80, 900], "from 40 to 900"),
    ],
)
@pytest.mark.parametrize("test", [pc.specification_test, pc.plausibility_test])
def test_a_few_far_values_are_caught_and_counted(rng, test, law, values, words):
    sample, vertex = (getattr(rng, law)(size=(n, 3)) for n in (300, 1_000))
    sample[::50, 1] = values
    sides = (sample, [vertex]) if test is pc.specification_test else ([vertex], [sample])
    result = test(*sides, **QUICK)
    assert findings(result)["x[1]"].startswith(f"x[1] has far values {words}, where the others")
    assert result.dataset["finding_observed"] + result.dataset["finding_lower"] == 6


def test_far_values_are_found_on_dask_too(rng):
    sample, vertex = rng.normal(size=300), rng.normal(size=1_000)
    sample[::50] = -999
    result = pc.specification_test(da.from_array(sample, 70), [vertex], **QUICK)
    assert "6 in the sample, against 0" in repr(result)


@pytest.mark.parametrize("why", ["a small vertex", "another vertex", "one unit"])
def test_far_values_that_prove_nothing_are_no_fault(rng, why):
    def frame(n, first, n_far=0):
        values = np.where(np.arange(n) < n_far, -999, rng.normal(size=n))
        return pd.DataFrame({"x": values, "id": first + np.arange(n) // 6})

    vertices = [frame(30 if why == "a small vertex" else 1_200, 100)]
    vertices += [frame(30, 900, 15)] * (why == "another vertex")
    sample, *vertices = (f if why == "one unit" else f["x"] for f in (frame(300, 0, 6), *vertices))
    unit = "id" if why == "one unit" else None
    assert not pc.specification_test(sample, vertices, unit=unit, **QUICK).reject


@pytest.mark.parametrize("method", ["full", "split"])
def test_a_tolerance_holds_for_each_column_too(rng, method):
    sample, vertex = rng.normal(size=(2, 500, 20))
    sample[:, 0] += 6 * (method == "split")
    sample[:, 0] *= method == "split"
    tolerance = 0.2 if method == "full" else 0.7
    result = pc.specification_test(sample, [vertex], tolerance=tolerance, method=method, **QUICK)
    assert result.dataset["distance"] < tolerance
    assert result.reject
    assert "Beyond the tolerance, each by its own distance: x[0]" in repr(result)


def test_a_small_change_in_one_column_is_within_the_tolerance(rng):
    sample, vertex = rng.normal(size=(2, 2_000, 5))
    sample[:, 0] += 0.25
    assert pc.specification_test(sample, [vertex], **QUICK).reject
    assert not pc.specification_test(sample, [vertex], tolerance=0.15, **QUICK).reject


def test_what_was_read_into_the_rows_is_said(rng):
    first, second = tables.chain(0.9, 500, 1, rng), tables.copies(True, rng)[:, :1]
    text = repr(pc.equality_test({"run": first}, {"join": second}, **QUICK))
    assert "Neighbouring rows are alike in: run." in text
    assert "Many rows are copies in: join." in text
    case = tables.giant(500, 30, rng)
    text = repr(pc.specification_test(case.left, case.right, unit="id", **QUICK))
    assert "none counts for more than 15 rows" in text
    with pytest.raises(pc.InputError, match=r"independent=True.*unit="):
        pc.specification_test(case.left, case.right, unit="id", independent=True)


def test_a_rejection_of_rows_that_drift_too_slowly_is_inconclusive(rng):
    walk = rng.normal(size=400).cumsum()
    with pytest.warns(pc.CredalWarning, match="Too few independent"):
        result = pc.specification_test(walk + 200, [rng.normal(size=400)], **QUICK)
    assert result.reject
    assert "drift too slowly" in result.dataset["inconclusive_reason"].item()
