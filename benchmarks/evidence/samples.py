"""Scenarios for the four tests."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import pymc_credal as pc
from benchmarks.evidence.rows import N_PEER, N_POWER, N_QUICK, Arm, Rng, Row, level, peer


def _means(seed: int, norm: float) -> np.ndarray:
    means = np.random.default_rng(seed).normal(size=(5, 10))
    return norm * means / np.linalg.norm(means, axis=1, keepdims=True)


FIRST, SECOND = _means(0, 1), _means(2, 2)
PAPER_WEIGHTS = np.random.default_rng(1).dirichlet(np.ones(5))
LINE = (-1.5, 0.0, 1.5)
END, MIDDLE, EDGE, INTERIOR = (1, 0, 0), (0, 1, 0), (0.5, 0, 0.5), (0.3, 0.4, 0.3)


@dataclass(frozen=True)
class Case:
    """The arguments of one call of a public test."""

    hypothesis: Any
    left: Any
    right: Any
    options: dict[str, Any] = field(default_factory=dict)


def run(case: Case, seed: int, **more: Any) -> xr.Dataset:
    test = getattr(pc, f"{case.hypothesis}_test")
    options = {"random_seed": seed, "progressbar": False, **case.options, **more}
    with warnings.catch_warnings(action="ignore", category=pc.CredalWarning):
        return test(case.left, case.right, **options).dataset


def rejects(case: Case, seed: int, **more: Any) -> bool:
    return bool(run(case, seed, **more)["reject"])


def hyppo_p_value(case: Case, seed: int) -> float:
    from hyppo.ksample import MMD

    x, y = (np.reshape(values, (len(values), -1)) for values in (case.left, case.right[0]))
    return float(MMD().test(x, y, random_state=seed).pvalue)


def noisy(means: np.ndarray, n: int, rng: Rng, normal: bool = False) -> np.ndarray:
    return means + (rng.normal(size=(n, 10)) if normal else rng.standard_t(3, (n, 10)))


def paper(n: int, alternative: bool, rng: Rng) -> Case:
    sample = noisy(FIRST[rng.choice(5, n, p=PAPER_WEIGHTS)], n, rng, alternative)
    return Case("specification", sample, [noisy(mean, n, rng) for mean in FIRST])


def paper_sets(n: int, alternative: bool, rng: Rng) -> Case:
    second = SECOND if alternative else np.vstack([FIRST[:2], SECOND[2:]])
    return Case("plausibility", *([noisy(m, n, rng) for m in side] for side in (FIRST, second)))


def mixture(means: Sequence[float], weights: Sequence[float], n: int, rng: Rng) -> np.ndarray:
    return rng.choice(means, n, p=weights) + rng.normal(size=n)


def normals(means: Sequence[float], n: int, rng: Rng) -> list[np.ndarray]:
    return [rng.normal(mean, 1, n) for mean in means]


def line(weights: Sequence[float], n: int, m: int, rng: Rng, **options: Any) -> Case:
    return Case("specification", mixture(LINE, weights, n, rng), normals(LINE, m, rng), options)


def against(mean: float, sd: float, means: Sequence[float], rng: Rng) -> Case:
    return Case("specification", rng.normal(mean, sd, 200), normals(means, 200, rng))


def sets(hypothesis: str, left: Sequence[Any], right: Sequence[Any], rng: Rng) -> Case:
    return Case(hypothesis, *([mixture(LINE, w, 100, rng) for w in s] for s in (left, right)))


def family(draw: str, true: Any, n: int, others: Sequence[Any], m: int, rng: Rng) -> Case:
    law = partial(rng.binomial, 1) if draw == "bernoulli" else rng.poisson
    return Case("specification", law(true, n), [law(value, m) for value in others])


def two_samples(d: int, shift: float, sd: float, rng: Rng) -> Case:
    return Case("specification", rng.normal(shift, sd, (100, d)), [rng.normal(size=(100, d))])


def chains(noise: np.ndarray, rho: float = 0.9) -> xr.DataArray:
    noise[:, 0] /= np.sqrt(1 - rho**2)  # a stationary start
    return xr.DataArray(lfilter([1], [1, -rho], noise), dims=("chain", "draw"))


def two_runs(shape: tuple[int, int], rho: float, shared: float, rng: Rng) -> Case:
    first = rng.normal(size=shape)
    second = shared * first + np.sqrt(1 - shared**2) * rng.normal(size=shape)
    return Case("specification", chains(first, rho), [chains(second, rho)])


def clusters(paired: bool, rng: Rng) -> Case:
    def frame(effects: np.ndarray, first: int) -> pd.DataFrame:
        units = np.repeat(np.arange(30), 5)
        return pd.DataFrame({"y": effects[units] + rng.normal(size=150), "id": first + units})

    effects = rng.normal(size=(2, 30))
    second = frame(effects[0], 0) if paired else frame(effects[1], 30)
    return Case("specification", frame(effects[0], 0), [second], {"unit": "id"})


def sort_rows(simulate: Callable[[Rng], Case], rng: Rng) -> Case:
    def in_order(values: np.ndarray) -> np.ndarray:
        return values[np.argsort(values.reshape(len(values), -1)[:, 0])]

    case = simulate(rng)
    return replace(case, left=in_order(case.left), right=[in_order(v) for v in case.right])


def many_vertices(rng: Rng) -> Case:
    means = np.random.default_rng(3).normal(size=(30, 2))
    sample = means[rng.integers(30, size=100)] + rng.normal(size=(100, 2))
    return Case("specification", sample, [mean + rng.normal(size=(50, 2)) for mean in means])


def cauchy(rng: Rng) -> Case:
    sample = rng.choice([-1.5, 1.5], 200) + rng.standard_cauchy(200)
    return Case("specification", sample, [mean + rng.standard_cauchy(200) for mean in LINE])


def wide(rng: Rng) -> Case:
    sample = rng.choice([0, 0.3], (50, 1)) + rng.normal(size=(50, 200))
    return Case("specification", sample, [rng.normal(mean, 1, (50, 200)) for mean in (0, 0.3)])


def small_true_vertex(rng: Rng) -> Case:
    return Case(
        "specification", rng.normal(size=3000), [rng.normal(size=25), rng.normal(0.15, 1, 3000)]
    )


def rare_value_in_a_mixture(rng: Rng) -> Case:
    sample = np.where(rng.random(1000) < 0.5, 2 * (rng.random(1000) < 0.06), 1)
    return Case("specification", sample, [2 * (rng.random(40) < 0.06), np.ones(40)])


def rows() -> Iterator[Row]:
    split = Arm(partial(rejects, method="split"), N_PEER)
    hyppo = {"hyppo": peer(hyppo_p_value, N_PEER, "hyppo")}

    def null(name: str, simulate: Any, floor: float = 0, quick: bool = False, **arms: Arm) -> Row:
        arms = {"full": level(rejects, floor), "split": split} | arms
        return Row("level", name, simulate, arms, N_QUICK * quick)

    for n in 30, 100, 300, 1000:
        yield null(f"Paper, n = {n}", partial(paper, n, False))
    yield null("Paper, two sets, n = 300", partial(paper_sets, 300, False))
    places = {"end vertex": END, "middle vertex": MIDDLE, "edge": EDGE, "interior": INTERIOR}
    for n in 200, 20:
        for place, weights in places.items():
            floor = 0.025 if n == 200 and weights in (EDGE, INTERIOR) else 0
            yield null(f"Line, {place}, n = {n}", partial(line, weights, n, n), floor, floor > 0)
    for d in 1, 100:
        yield null(f"One vertex a side, d = {d}", partial(two_samples, d, 0, 1), **hyppo)
    yield null("Four identical vertices", partial(against, 0, 1, [0] * 4))
    yield null("Vertices 0.1 apart", partial(against, 0, 1, [0, 0.1, 0.2, 0.3]))
    yield null("Line, edge, 1,000 against vertices of 30", partial(line, EDGE, 1000, 30))
    yield null("Line, end vertex, 10 against vertices of 500", partial(line, END, 10, 500))
    for name, law in {
        "40 of Bernoulli(0.05) against {0.05, 0.3}": ("bernoulli", 0.05, 40, (0.05, 0.3), 1000),
        "25 of Poisson(0.5) against {0.5, 2}": ("poisson", 0.5, 25, (0.5, 2), 500),
        "1,000 of Bernoulli(0.05) against {0.05, 0}, 40 each": (
            "bernoulli",
            0.05,
            1000,
            (0.05, 0),
            40,
        ),
    }.items():
        yield null(name, partial(family, *law), quick=law[2] == 40)
    far, whole = (0, 0, 1), [END, MIDDLE, (0, 0, 1)]
    for name, left, right in [
        ("Plausibility, sets that touch at one vertex", [END, MIDDLE], [MIDDLE, far]),
        ("Plausibility, the same set twice", whole, whole),
        ("Inclusion, equal sets", whole, whole),
        ("Inclusion, a strict subset", [END, EDGE], whole),
        ("Inclusion, a redundant vertex added", [*whole, INTERIOR], whole),
        ("Equality, equal sets", whole, whole),
        ("Equality, a redundant vertex added", [*whole, INTERIOR], whole),
    ]:
        yield null(name, partial(sets, name.split(",")[0].lower(), left, right))
    yield null(
        "Two AR(1) chains of 2,000, ρ = 0.9", partial(two_runs, (1, 2000), 0.9, 0), quick=True
    )
    for name, simulate in {
        "Line, edge, n = 200": partial(line, EDGE, 200, 200),
        "Line, interior, n = 1,000": partial(line, INTERIOR, 1000, 1000),
        "Paper, n = 30": partial(paper, 30, False),
        "one vertex a side, n = 200": partial(against, 0, 1, [0]),
    }.items():
        yield null(f"Sorted rows: {name}", partial(sort_rows, simulate))

    for name, simulate in {
        "30 vertices of 50 in d = 2, truth in the interior": many_vertices,
        "Line with Cauchy noise, edge": cauchy,
        "d = 200, n = 50, edge": wide,
        "Line, edge, 5 against vertices of 1,000": partial(line, EDGE, 5, 1000),
        "Line, end vertex, 5 points in every sample": partial(line, END, 5, 5),
        "3,000 against a true vertex of 25 and a near one of 3,000": small_true_vertex,
        "Line, edge, Laplace kernel": partial(line, EDGE, 100, 100, kernel="laplace"),
        "4 chains of 250, ρ = 0.5, on both sides": partial(two_runs, (4, 250), 0.5, 0),
        "The same with shared noise, correlation 0.95": partial(two_runs, (4, 250), 0.5, 0.95),
        "30 clusters of 5 a side": partial(clusters, False),
        "30 paired clusters of 5": partial(clusters, True),
    }.items():
        yield replace(null(name, simulate), table="hard")
    for place in "middle vertex", "edge":
        strict = level(rejects, at_most=0.015)
        simulate = partial(line, places[place], 200, 200, alpha=0.01)
        yield replace(null(f"Line, {place}, α = 0.01", simulate, full=strict), table="hard")
    arms = {"full": Arm(rejects, N_POWER, at_most=0.06)}
    yield Row(
        "hard", "A rare value in a small vertex inside a mixture", rare_value_in_a_mixture, arms
    )

    def power(name: str, simulate: Any, target: float, **arms: Arm) -> Row:
        arms = {"full": Arm(rejects, N_POWER, target), "split": split} | arms
        return Row("power", name, simulate, arms, N_QUICK * (target == 0.95))

    yield power("Paper, n = 30", partial(paper, 30, True), 0.80)
    for n in 100, 300:
        yield power(f"Paper, n = {n}", partial(paper, n, True), 0.99)
    yield power("Paper, two sets, n = 300", partial(paper_sets, 300, True), 0.99)
    yield power("N(1.8, 1) against Line", partial(against, 1.8, 1, LINE), 0.78)
    yield power("N(0, 1) against N(±0.8, 1)", partial(against, 0, 1, (-0.8, 0.8)), 0.95)
    yield power("N(0, 0.8²) against Line", partial(against, 0, 0.8, LINE), 0.42)
    for name, law in {
        "d = 1, mean + 0.4": (1, 0.4, 1),
        "d = 1, sd × 1.4": (1, 0, 1.4),
        "d = 100, sd × 1.04": (100, 0, 1.04),
    }.items():
        yield power(f"One vertex a side, {name}", partial(two_samples, *law), 0, **hyppo)
