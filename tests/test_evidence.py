"""The simulations skip the diagnostics to save time. They must still judge as users' calls do."""

import numpy as np
import pytest
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence import classifiers, models, samples
from benchmarks.evidence.__main__ import is_missed
from benchmarks.evidence.rows import Arm
from benchmarks.evidence.running import Rate, Store


@pytest.mark.parametrize("method", ["full", "split"])
def test_sample_scenarios_get_the_public_p_value(method):
    case = samples.line(samples.EDGE, 60, 40, np.random.default_rng(0))
    public = pc.specification_test(case.left, case.right, method=method, random_seed=3)
    assert samples.prepare(case, 3, method).verdict.p_value == public.p_value


@pytest.mark.parametrize("relation", ["training", "loo"])
def test_model_scenarios_get_the_public_p_value(relation):
    case = models.regression("true", False, np.random.default_rng(0))
    dims = ("chain", "draw", "obs")
    groups = {
        "posterior": {"theta": (("chain", "draw", "parameter"), case.posterior[None])},
        "posterior_predictive": {"y": (dims, case.draws[0][None])},
        "log_likelihood": {"y": (dims, case.log_likelihood[None])},
        "observed_data": {"y": ("obs", case.observed)},
    }
    fit = xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})
    public = pc.check_model(fit, loo=relation == "loo", random_seed=3)
    assert models.p_value(models.replace(case, relation=relation), 3) == public.p_value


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
