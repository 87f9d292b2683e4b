"""P-values and their adjustments against enumeration and brute force."""

import itertools

import numpy as np
import pytest

import pymc_credal as pc
from pymc_credal.backend import pvalues


def test_the_observed_value_and_its_near_ties_count_toward_p():
    assert pvalues.p_value(np.array([5.0, 1, 2, 3])) == 1 / 4
    assert pvalues.p_value(np.array([5.0, 5 - 1e-12, 6, 3])) == 3 / 4
    assert pvalues.p_value(np.zeros(10)) == 1


@pytest.mark.parametrize("values", [[np.nan, 1, 2], [1, np.nan, 2], [np.inf, 1, 2]])
def test_a_statistic_that_is_not_finite_never_becomes_a_p_value(values):
    values = np.array(values)
    with pytest.raises(pc.SolverError):
        pvalues.p_value(values)
    with pytest.raises(pc.SolverError):
        pvalues.to_evidence(values[:1], values[None, 1:], 1e-9)


@pytest.mark.parametrize("n", [20, 200])
@pytest.mark.parametrize("digits", [1, 9])
def test_evidence_keeps_the_plain_p_value_of_one_view(n, digits):
    values = np.random.default_rng(0).chisquare(2, n).round(digits)
    for place, observed in enumerate(values):
        evidence = pvalues.to_evidence(values[[place]], np.delete(values, place)[None], 1e-12)
        assert pvalues.p_value(evidence[0]) == np.mean(values >= observed)


def test_the_strongest_of_several_views_is_an_exact_test():
    values = np.random.default_rng(0).chisquare([[1], [3], [10]], (3, 100))
    found = [
        pvalues.p_value(pvalues.to_evidence(values[:, i], np.delete(values, i, 1), 1e-12).max(0))
        for i in range(100)
    ]
    assert np.all(np.sort(found) >= np.arange(1, 101) / 100 - 1e-12)
    assert min(found) == 0.01


def closed_testing(n, test):
    subsets = [s for size in range(1, n + 1) for s in itertools.combinations(range(n), size)]
    return [max(test(list(subset)) for subset in subsets if i in subset) for i in range(n)]


@pytest.mark.parametrize("seed", range(4))
def test_holm_is_closed_testing_with_bonferroni(seed):
    raw = (np.random.default_rng(seed).random(6) ** 3).round(2) + 0.001
    expected = closed_testing(6, lambda subset: min(len(subset) * raw[subset].min(), 1))
    np.testing.assert_allclose(pvalues.holm(raw), expected)


@pytest.mark.parametrize("seed", range(4))
def test_step_down_is_closed_testing_with_the_maximum(seed):
    evidence = np.random.default_rng(seed).exponential(size=(5, 60)).round(1)
    evidence[:, 0] *= 2

    def test(subset):
        return np.mean(evidence[subset].max(axis=0) >= evidence[subset, 0].max())

    np.testing.assert_allclose(pvalues.step_down(evidence), closed_testing(5, test))


@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("sizes", [(6, 6), (5, 8)])
@pytest.mark.parametrize("height", [None, 1e-12, 1e12])
def test_one_sample_a_side_gives_the_p_value_of_all_permutations(digits, sizes, height):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 1, sizes[0]).round(digits), rng.normal(1, 1, sizes[1]).round(digits)
    pooled = np.r_[x, y]
    gram = np.exp(-0.5 * np.subtract.outer(pooled, pooled) ** 2)
    splits = itertools.combinations(range(len(pooled)), len(x))
    sides = np.array(
        [np.where(np.isin(range(len(pooled)), s), 1 / len(x), -1 / len(y)) for s in splits]
    )
    squares = np.einsum("si,ij,sj->s", sides, gram, sides)
    exact = np.mean(squares >= squares[0] - 1e-12)
    kernel = pc.Kernel(bandwidth=1, rank="exact")
    if height:
        kernel = pc.Kernel(lambda a, b: height * np.exp(-0.5 * (a - b.T) ** 2), rank="exact")
    result = pc.specification_test(
        x,
        [y],
        kernel=kernel,
        standardize=False,
        n_resamples=19_999,
        random_seed=1,
    )
    assert float(result.p_value) == pytest.approx(
        exact, abs=4 * np.sqrt(exact * (1 - exact) / 20_000)
    )
