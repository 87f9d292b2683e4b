"""A verdict that does not speak of the user's model says so, wherever it is shown."""

import json
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence import awkward, faults, posteriors
from benchmarks.evidence.posteriors import with_intercept
from pymc_credal.cli import main

QUICK = {"n_resamples": 199, "random_seed": 1}
X = np.random.default_rng(5).normal(size=120)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def bent(rng):
    return posteriors.linear(with_intercept(X), rng.normal(X + X**2), rng, 300).tree()


@pytest.fixture
def limited(rng):
    return replace(faults.multilevel("none", rng), log_likelihood=None)


def run(call, check=pc.check_model):
    return check(call.fit, **call.options, **QUICK)


def assert_inconclusive(result, rejected, words):
    first = repr(result).splitlines()[0]
    assert (bool(result.reject), bool(result.conclusive)) == (rejected, False)
    assert "inconclusive" in first
    assert words in first
    assert "not rejected" not in first


def test_a_sound_verdict_is_conclusive_in_every_job(bent, rng):
    results = {
        "model": pc.check_model(bent, **QUICK),
        "samples": pc.specification_test(X, [rng.normal(size=99)], **QUICK),
        "forecasts": pc.calibration_test(np.full(120, 0.5), X > 0, **QUICK),
    }
    assert pc.summary(results)["conclusive"].tolist() == [True] * 3
    assert not any("inconclusive" in repr(one) for one in results.values())


def test_a_limited_pass_is_inconclusive_in_the_table_the_report_and_the_json(
    limited, tmp_path, capsys
):
    result = pc.check_model(limited.tree(), **QUICK)
    assert_inconclusive(result, False, "no pointwise log likelihood")
    assert not pc.summary(result)["conclusive"].item()
    limited.tree().to_netcdf(path := tmp_path / "fit.nc")
    page = tmp_path / "page.html"
    assert main(["check", str(path), "--json", "--random-seed", "1", "--report", str(page)]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["conclusive"], document["tests"][0]["conclusive"]) == (False, False)
    assert "could see little" in document["inconclusive_reasons"][0]
    assert "Model check: inconclusive" in page.read_text()


def test_a_limited_rejection_stands(limited):
    result = pc.check_model(replace(limited, observed=3 * limited.observed).tree(), **QUICK)
    assert result.reject & result.conclusive


def test_one_sound_model_that_passes_is_enough(limited, rng):
    whole = faults.multilevel("none", np.random.default_rng(0))
    assert pc.check_model([limited.tree(), whole.tree()], **QUICK).conclusive


def test_each_group_has_its_own_flag(limited):
    half = np.arange(200) < 100
    shifted = replace(limited, observed=limited.observed + 5 * half)
    result = pc.check_model(shifted.tree(), by={"half": half}, **QUICK)
    assert result.conclusive.to_series().to_dict() == {"False": False, "True": True}
    assert "rejected in 1 of 2, inconclusive in 1" in repr(result)
    assert_inconclusive(result.sel("False"), False, "could see little")


def test_a_test_that_could_not_reject_is_inconclusive(rng):
    with pytest.warns(pc.CredalWarning, match="could not have rejected"):
        result = pc.check_model(rng.normal(size=(50, 120)), observed=X + 9, alpha=0.01)
    assert_inconclusive(result, False, "could not have rejected")
    assert repr(result).count("could not have rejected") == 1


def test_a_variational_fit_is_named_before_the_model(bent):
    bent["posterior"].attrs["inference_library"] = "pymc"
    assert_inconclusive(pc.check_model(bent, **QUICK), True, "variational")
    bent["posterior"].attrs["sampling_time"] = 1.0
    assert pc.check_model(bent, **QUICK).conclusive


@pytest.mark.parametrize(("count", "conclusive"), [(2, True), (4, False)])
def test_over_one_divergence_in_a_hundred_puts_the_posterior_in_doubt(bent, count, conclusive):
    bent["sample_stats"] = xr.Dataset({"diverging": (("chain", "draw"), [np.arange(300) < count])})
    result = pc.check_model(bent, **QUICK)
    assert bool(result.conclusive) == conclusive
    assert f"{count} of 300 transitions" in repr(result)


@pytest.mark.parametrize(
    ("simulate", "rejected", "words"),
    [
        (awkward.other_rows, True, "as if for other rows"),
        (lambda rng: awkward.lost_effects(2, 0, rng), True, "Pass the fit itself"),
        (lambda rng: awkward.lost_effects(1, 2, rng), True, "Keep all parameters"),
        (lambda rng: awkward.lost_effects(2, 2, rng), False, "more parameters than the posterior"),
    ],
)
def test_draws_that_are_not_what_they_seem_do_not_blame_the_model(simulate, rejected, words, rng):
    assert_inconclusive(run(simulate(rng)), rejected, words)


def test_predictions_that_are_really_too_wide_are_blamed(rng):
    trials = np.ceil(np.exp(1.2 + 0.4 * X) / 0.7).astype(int)
    counts = posteriors.glm("poisson", with_intercept(X), rng.binomial(trials, 0.7), rng)
    for result in (
        pc.check_model(replace(counts, log_likelihood=None).tree(), **QUICK),
        pc.check_model(rng.normal(0, 2, (200, 120)), observed=X, **QUICK),
    ):
        assert result.reject & result.conclusive


@pytest.mark.parametrize("check", [pc.check_model, pc.check_nodes])
def test_a_potential_makes_a_rejection_inconclusive_and_leaves_a_pass(check, rng):
    def checked(times, exposure):
        with pm.Model() as model:
            rate = pm.Gamma("rate", 1, 1)
            pm.Exponential("y", rate, observed=times)
            pm.Potential("survivors", -rate * exposure)
        rates = rng.gamma(1 + len(times), 1 / (1 + times.sum() + exposure), 250)
        return check(awkward.as_fit(rate=rates), model=model, **QUICK)

    times = rng.exponential(size=300)
    assert_inconclusive(checked(times[times < 1], (times >= 1).sum()), True, '"survivors"')
    penalised = checked(times, 1.0)
    assert penalised.conclusive & ~penalised.reject


def test_a_node_check_that_saw_no_data_is_no_pass(rng):
    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("a"), logp=lambda y, a: -((y - a) ** 2) / 2, observed=20 * X)
    fit = awkward.as_fit(a=rng.normal(0, 0.1, 250))
    assert_inconclusive(pc.check_nodes(fit, model=model, **QUICK), False, "No data were checked")
    assert pc.check_nodes(fit, model=model, var_names="a", **QUICK).conclusive
    with pytest.raises(pc.InputError, match="dist= or random="):
        pc.check_model(fit, model=model)
