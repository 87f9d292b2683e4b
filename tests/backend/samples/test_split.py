"""The paper's method against its formulas."""

import itertools

import numpy as np
import pytest

import pymc_credal as pc
from pymc_credal.backend.samples import split


def unbiased_mmd(gram, first):
    second = np.setdiff1d(range(len(gram)), first)
    within = [
        np.mean([gram[i, j] for i, j in itertools.permutations(s, 2)]) for s in (first, second)
    ]
    return sum(within) - 2 * gram[np.ix_(first, second)].mean()


def test_the_statistic_and_its_replicates_are_unbiased_mmds_of_even_splits():
    points = np.random.default_rng(0).normal(size=6)
    gram = np.exp(-(np.subtract.outer(points, points) ** 2))
    found = split._permuted_mmd(gram.copy(), 999, np.random.default_rng(1))
    splits = [unbiased_mmd(gram, first) for first in itertools.combinations(range(6), 3)]
    assert found[0] == pytest.approx(splits[0])
    assert set(found.round(10)) == set(np.round(splits, 10))


@pytest.mark.parametrize(
    ("n_rows", "power", "n_test"),
    [
        (1100, 2 / 3, 100),
        (110, 1 / 2, 10),
        (1010, 1 / 3, 10),
        (100, 1, 50),
        (101, 1, 50),
        (5, 0.1, 2),
    ],
)
def test_the_testing_size_is_a_power_of_the_estimation_size(n_rows, power, n_test):
    assert split.testing_size(n_rows, power) == n_test


def test_the_smallest_sample_sets_the_testing_size():
    rng = np.random.default_rng(0)
    x, a, b = (rng.normal(size=n) for n in (300, 110, 200))
    result = pc.specification_test(x, [a, b], method="split", split_power=0.5, random_seed=1)
    assert "tested on 10 points" in str(result)


def test_two_constants_give_the_known_statistic():
    result = pc.specification_test(
        [0] * 50,
        [[2] * 50],
        method="split",
        kernel=pc.Kernel(bandwidth=1),
        standardize=False,
        random_seed=1,
    )
    assert float(result.statistic) == pytest.approx(2 - 2 * np.exp(-2))


def test_the_alignment_finds_the_mixture_across_tiles():
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([-4, 4], [200, 600]))
    vertices = [rng.normal(mean, 1, n) for mean, n in [(-4, 500), (0, 450), (4, 700)]]
    result = pc.specification_test(x, vertices, method="split", random_seed=1)
    np.testing.assert_allclose(result.weights, [0.25, 0, 0.75], atol=0.04)


def test_a_testing_part_too_small_to_reject_is_said_to_be():
    with pytest.warns(pc.CredalWarning, match="could not have rejected.*0.333"):
        result = pc.specification_test([1] * 5, [[2] * 5], method="split", random_seed=1)
    assert float(result.p_value) == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize(
    "kernel", [pc.Kernel(bandwidth=[1, 2]), pc.Kernel(rank=8), pc.Kernel(rank=np.int64(8))]
)
def test_kernels_that_the_method_would_ignore_are_refused(kernel):
    with pytest.raises(pc.InputError, match="exact kernel at one bandwidth"):
        pc.specification_test(range(20), [range(20)], method="split", kernel=kernel)
