"""The warning about chains that disagree."""

import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats

import pymc_credal as pc
from pymc_credal.adapters.convergence import convergence_warnings, r_hat

QUICK = {"n_resamples": 99, "random_seed": 1}
DIMS = ("chain", "draw", "obs")
OBSERVED = np.random.default_rng(1).normal(size=20)


def make_fit(shift, n_draws=100):
    """The last of four chains lies apart by `shift` standard deviations."""
    rng = np.random.default_rng(0)
    mu = rng.normal(size=(4, n_draws)) + np.array([0, 0, 0, shift])[:, None]
    posterior = xr.Dataset({"mu": (DIMS[:2], mu)}, {"chain": range(4), "draw": range(n_draws)})
    y = xr.Dataset({"y": (DIMS, rng.normal(size=(4, n_draws, 20)))}, posterior.coords)
    groups = {"posterior": posterior, "log_prior": -(posterior**2) / 50, "predictions": y}
    groups |= {"posterior_predictive": y, "observed_data": xr.Dataset({"y": ("obs", OBSERVED)})}
    return xr.DataTree.from_dict(groups)


def test_r_hat_is_arvizs():
    draws = np.random.default_rng(0).normal(size=(4, 3, 51))
    draws[1, 0] += 1
    draws[2, 0] *= 4
    draws[3] = draws[3] > 0.5
    np.testing.assert_allclose(r_hat(draws), array_stats.rhat(draws, chain_axis=1, draw_axis=2))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: pc.check_model(fit, **QUICK),
        lambda fit: pc.calibration_test(fit, OBSERVED, **QUICK),
        lambda fit: pc.CredalSet.from_draws(fit),
        lambda fit: pc.CredalSet.from_draws(fit["posterior"].dataset.stack(sample=DIMS[:2])),
        lambda fit: pc.CredalSet.from_power_scaling(fit),
    ],
)
def test_whatever_takes_a_fit_warns_if_its_chains_disagree(call):
    call(make_fit(0))  # Our warnings are errors here.
    with pytest.warns(pc.CredalWarning, match=r'R-hat is 1\.1\d for "mu"'):
        call(make_fit(1.4))


def test_one_stuck_group_effect_among_many_is_found():
    effects = np.random.default_rng(0).normal(size=(4, 200, 85))
    effects[0, :, 37] += 1.4
    (doubt,) = convergence_warnings({"posterior": xr.Dataset({"u": (DIMS, effects)})}, "fit")
    assert 'for "u"' in doubt


def test_chains_that_are_compared_or_left_out_need_not_agree():
    fit = make_fit(1.4)
    assert len(pc.CredalSet.from_draws(fit, over="chain")) == 4
    for chains in 3, [0, 1, 2]:
        assert "R-hat" not in repr(pc.check_model(fit, coords={"chain": chains}, **QUICK))


def test_chains_of_the_usual_length_are_held_to_arvizs_threshold():
    posterior = make_fit(0.45, 1000)["posterior"].to_dataset()
    wide = posterior.assign(z=(DIMS, np.random.default_rng(2).normal(size=(4, 1000, 300))), c=1.0)
    (doubt,) = convergence_warnings({"posterior": wide}, "fit")
    assert 'R-hat is 1.03 for "mu", above 1.01' in doubt
