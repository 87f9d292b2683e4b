"""A point mass stays one mass, however its value was rounded."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pymc_credal as pc
from pymc_credal.adapters.models.read import read_models
from pymc_credal.adapters.ties import tie

QUICK = {"n_resamples": 99, "random_seed": 1}
NORMAL = np.random.default_rng(0).normal(size=(61, 100))
CAPPED, TENTHS = np.minimum(NORMAL, 0.7), np.round(3 * NORMAL)
#: The same values, computed or stored in two ways.
TWINS = {
    "float32": (CAPPED, np.float32(CAPPED)),
    "float16": (CAPPED, np.float16(CAPPED)),
    "once float32": (CAPPED, np.float32(CAPPED).astype(float)),
    "tenths": (TENTHS / 10, TENTHS * 0.1),
    "float32 tenths": (TENTHS / 10, np.float32(TENTHS) * np.float32(0.1)),
    "integers": (TENTHS.astype(int), TENTHS * 0.1 * 3 / 0.3),
    "own caps": (np.minimum(NORMAL, NORMAL[1] / 9), np.float32(np.minimum(NORMAL, NORMAL[1] / 9))),
}
every_twin = pytest.mark.parametrize(("exact", "rounded"), TWINS.values(), ids=TWINS)


@every_twin
@pytest.mark.parametrize("wrap", [np.asarray, lambda x: da.from_array(x, (-1, 50))])
def test_data_and_draws_tie_exactly_where_they_did_before_rounding(exact, rounded, wrap):
    before = rounded.copy()
    for y, draws in (exact[0], [rounded[1:], exact[1:]]), (rounded[0], [exact[1:], rounded[1:]]):
        with read_models([wrap(one) for one in draws], observed=y) as read:
            for found in read.data.draws:
                ties = np.asarray(found)[..., 0] == read.data.observed[:, 0]
                assert ties[exact[1:] == exact[0]].all()
                assert ties.mean() == pytest.approx((exact[1:] == exact[0]).mean(), abs=1e-3)
    assert_array_equal(rounded, before)


@pytest.mark.parametrize("name", ["float32", "tenths"])
def test_rounding_does_not_change_the_verdict_on_a_true_model(name):
    exact, rounded = TWINS[name]
    for run in (
        lambda draws: pc.check_model(draws, observed=exact[0], **QUICK),
        lambda draws: pc.calibration_test([draws], exact[0], kind="regression", **QUICK),
    ):
        assert run(rounded[1:]).p_value == pytest.approx(float(run(exact[1:]).p_value), abs=0.02)


@pytest.mark.parametrize(
    "test", [pc.specification_test, pc.inclusion_test, pc.equality_test, pc.plausibility_test]
)
@pytest.mark.parametrize("twin", [np.float32(0.3), 3 * 0.1])
def test_a_constant_column_does_not_differ_from_its_rounded_self(test, twin):
    x, y = (pd.DataFrame({"x": NORMAL[0], "dose": np.full(100, dose)}) for dose in (0.3, twin))
    assert test(x, [y], **QUICK).p_value == test(x, [x], **QUICK).p_value


@pytest.mark.parametrize("twin", [np.float32(0.3), 3 * 0.1])
def test_a_category_or_group_is_not_split_by_rounding(twin):
    x, y = (
        pd.DataFrame({"x": NORMAL[0], "dose": np.array([0 * dose, dose] * 50)})
        for dose in (0.3, twin)
    )
    assert pc.specification_test(x, [y], by="dose", **QUICK).p_value.values.tolist() == [1, 1]
    x, y = (frame["dose"].astype("category") for frame in (x, y))
    assert pc.specification_test(x, [y], **QUICK).p_value == 1


@pytest.mark.parametrize(
    "values",
    [
        NORMAL,
        np.float32(NORMAL),
        1.7e15 + TENTHS,
        1.7e9 + TENTHS / 2,
        np.float32(1e6 + NORMAL),
        np.float32(1e7 + TENTHS),
        1e-300 * TENTHS,
    ],
)
def test_values_that_are_merely_close_are_neither_changed_nor_copied(values):
    halves = [values[:30], values[30:]]
    assert all(found is half for found, half in zip(tie(halves, halves), halves, strict=True))


@pytest.mark.parametrize("other", [np.float32, np.float64])
def test_a_quantile_that_was_once_float32_still_ties_with_its_outcomes(other):
    outcomes, median = np.tile([0.2, 0.3, 0.4], 200), np.full((600, 1), 0.3, np.float32)
    members = {"a": median.astype(np.float64), "b": median.astype(other)}
    assert pc.calibration_test(members, outcomes, levels=[0.5], **QUICK).p_value > 0.5
