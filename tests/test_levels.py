"""Quick seeded checks of level and power.

They run at alpha = 0.2, where a few dozen data sets show a wrong reference law; at 0.05 they would
pass nearly anything. Bounds are binomial, and a right test misses one in about 500 seeds.
"""

import numpy as np
import pytest
import xarray as xr
from scipy.special import softmax
from scipy.stats import binom

import pymc_credal as pc

METHODS = ["full", "split"]
NULLS = ["constant", "adaptive"]


def p_values(simulate, count):
    rng = np.random.default_rng(0)
    return np.array(
        [float(simulate(rng, n_resamples=99, random_seed=i).p_value) for i in range(count)]
    )


def assert_level(simulate, count, at_least=0.0):
    """`at_least` is the least rate at alpha = 0.2 that the test is meant to reach."""
    found = p_values(simulate, count)
    for alpha in 0.05, 0.2:
        assert np.sum(found <= alpha) <= binom.ppf(0.999, count, alpha)
    assert np.sum(found <= 0.2) >= binom.ppf(0.001, count, at_least)


def assert_power(simulate, count=10, rate=0.95):
    assert np.sum(p_values(simulate, count) <= 0.05) >= binom.ppf(0.002, count, rate)


def mixture(rng, means, size=100):
    return rng.normal(rng.choice(means, size))


def credal(test, left, right, size=100, **settings):
    """Each side lists its vertices, and each vertex the means that it mixes."""

    def simulate(rng, **options):
        first, second = ([mixture(rng, means, size) for means in side] for side in (left, right))
        first = first[0] if test is pc.specification_test else first
        return test(first, second, **settings, **options)

    return simulate


LINE = [[-1.5], [0], [1.5]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("test", "left", "right", "count", "at_least"),
    [
        pytest.param(pc.specification_test, [[0]], [[0]], 40, 0.2, id="two samples"),
        pytest.param(pc.specification_test, [[-1.5, 1.5]], LINE, 60, 0.12, id="edge"),
        pytest.param(pc.inclusion_test, [[-1.5], [0, 1.5]], LINE, 20, 0, id="inclusion"),
        pytest.param(pc.equality_test, LINE[::2], LINE[::2], 20, 0, id="equality"),
        pytest.param(pc.plausibility_test, LINE[:2], LINE[1:], 20, 0, id="plausibility"),
    ],
)
def test_the_credal_tests_hold_their_level(test, left, right, count, at_least, method):
    # The split method's level is asymptotic. At this size its default power of 2/3 is liberal.
    assert_level(credal(test, left, right, method=method, split_power=0.5), count, at_least)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("test", "left", "right"),
    [
        (pc.specification_test, [[1]], LINE[:2]),
        (pc.inclusion_test, [[-1.5], [1]], LINE[:2]),
        (pc.equality_test, LINE[:2], [[-1.5], [1]]),
        (pc.plausibility_test, LINE[:2], [[1], [3]]),
    ],
)
def test_the_credal_tests_have_power(test, left, right, method):
    assert_power(credal(test, left, right, 70 if method == "full" else 400, method=method), count=4)


def test_sorted_rows_keep_the_level_and_the_power():
    def simulate(shift):
        def run(rng, **options):
            x, *vertices = (
                np.sort(mixture(rng, m, 400)) for m in ([shift - 1.5, shift + 1.5], *LINE[::2])
            )
            return pc.specification_test(x, vertices, **options)

        return run

    assert_level(simulate(0), 20)
    assert_power(simulate(0.6), count=6)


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


@pytest.mark.parametrize(("held_out", "count", "at_least"), [(True, 50, 0.18), (False, 15, 0)])
def test_check_model_holds_its_level(held_out, count, at_least):
    assert_level(regression(lambda rng, x: rng.normal(size=len(x)), held_out), count, at_least)


@pytest.mark.parametrize("held_out", [True, False])
def test_check_model_finds_a_curve_unasked(held_out):
    assert_power(regression(lambda rng, x: rng.normal(x**2, 0.5), held_out), count=6)


def test_check_model_holds_its_level_on_a_mixture_of_models():
    def simulate(rng, **options):
        models = rng.normal([[[-5]], [[5]]], 1, (2, 100, 50))
        return pc.check_model(list(models), observed=mixture(rng, [-5, 5], 50), **options)

    assert_level(simulate, 20)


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
    ("weights", "n_members", "count", "at_least"),
    [("constant", 1, 50, 0.2), ("constant", 3, 15, 0), ("adaptive", 1, 20, 0)],
)
def test_calibrated_classifiers_are_rejected_at_the_level(weights, n_members, count, at_least):
    assert_level(classifier(weights, n_members, 150), count, at_least)


@pytest.mark.parametrize(
    ("weights", "count", "at_least"), [("constant", 35, 0.2), ("adaptive", 15, 0)]
)
def test_calibrated_forecasts_are_rejected_at_the_level(weights, count, at_least):
    assert_level(forecaster(weights, 1, sd=1), count, at_least)


@pytest.mark.parametrize("weights", NULLS)
def test_overconfident_ensembles_are_rejected(weights):
    assert_power(classifier(weights, 3, 500, boldness=2), count=5)
    assert_power(forecaster(weights, 2, sd=0.4), count=5)
