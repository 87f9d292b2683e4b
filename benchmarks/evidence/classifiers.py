"""Scenarios for `calibration_test`."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import softmax

from benchmarks.evidence.rows import ALPHA, Arm, Rng, Row, level
from pymc_credal.backend.forecasts import adaptive, constant
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Forecasts, Influence, Predictive

N_POWER = 500
N_PEER = 100


def constant_rejects(data: Forecasts, seed: int) -> bool:
    # The p-value is the largest of the candidates', so the first that passes settles it.
    return all(t.p_value <= ALPHA for t in constant.classifier_candidates(data, Options(seed)))


def adaptive_rejects(data: Forecasts, seed: int) -> bool:
    return adaptive.bet_on_classes(data, Options(seed)).p_value <= ALPHA


def ece_rejects(data: Forecasts, seed: int) -> bool:
    """After Mortier et al. (2023): the best mixture's top-label ECE, against resampled labels."""
    rng, n_members = np.random.default_rng(seed), data.probabilities.shape[1]

    def top(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mixed = weights @ data.probabilities
        return mixed.max(axis=1), mixed.argmax(axis=1) == data.labels

    def ece(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
        bins = np.eye(10)[np.minimum(10 * confidence, 9).astype(int)]
        return np.abs((right - confidence) @ bins).sum(axis=-1)

    best = min([np.full(n_members, 1 / n_members), *np.eye(n_members)], key=lambda w: ece(*top(w)))
    for step in np.linspace(0.5, 0.05, 30 if n_members > 1 else 0):
        trial = (1 - step) * best + step * rng.dirichlet(np.full(n_members, 0.5))
        best = min(best, trial, key=lambda w: ece(*top(w)))
    confidence, right = top(best)
    null = ece(confidence, rng.random((199, len(right))) < confidence)
    return (1 + np.sum(null >= ece(confidence, right))) / 200 <= ALPHA


def draw(chances: np.ndarray, rng: Rng) -> np.ndarray:
    return (rng.random((len(chances), 1)) > np.cumsum(chances, axis=1)[:, :-1]).sum(axis=1)


def ensemble(truth: str, n_classes: int, n_members: int, n: int, rng: Rng) -> Forecasts:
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
    return Forecasts(members, draw(chances, rng))


def two_calibrated(n_classes: int, n: int, rng: Rng) -> Forecasts:
    # Each member sees its own noisy view of the label, and reports the exact posterior.
    labels = rng.integers(n_classes, size=n)
    views = 1.5 * np.eye(n_classes)[labels][:, None] + rng.normal(size=(n, 2, n_classes))
    return Forecasts(softmax(1.5 * views, axis=2), labels)


def hidden_mixture(rng: Rng) -> Forecasts:
    # Only a mixture is calibrated, and it is not the truth: the members' difference predicts too.
    centre, tell = rng.uniform(0.3, 0.7, 1000), rng.choice([-1, 1], 1000)
    members = centre[:, None] + tell[:, None] * [0.28, -0.12]
    labels = (rng.random(1000) < centre + 0.08 * tell * np.sign(centre - 0.5)).astype(int)
    return Forecasts(np.stack([1 - members, members], axis=2), labels)


def missed_mixture(rng: Rng) -> Forecasts:
    # The same, with a difference so telling that the best log score lies far from that mixture.
    centre, tell = np.repeat([0.3, 0.7], 1000), rng.choice([-1, 1], 2000)
    members = centre[:, None] + tell[:, None] * [0.28, -0.12]
    labels = (rng.random(2000) < centre + np.repeat([-0.05, 0.2], 1000) * tell).astype(int)
    return Forecasts(np.stack([1 - members, members], axis=2), labels)


def regressors(truth: str, rng: Rng) -> Predictive:
    means = rng.normal(0, 2, 200) + rng.normal(0, 0.5, (3, 200))
    member = means.argmax(axis=0) if truth == "highest" else rng.choice(3, 200, p=[0.5, 0.3, 0.2])
    y = means[member, np.arange(200)] + rng.normal(0, 1.6 if truth == "wider" else 1, 200)
    draws = tuple((mean + rng.normal(size=(100, 200)))[:, :, None] for mean in means)
    return Predictive(y[:, None], draws, (0,), (Influence(),) * 3)


def constant_regression_rejects(data: Predictive, seed: int) -> bool:
    candidates = constant.regression_candidates(ModelCheck(data, ["y"], Options(seed)))
    return all(test.p_value <= ALPHA for test in candidates)


def adaptive_regression_rejects(data: Predictive, seed: int) -> bool:
    options = Options(seed)
    return adaptive.bet_on_scores(adaptive.discretise(data, options), options).p_value <= ALPHA


def rows() -> Iterator[Row]:
    both = {"constant": level(constant_rejects), "adaptive": level(adaptive_rejects)}
    ece = {"ECE": Arm(ece_rejects, N_PEER)}
    shapes = list(itertools.product((3, 10), (1, 10), (200, 2000)))

    def row(
        table: str, label: str, truth: str, shape: tuple[int, ...], arms: dict[str, Arm]
    ) -> Row:
        name = f"{label}: {shape[0]}, {shape[1]}, {shape[2]:,}"
        quick = truth == "member" and shape == (3, 1, 200)
        return Row(f"calibration-{table}", name, partial(ensemble, truth, *shape), arms, quick)

    for shape in shapes:
        yield row("level", "One member true", "member", shape, both)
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
    name = "The same, where the search misses it: 2, 2, 2,000"
    yield Row(
        "calibration-level", name, missed_mixture, {"constant": Arm(constant_rejects, N_PEER)}
    )
    regression = {"constant": constant_regression_rejects, "adaptive": adaptive_regression_rejects}
    arms = {name: level(judge) for name, judge in regression.items()}
    yield Row(
        "calibration-level",
        "Regression, a fixed mixture true",
        partial(regressors, "mixture"),
        arms,
    )
    arms = {"adaptive": arms["adaptive"]}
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
            judges = {"constant": constant_rejects, "adaptive": adaptive_rejects}
            arms = {
                name: Arm(judge, N_POWER if target else N_PEER, target)
                for name, judge in judges.items()
            }
            yield row("power", label, truth, shape, arms | ece)
    for shape in (s for s in shapes if s[1] > 1):
        arms = {"constant": Arm(constant_rejects, N_POWER if shape[2] == 200 else N_PEER)} | ece
        yield row("power", "The most confident member true", "confident", shape, arms)
    arms = {name: Arm(judge, N_PEER) for name, judge in regression.items()}
    yield Row(
        "calibration-power",
        "Regression, noise 1.6 times too small",
        partial(regressors, "wider"),
        arms,
    )
