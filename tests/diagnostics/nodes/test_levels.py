"""With a fit and its model, one verdict covers the data, the effects and the priors."""

import numpy as np
import pymc as pm
import pytest

import pymc_credal as pc
from benchmarks.evidence import found, nodes

QUICK = {"n_resamples": 499, "random_seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_fault_of_the_effects_is_named_as_the_node_check_names_it(rng):
    graph = nodes.wrong_effects("one odd", rng)
    fit = graph.fit.isel(draw=slice(250))
    whole, by_node = (f(fit, model=graph.model, **QUICK) for f in (pc.check_model, pc.check_nodes))
    assert whole.dataset["likely_fault"].item().startswith("u: ")
    assert whole.dataset["likely_fault"] == by_node.dataset["likely_fault"]
    assert whole.dataset["node_p_value"].sel(node="y") > 0.05
    assert "the effects in u; the priors" in str(whole)


def test_grossly_skewed_effects_keep_their_share_of_the_level():
    # Their skew also varies much over the draws, as if the data could not tell it.
    graph = nodes.wrong_effects("skewed", np.random.default_rng(1))
    assert nodes.p_value(graph, 1) < 0.01


def test_a_meta_analysis_gets_a_full_check(rng):
    true, sloped = (found.meta_analysis(slope, rng) for slope in (0, 0.1))
    passed = pc.check_model(true.fit, **true.options, **QUICK)
    assert passed.conclusive
    assert not passed.reject
    rejected = pc.check_model(sloped.fit, **sloped.options, **QUICK)
    assert "along latitude" in rejected.dataset["finding_text"].values[0]


def test_a_prior_in_conflict_with_the_data_comes_first(rng):
    y = rng.normal(8, 1, 200)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=y)
    fit = nodes.as_fit(mu=rng.normal(y.sum() / 201, 201**-0.5, 200))
    assert "1. Prior in conflict with the data" in str(pc.check_model(fit, model=model, **QUICK))


def test_rare_successes_are_not_sent_to_a_negative_binomial(rng):
    y = rng.binomial(50, rng.beta(1, 24, 200))
    with pm.Model() as model:
        pm.Binomial("y", 50, pm.Beta("p", 1, 1), observed=y)
    fit = nodes.as_fit(p=rng.beta(1 + y.sum(), 1 + (50 - y).sum(), 300))
    for check in pc.check_model, pc.check_nodes:
        assert "A beta-binomial would gain" in str(check(fit, model=model, **QUICK))
