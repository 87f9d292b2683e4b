"""Calibration of forests, clustered cases, quantiles and intervals, through the public function."""

import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri, softmax

import pymc_credal as pc
from benchmarks.evidence.rows import Arm, Rng, Row

#: The arguments of `calibration_test`.
Call = dict[str, Any]
N_POWER = 300
N_FORESTS = 5
FOREST_NEEDS = ("scikit-learn",)
LEVELS = {
    3: np.array([0.1, 0.5, 0.9]),
    9: np.arange(1, 10) / 10,
    23: np.r_[0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99],
}


def short_level(judge: Callable[[Any, int], float]) -> Arm:
    return Arm(judge, 1_000, at_most=0.065, rerun=3)


def slow_level(judge: Callable[[Any, int], float]) -> Arm:
    return Arm(judge, 200, at_most=0.085, rerun=3)


def run(weights: str, call: Call, seed: int) -> pc.CredalResult:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pc.CredalWarning)
        return pc.calibration_test(**call, weights=weights, random_seed=seed, progressbar=False)


def rejects(weights: str, call: Call, seed: int) -> bool:
    return bool(run(weights, call, seed).reject)


def draw(chances: np.ndarray, rng: Rng, uniforms: np.ndarray | None = None) -> np.ndarray:
    uniforms = rng.random(len(chances)) if uniforms is None else uniforms
    return (uniforms[:, None] > np.cumsum(chances, axis=1)[:, :-1]).sum(axis=1)


@functools.cache
def forest(index: int) -> tuple[np.ndarray, np.ndarray]:
    """The votes of 300 trees, fitted to half of the digits, on the other half; and its labels."""
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    parts = train_test_split(*load_digits(return_X_y=True), test_size=900, random_state=index)
    x_fit, x_new, y_fit, y_new = parts
    trees = RandomForestClassifier(300, random_state=index).fit(x_fit, y_fit).estimators_
    return np.stack([tree.predict_proba(x_new) for tree in trees], axis=1, dtype="f4"), y_new


def digits(n: int, rng: Rng) -> tuple[Call, np.ndarray, np.ndarray]:
    """Some cases to test on, and the votes and labels of 450 others."""
    (votes, labels), order = forest(int(rng.integers(N_FORESTS))), rng.permutation(900)
    call = {"probabilities": votes[order[:n]], "labels": labels[order[:n]], "classes": range(10)}
    return call, votes[order[450:]], labels[order[450:]]


def accuracy_lost(case: tuple[Call, np.ndarray, np.ndarray], seed: int) -> float:
    call, votes, labels = case
    mixtures = votes.mean(axis=1), run("constant", call, seed).weights.values @ votes
    even, returned = (np.mean(chances.argmax(axis=1) == labels) for chances in mixtures)
    return even - returned


def shuffled_digits(n: int, rng: Rng) -> Call:
    call = digits(n, rng)[0]
    return call | {"labels": rng.permutation(call["labels"])}


def repeated(boldness: float, copies: int, stated: bool, rng: Rng) -> Call:
    logits = rng.normal(0, 1.5, (200, 3))
    unit, labels = np.repeat(np.arange(200), copies), draw(softmax(logits, axis=1), rng)
    call = {"probabilities": softmax(boldness * logits, axis=1)[unit, None], "labels": labels[unit]}
    return call | {"unit": unit} if stated else call


def shared_noise(sizes: list[int], correlation: float, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Units of these sizes, and standard normal noise with this correlation within each."""
    unit = np.repeat(np.arange(len(sizes)), sizes)
    own = np.sqrt(1 - correlation) * rng.normal(size=len(unit))
    return unit, own + np.sqrt(correlation) * rng.normal(size=len(sizes))[unit]


def clustered(boldness: float, sizes: list[int], correlation: float, rng: Rng) -> Call:
    unit, noise = shared_noise(sizes, correlation, rng)
    logits = rng.normal(0, 1.5, (len(unit), 3))
    labels = draw(softmax(logits, axis=1), rng, ndtr(noise))
    chances = softmax(boldness * logits, axis=1)[:, None]
    return {"probabilities": chances, "labels": labels, "unit": unit, "classes": range(3)}


def clustered_draws(rng: Rng) -> Call:
    unit, noise = shared_noise([5] * 40, 0.8, rng)
    mean = rng.normal(0, 2, len(unit))
    draws = mean[:, None, None] + rng.normal(size=(len(unit), 1, 100))
    return {"probabilities": draws, "labels": mean + noise, "unit": unit}


def quantiles(n_levels: int, narrowing: float, rng: Rng) -> Call:
    mean, scale, levels = rng.normal(0, 2, 500), rng.uniform(0.5, 2, 500), LEVELS[n_levels]
    values = mean[:, None] + scale[:, None] * ndtri(levels) / narrowing
    return {"probabilities": values[:, None], "labels": rng.normal(mean, scale), "levels": levels}


def count_quantiles(rng: Rng) -> Call:
    mean = rng.uniform(0.5, 6, 500)
    values = stats.poisson.ppf(LEVELS[9], mean[:, None, None])
    return {"probabilities": values, "labels": rng.poisson(mean), "levels": LEVELS[9]}


def averaged_quantiles(n: int, rng: Rng) -> Call:
    means, scales = rng.normal(0, 1, (n, 3)), rng.uniform(0.5, 2, (n, 3))
    values, true = means[..., None] + scales[..., None] * ndtri(LEVELS[9]), rng.dirichlet([1] * 3)
    labels = rng.normal(means @ true, scales @ true)
    return {"probabilities": values, "labels": labels, "levels": LEVELS[9]}


def intervals(boldness: float, rng: Rng) -> Call:
    # With a boldness of 1, the truth is the corner of each set that favours its top class least.
    logits = rng.normal(0, 1.5, (500, 5))
    truth, centre = softmax(logits, axis=1), softmax(boldness * logits, axis=1)
    top = centre == centre.max(axis=1, keepdims=True)
    bounds = {"lower": np.where(top, 1, 0.8) * centre, "upper": centre + 0.1 * top * (1 - centre)}
    return {"probabilities": bounds, "labels": draw(truth, rng), "kind": "interval"}


def contaminated(n_members: int, n: int, rng: Rng) -> Call:
    # A tenth of the labels go to the class that the true member finds least likely.
    members = softmax(rng.normal(0, 1.5, (n, 1, 3)) + rng.normal(0, 0.3, (n, n_members, 3)), axis=2)
    labels = np.where(rng.random(n) < 0.1, members[:, 0].argmin(axis=1), draw(members[:, 0], rng))
    return {"probabilities": members, "labels": labels, "tolerance": 0.1}


def contaminated_both_ways(n: int, rng: Rng) -> Call:
    # Only the mixture at 0.3 is within the tolerance. Most cases pull the best score away from it.
    many = rng.random(n) < 0.8
    centre = np.where(many, 0.4, 0.6)
    chances = centre[:, None] + [0.35, -0.15]
    labels = np.where(rng.random(n) < 0.2, many, rng.random(n) < centre)
    members = np.stack([1 - chances, chances], axis=2)
    return {"probabilities": members, "labels": labels, "tolerance": 0.2}


def planted(boldness: float, lift: float, slope: float, rng: Rng) -> Call:
    logits, (age, noise) = rng.normal(0, 1.5, (500, 3)), rng.normal(size=(2, 500))
    labels = draw(softmax(logits + slope * np.outer(age, [1, 0, 0]), axis=1), rng)
    chances = softmax(boldness * logits + [lift, 0, 0], axis=1)[:, None]
    return {"probabilities": chances, "labels": labels, "given": {"age": age, "noise": noise}}


def shifted_quantiles(rng: Rng) -> Call:
    call = quantiles(9, 1, rng)
    return call | {"labels": call["labels"] + 0.25}


def first_finding(name: str, call: Call, seed: int) -> float:
    """0 for a pass; for a rejection, 2 if this finding comes first, and else 1."""
    result = run("constant", call, seed)
    first = result.dataset.isel(finding=0)
    return bool(result.reject) * (1 + bool(first["finding"] == name and first["finding_direction"]))


def rows() -> Iterator[Row]:
    judges = {name: partial(rejects, name) for name in ("constant", "adaptive")}

    def level(name: str, simulate: Any, nulls: str = "constant", arm: Any = short_level) -> Row:
        arms = {null: arm(judges[null]) for null in nulls.split()}
        return Row("calibration-level", name, simulate, arms)

    def power(name: str, simulate: Any, null: str = "constant", target: float = 0) -> Row:
        arm = Arm(judges[null], N_POWER if target else 100, target, rerun=3)
        return Row("calibration-power", name, simulate, {null: arm})

    both, uneven = "constant adaptive", [150] + [5] * 29
    yield level("200 cases five times each, with `unit=`", partial(repeated, 1, 5, True), both)
    yield level("The same without `unit=`", partial(repeated, 1, 5, False), arm=slow_level)
    yield level("A unit of 150 and 29 of 5, correlation 0.8", partial(clustered, 1, uneven, 0.8))
    yield level("Regression, 40 units of 5, correlation 0.8", clustered_draws, arm=slow_level)
    for count in LEVELS:
        yield level(f"True quantiles at {count} levels", partial(quantiles, count, 1))
    yield level("True quantiles of counts, with ties", count_quantiles)
    name = "An average of 3 members' quantiles true"
    yield level(name, partial(averaged_quantiles, 500), both, slow_level)
    yield level("The same on 5,000 cases", partial(averaged_quantiles, 5_000), arm=slow_level)
    yield level("True intervals, the truth on their edge", partial(intervals, 1), "adaptive")
    yield level("`tolerance=` on its boundary: 3, 1, 500", partial(contaminated, 1, 500), both)
    name = "The same with other members: 3, 5, 500"
    yield level(name, partial(contaminated, 5, 500), both, slow_level)
    for n in 2_000, 20_000:
        name = f"The same, for a mixture that scores badly: 2, 2, {n:,}"
        yield level(name, partial(contaminated_both_ways, n), arm=slow_level)

    for n in 60, 450:
        name = f"A forest with shuffled labels: 10, 300, {n}"
        row = power(name, partial(shuffled_digits, n), "adaptive", 0.95)
        yield replace(row, needs=FOREST_NEEDS)
    for count in LEVELS:
        name = f"Quantiles 1.3 times too narrow, at {count} levels"
        yield power(name, partial(quantiles, count, 1.3), target=0.9)
    yield power("Intervals around logits 1.5 times too large", partial(intervals, 1.5), "adaptive")
    yield power("Logits 1.5 times too large, 200 cases", partial(repeated, 1.5, 1, False))
    yield power("The same five times each, with `unit=`", partial(repeated, 1.5, 5, True))
    for count, size in (200, 5), (40, 25):
        name = f"The same in {count} units of {size}, correlation 0.2"
        yield power(name, partial(clustered, 1.5, [size] * count, 0.2))

    arms = {
        "accuracy lost": Arm(accuracy_lost, 40, at_most=0.02, rerun=3),
        "share that lose over 0.02": Arm(
            accuracy_lost, 40, read=lambda lost: [x > 0.02 for x in lost], follows="accuracy lost"
        ),
    }
    for n in 60, 150, 450:
        name = f"Digits, 300 trees, {n} cases"
        yield Row("calibration-weights", name, partial(digits, n), arms, needs=FOREST_NEEDS)

    for name, simulate, finding in (
        ("Logits 1.3 times too large", partial(planted, 1.3, 0, 0), "overconfident"),
        ("Logits 0.75 times the true ones", partial(planted, 0.75, 0, 0), "too timid"),
        ("One logit 0.4 too high", partial(planted, 1, 0.4, 0), "overstates class 0"),
        ("One logit lacks 0.5 × age", partial(planted, 1, 0, 0.5), "error by age"),
        ("Quantiles 1.2 times too narrow", partial(quantiles, 9, 1.2), "too narrow"),
        ("Quantiles 0.25 too low", shifted_quantiles, "too low"),
    ):
        judge = partial(first_finding, finding)
        arms = {
            "rejected": Arm(judge, 100, read=lambda codes: [code > 0 for code in codes]),
            "right finding first": Arm(
                judge,
                100,
                0.7,
                rerun=3,
                read=lambda codes: [code - 1 for code in codes if code],
                follows="rejected",
            ),
        }
        yield Row("calibration-findings", name, simulate, arms)
