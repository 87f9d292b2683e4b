import numpy as np
import pytest
from scipy.stats import norm

from pymc_credal.backend import scores


@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("first_reference", [0, 16])
def test_rank_ranges_count_the_rivals_below_and_at_each_value(digits, first_reference):
    values = np.random.default_rng(0).normal(size=(7, 41)).round(digits)
    rivals = values[:, None, first_reference:]
    below, through = scores.rank_ranges(values, first_reference)
    np.testing.assert_array_equal(below, (rivals < values[..., None]).sum(axis=2))
    np.testing.assert_array_equal(through, (rivals <= values[..., None]).sum(axis=2))


def test_a_score_averaged_beyond_a_bound_is_the_mean_of_the_normal_tail():
    below = np.array([[100, 500, 900]])
    found = scores.over_ranges("score", below, np.full((1, 3), 1000), 1000, 1.0)[0, :, 0]
    np.testing.assert_allclose(
        found, norm.pdf(norm.ppf([0.1, 0.5, 0.9])) / [0.9, 0.5, 0.1], rtol=0.02
    )


@pytest.mark.parametrize("feature", ["skew", "tails", "shape"])
def test_features_of_shape_ignore_location_and_spread(feature):
    grid = np.sqrt(norm.pdf(scores.SCORES))[:, None]
    absorbed = grid * scores.SCORES[:, None] ** np.arange(3)
    np.testing.assert_allclose(absorbed.T @ (grid * scores.tables()[feature]), 0, atol=1e-5)
