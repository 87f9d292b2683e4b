"""Calibration on forecasts as people have them, and what following its advice achieves."""

import functools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri, softmax

from benchmarks.evidence.predictors import LEVELS, Call, clustered, draw, rejects, repeated, run
from benchmarks.evidence.rows import Arm, Rng, Row
from benchmarks.evidence.tables import COUNT, LEVEL

METHODS = ("temperature", "sigmoid", "isotonic")


def rounded(
    decimals: int, shape: tuple[int, int, int], sharpness: float, boldness: float, rng: Rng
) -> Call:
    n_classes, n_members, n = shape
    logits = rng.normal(0, sharpness, (n, 1, n_classes))
    logits = logits + rng.normal(0, 0.3, (n, n_members, n_classes))
    labels = draw(softmax(logits, axis=2).mean(axis=1), rng)
    stated = softmax(boldness * logits, axis=2).round(decimals)
    stated = stated[:, :, 1:] if n_classes == 2 else stated
    return {"probabilities": stated, "labels": labels, "classes": range(n_classes)}


def unnamed(simulate: Any, rng: Rng) -> Call:
    return {name: value for name, value in simulate(rng).items() if name != "unit"}


def shuffled_copies(rng: Rng) -> Call:
    call, order = repeated(1, 5, False, rng), rng.permutation(1000)
    return {name: values[order] for name, values in call.items()}


def series(kind: str, rho: float, rng: Rng) -> Call:
    """Right on the whole, with errors that last."""
    noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=1200))[200:]
    mean = rng.normal(0, 1, 1000)
    if kind == "classes":
        return {"probabilities": ndtr(mean), "labels": noise < mean}
    if kind == "quantiles":
        values = mean[:, None] + ndtri(LEVELS[9])
        return {"probabilities": values, "labels": mean + noise, "levels": LEVELS[9]}
    return {"probabilities": [rng.normal(mean, 1, (100, 1000))], "labels": mean + noise}


def in_order(by_label: bool, rng: Rng) -> Call:
    call = repeated(1.5, 1, False, rng)
    order = np.argsort(call["labels"] if by_label else call["probabilities"][:, 0, 0])
    return {name: values[order] for name, values in call.items()}


def normals(width: float, rng: Rng) -> Call:
    means, sds = (
        rng.normal(0, 0.5, (150, 2)) + rng.normal(0, 2, (150, 1)),
        rng.uniform(0.5, 2, (150, 2)),
    )
    own = np.arange(150), rng.integers(2, size=150)
    return {
        "probabilities": {"mean": means, "sd": width * sds},
        "labels": rng.normal(means[own], sds[own]),
    }


def few_members(width: float, n: int, rng: Rng) -> Call:
    mean = rng.normal(0, 0.5, n)
    return {"probabilities": rng.normal(mean[:, None], width, (n, 10)), "labels": rng.normal(mean)}


@functools.cache
def classifier(name: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """A fitted classifier, and 12,000 other cases."""
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier

    model, shares = {
        "A forest, 4 classes": (RandomForestClassifier(60, random_state=0), [0.25] * 4),
        "Naive Bayes, 2 classes": (GaussianNB(), [0.5] * 2),
        "Balanced class weights, 3 classes": (
            LogisticRegression(class_weight="balanced"),
            [0.7, 0.2, 0.1],
        ),
        "Five neighbours, 2 classes": (KNeighborsClassifier(5), [0.5] * 2),
    }[name]
    x, y = make_classification(
        14_000,
        n_informative=8,
        n_redundant=8,
        n_classes=len(shares),
        weights=shares,
        random_state=0,
    )
    return model.fit(x[:2000], y[:2000]), x[2000:], y[2000:]


def held_out(name: str, rng: Rng) -> dict[str, Any]:
    return {"name": name, "order": rng.permutation(12_000)}


def follow(case: dict[str, Any], seed: int) -> list[float]:
    """Repair on 1,000 cases with scikit-learn, as advised, and score on 11,000 others."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator
    from sklearn.linear_model import LogisticRegression

    (model, x, y), (seen, new) = classifier(case["name"]), np.split(case["order"], [1000])
    chances, fresh = model.predict_proba(x[seen]), model.predict_proba(x[new])
    found = run("constant", {"probabilities": chances, "labels": y[seen]}, seed).dataset

    def repaired(name: str) -> np.ndarray:
        if name in METHODS:
            fitted = CalibratedClassifierCV(FrozenEstimator(model), method=name)
            return fitted.fit(x[seen], y[seen]).predict_proba(x[new])
        if name == "logistic":
            fitted = LogisticRegression().fit(np.log(chances + 0.001), y[seen])
            return fitted.predict_proba(np.log(fresh + 0.001))
        if name == "smoothing":
            share = float(found["repair_text"].item().split()[4])
            return fresh + share * (1 / fresh.shape[1] - fresh)
        return fresh

    def loss(predicted: np.ndarray) -> float:
        return float(-np.log(np.maximum(predicted[np.arange(len(new)), y[new]], 1e-12)).mean())

    advised = repaired(found["repair"].item())
    gain, best = loss(fresh) - loss(advised), min(loss(repaired(name)) for name in METHODS)
    again = {"probabilities": advised[:300], "labels": y[new[:300]], "classes": range(len(fresh.T))}
    passes = not run("constant", again, seed).reject
    return [np.nan_to_num(found["repair_gain"].item()) / 1000, gain, loss(advised) - best, passes]


def part(place: int, outcomes: Any) -> list[float]:
    return [one[place] for one in outcomes]


def rows() -> Iterator[Row]:
    def null(name: str, simulate: Any, nulls: str = "constant") -> Row:
        arms = {n: Arm(partial(rejects, n), COUNT, at_most=LEVEL, rerun=3) for n in nulls.split()}
        return Row("ensembles-level", name, simulate, arms)

    def power(name: str, simulate: Any, nulls: str = "constant") -> Row:
        arms = {n: Arm(partial(rejects, n), 100) for n in nulls.split()}
        return Row("ensembles-power", name, simulate, arms)

    both = "constant adaptive"
    yield null("Two decimals: 10, 1, 2,000", partial(rounded, 2, (10, 1, 2000), 3, 1), both)
    yield null("Two decimals: 2, 1, 20,000", partial(rounded, 2, (2, 1, 20_000), 3, 1))
    yield null("Two decimals: 5, 3, 1,000", partial(rounded, 2, (5, 3, 1000), 4, 1))
    yield null("Three decimals: 50, 1, 1,000", partial(rounded, 3, (50, 1, 1000), 4, 1))
    yield null("One decimal: 2, 1, 2,000", partial(rounded, 1, (2, 1, 2000), 2, 1))
    for count, size, correlation in (40, 25, 0.2), (200, 5, 0.8):
        simulate = partial(unnamed, partial(clustered, 1, [size] * count, correlation))
        yield null(f"{count} clusters of {size} in order, correlation {correlation}", simulate)
    yield null("200 cases five times each, shuffled", shuffled_copies)
    for kind in "classes", "quantiles", "draws":
        yield null(f"Errors with ρ = 0.8, 1,000 cases: {kind}", partial(series, kind, 0.8))
    yield null("Means and sds of 2 members, 150 cases", partial(normals, 1))
    yield null("One value from each of 10 members, 5,000 cases", partial(few_members, 1, 5000))

    name = "Two decimals, logits 1.15 times too large: 10, 1, 2,000"
    yield power(name, partial(rounded, 2, (10, 1, 2000), 3, 1.15), both)
    yield power("The same, unrounded", partial(rounded, 15, (10, 1, 2000), 3, 1.15), both)
    simulate = partial(unnamed, partial(clustered, 1.5, [25] * 40, 0.2))
    yield power("Logits 1.5 times too large, 40 clusters of 25 in order", simulate)
    yield power("The same, 200 cases sorted by label", partial(in_order, True))
    yield power("The same, sorted by prediction", partial(in_order, False))
    yield power("Means, and sds 1.4 times too small", partial(normals, 1 / 1.4))
    yield power("10 members, 1.4 times too close, 300 cases", partial(few_members, 1 / 1.4, 300))

    titles = "stated gain", "gain when followed", "loss over the best method", "then passes"
    for name in (
        "A forest, 4 classes",
        "Naive Bayes, 2 classes",
        "Balanced class weights, 3 classes",
        "Five neighbours, 2 classes",
    ):
        arms = {
            title: Arm(follow, 40, read=partial(part, at), follows=titles[0] if at else None)
            for at, title in enumerate(titles)
        }
        yield Row(
            "repairs", name, partial(held_out, name), arms, stamped=2, needs=("scikit-learn",)
        )
