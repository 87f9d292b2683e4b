"""Kernels, features and block sums against dense formulas."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import pymc_credal as pc
from pymc_credal.backend import kernels
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Sample, Steps
from pymc_credal.backend.samples import blocks, features

FORMULAS = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "laplace": lambda r: np.exp(-r),
    "imq": lambda r: 1 / np.sqrt(1 + r**2),
}


def quadratic(x, y):
    return (1 + x @ y.T) ** 2


def dense_kernel(family):
    return family if callable(family) else lambda x, y: FORMULAS[family](cdist(x, y) / 1.3)


def exactly(family):
    kernel = pc.Kernel(family, None if callable(family) else 1.3, "exact")
    return {"kernel": kernel, "standardize": False, "random_seed": 1, "n_resamples": 99}


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return [rng.normal(mean, 1, (n, 2)) for mean, n in [(0.2, 40), (-1, 25), (1, 33)]]


@pytest.mark.parametrize("family", [*FORMULAS, quadratic])
@pytest.mark.parametrize("method", ["full", "split"])
def test_the_distance_between_two_samples_is_the_dense_mmd(samples, family, method):
    (x, y, _), k = samples, dense_kernel(family)
    result = pc.specification_test(x, [y], method=method, **exactly(family))
    mmd = np.sqrt(k(x, x).mean() - 2 * k(x, y).mean() + k(y, y).mean())
    assert float(result.dataset["distance"]) == pytest.approx(mmd, rel=1e-5)


@pytest.mark.parametrize("family", [*FORMULAS, quadratic])
def test_the_distance_to_a_hull_is_the_least_dense_mmd_over_its_mixtures(samples, family):
    k = dense_kernel(family)
    gram = np.array([[k(a, b).mean() for b in samples] for a in samples])
    shares = np.linspace(0, 1, 10_001)
    signed = np.c_[-np.ones_like(shares), shares, 1 - shares]
    squares = np.einsum("si,ij,sj->s", signed, gram, signed)
    result = pc.specification_test(samples[0], samples[1:], **exactly(family))
    assert float(result.dataset["distance"]) == pytest.approx(np.sqrt(squares.min()), rel=1e-4)
    np.testing.assert_allclose(result.weights, signed[squares.argmin(), 1:], atol=2e-4)


def test_the_features_distance_lies_just_below_the_exact_one():
    x, y = np.random.default_rng(0).normal([[[0]], [[0.5]]], 1, (2, 300, 2))
    options = exactly("gaussian")
    exact = float(pc.specification_test(x, [y], **options).dataset["distance"])
    options["kernel"] = pc.Kernel(bandwidth=1.3, rank=40)
    rough = float(pc.specification_test(x, [y], **options).dataset["distance"])
    assert 0.98 * exact < rough <= exact


def test_the_default_bandwidth_is_the_median_distance(samples):
    x, y, _ = samples
    result = pc.specification_test(x, [y], standardize=False, random_seed=1)
    median = np.median(pdist(np.vstack([x, y])))
    assert float(result.dataset["bandwidth"]) == pytest.approx(median, rel=1e-2)


@pytest.mark.parametrize("family", FORMULAS)
@pytest.mark.parametrize("bandwidths", [(4.0, 2.0, 1.0, 0.5), (3.0, 0.7)])
@pytest.mark.parametrize("spread", [1, 10])
def test_each_rung_of_a_ladder_equals_the_direct_formula(samples, family, bandwidths, spread):
    x, y = samples[0] * spread, samples[1] * spread
    rungs = kernels.evaluate(family, bandwidths, x, y, np.float64)
    for bandwidth, values in zip(bandwidths, rungs, strict=True):
        np.testing.assert_allclose(values, FORMULAS[family](cdist(x, y) / bandwidth), atol=1e-8)


def test_the_float32_ladder_is_close_to_direct_exp(samples):
    x, y, _ = samples
    bandwidths = (4.0, 2.0, 1.0, 0.5)
    rungs = kernels.evaluate("gaussian", bandwidths, x, y, np.float32)
    for bandwidth, values in zip(bandwidths, rungs, strict=True):
        np.testing.assert_allclose(values, FORMULAS["gaussian"](cdist(x, y) / bandwidth), atol=2e-5)


@pytest.mark.parametrize("kind", ["plain", "units", "steps", "weighted"])
def test_block_sums_equal_plain_sums_across_slabs_and_tiles(monkeypatch, kind):
    monkeypatch.setattr(blocks, "SLAB", 5_003)
    rng, options = np.random.default_rng(0), Options(seed=1)
    values = rng.normal(size=(6_000, 2))
    steps = Steps(np.repeat(["a", "b"], 500), np.tile(np.arange(500), 2), np.tile([5, 7], 500))
    sample = {
        "plain": Sample(values),
        "units": Sample(values, units=rng.integers(40, size=6_000)),
        "steps": Sample(values, steps),
        "weighted": Sample(values, steps, weights=rng.dirichlet(np.ones(6_000))),
    }[kind]
    scales = features.fit_scales(values[:100], pc.Kernel(), True)
    fitted = features.fit_landmarks(scales, values[:100], 10, fast=False)
    (layout,) = blocks.lay_out([sample], options)
    ((sums, masses),) = blocks.block_sums([sample], [layout], [fitted], options)

    members = layout.of_rows(np.arange(6_000)) == np.arange(layout.n_blocks)[:, None]
    members = members * (1.0 if sample.weights is None else sample.weights)
    distances = cdist((values - fitted.centre) / fitted.scale, fitted.landmarks)
    plain = [members @ FORMULAS["gaussian"](distances / b) for b in fitted.bandwidths]
    np.testing.assert_allclose(sums, plain, atol=1e-8 * masses.max())
    np.testing.assert_allclose(masses, members.sum(axis=1))


@pytest.mark.parametrize("method", ["full", "split"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (cdist, "positive semi-definite"),
        (lambda x, y: np.ones(len(x)), "whole kernel matrix"),
        (lambda x, y: np.full((len(x), len(y)), np.nan), "NaN or inf"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(samples, method, function, message):
    with pytest.raises(pc.InputError, match=message):
        pc.specification_test(samples[0], samples[1:], kernel=function, method=method)
