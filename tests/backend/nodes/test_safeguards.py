"""Each safeguard of the node check, on a case that fails without it."""

import numpy as np
import pymc as pm
from numpy.testing import assert_allclose

import pymc_credal as pc
from benchmarks.evidence.nodes import as_fit
from pymc_credal.backend.nodes.shrinking import FLOOR, averaged


def test_the_null_of_a_posterior_mean_has_the_variance_of_total_variance():
    """With a standard normal prior and noise of variance v, E(u | y) has variance 1 / (1 + v)."""
    rng, noise = np.random.default_rng(0), np.array([0.1, 1.0])
    turn = np.array([[1, 2], [0.5, -1]])
    posterior = rng.normal(0.3, np.sqrt(noise / (1 + noise)), (20_000, 2))
    found = averaged(posterior @ turn, rng.normal(size=(20_000, 2)) @ turn)
    assert_allclose(np.cov(found.replicates.T), turn.T @ np.diag(1 / (1 + noise)) @ turn, atol=0.1)


def test_a_sum_that_the_data_cannot_move_keeps_some_variance():
    own, replicates = np.random.default_rng(0).normal(size=(2, 1_000, 1))
    found = averaged(own, replicates)
    assert_allclose(found.replicates.var(), FLOOR * replicates.var())
    assert abs(found.mean) < found.replicates.std() / 4


def test_coefficients_may_be_narrower_than_their_prior_but_not_wider():
    values = np.random.default_rng(0).normal(size=50)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("beta", 0, 10, shape=50).sum(), 1e3, observed=0)
    narrow, wide = (
        pc.check_nodes(as_fit(beta=np.tile(sd * values, (20, 1))), model=model, random_seed=1)
        for sd in (1, 20)
    )
    assert narrow.p_value > 0.2
    assert "wider than its values, which is no fault" in repr(narrow)
    assert 'Predictions too narrow in "beta"' in repr(wide)


def test_the_furthest_of_many_priors_is_judged_among_as_many():
    scores = np.r_[3.0, np.zeros(99)]
    with pm.Model() as model:
        pm.Normal("many", shape=100)
        pm.Normal("one")
        pm.Normal("y", observed=0)
    fit = as_fit(many=np.tile(scores, (20, 1)), one=np.full(20, 3.0))
    many, one = (
        pc.check_nodes(fit, model=model, var_names=name, random_seed=1).p_value
        for name in ("many", "one")
    )
    assert_allclose([many, one], [1 - (1 - 0.0027) ** 100, 0.0027], rtol=0.2, atol=0.004)


def test_rounding_does_not_give_effects_with_one_mean_a_fitted_value():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("u", pm.Normal("mu"), shape=150), 100, observed=np.zeros(150))
    mu = rng.normal(-1, 0.1, 50)
    fit = as_fit(mu=mu, u=rng.normal(mu[:, None], 1, (50, 150)))
    views = pc.check_nodes(fit, model=model, var_names="u", random_seed=1).dataset["view_context"]
    assert set(views.values) == {""}
