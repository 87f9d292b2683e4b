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
from pymc_credal.backend.forecasts.records import Forecasts
from pymc_credal.backend.forecasts.sets import Ensemble
from pymc_credal.backend.forecasts.views import ErrorFeatures
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Covariate
from pymc_credal.backend.stacking import stacking_weights


def binary(chances):
    """(case, member, class) from the (case, member) chances of class 1."""
    return np.stack([1 - chances, chances], axis=2)


def constant_p_value(probabilities, labels, n_resamples=199):
    result = pc.calibration_test(probabilities, labels, n_resamples=n_resamples, random_seed=0)
    return float(result.p_value)


def log_e_value(probabilities, labels, covariates=()):
    data = Forecasts(probabilities, np.asarray(labels), covariates)
    return adaptive.class_game(Ensemble(probabilities), data, Options(0)).verdict(0, 0).statistic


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
        pytest.param(0.25, (0.1, -0.25), (0.3, 0.2), 5_000, id="precisely"),
        pytest.param(0.35, (-0.1, 0.25), (0.3, 0.2), 5_000, id="near the even start"),
        pytest.param(0.3, (-0.05, 0.2), (0.4, 0.4), 500, id="with the predictions moving"),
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


def test_a_calibrated_mixture_is_found_on_the_edge_between_two_cells():
    # At 0.5, the least error in the weights would decide the favourite, and foretell the label.
    groups = [
        (rate + sign * 0.3 * np.array([0.63, -0.37]), 2_000, round(2_000 * (rate + sign * lift)))
        for rate, lift in ((0.5, 0.25), (0.25, -0.2))
        for sign in (-1, 1)
    ]
    assert constant_p_value(*cases(*groups)) > 0.05


def test_the_bound_that_spares_replicates_is_above_the_exact_tail():
    for chance, size, count in (0.5, 200, 140), (0.01, 500, 25), (0.001, 100, 3):
        probabilities, labels = cases(([chance], size, count))
        bound = ErrorFeatures(probabilities[:, 0], []).tail_bound(labels)
        assert stats.binom.sf(count - 1, size, chance) < bound
        assert bound < 1e-3 or size == 100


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


@pytest.mark.parametrize("floor", [0, 1e-4])
def test_more_labels_that_no_member_allows_give_more_evidence(floor):
    # One member in a hundred backs the second class, so bets on all unlikely classes are dear.
    members = np.eye(3)[np.arange(100) // 99] * (1 - 3 * floor) + floor
    probabilities, counts = np.tile(members, (400, 1, 1)), (0, 1, 2, 3, 20, 80)
    found = [log_e_value(probabilities, 2 * (np.arange(400) < count)) for count in counts]
    assert found[0] <= 0 < np.log(1e6) < found[-2] < found[-1]
    assert floor or (np.diff(found) > 3).all()


def test_a_mixture_within_the_tolerance_is_found_though_it_scores_badly():
    # The mixture at 0.3 says 0.4 and 0.6. A fifth of the labels are 1 in one group, 0 in the other.
    data = cases(([0.75, 0.25], 16_000, 8_320), ([0.95, 0.45], 4_000, 1_920))
    result = pc.calibration_test(*data, tolerance=0.2, n_resamples=19, random_seed=0)
    assert not result.reject
    assert 0.1 < result.dataset["widening"] < 0.2


def test_trees_that_only_happen_to_score_or_pass_are_not_returned():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=60)
    right = rng.random((60, 30)) < 0.7
    votes = np.eye(3)[(labels[:, None] + ~right * rng.integers(1, 3, right.shape)) % 3]
    result = pc.calibration_test(votes, labels, n_resamples=99, random_seed=0)
    assert result.p_value > 0.05 >= result.dataset["even_p_value"]
    np.testing.assert_allclose(result.weights, 1 / 30)
    assert "Too timid" in str(result)
    assert "the returned weights do not" in str(result)


def test_fitted_weights_are_scored_on_cases_that_did_not_fit_them():
    rng = np.random.default_rng(0)
    members = rng.dirichlet(np.ones(3), (300, 20))
    labels = rng.multinomial(1, members[:, 0]).argmax(axis=1)
    result = pc.calibration_test(members, labels, weights="adaptive", random_seed=0)
    in_sample = -np.log(members[np.arange(300), :, labels] @ result.weights.values).mean()
    assert result.weights[0] > 0.5
    assert in_sample + 0.002 < result.dataset["log_loss"][0] < result.dataset["log_loss"][1] - 0.1
