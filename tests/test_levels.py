"""Seeded checks of level and power.

A level is judged by Wald's sequential test of a rejection rate of 0.05 against one of 0.15, at
alpha = 0.05. It draws data sets until it is sure, which takes fewer than a fixed number would.
The first test below computes how often a row then fails:

    true rate    0.05       0.06      0.10     0.15     0.20     0.25
    fails        0.00068    0.0051    0.611    0.991    1.000    1.000

A test that never rejects holds its level too, so some rows also have a floor, judged in the
same way. That adds at most 0.001 to the chance that a right row fails.
"""

import itertools
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.special import softmax
from scipy.stats import binom

import pymc_credal as pc

pytestmark = pytest.mark.slow

ALPHA = 0.05
LIBERAL = 0.15  # the rate that a level test must catch
FALSE_ALARM = 0.001  # by Ville's inequality, a right test fails no more often than this
MISS = 0.01  # and one at the wrong rate passes no more often than this
METHODS = ["full", "split"]
NULLS = ["constant", "adaptive"]


def decision(hits, count, right, wrong):
    """1 where `hits` in `count` show the wrong rate, -1 where the right one, and 0 if too early."""
    log_ratio = hits * np.log(wrong / right) + (count - hits) * np.log((1 - wrong) / (1 - right))
    return 1 * (log_ratio >= -np.log(FALSE_ALARM)) - 1 * (log_ratio <= np.log(MISS))


def assert_rate(events, right, wrong):
    for count, hits in enumerate(itertools.accumulate(map(int, events)), 1):
        decided = decision(hits, count, right, wrong)
        assert decided != 1, f"{hits} of {count} data sets, where the rate should be {right}"
        if decided:
            return


def chance_of_failing(rate):
    """Follow the law of the number of rejections, among the runs that are still undecided."""
    undecided, failed = np.ones(1), 0.0
    while undecided.sum() > 1e-7:
        undecided = np.convolve(undecided, [1 - rate, rate])
        decided = decision(np.arange(len(undecided)), len(undecided) - 1, ALPHA, LIBERAL)
        failed += undecided[decided == 1].sum()
        undecided[decided != 0] = 0
    return failed


def test_a_level_test_passes_a_right_rate_and_fails_a_liberal_one():
    found = [chance_of_failing(rate) for rate in (0.05, 0.06, 0.1, 0.15, 0.2, 0.25)]
    np.testing.assert_allclose(found[:2], [0.00068, 0.0051], rtol=0.01)
    np.testing.assert_allclose(found[2:], [0.611, 0.991, 1.000, 1.000], atol=0.0005)
    with pytest.raises(AssertionError, match="rate should be"):
        assert_rate(itertools.cycle([0, 0, 0, 0, 0, 1]), ALPHA, LIBERAL)


def p_values(simulate):
    rng = np.random.default_rng(0)
    for seed in itertools.count():
        yield float(simulate(rng, n_resamples=99, random_seed=seed).p_value)


def assert_level(simulate, floor=None):
    """`floor` is the least rate at alpha = 0.2 that the test is meant to reach."""
    found, again = itertools.tee(p_values(simulate))
    assert_rate((p <= ALPHA for p in found), ALPHA, LIBERAL)
    if floor:
        assert_rate((p <= 0.2 for p in again), floor, floor / 4)


def assert_power(simulate, count, rate=0.95):
    rejections = sum(p <= ALPHA for p in itertools.islice(p_values(simulate), count))
    assert rejections >= binom.ppf(0.002, count, rate)


def mixture(rng, means, size):
    return rng.normal(rng.choice(means, size))


def public(hypothesis, first, second, **options):
    return getattr(pc, f"{hypothesis}_test")(first, second, **options)


def credal(run, hypothesis, left, right, size=60, arrange=np.asarray):
    """Each side lists its vertices, and each vertex the means that it mixes."""

    def simulate(rng, **options):
        first, second = ([arrange(mixture(rng, m, size)) for m in side] for side in (left, right))
        return run(
            hypothesis, first[0] if hypothesis == "specification" else first, second, **options
        )

    return simulate


LINE = [[-1.5], [0], [1.5]]
CREDAL_NULLS = [
    pytest.param("specification", [[0]], [[0]], 0.2, id="two samples"),
    pytest.param("specification", [[-1.5, 1.5]], LINE, 0.12, id="edge"),
    pytest.param("inclusion", [[-1.5], [0, 1.5]], LINE, None, id="inclusion"),
    pytest.param("equality", LINE[::2], LINE[::2], None, id="equality"),
    pytest.param("plausibility", LINE[:2], LINE[1:], None, id="plausibility"),
]


@pytest.mark.parametrize(("hypothesis", "left", "right", "floor"), CREDAL_NULLS)
def test_the_full_method_holds_its_level(hypothesis, left, right, floor):
    assert_level(credal(public, hypothesis, left, right), floor)


@pytest.mark.parametrize(("hypothesis", "left", "right", "floor"), CREDAL_NULLS)
def test_the_split_method_holds_its_level(hypothesis, left, right, floor):
    # Its level is asymptotic. At this size its default power of 2/3 is liberal.
    run = partial(public, method="split", split_power=0.5)
    assert_level(credal(run, hypothesis, left, right, 100), floor)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("hypothesis", "left", "right"),
    [
        ("specification", [[1]], LINE[:2]),
        ("inclusion", [[-1.5], [1]], LINE[:2]),
        ("equality", LINE[:2], [[-1.5], [1]]),
        ("plausibility", LINE[:2], [[1], [3]]),
    ],
)
def test_the_credal_tests_have_power(hypothesis, left, right, method):
    size = 70 if method == "full" else 400
    assert_power(credal(partial(public, method=method), hypothesis, left, right, size), count=4)


def test_sorted_rows_keep_the_level_and_the_power():
    def shifted(shift):
        left = [[shift - 1.5, shift + 1.5]]
        return credal(public, "specification", left, LINE[::2], 400, np.sort)

    assert_level(shifted(0))
    assert_power(shifted(0.6), count=6)


def test_autocorrelated_chains_keep_the_level():
    def simulate(rng, **options):
        runs = lfilter([1], [1, -0.7], rng.normal(size=(2, 2, 320)))[:, :, 20:]
        first, second = (xr.DataArray(run, dims=("chain", "draw")) for run in runs)
        return public("specification", first, [second], **options)

    assert_level(simulate)


def regression(noise, held_out):
    """A straight line's exact posterior under the flat prior, checked on new data or its own."""

    def simulate(rng, **options):
        x, new = np.stack([np.ones((2, 60)), rng.uniform(-2, 2, (2, 60))], axis=2)
        y = x[:, 1] + noise(rng, x[:, 1])
        fitted, squares = np.linalg.lstsq(x, y)[:2]
        sd = np.sqrt(squares / rng.chisquare(58, (100, 1)))
        beta = fitted + sd * rng.multivariate_normal([0, 0], np.linalg.inv(x.T @ x), 100)
        if held_out:
            y = new[:, 1] + noise(rng, new[:, 1])
            return pc.check_model(
                rng.normal(beta @ new.T, sd), observed=y, group="predictions", **options
            )
        groups = {
            "posterior": xr.Dataset(
                {"beta": (("chain", "draw", "k"), beta[None]), "sd": (("chain", "draw"), sd.T)}
            ),
            "posterior_predictive": xr.Dataset(
                {"y": (("chain", "draw", "i"), rng.normal(beta @ x.T, sd)[None])}
            ),
            "observed_data": xr.Dataset({"y": ("i", y)}),
        }
        return pc.check_model(xr.DataTree.from_dict(groups), **options)

    return simulate


@pytest.mark.parametrize(
    ("held_out", "floor"), [(True, 0.18), (False, None)], ids=["held out", "in sample"]
)
def test_check_model_holds_its_level(held_out, floor):
    assert_level(regression(lambda rng, x: rng.normal(size=len(x)), held_out), floor)


@pytest.mark.parametrize("held_out", [True, False], ids=["held out", "in sample"])
def test_check_model_finds_a_curve_unasked(held_out):
    assert_power(regression(lambda rng, x: rng.normal(x**2, 0.5), held_out), count=6)


def test_check_model_holds_its_level_on_a_mixture_of_models():
    def simulate(rng, **options):
        models, y = rng.normal([[[-5]], [[5]]], 1, (2, 100, 50)), mixture(rng, [-5, 5], 50)
        return pc.check_model(list(models), observed=y, group="predictions", **options)

    assert_level(simulate)


def classifier(weights, n_members, n_cases, boldness=None):
    def simulate(rng, **options):
        logits = rng.normal(0, 1.5, (n_cases, 1, 3))
        members = softmax(
            (boldness or 1) * logits + rng.normal(0, 0.3, (n_cases, n_members, 3)), axis=2
        )
        truth = softmax(logits[:, 0], axis=1) if boldness else members.mean(axis=1)
        return pc.calibration_test(
            members, rng.multinomial(1, truth).argmax(axis=1), weights=weights, **options
        )

    return simulate


def forecaster(weights, n_members, sd):
    def simulate(rng, **options):
        mean = rng.normal(size=80)
        members = list(rng.normal(mean, sd, (n_members, 50, 80)))
        return pc.calibration_test(members, rng.normal(mean), weights=weights, **options)

    return simulate


@pytest.mark.parametrize(
    ("weights", "n_members", "floor"),
    [("constant", 1, 0.2), ("constant", 3, None), ("adaptive", 1, None)],
)
def test_calibrated_classifiers_are_rejected_at_the_level(weights, n_members, floor):
    assert_level(classifier(weights, n_members, 150), floor)


@pytest.mark.parametrize(("weights", "floor"), [("constant", 0.2), ("adaptive", None)])
def test_calibrated_forecasts_are_rejected_at_the_level(weights, floor):
    assert_level(forecaster(weights, 1, sd=1), floor)


@pytest.mark.parametrize("weights", NULLS)
def test_overconfident_ensembles_are_rejected(weights):
    assert_power(classifier(weights, 3, 500, boldness=2), count=5)
    assert_power(forecaster(weights, 2, sd=0.4), count=5)
