"""The quick quantiles agree with NumPy's."""

import numpy as np
import pytest

from pymc_credal.backend.samples.features import column_medians
from pymc_credal.diagnostics.curves import Cdf, span_of

SIZES = [1, 2, 7, 500, 4_001]


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("decimals", [0, 8], ids=["tied", "distinct"])
def test_a_cdf_inverts_to_numpys_weighted_quantiles(n_rows, decimals):
    rng = np.random.default_rng(0)
    values, masses = rng.normal(size=n_rows).round(decimals), rng.exponential(size=n_rows)
    shares = np.linspace(0, 1, 41)
    expected = np.quantile(values, shares, weights=masses, method="inverted_cdf")
    assert [Cdf.of(values, masses).quantile(share) for share in shares] == list(expected)


@pytest.mark.parametrize("n_rows", SIZES)
def test_a_span_runs_between_numpys_nearest_quantiles(n_rows):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=n_rows), rng.normal(1, size=(n_rows, 3))
    own = np.quantile(left, [0.001, 0.999], method="nearest")
    other = np.quantile(right, [0.005, 0.995], method="nearest")
    assert span_of(left, right) == (min(own[0], other[0]), max(own[1], other[1]))


@pytest.mark.parametrize("n_rows", SIZES)
def test_column_medians_are_numpys(n_rows):
    values = np.random.default_rng(0).normal(size=(n_rows, 3))
    np.testing.assert_array_equal(column_medians(values), np.median(values, axis=0))
