"""What must not change a result."""

import numpy as np
import pytest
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
