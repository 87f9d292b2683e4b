"""Each test fails without one of the safeguards of the widths and the moves."""

import numpy as np
import pytest
from scipy.stats import t

from pymc_credal.backend.estimates import widths
from pymc_credal.backend.estimates.effects import moves_by_effects
from pymc_credal.backend.estimates.refit import Family, refit
from pymc_credal.backend.features import Support


def test_the_noise_of_the_draws_adds_nothing_to_a_variance():
    rng = np.random.default_rng(0)
    true = rng.normal(size=5_000)
    noisy = true + rng.normal(0, 2, (2, 1, 5_000))
    assert widths.by_row(noisy, "").variance == pytest.approx(true @ true, rel=0.15)


def test_few_groups_or_one_wild_row_lengthen_the_interval():
    even = np.resize([1.0, -1.0], (2, 1, 100))
    by_group = widths.by_group(even, np.arange(100) % 10, "")
    assert by_group.reach(0.05) == pytest.approx(t.ppf(0.975, 9) * np.sqrt(1_000 * 10 / 9))
    assert widths.by_row(even, "").freedom == 99
    assert widths.by_row(even * np.r_[100, np.ones(99)], "").freedom < 3
    assert widths.by_group(even, np.arange(100) % 7, "") is None


def test_the_width_along_time_is_that_of_the_long_run():
    noise = np.random.default_rng(0).normal(size=(200, 3_004))
    smooth = sum(noise[:, lag : 3_000 + lag] for lag in range(4))
    order = np.random.default_rng(1).permutation(3_000)
    found = widths.along(np.stack([smooth[:, order]] * 2), order, "")
    assert found.variance.mean() == pytest.approx(16 * 3_000, rel=0.05)


@pytest.mark.parametrize("trials", [1, 20])
def test_a_binomial_refit_reaches_a_large_coefficient_without_its_trials(trials):
    x = np.linspace(-2, 2, 50)
    expected = trials / (1 + np.exp(-(np.log(0.25) + 3 * x)))
    family = Family.of(
        "logit", np.full(50, 0.2 * trials), np.full(50, 0.16 * trials), Support(integer=True)
    )
    found = refit(family, expected, x[:, None], np.array([np.inf]))
    assert found.coefficients == pytest.approx([3], rel=1e-4)
    assert found.first_step < 2


def test_an_uncertain_scale_of_the_effects_does_not_inflate_their_move():
    rng = np.random.default_rng(0)
    w, noise = np.linalg.qr(np.c_[np.ones(20), rng.normal(size=(20, 2))])[0].T[1:] * 20**0.5
    x = 0.6 * w + 0.8 * noise
    # The groups' means are known, and hold 2 w beyond the line in x.
    left = 2 * (w - 0.6 * x)
    scale = np.sqrt(left @ left / rng.chisquare(18, (4_000, 1)))
    level, slope = scale * rng.normal(0, 20**-0.5, (2, 4_000, 1))
    scores = (left - level - slope * x) / scale
    found = moves_by_effects(slope, np.array([False]), scores, w, np.c_[np.ones(20), x])
    assert found.move == pytest.approx(-1.2, rel=0.07)
