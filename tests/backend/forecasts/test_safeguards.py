"""Each safeguard of the classifiers' tests, in a case that goes wrong without it.

`test_adaptive.py` has those that only the e-value's exact mean shows.
"""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import pymc_credal as pc
from pymc_credal.backend.forecasts import adaptive
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Covariate, Forecasts
from pymc_credal.backend.stacking import stacking_weights


def binary(chances):
    """(case, member, class) from the (case, member) chances of class 1."""
    return np.stack([1 - chances, chances], axis=2)


def constant_p_value(probabilities, labels, n_resamples=199):
    result = pc.calibration_test(probabilities, labels, n_resamples=n_resamples, random_seed=0)
    return float(result.p_value)


def log_e_value(probabilities, labels, covariates=()):
    data = Forecasts(probabilities, np.asarray(labels), covariates)
    return adaptive.bet_on_classes(data, Options(0)).statistic


def cases(*groups):
    """Forecasts and labels from groups of (the members' chances, size, how many are ones)."""
    chances = np.vstack([np.tile(members, (size, 1)) for members, size, _ in groups])
    labels = np.concatenate([np.arange(size) < count for _, size, count in groups])
    return binary(chances), labels.astype(int)


@pytest.mark.parametrize(("chance", "size", "count"), [(0.5, 20, 14), (0.002, 200, 2)])
def test_one_forecast_for_all_cases_gets_the_exact_binomial_p_value(chance, size, count):
    # The second chance is smaller than a slot of the table from which labels are drawn.
    found = constant_p_value(*cases(([chance], size, count)), n_resamples=9_999)
    assert found == pytest.approx(stats.binomtest(count, size, chance).pvalue, abs=0.012)


@pytest.mark.parametrize("seed", range(4))
def test_an_ensemble_is_never_less_plausible_than_one_of_its_members(seed):
    # This is what makes the test exact when a member is calibrated.
    rng = np.random.default_rng(seed)
    members = softmax(rng.normal(0, 1.5, (60, 1, 3)) + rng.normal(0, 0.3, (60, 4, 3)), axis=2)
    labels = rng.multinomial(1, members[:, 0]).argmax(axis=1)
    alone = [constant_p_value(members[:, [member]], labels) for member in range(4)]
    assert constant_p_value(members, labels) >= max(alone)


@pytest.mark.parametrize("seed", range(4))
def test_an_ensemble_is_never_less_plausible_than_its_likeliest_mixture(seed):
    # If a mixture is the truth, this one converges to it.
    rng = np.random.default_rng(seed)
    members = softmax(rng.normal(0, 1.5, (100, 3, 3)), axis=2)
    labels = rng.multinomial(1, members.mean(axis=1)).argmax(axis=1)
    likeliest = stacking_weights(members[np.arange(100), :, labels]) @ members
    assert constant_p_value(members, labels) >= constant_p_value(likeliest[:, None], labels)


@pytest.mark.parametrize(
    ("weight", "lifts", "gaps", "size"),
    [
        pytest.param(0.5, (0, -0.25), (0.3, 0.3), 500, id="at the even start"),
        pytest.param(0.2, (0.2, -0.2), (0.2, 0.3), 500, id="by descending"),
        pytest.param(0.25, (0.1, -0.25), (0.3, 0.2), 500, id="from the likeliest start"),
        pytest.param(0.35, (-0.1, 0.25), (0.3, 0.2), 5_000, id="from the best member"),
    ],
)
def test_a_calibrated_mixture_is_found_though_another_has_the_best_log_score(
    weight, lifts, gaps, size
):
    # At this weight the mixture says 0.3 or 0.7, which are the rates. The members' difference
    # says more about the labels, and draws the log score away.
    offsets = np.array([1 - weight, -weight])
    groups = [
        (rate + sign * gap * offsets, size, round(size * (rate + sign * lift)))
        for rate, lift, gap in zip((0.3, 0.7), lifts, gaps, strict=True)
        for sign in (-1, 1)
    ]
    assert constant_p_value(*cases(*groups)) > 0.05


def test_a_calibrated_member_is_not_faulted_for_what_another_member_knows():
    # The first member is right on average. The second is overconfident, and ranks the wrong way.
    found = constant_p_value(*cases(([0.5, 0.99], 200, 40), ([0.5, 0.01], 200, 160)))
    assert found == 1


def test_no_bet_wins_when_each_case_follows_one_of_its_members():
    # No fixed mixture gives these rates, and the members' mean is far from both.
    groups = ([0.9, 0.2, 0.2], 300, 270), ([0.6, 0.6, 0.1], 300, 30)
    assert log_e_value(*cases(*groups)) <= 0


def test_learned_bets_have_an_e_value_of_mean_one():
    # Bets learned from a half that happens to agree on a rare class are bold. Scoring them on
    # that half, or multiplying the halves' winnings, would raise the mean.
    probabilities, chance = binary(np.full((8, 1), 0.2)), np.array([0.8, 0.2])
    outcomes = np.array(list(itertools.product([0, 1], repeat=8)))
    e_values = np.exp([log_e_value(probabilities, labels) for labels in outcomes])
    assert chance[outcomes].prod(axis=1) @ e_values == pytest.approx(1)


def test_the_rounding_of_single_precision_forecasts_wins_no_bet():
    for chance in np.linspace(0.05, 0.95, 19):
        probabilities = binary(np.array([[chance]])).astype(np.float32)
        law = probabilities[0, 0].astype(float)
        e_values = np.exp([log_e_value(probabilities, [label]) for label in (0, 1)])
        assert law @ e_values / law.sum() <= 1


def test_cases_sorted_by_a_covariate_still_teach_each_other():
    # Halves by position would each hold two sites, and learn nothing about the others.
    site = Covariate("site", np.repeat(range(4), 100), tuple("abcd"))
    probabilities, labels = cases(*[([0.5], 100, count) for count in (80, 20, 80, 20)])
    assert log_e_value(probabilities, labels, (site,)) > np.log(1_000)
