import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from pymc_credal import CredalSet, fit_priors
from pymc_credal.errors import InputError

Y = [1.2, 0.4, 2.1, 1.5, 0.9]
PRIORS = {"wide": {"sd": 10}, "tight": {"sd": 0.1}}


def build_model(sd):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, sd), 1, observed=Y)
    return model


@pytest.fixture(scope="module")
def fits():
    options = {"draws": 200, "tune": 100, "chains": 2, "cores": 1}
    return fit_priors(build_model, PRIORS, random_seed=0, progressbar=False, **options)


@pytest.fixture
def seeds(monkeypatch):
    """The seeds of each fit that is started; nothing is sampled."""
    used = []
    monkeypatch.setattr(
        "pymc_credal.adapters.fitting._fit", lambda model, seeds, options: used.extend(seeds)
    )
    return used


def test_each_fit_has_every_group_and_its_own_conjugate_posterior(fits):
    for fit in fits.values():
        for group in ("posterior_predictive", "log_likelihood", "prior_predictive"):
            assert fit[group]["y"].shape[1:] == (200, 5)
        assert fit["log_prior"]["mu"].shape == (2, 200)
    found = CredalSet.from_draws(fits).expectation()
    truth = [sum(Y) / (5 + prior["sd"] ** -2) for prior in PRIORS.values()]
    assert (abs(found["value"] - truth) < 4 * found["mcse"]).all()
    spread = CredalSet.from_draws(fits, group="prior").expectation(np.square)["value"] ** 0.5
    assert_allclose(spread, [10, 0.1], rtol=0.2)


def test_power_scaling_computes_a_missing_density_and_leaves_the_fit_alone(fits):
    bare = xr.DataTree.from_dict({"posterior": fits["tight"]["posterior"]["mu"].to_dataset()})
    found = CredalSet.from_power_scaling(bare, powers=[1.5], model=build_model(0.1))
    expected = CredalSet.from_power_scaling(fits["tight"], powers=[1.5])
    xr.testing.assert_allclose(found.expectation(), expected.expectation())
    assert list(bare.children) == ["posterior"]


def test_seeds_are_distinct_and_repeatable(seeds):
    for seed in (1, 1, 2):
        fit_priors(build_model, PRIORS, random_seed=seed, progressbar=False)
    assert seeds[:6] == seeds[6:12]
    assert len(set(seeds)) == 12


def test_one_bar_shows_names_as_text(seeds, capsys):
    fit_priors(build_model, {"[/b]": {"sd": 1}}, progressbar=False)
    assert not capsys.readouterr().err.strip()
    fit_priors(build_model, {"[/b]": {"sd": 1}})
    shown = capsys.readouterr().err
    assert "Fitting [/b]" in shown
    assert "1/1" in shown


@pytest.mark.parametrize(
    ("build", "family", "options", "message"),
    [
        (build_model, {}, {}, "priors has no vertices"),
        (build_model, {"a": 1}, {}, "must map names to arguments"),
        (build_model, {"a": {"sd": 1}, "b": {"scale": 1}}, {}, r'priors\["b"\] does not fit'),
        (build_model, PRIORS, {"random_seed": -1}, "random_seed=-1"),
        (build_model, PRIORS, {"return_inferencedata": False}, "Leave it out"),
        (None, PRIORS, {}, "Pass a function"),
        (lambda sd: None, PRIORS, {}, "is a NoneType. Use a pm.Model"),
        (lambda sd: pm.Model(), PRIORS, {}, "free and observed"),
        (lambda sd, model=build_model(1): model, PRIORS, {}, "same model twice"),  # noqa: B008
    ],
)
def test_bad_input_raises_before_any_sampling(seeds, build, family, options, message):
    with pytest.raises(InputError, match=message):
        fit_priors(build, family, **options)
    assert not seeds
