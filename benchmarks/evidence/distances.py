"""The distance's interval and the tolerance, against closed forms for Gaussians."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from benchmarks.evidence.rows import ALPHA, Arm, Rng, Row
from benchmarks.evidence.samples import Case, prepare, rejects
from pymc_credal import Kernel

N_SETS = 500
EXACT = {"kernel": Kernel(bandwidth=1, rank="exact"), "standardize": False}


def true_distance(left: Sequence[float], right: Sequence[float]) -> float:
    """Between hulls of N(mean, 1), for the Gaussian kernel of bandwidth 1."""
    means, sides = np.r_[left, right], np.repeat([1, -1], [len(left), len(right)])
    gram = (
        np.exp(-np.square(np.subtract.outer(means, means)) / 6)
        / np.sqrt(3)
        * np.outer(sides, sides)
    )
    sums = [{"type": "eq", "fun": lambda w, s=s: w[sides == s].sum() - 1} for s in (1, -1)]
    start = np.where(sides > 0, 1 / len(left), 1 / len(right))
    best = minimize(
        lambda w: w @ gram @ w, start, bounds=[(0, 1)] * len(means), constraints=sums, tol=1e-12
    )
    return float(np.sqrt(max(best.fun, 0)))


def gaussians(left: Sequence[float], right: Sequence[float], rng: Rng) -> Case:
    sides = ([rng.normal(mean, 1, 100) for mean in side] for side in (left, right))
    return Case("plausibility", *sides, EXACT)


def misses(truth: float, case: Case, seed: int) -> bool:
    lower, upper = prepare(case, seed).effect.interval(ALPHA)["distance_interval"][1]
    return not lower <= truth <= upper


def shifted(d: int, rng: Rng) -> Case:
    sample = rng.normal(1.5 / np.sqrt(d), 1, (1000, d))
    return Case("specification", sample, [rng.normal(size=(1000, d))], {"standardize": False})


def share_recovered(factor: float, case: Case, seed: int) -> float:
    x, y = case.left, case.right[0]
    bandwidth = factor * float(np.median(cdist(x[:200], y[:200])))
    xx, xy, yy = (
        np.exp(-0.5 * cdist(a, b, "sqeuclidean") / bandwidth**2).mean()
        for a, b in [(x, x), (x, y), (y, y)]
    )
    test = prepare(case, seed, kernel=Kernel(bandwidth=bandwidth))
    return test.effect.distance / np.sqrt(xx - 2 * xy + yy)


def rows() -> Iterator[Row]:
    for left, right in ([0.3], [0]), ([2], [0]), ([0], [-1.5, 1.5]), ([1, 2], [-1, 0]):
        truth = true_distance(left, right)
        arms = {
            "interval misses": Arm(partial(misses, truth), N_SETS, at_most=0.05),
            "rejects at the tolerance": Arm(
                partial(rejects, tolerance=truth), N_SETS, at_most=0.06
            ),
        }
        name = f"Means {left} against {right}: distance {truth:.3f}"
        yield Row("interval", name, partial(gaussians, left, right), arms)
    for d in 1, 10, 100:
        factors = {"median bandwidth": 1, "a quarter of it": 0.25}
        arms = {name: Arm(partial(share_recovered, factor), 20) for name, factor in factors.items()}
        yield Row("features", f"d = {d}", partial(shifted, d), arms)
