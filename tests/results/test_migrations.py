from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pymc_credal as pc
from pymc_credal.results import migrations
from pymc_credal.results.schema import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"


def raw(name):
    return xr.load_dataset(STORED / f"{name}.nc")


def test_the_steps_lead_from_the_first_format_to_the_present_one():
    assert list(migrations.STEPS) == list(range(1, FORMAT_VERSION))


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("v1_equality", "samples"),
        ("v1_model_check", "models"),
        ("v2_node_check", "nodes"),
        ("v2_calibration", "forecasts"),
    ],
)
def test_an_old_result_learns_its_job_and_the_dataset_passed_is_unchanged(name, job):
    attrs = pc.CredalResult(old := raw(name)).dataset.attrs
    assert (attrs["job"], attrs["format_version"]) == (job, FORMAT_VERSION)
    xr.testing.assert_identical(old, raw(name))


def test_old_results_gain_every_variable_of_a_new_one():
    rng, few = np.random.default_rng(0), {"n_resamples": 99, "random_seed": 1}
    a, b, c = rng.normal(size=(3, 40))
    chances, labels = rng.dirichlet(np.ones(3), (40, 2)), np.arange(40) % 3
    new = {
        "v1_equality": pc.equality_test([a, b], [b, c], **few),
        "v1_model_check": pc.check_model(rng.normal(size=(50, 40)), observed=a, **few),
        "v2_calibration": pc.calibration_test(chances, labels, weights="adaptive", **few),
    }
    for name, result in new.items():
        old = pc.CredalResult(raw(name)).dataset
        assert old.attrs["job"] == result.dataset.attrs["job"]
        assert set(result.dataset.variables) - set(old.variables) == set()


def test_a_default_reaches_each_group_of_its_jobs_and_replaces_nothing(monkeypatch):
    added = {
        "flag": migrations.Default(True),
        "passed": migrations.Default(lambda dataset: ~dataset["reject"]),
        "of_nodes": migrations.Default(0, ("nodes",)),
        "p_value": migrations.Default(np.nan),
    }
    monkeypatch.setattr(migrations, "ADDED_IN_FORMAT_3", added)
    dataset = migrations.migrate(raw("v2_by"))
    assert dataset["flag"].to_series().to_dict() == {"north": True, "south": True, "tiny": True}
    assert dataset["passed"].values.tolist() == [False, True, True]
    assert dataset["p_value"].sel(site="north") == 0.01
    assert "of_nodes" not in dataset


@pytest.mark.parametrize("by", ["finding", "misfit_share", "picture", "mark"])
def test_old_groups_give_way_to_a_name_that_the_format_now_needs(by):
    result = pc.CredalResult(raw("v1_by").rename(site=by).assign_attrs(by=by))
    assert result.reject.sel(group="north")
    assert "group north: rejected" in repr(result.sel("north"))
    assert result.sel("north").dataset["picture_name"].values.tolist() == ["x"]
