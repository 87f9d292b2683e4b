"""Censored outcomes, however the censoring is made known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence import posteriors, true_models
from pymc_credal.cli import main

QUICK = {"n_resamples": 199, "random_seed": 1}


def is_censored(result):
    return "A censored observation was scored" in result.dataset.attrs["method_notes"]


def survival(censor_draws=False, **options):
    return true_models.survival(300, censor_draws, np.random.default_rng(0), **options)


def check(fit, **options):
    return pc.check_model(fit.tree(), **(fit.options | QUICK | options))


@pytest.fixture(scope="module")
def fit():
    return survival()


@pytest.mark.parametrize("loo", [None, False])
@pytest.mark.parametrize("censor_draws", [True, False])
def test_a_true_model_passes_and_a_wrong_one_does_not(censor_draws, loo):
    result = check(survival(censor_draws), loo=loo)
    assert not result.reject
    assert is_censored(result)
    assert result.dataset["distance_interval"][0] == 0
    assert check(survival(censor_draws, noise="extreme"), loo=loo).reject


def test_ignoring_the_censoring_would_reject_the_true_model(fit):
    assert check(fit, censored=None).reject


def test_every_way_to_mark_the_rows_gives_one_result(fit):
    marks, expected = fit.options["censored"], check(fit).dataset["view_statistic"]
    labels = np.where(marks, "Right", "none")
    tree = fit.tree()
    tree["constant_data"] = xr.Dataset({"lost": ("obs", marks.astype(int))})
    found = [check(fit, censored=v) for v in (marks.astype(float), labels, pd.Series(labels))]
    found.append(pc.check_model(tree, **fit.using(censored="lost").options, **QUICK))
    for result in found:
        xr.testing.assert_equal(result.dataset["view_statistic"], expected)


def test_left_censoring_is_the_mirror_image(fit):
    mirrored = replace(fit, observed=-fit.observed, draws=-fit.draws)
    left = np.where(fit.options["censored"], "left", "none")
    assert abs(check(mirrored, censored=left).p_value - check(fit).p_value) <= 0.05
    unmarked = survival(True)
    assert is_censored(check(replace(unmarked, observed=-unmarked.observed, draws=-unmarked.draws)))


@pytest.mark.parametrize(
    "limit",
    [lambda rng, n: 0.7, lambda rng, n: rng.normal(0.7, 0.3, n), lambda rng, n: None],
    ids=["one limit", "known limits", "binomial"],
)
def test_a_limit_that_holds_whatever_the_outcome_is_an_ordinary_atom(limit):
    rng = np.random.default_rng(0)
    bound = limit(rng, 150)
    if bound is None:
        values = rng.binomial(rng.integers(1, 30, 150), 0.9, (201, 150))
    else:
        values = np.minimum(rng.normal(size=(201, 150)), bound)
    result = pc.check_model(values[1:], observed=values[0], **QUICK)
    assert not is_censored(result)
    assert not result.reject


def test_groups_share_what_the_whole_data_show():
    result = check(survival(True), by={"site": np.arange(300) // 100})
    assert not result.reject.any()
    assert is_censored(result.sel(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda marks: {"censored": ~marks}, "not for events"),
        (lambda marks: {"censored": marks + 1}, "has the values 2"),
        (lambda marks: {"censored": np.where(marks, "interval", "none")}, "Intervals cannot"),
        (lambda marks: {"censored": np.where(marks, np.nan, 0)}, "nan_policy"),
        (lambda marks: {"censored": marks[1:]}, "censored has shape"),
        (lambda marks: {"given": {"event": ~marks}}, 'given="event" says which rows'),
        (lambda marks: {"by": {"event": ~marks}}, 'by="event" says which rows'),
        (lambda marks: {"statistics": {"max": np.max}}, "statistics cannot be used"),
    ],
)
def test_what_would_mislead_is_refused(fit, options, message):
    with pytest.raises(pc.InputError, match=message):
        check(survival(True), **options(fit.options["censored"]))


def test_an_indicator_named_for_events_gets_a_warning(fit):
    with pytest.warns(pc.CredalWarning, match="pass its negation"):
        check(fit, censored=pd.Series(~fit.options["censored"], name="event"))


def test_the_command_takes_the_indicator_from_a_table(fit, tmp_path):
    fit.tree().to_netcdf(tmp_path / "fit.nc")
    status = np.where(fit.options["censored"], "right", "none")
    pd.DataFrame({"status": status, "x": 0}).to_csv(tmp_path / "data.csv", index=False)
    command = ["check", str(tmp_path / "fit.nc"), "--fail-on-reject", "--random-seed", "1"]
    assert main(command) == 1
    assert main([*command, "--data", str(tmp_path / "data.csv"), "--censored", "status"]) == 0


@pytest.fixture(scope="module")
def times():
    rng = np.random.default_rng(0)
    true, limit = rng.exponential(2, 150), rng.exponential(3, 150)
    time, event = np.minimum(true, limit), true <= limit
    rates = rng.gamma(1 + event.sum(), 1 / (1 + time.sum()), (1, 300))
    posterior = xr.Dataset({"rate": (("chain", "draw"), rates)}, {"chain": [0], "draw": range(300)})
    return time, event, xr.DataTree.from_dict({"posterior": posterior})


class TestRealModels:
    def test_pm_censored_is_recognised_from_the_posterior_alone(self, times):
        import pymc as pm

        time, event, fit = times
        with pm.Model() as model:
            rate = pm.Exponential("rate", 1)
            pm.Potential("penalty", -0.001 * rate**2)  # a prior's, which holds no rows
            bound = np.where(event, np.inf, time)
            pm.Censored("time", pm.Exponential.dist(rate), None, bound, observed=time)
        result = pc.check_model(fit, model=model, **QUICK)
        assert (result.dataset.attrs["method"], bool(result.reject)) == ("leave-one-out", False)
        assert is_censored(result)

    @pytest.mark.filterwarnings("ignore::pymc_credal.CredalWarning")  # short chains
    def test_bambis_censored_response_is_read_from_its_model_or_asked_for(self, times):
        import bambi

        data = pd.DataFrame({"time": times[0], "status": np.where(times[1], "none", "right")})
        model = bambi.Model("censored(time, status) ~ 1", data, family="exponential", link="log")
        fit = model.fit(draws=200, tune=100, chains=1, random_seed=1, progressbar=False)
        results = [pc.check_model(fit, model=model, **QUICK)]
        model.predict(fit, kind="response", random_seed=1)  # It draws them uncensored.
        results.append(pc.check_model(fit, model=model, loo=False, **QUICK))
        results.append(pc.check_model(fit, censored=data["status"], **QUICK))
        assert all(is_censored(result) for result in results)
        assert results[0].p_value > 0.01
        assert results[1].p_value > 0.01
        assert results[2].p_value > 0.01
        with pytest.raises(pc.InputError, match="censored="):
            pc.check_model(fit)


def test_a_gaussian_random_walks_graph_shows_its_dependence():
    import pymc as pm

    rng = np.random.default_rng(0)
    y = np.cumsum(rng.normal(size=60))
    with pm.Model() as model:
        pm.GaussianRandomWalk("y", 0, pm.HalfNormal("sd"), init_dist=pm.Normal.dist(), observed=y)
    # Draws that show no dependence themselves, so that only the graph can tell.
    fit = posteriors.Fit(y, rng.normal(0, 5, (50, 60)), rng.random((50, 1))).tree()
    alone, modelled = (pc.check_model(fit, model=m, loo=False, **QUICK) for m in (None, model))
    assert "kept whole" not in alone.dataset.attrs["method_notes"]
    assert "kept whole" in modelled.dataset.attrs["method_notes"]
