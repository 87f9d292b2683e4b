import numpy as np
import pytest

from pymc_credal.backend.stacking import stacking_weights


@pytest.mark.parametrize("n_members", [1, 5, 300])
def test_no_member_could_improve_the_log_score(n_members):
    rng = np.random.default_rng(0)
    likelihoods = np.exp(rng.normal(size=(2000, 1)) + rng.normal(0, 0.15, (2000, n_members)))
    weights = stacking_weights(likelihoods)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    # The score is concave, so the steepest slope bounds what is left to gain.
    assert (likelihoods / (likelihoods @ weights)[:, None]).sum(axis=0).max() - 2000 < 0.01


def test_members_that_share_no_case_get_their_share_of_the_cases():
    likelihoods = np.eye(4)[np.repeat([0, 1, 2], [70, 29, 1])]
    weights = stacking_weights(np.vstack([likelihoods, np.zeros(4)]))
    np.testing.assert_allclose(weights, [0.7, 0.29, 0.01, 0], atol=1e-5)
    assert weights[3] == 0
