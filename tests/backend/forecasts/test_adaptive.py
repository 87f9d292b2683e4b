"""An e-value's mean under the null, by enumerating every outcome."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from pymc_credal.backend.forecasts import adaptive, draws
from pymc_credal.backend.forecasts.quantiles import quantile_game
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.forecasts.sets import Ensemble, Intervals
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Covariate, Influence, Predictive


def bet_on_classes(data, tolerance=0):
    return adaptive.class_game(Ensemble(data.probabilities), data, Options(1)).verdict(tolerance, 0)


def bet_on_scores(data):
    return draws.score_game(data, Options(1)).verdict(0, 0)


@pytest.mark.parametrize(("n_cases", "n_classes", "n_members"), [(7, 2, 1), (7, 2, 2), (5, 3, 2)])
def test_the_e_value_has_mean_at_most_one_for_every_choice_of_members(
    n_cases, n_classes, n_members
):
    chances = np.random.default_rng(0).dirichlet(np.ones(n_classes), (n_cases, n_members))
    given = (Covariate("group", np.arange(n_cases) % 2, ("a", "b")),)
    outcomes = np.array(list(itertools.product(range(n_classes), repeat=n_cases)))
    verdicts = [bet_on_classes(Forecasts(chances, y, given)) for y in outcomes]
    e_values = np.exp([verdict.statistic for verdict in verdicts])
    # The mean is linear in each case's distribution, so members give its extremes.
    means = [
        chances[np.arange(n_cases), members, outcomes].prod(axis=1) @ e_values
        for members in itertools.product(range(n_members), repeat=n_cases)
    ]
    assert max(means) <= 1 + 1e-9
    if n_members == 1:
        assert means[0] == pytest.approx(1)
    np.testing.assert_allclose([v.p_value for v in verdicts], np.minimum(1 / e_values, 1))


def test_the_regression_e_value_has_mean_one_over_which_draw_is_the_observed_one():
    values = np.random.default_rng(0).normal(size=(3, 5))

    def e_value(picks):
        rolled = np.stack([np.roll(values[:, i], -pick) for i, pick in enumerate(picks)], axis=1)
        data = Predictive(rolled[0, :, None], (rolled[1:, :, None],), (0,), (Influence(),))
        return np.exp(bet_on_scores(draws.discretise(data, None, Options(1))).statistic)

    assert np.mean(list(map(e_value, itertools.product(range(3), repeat=5)))) == pytest.approx(1)


def test_regression_bets_do_not_follow_the_members_whose_chances_hold_the_observed_value():
    # Repeating a member moves the members' mean and leaves each price, so only a bet could move.
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(len(draws.CLASS_SCORES), 5), (200, 2))
    labels = rng.integers(7, 11, 200)
    once, repeated = (
        bet_on_scores(Forecasts(chances[:, members], labels)) for members in ([0, 1], [0, 1, 1, 1])
    )
    np.testing.assert_allclose(repeated.view_statistics, once.view_statistics)


def test_the_e_value_has_mean_at_most_one_for_every_contamination_within_the_tolerance():
    chances = np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0.5, 0.3, 0.2], [1, 0, 0]])
    outcomes = np.array(list(itertools.product(range(3), repeat=4)))
    verdicts = [bet_on_classes(Forecasts(chances[:, None], y), 0.2) for y in outcomes]
    e_values = np.exp([verdict.statistic for verdict in verdicts])
    laws = 0.8 * chances + 0.2 * np.eye(3)[outcomes]
    means = [law[np.arange(4), outcomes].prod(axis=1) @ e_values for law in laws]
    assert 0.5 < max(means) <= 1


def test_copies_of_a_case_in_one_unit_give_an_e_value_of_mean_one():
    units, chance = np.repeat(np.arange(6), [1, 2, 3, 4, 5, 30]), np.array([0.8, 0.2])
    probabilities = np.tile(chance, (len(units), 1, 1))
    outcomes = np.array(list(itertools.product([0, 1], repeat=6)))
    logs = [
        bet_on_classes(Forecasts(probabilities, y[units], (), units)).statistic for y in outcomes
    ]
    assert chance[outcomes].prod(axis=1) @ np.exp(logs) == pytest.approx(1)


def test_the_price_within_intervals_is_that_of_a_linear_programme():
    rng = np.random.default_rng(0)
    centres, bets = rng.dirichlet(np.ones(4), (10, 1)), rng.random((10, 4))
    bounds = np.clip(centres + [[-0.3], [0.3]] * rng.random((10, 2, 4)), 0, 1)
    best = [
        -linprog(-bet, A_eq=np.ones((1, 4)), b_eq=[1], bounds=own.T).fun
        for bet, own in zip(bets, bounds, strict=True)
    ]
    np.testing.assert_allclose(Intervals(bounds).price(bets), best)


def test_outcomes_that_tie_with_their_quantiles_win_no_bet():
    # A coin that shows 1 with the chance 0.3 has the quantiles 0, 0 and 1.
    values, levels = np.tile([0.0, 0, 1], (7, 1, 1)), np.array([0.1, 0.5, 0.9])
    outcomes = np.array(list(itertools.product([0, 1], repeat=7)))
    games = [
        quantile_game(Quantiles(values, levels, 1.0 * y), values, Options(1)) for y in outcomes
    ]
    e_values = np.exp([game.verdict(0, 0).statistic for game in games])
    assert np.array([0.7, 0.3])[outcomes].prod(axis=1) @ e_values <= 1
