"""An e-value's mean under the null, by enumerating every outcome."""

import itertools

import numpy as np
import pytest

from pymc_credal.backend.forecasts import adaptive
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Covariate, Forecasts, Influence, Predictive


@pytest.mark.parametrize(("n_cases", "n_classes", "n_members"), [(7, 2, 1), (7, 2, 2), (5, 3, 2)])
def test_the_e_value_has_mean_at_most_one_for_every_choice_of_members(
    n_cases, n_classes, n_members
):
    chances = np.random.default_rng(0).dirichlet(np.ones(n_classes), (n_cases, n_members))
    given = (Covariate("group", np.arange(n_cases) % 2, ("a", "b")),)
    outcomes = np.array(list(itertools.product(range(n_classes), repeat=n_cases)))
    verdicts = [adaptive.bet_on_classes(Forecasts(chances, y, given), Options(1)) for y in outcomes]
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
        return np.exp(
            adaptive.bet_on_scores(adaptive.discretise(data, Options(1)), Options(1)).statistic
        )

    assert np.mean(list(map(e_value, itertools.product(range(3), repeat=5)))) == pytest.approx(1)


def test_regression_bets_do_not_follow_the_members_whose_chances_hold_the_observed_value():
    # Repeating a member moves the members' mean and leaves each price, so only a bet could move.
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(len(adaptive.CLASS_SCORES), 5), (200, 2))
    labels = rng.integers(7, 11, 200)
    once, repeated = (
        adaptive.bet_on_scores(Forecasts(chances[:, members], labels, ()), Options(1))
        for members in ([0, 1], [0, 1, 1, 1])
    )
    np.testing.assert_allclose(repeated.view_statistics, once.view_statistics)
