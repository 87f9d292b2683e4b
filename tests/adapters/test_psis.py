import numpy as np
import pytest

from pymc_credal.adapters.psis import psis_weights
from pymc_credal.errors import InputError


def test_mild_ratios_give_plain_importance_weights():
    x = np.random.default_rng(0).normal(size=(2, 4000))
    weights, k = psis_weights(0.5 * x)
    plain = np.exp(0.5 * x) / np.exp(0.5 * x).sum(axis=1, keepdims=True)
    assert np.abs(weights - plain).sum(axis=1).max() < 0.01
    np.testing.assert_allclose((weights * x).sum(axis=1), 0.5, atol=0.06)
    assert (k < 0.4).all()


@pytest.mark.parametrize(
    ("n_draws", "efficiency"), [(100, 1), (400, 0.3), (4000, 0.7), (1000, 1.4)]
)
def test_the_weights_and_k_are_those_of_arviz(n_draws, efficiency):
    from arviz_stats.base import array_stats

    scales = np.geomspace(0.01, 3, 12)[:, None]
    ratios = scales * np.random.default_rng(0).standard_t(8, (12, n_draws))
    logs, expected = array_stats.psislw(-ratios, r_eff=efficiency)
    weights, k = psis_weights(ratios, efficiency)
    np.testing.assert_allclose(k, expected, atol=1e-8)
    np.testing.assert_allclose(weights, np.exp(logs), rtol=1e-7)


def test_heavy_ratios_get_a_high_k():
    assert psis_weights(np.random.default_rng(0).exponential(1.5, size=4000))[1] > 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_draws", [20, 25, 225, 226, 400])
def test_constant_and_tied_ratios_keep_their_plain_weights(n_draws):
    tied = np.where(np.arange(n_draws) % 2, 0.0, -np.inf)
    weights, k = psis_weights([np.full(n_draws, 3.0), tied])
    np.testing.assert_allclose(weights[0], 1 / n_draws)
    np.testing.assert_allclose(weights[1], np.exp(tied) / np.exp(tied).sum())
    assert k.tolist() == [0, 0]


def test_too_few_draws_to_smooth_are_flagged():
    weights, k = psis_weights(np.log(np.arange(1, 21)))
    np.testing.assert_allclose(weights, np.arange(1, 21) / 210)
    assert k == np.inf


def test_nan_ratios_are_refused():
    with pytest.raises(InputError, match="NaN"):
        psis_weights([np.nan] + [0.0] * 50)
