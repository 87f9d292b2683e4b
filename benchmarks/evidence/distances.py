"""The distance's interval and the tolerance, against closed forms for Gaussians."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from benchmarks.evidence.rows import Arm, Rng, Row
from benchmarks.evidence.samples import Case, rejects, run
from pymc_credal import Kernel

N_SETS = 500
EXACT = {"kernel": Kernel(bandwidth=1, rank="exact"), "standardize": False}


def true_distance(left: Any, right: Any, bandwidth: float = 1) -> float:
    """Between hulls of N(mean, I), for the Gaussian kernel."""
    sides, widened = np.repeat([1, -1], [len(left), len(right)]), bandwidth**2 + 2
    means = np.concatenate([left, right]).reshape(len(sides), -1)
    gram = np.exp(-cdist(means, means, "sqeuclidean") / (2 * widened)) * np.outer(sides, sides)
    gram *= (bandwidth**2 / widened) ** (means.shape[1] / 2)
    sums = [{"type": "eq", "fun": lambda w, s=s: w[sides == s].sum() - 1} for s in (1, -1)]
    start = np.where(sides > 0, 1 / len(left), 1 / len(right))
    best = minimize(
        lambda w: w @ gram @ w, start, bounds=[(0, 1)] * len(means), constraints=sums, tol=1e-12
    )
    return float(np.sqrt(max(best.fun, 0)))


def gaussians(left: Sequence[float], right: Sequence[float], rng: Rng) -> Case:
    sides = ([rng.normal(mean, 1, 100) for mean in side] for side in (left, right))
    return Case("plausibility", *sides, EXACT)


def in_ten(left: np.ndarray, right: np.ndarray, n: int, rng: Rng) -> Case:
    sides = ([rng.normal(mean, 1, (n, 10)) for mean in side] for side in (left, right))
    return Case("inclusion", *sides, {"kernel": Kernel(bandwidth=4), "standardize": False})


def judge_interval(truth: float, case: Case, seed: int) -> tuple[bool, float, float]:
    """Whether the interval misses, its half-width, and the distance's error."""
    found = run(case, seed)
    lower, upper = found["distance_interval"].values
    return not lower <= truth <= upper, (upper - lower) / 2, found["distance"].item() - truth


def missed(outcomes: Sequence[Any]) -> list[float]:
    return [miss for miss, _, _ in outcomes]


def relative_width(outcomes: Sequence[Any]) -> list[float]:
    _, half_widths, errors = np.transpose(outcomes)
    return list(half_widths / (1.96 * np.sqrt(np.mean(np.square(errors)))))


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
    distance = run(case, seed, kernel=Kernel(bandwidth=bandwidth))["distance"].item()
    return distance / np.sqrt(xx - 2 * xy + yy)


def rows() -> Iterator[Row]:
    for left, right in ([0.3], [0]), ([2], [0]), ([0], [-1.5, 1.5]), ([1, 2], [-1, 0]):
        truth = true_distance(left, right)
        arms = {
            "interval misses": Arm(
                partial(judge_interval, truth), N_SETS, at_most=0.05, read=missed
            ),
            "rejects at the tolerance": Arm(
                partial(rejects, tolerance=truth), N_SETS, at_most=0.06
            ),
        }
        name = f"Means {left} against {right}: distance {truth:.3f}"
        yield Row("interval", name, partial(gaussians, left, right), arms)
    axes = np.eye(10)
    for name, (left, right, n) in {
        "Means 1 apart, 200 each": (axes[:1], 0 * axes[:1], 200),
        "Means 0.3 apart, 200 each": (0.3 * axes[:1], 0 * axes[:1], 200),
        "Means 1 apart, 2,000 each": (axes[:1], 0 * axes[:1], 2000),
        "Against five vertices, equally near, 200 each": (axes[:1], axes[1:6], 200),
        "Against four identical vertices, 200 each": (axes[:1], 0 * axes[:4], 200),
        "Three inner vertices, equally far, 200 each": (axes[:3], axes[3:5], 200),
    }.items():
        judge = partial(judge_interval, max(true_distance([one], right, 4) for one in left))
        arms = {
            "interval misses": Arm(judge, 200, at_most=0.05, rerun=3, read=missed),
            "half-width over 1.96 × RMSE": Arm(
                judge,
                200,
                0,
                np.inf if "identical" in name else 1.5,
                3,
                relative_width,
                "interval misses",
            ),
        }
        yield Row("width", name, partial(in_ten, left, right, n), arms)
    for d in 1, 10, 100:
        factors = {"median bandwidth": 1, "a quarter of it": 0.25}
        arms = {name: Arm(partial(share_recovered, factor), 20) for name, factor in factors.items()}
        yield Row("features", f"d = {d}", partial(shifted, d), arms)
