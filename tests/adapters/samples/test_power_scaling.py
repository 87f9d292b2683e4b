import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from pymc_credal import CredalSet
from pymc_credal.adapters.samples.matching import match_sides
from pymc_credal.api.credal_set import as_vertices
from pymc_credal.errors import CredalWarning, InputError

Y = np.array([1.2, 0.4, 2.1, 1.5, 0.9])
PRIOR_PRECISION = 2.0


def exact(prior=1.0, likelihood=1.0):
    """Posterior mean and sd of mu ~ Normal(0, precision 2) given Y ~ Normal(mu, 1)."""
    precision = prior * PRIOR_PRECISION + likelihood * len(Y)
    return likelihood * Y.sum() / precision, precision**-0.5


def conjugate_fit(seed=0, n_draws=2000):
    coords = {"chain": range(2), "draw": range(n_draws)}
    mu = xr.DataArray(np.random.default_rng(seed).normal(*exact(), (2, n_draws)), coords)
    groups = {
        "posterior": {"mu": mu},
        "log_prior": {"mu": -PRIOR_PRECISION * mu**2 / 2},
        "log_likelihood": {"y": -((xr.DataArray(Y, dims="obs") - mu) ** 2) / 2},
    }
    return xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})


def weights(fit, **options):
    scaled = CredalSet.from_power_scaling(fit, powers=[2], **options)
    return as_vertices(scaled, "set")["prior^2"].weights


@pytest.mark.parametrize("component", ["prior", "likelihood"])
def test_power_scaling_matches_the_conjugate_posterior(component):
    powers = (0.7, 1, 2)
    scaled = CredalSet.from_power_scaling(conjugate_fit(), powers=powers, component=component)
    mean, sd = np.transpose([exact(**{component: power}) for power in powers])
    for found, truth in (
        (scaled.expectation(), mean),
        (scaled.expectation(lambda mu: mu**2), mean**2 + sd**2),
        (scaled.quantile(0.8413447), mean + sd),
    ):
        assert (abs(found["value"] - truth) < 4 * found["mcse"]).all()
        assert found["mcse"].max() < 0.03


def test_the_error_of_a_weighted_mean_matches_its_spread_over_repetitions():
    sets = (CredalSet.from_power_scaling(conjugate_fit(s, 250), powers=[2]) for s in range(100))
    found = [scaled.expectation() for scaled in sets]
    spread = np.std([bounds["lower"] for bounds in found], ddof=1)
    assert np.mean([bounds["lower_mcse"] for bounds in found]) == pytest.approx(spread, rel=0.2)


def test_a_high_pareto_k_warns_and_goes_with_the_vertex():
    with pytest.warns(CredalWarning, match=r'"prior\^200" has Pareto k'):
        scaled = CredalSet.from_power_scaling(conjugate_fit(n_draws=200), powers=[1, 200])
    vertices = as_vertices(scaled, "set")
    (doubt,) = match_sides({"inner": vertices, "outer": vertices}).warnings
    assert "Pareto k" in doubt


def test_densities_follow_their_draws_by_label():
    fit = conjugate_fit()
    expected = weights(fit, coords={"draw": slice(0, None, 2)})
    fit["posterior"] = (
        fit["posterior"].dataset.isel(draw=slice(None, None, -1)).isel(draw=slice(1, None, 2))
    )
    fit["log_prior"] = fit["log_prior"].dataset.isel(chain=[1, 0]).transpose()
    assert_allclose(weights(fit), expected)
    fit["log_prior"] = fit["log_prior"].dataset.isel(draw=slice(1000))
    with pytest.raises(InputError, match='"draw" labels of the log_prior'):
        weights(fit)


def test_prior_var_names_choose_the_terms_to_scale():
    fit = conjugate_fit()
    expected = weights(fit)
    fit["log_prior"]["theta"] = -fit["log_prior"]["mu"]
    assert_allclose(weights(fit, prior_var_names="mu"), expected)
    assert_allclose(weights(fit), 1 / 4000)


def test_a_nan_in_the_density_is_not_skipped():
    fit = conjugate_fit()
    fit["log_likelihood"]["y"][0, 0, 0] = np.nan
    with pytest.raises(InputError, match="NaN or infinite at 1 draw"):
        CredalSet.from_power_scaling(fit, component="likelihood")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"pm.stats.compute_log_prior\(fit, model=model\)"),
        ({"powers": []}, "powers has no vertices"),
        ({"powers": [0, 1]}, "positive numbers"),
        ({"powers": [np.nan]}, "positive numbers"),
        ({"powers": [1, 1.0]}, "twice"),
        ({"component": "data"}, '"prior" or "likelihood"'),
        ({"likelihood_var_names": "y"}, 'needs component="likelihood"'),
        ({"component": "likelihood", "likelihood_var_names": "z"}, "which has: y"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        CredalSet.from_power_scaling(conjugate_fit().drop_nodes("log_prior"), **options)
