"""The simulations skip the diagnostics to save time. They must still judge as users' calls do."""

import numpy as np
import pytest

import pymc_credal as pc
from benchmarks.evidence import classifiers, models, posteriors, samples
from benchmarks.evidence.__main__ import is_missed
from benchmarks.evidence.posteriors import Fit
from benchmarks.evidence.rows import Arm
from benchmarks.evidence.running import Rate, Store


@pytest.mark.parametrize("method", ["full", "split"])
def test_sample_scenarios_get_the_public_p_value(method):
    case = samples.line(samples.EDGE, 60, 40, np.random.default_rng(0))
    public = pc.specification_test(case.left, case.right, method=method, random_seed=3)
    assert samples.prepare(case, 3, method).verdict.p_value == public.p_value


@pytest.mark.parametrize("loo", [None, True, False])
def test_model_scenarios_get_the_public_p_value(loo):
    case = models.regression("true", False, np.random.default_rng(0))
    fit = Fit(case.observed, case.draws[0], case.posterior, case.log_likelihood)
    public = pc.check_model(fit.tree(), loo=loo, random_seed=3)
    case = models.replace(case, log_likelihood=None) if loo is False else case
    assert models.prepare(case, 3).verdict.p_value == public.p_value


def test_scenarios_of_several_models_get_the_public_p_value():
    case = models.three_lines((0.3, 0.3, 0.4), np.random.default_rng(0))
    public = pc.check_model(case.draws, observed=case.observed, random_seed=3)
    assert models.prepare(case, 3).verdict.p_value == public.p_value


def test_the_mixed_models_posterior_is_that_of_generalised_least_squares():
    rng, groups = np.random.default_rng(0), np.eye(30)[np.repeat(np.arange(30), 6)]
    y, ones = rng.normal(2 + groups @ rng.normal(0, 1.5, 30)), np.ones((180, 1))
    theta, sigma, scale = posteriors.mixed_posterior(ones, [groups], y, rng)
    within = (y - groups @ (y @ groups / 6)).std() * (6 / 5) ** 0.5
    between = (y @ groups / 6).var(ddof=1)
    assert (theta[:, 0].mean(), sigma.mean()) == pytest.approx((y.mean(), within), abs=0.03)
    assert theta[:, 0].std() == pytest.approx((between / 30) ** 0.5, rel=0.12)
    assert np.median(scale) == pytest.approx((between - within**2 / 6) ** 0.5, rel=0.08)


@pytest.mark.parametrize(("truth", "expected"), [("member", False), ("overconfident", True)])
def test_classifier_scenarios_get_the_public_decision(truth, expected):
    data = classifiers.ensemble(truth, 3, 4, 300, np.random.default_rng(0))
    public = pc.calibration_test(data.probabilities, data.labels, random_seed=3)
    assert classifiers.constant_rejects(data, 3) == public.reject == expected


def test_a_rate_over_its_target_is_a_miss():
    arm = Arm(samples.rejects, 2000, at_most=0.06)
    assert is_missed(arm, Rate.of([1] * 121 + [0] * 1879), quick=False)
    assert not is_missed(arm, Rate.of([1] * 120 + [0] * 1880), quick=False)


def test_an_interrupted_run_keeps_its_finished_chunks(tmp_path):
    path, task = tmp_path / "chunks.jsonl", ("level", "row", "full", 0, 2)
    Store(path).add(task, [0.0, 1.0])
    with path.open("a") as file:
        file.write('\n[["level", "row", "full", 2, 4], [0.0, ')
    assert Store(path).done == {task: [0.0, 1.0]}
