"""The fault whose mend gains most is named first, with a gain that a refit bears out."""

import re
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest

import pymc_credal as pc
from benchmarks.evidence import faults, fits, naming, posteriors
from benchmarks.evidence.posteriors import with_intercept
from pymc_credal.faults.catalogue import FAULTS, VIEW_KINDS
from pymc_credal.faults.mean import BEND

QUICK = {"n_resamples": 199, "random_seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(fit):
    return fits.check(fit.using(n_resamples=199), 1)


def texts(result):
    return result.dataset["finding_text"].values.tolist()


@pytest.mark.parametrize(
    ("scenario", "size", "pattern"),
    [
        (naming.confounder, 4, "Missed trend along w"),
        (naming.change_point, 4, "Missed step along time.* after 7[6-8]"),
        (naming.offset, 4, "Missed offset along exposure"),
        (naming.unequal_odds, 2.5, "Wrong share of y=. along x"),
        (naming.beta_binomial, 4, "Overdispersion.*A beta-binomial"),
        (naming.extra_zeros, 4, "Too many zeros"),
        (naming.cycle, 3, "Missed cycle along time: with a period of 12"),
        (naming.moving_average, 1.5, "Negative autocorrelation.*moving-average"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_fault_comes_first_with_about_the_gain_of_a_refit(scenario, size, pattern, rng):
    planted = scenario(size, rng)
    result, (gain, cost) = check(planted.fit), planted.refit()
    assert re.match(pattern, texts(result)[0])
    assert 0.4 < result.dataset["finding_gain"][0] / (gain - cost) < 2


@pytest.mark.parametrize("pair", naming.PAIRS[:3], ids=" and ".join)
def test_two_gross_faults_are_both_listed_and_no_third(pair, rng):
    assert set(check(naming.two_faults(*pair, rng)).dataset["finding"].values) == set(pair)


@pytest.mark.parametrize(
    ("scale", "shift", "side"), [(1, 10, "high"), (5e4, 0, "high"), (1e-3, 0, "low")]
)
def test_draws_far_from_the_data_are_only_called_too_high_or_low(scale, shift, side, rng):
    x = rng.standard_normal(150)
    fit = posteriors.linear(with_intercept(x), rng.normal(10 + 2 * x), rng, 300)
    (text,) = texts(check(replace(fit, draws=scale * fit.draws + shift)))
    assert text.startswith(f"Predictions too {side}")
    assert "the same units" in text


def test_a_wet_ensemble_is_too_high_before_it_lacks_zeros(rng):
    signal = rng.normal(-0.3, 1, 400)
    members = np.square(rng.normal(signal + 0.7, 1, (51, 400)).clip(0))
    rain = np.square(rng.normal(signal).clip(0))
    first = pc.check_model(members, observed=rain, **QUICK).dataset.isel(finding=0)
    assert first["finding"] == "location"
    assert first["finding_observed"] == pytest.approx(np.mean(rain - members), rel=0.05)


def test_counts_get_a_dispersion_before_heavy_tails_or_a_spread_by_group(rng):
    group = np.arange(240) % 40
    y = rng.poisson(8 * rng.lognormal(0, rng.choice([0.1, 0.9], 40)[group]))
    fit = posteriors.glm("poisson", np.ones((240, 1)), y, rng).given(group=group.astype(str))
    assert re.match("Overdispersion.*negative binomial", texts(check(fit))[0])


def test_a_term_that_the_model_holds_calls_for_a_wider_prior(rng):
    x = rng.standard_normal(150)
    y, variance = rng.normal(x), 1 / (x @ x + 1 / 0.06**2)
    slope = rng.normal(variance * x @ y, variance**0.5, (400, 1))
    tree = posteriors.normal_fit(y, slope * x, 1.0, slope, rng).tree()
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("theta", 0, 0.06, shape=1) * pm.Data("x", x), observed=y)
    found = " ".join(texts(pc.check_model(tree["posterior"].dataset, model=model, **QUICK)))
    assert "wider" in found
    assert "term in x" not in found


def test_two_ordinary_covariates_are_not_called_space(rng):
    x, w = rng.uniform(-1, 1, (2, 300))
    y = rng.normal(np.sin(6 * x) * np.sin(6 * w), 0.5)
    fit = posteriors.linear(with_intercept(x, w), y, rng, 300)
    assert texts(check(fit.given(ash=x, slag=w)))[0].startswith("Missed surface in ash and slag")
    assert texts(check(fit.given(east=x, north=w)))[0].startswith("Spatial correlation")


def test_a_picture_shows_the_mend_nearer_to_the_data_than_the_model(rng):
    picture = check(faults.regression("square", rng, size=4)).dataset.isel(picture=0)
    gaps = [
        abs(picture["picture_observed"] - picture[f"picture_{p}"]) for p in ("mended", "middle")
    ]
    assert gaps[0].mean() < gaps[1].mean() / 2


def test_each_view_belongs_to_one_fault():
    keys = [(kind.aspect, kind.along) for fault in FAULTS for kind in fault.views]
    assert len(set(keys)) == len(keys) < len(VIEW_KINDS)


def test_a_dispersion_that_its_prior_keeps_too_high_is_named(rng):
    y, mean = rng.poisson(8, 200), rng.normal(8, 0.3, (400, 1))
    fit = posteriors.Fit(y, rng.poisson(rng.gamma(4, mean / 4, (400, 200))), mean)
    assert re.match("Underdispersion.*wider prior", texts(check(fit))[0])


def test_a_mend_that_bears_out_no_fault_gives_way_to_the_next(monkeypatch, rng):
    fit = faults.regression("square", rng, size=4)
    assert fits.check(fit, 0).dataset["likely_fault"] == "bend by x0"
    monkeypatch.setitem(vars(BEND), "describe", lambda found: None)
    assert fits.check(fit, 0).dataset["likely_fault"] == "mean by x0"


@pytest.mark.parametrize("coding", [str, int])
def test_a_changing_spread_is_seldom_followed_by_terms_for_groups_that_the_model_holds(coding):
    planted = (faults.multilevel("unequal", np.random.default_rng([78, i]), 4) for i in range(8))
    groups = np.repeat(np.arange(40), 5).astype(coding)
    coded = (fit.given(**fit.options["given"] | {"group": groups}) for fit in planted)
    found = [check(fit).dataset["finding"].values.tolist() for fit in coded]
    assert found.count(["spread by x"]) >= 6
