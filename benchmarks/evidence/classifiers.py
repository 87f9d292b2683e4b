"""Scenarios for `calibration_test`."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from benchmarks.evidence import predictors
from benchmarks.evidence.predictors import Call, draw, short_level, slow_level
from benchmarks.evidence.rows import N_LEVEL, N_QUICK, Arm, Rng, Row, level, peer

N_POWER = 500
N_PEER = 100

constant_rejects = partial(predictors.rejects, "constant")
adaptive_rejects = partial(predictors.rejects, "adaptive")


def forecasts(probabilities: np.ndarray, labels: np.ndarray) -> Call:
    classes = range(probabilities.shape[2])
    return {"probabilities": probabilities, "labels": labels, "classes": classes}


def ece_p_value(call: Call, seed: int) -> float:
    """After Mortier et al. (2023): the best mixture's top-label ECE, against resampled labels."""
    rng, n_members = np.random.default_rng(seed), call["probabilities"].shape[1]

    def top(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mixed = weights @ call["probabilities"]
        return mixed.max(axis=1), mixed.argmax(axis=1) == call["labels"]

    def ece(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
        bins = np.eye(10)[np.minimum(10 * confidence, 9).astype(int)]
        return np.abs((right - confidence) @ bins).sum(axis=-1)

    best = min([np.full(n_members, 1 / n_members), *np.eye(n_members)], key=lambda w: ece(*top(w)))
    for step in np.linspace(0.5, 0.05, 30 if n_members > 1 else 0):
        trial = (1 - step) * best + step * rng.dirichlet(np.full(n_members, 0.5))
        best = min(best, trial, key=lambda w: ece(*top(w)))
    confidence, right = top(best)
    null = ece(confidence, rng.random((199, len(right))) < confidence)
    return (1 + np.sum(null >= ece(confidence, right))) / 200


def ensemble(truth: str, n_classes: int, n_members: int, n: int, rng: Rng) -> Call:
    logits = rng.normal(0, 1.5, (n, 1, n_classes))
    centre = {"overconfident": 2 * logits, "biased": logits + 1.5 * np.eye(n_classes)[0]}
    members = softmax(
        centre.get(truth, logits) + rng.normal(0, 0.3, (n, n_members, n_classes)), axis=2
    )
    chances = softmax(logits[:, 0], axis=1)
    if truth == "mixture":
        chances = rng.dirichlet(np.ones(n_members)) @ members
    elif truth == "member":
        chances = members[:, 0]
    elif truth == "confident":
        chances = members[np.arange(n), members.max(axis=2).argmax(axis=1)]
    return forecasts(members, draw(chances, rng))


def two_calibrated(n_classes: int, n: int, rng: Rng) -> Call:
    # Each member sees its own noisy view of the label, and reports the exact posterior.
    labels = rng.integers(n_classes, size=n)
    views = 1.5 * np.eye(n_classes)[labels][:, None] + rng.normal(size=(n, 2, n_classes))
    return forecasts(softmax(1.5 * views, axis=2), labels)


def hidden_mixture(rng: Rng) -> Call:
    # Only a mixture is calibrated, and it is not the truth: the members' difference predicts too.
    centre, tell = rng.uniform(0.3, 0.7, 1000), rng.choice([-1, 1], 1000)
    members = centre[:, None] + tell[:, None] * [0.28, -0.12]
    labels = (rng.random(1000) < centre + 0.08 * tell * np.sign(centre - 0.5)).astype(int)
    return forecasts(np.stack([1 - members, members], axis=2), labels)


def distant_mixture(n: int, rng: Rng) -> Call:
    # The same, with a difference so telling that the best log score lies far from that mixture.
    centre, tell = np.repeat([0.3, 0.7], n // 2), rng.choice([-1, 1], n)
    members = centre[:, None] + tell[:, None] * [0.28, -0.12]
    labels = (rng.random(n) < centre + np.repeat([-0.05, 0.2], n // 2) * tell).astype(int)
    return forecasts(np.stack([1 - members, members], axis=2), labels)


def random_hidden_mixture(n_classes: int, n_members: int, n: int, rng: Rng) -> Call:
    # The members scatter symmetrically about a random mixture, which is therefore calibrated.
    # The truth follows one member where the first class is likely, and another elsewhere.
    centre = (rng.dirichlet(np.ones(n_classes), n) + 1 / n_classes) / 2
    offsets = rng.normal(size=(n, n_members, n_classes))
    offsets -= offsets.mean(axis=2, keepdims=True)
    offsets -= (rng.dirichlet(np.ones(n_members)) @ offsets)[:, None]
    room = (centre[:, None] / np.abs(offsets)).min(axis=(1, 2), keepdims=True)
    members = centre[:, None] + 0.95 * room * offsets
    followed = members[np.arange(n), (centre[:, 0] > 1 / n_classes).astype(int)]
    return forecasts(members, draw(followed, rng))


def forest_mixture(rng: Rng) -> Call:
    # Real votes, with many zeros and ties, and labels drawn from a few dozen of the trees.
    votes = predictors.forest(int(rng.integers(predictors.N_FORESTS)))[0]
    return forecasts(votes, draw(rng.dirichlet(np.full(300, 0.05)) @ votes, rng))


def safe_level(judge: Callable[[Any, int], float]) -> Arm:
    """For a test whose rate lies so far below the target that half the data sets show it."""
    return replace(level(judge), count=N_LEVEL // 2)


def regressors(truth: str, rng: Rng) -> Call:
    means = rng.normal(0, 2, 200) + rng.normal(0, 0.5, (3, 200))
    member = means.argmax(axis=0) if truth == "highest" else rng.choice(3, 200, p=[0.5, 0.3, 0.2])
    y = means[member, np.arange(200)] + rng.normal(0, 1.6 if truth == "wider" else 1, 200)
    draws = means.T[:, :, None] + rng.normal(size=(200, 3, 100))
    return {"probabilities": draws, "labels": y, "kind": "regression"}


def rows() -> Iterator[Row]:
    judges = {"constant": constant_rejects, "adaptive": adaptive_rejects}
    both = {name: safe_level(judge) for name, judge in judges.items()}
    ece = {"ECE": peer(ece_p_value, N_PEER)}
    shapes = list(itertools.product((3, 10), (1, 10), (200, 2000)))

    def row(
        table: str, label: str, truth: str, shape: tuple[int, ...], arms: dict[str, Arm]
    ) -> Row:
        name = f"{label}: {shape[0]}, {shape[1]}, {shape[2]:,}"
        quick = N_QUICK * (truth == "member" and shape == (3, 1, 200))
        return Row(f"calibration-{table}", name, partial(ensemble, truth, *shape), arms, quick)

    for shape in shapes:
        exact = {"constant": level(constant_rejects)} if shape[1] == 1 else {}
        yield row("level", "One member true", "member", shape, both | exact)
    for shape in (s for s in shapes if s[1] > 1):
        yield row("level", "A fixed mixture true", "mixture", shape, both)
    for shape in (s for s in shapes if s[1] > 1):
        yield row(
            "level",
            "The most confident member true",
            "confident",
            shape,
            {"adaptive": both["adaptive"]},
        )
    constant = {"constant": both["constant"]}
    for n_classes, n in itertools.product((3, 10), (200, 2000)):
        name = f"Two calibrated members: {n_classes}, 2, {n:,}"
        yield Row("calibration-level", name, partial(two_calibrated, n_classes, n), constant)
    name = "Only a mixture calibrated, and not true: 2, 2, 1,000"
    yield Row("calibration-level", name, hidden_mixture, constant)
    for n, arm in (2000, short_level(constant_rejects)), (20_000, slow_level(constant_rejects)):
        name = f"The same, far from the best log score: 2, 2, {n:,}"
        yield Row("calibration-level", name, partial(distant_mixture, n), {"constant": arm})
    for shape in (2, 3, 2000), (3, 10, 2000), (2, 3, 20_000), (3, 10, 20_000):
        name = f"The same, at random weights: {shape[0]}, {shape[1]}, {shape[2]:,}"
        arms = {"constant": slow_level(constant_rejects)}
        yield Row("calibration-level", name, partial(random_hidden_mixture, *shape), arms)
    name = "A mixture of a forest's trees true: 10, 300, 900"
    arms = {"constant": slow_level(constant_rejects)}
    yield Row("calibration-level", name, forest_mixture, arms, needs=predictors.FOREST_NEEDS)
    yield Row(
        "calibration-level",
        "Regression, a fixed mixture true",
        partial(regressors, "mixture"),
        both,
    )
    arms = {"adaptive": both["adaptive"]}
    yield Row(
        "calibration-level",
        "Regression, the highest member true",
        partial(regressors, "highest"),
        arms,
    )

    for label, truth in (
        ("All overconfident", "overconfident"),
        ("All overstate one class", "biased"),
    ):
        for shape in shapes:
            target = 0.95 if truth == "overconfident" else 0.9 * (shape[0] == 3)
            target *= shape[2] > 200
            arms = {
                name: Arm(judge, N_POWER if target else N_PEER, target)
                for name, judge in judges.items()
            }
            yield row("power", label, truth, shape, arms | ece)
    for shape in (s for s in shapes if s[1] > 1):
        arms = {"constant": Arm(constant_rejects, N_POWER if shape[2] == 200 else N_PEER)} | ece
        yield row("power", "The most confident member true", "confident", shape, arms)
    arms = {name: Arm(judge, N_PEER) for name, judge in judges.items()}
    yield Row(
        "calibration-power",
        "Regression, noise 1.6 times too small",
        partial(regressors, "wider"),
        arms,
    )
    yield from predictors.rows()
