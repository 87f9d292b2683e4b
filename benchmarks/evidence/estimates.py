"""What the four tests estimate: the mixture's weights, and the share that fits no mixture."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from benchmarks.evidence.rows import Arm, Rng, Row
from benchmarks.evidence.samples import (
    EDGE,
    END,
    INTERIOR,
    PAPER_WEIGHTS,
    Case,
    chains,
    line,
    mixture,
    normals,
    paper,
    run,
)

N_SETS = 300
APART = (-6.0, 0.0, 6.0)


def intervals(case: Case, seed: int) -> np.ndarray:
    return run(case, seed)["weight_interval"].values


def covered(truth: Sequence[float], case: Case, seed: int) -> np.ndarray:
    lower, upper = intervals(case, seed).T
    return (lower <= truth) & (truth <= upper)


def worst_weight(outcomes: Sequence[Any]) -> list[float]:
    return min(np.transpose(outcomes).tolist(), key=sum)


def width(truth: Sequence[float], case: Case, seed: int) -> float:
    binomial = 2 * 1.96 * np.sqrt(np.multiply(truth, np.subtract(1, truth)) / len(case.left))
    return float(np.max(np.ptp(intervals(case, seed), axis=1) / binomial))


def apart(weights: Sequence[float], n: int, m: int, rng: Rng) -> Case:
    return Case("specification", mixture(APART, weights, n, rng), normals(APART, m, rng))


def axes(weights: Sequence[float], n: int, m: int, rng: Rng) -> Case:
    means = 2 * np.eye(len(weights), 20)
    sample = rng.normal(means[rng.choice(len(weights), n, p=weights)])
    return Case("specification", sample, [rng.normal(mean, 1, (m, 20)) for mean in means])


def counts(weights: Sequence[float], rng: Rng) -> Case:
    rates = np.array([0.5, 3, 8])
    vertices = [rng.poisson(rate, m) for rate, m in zip(rates, (50, 2000, 200), strict=True)]
    return Case("specification", rng.poisson(rng.choice(rates, 500, p=weights)), vertices)


def one_seed(rng: Rng) -> Case:
    """Three fits that share their noise, and one more whose chains are split over two of them."""
    shared = chains(rng.normal(size=(4, 500)), 0.7)
    sample = chains(rng.normal(size=(4, 500)), 0.7) + 3 * (rng.random((4, 500)) < 0.3)
    return Case("specification", sample, [shared + shift for shift in (0, 3, 6)])


def contaminated(share: float, shift: float, n: int, m: int, d: int, rng: Rng) -> Case:
    sample = rng.normal(size=(n, d))
    sample[:, 0] += np.where(rng.random(n) < share, shift, rng.choice([-1, 0], n))
    return Case("specification", sample, [rng.normal(np.eye(d)[0] * k, 1, (m, d)) for k in (-1, 0)])


def shifted(rng: Rng) -> Case:
    return Case("specification", rng.normal(1, 1, 1000), [rng.normal(size=1000)])


def stray_units(rng: Rng) -> Case:
    def frame(share: float, first: int) -> pd.DataFrame:
        effects = rng.normal(12 * (rng.random(60) < share))
        y = rng.normal(np.repeat(effects, 10), 0.3)
        return pd.DataFrame({"y": y, "id": first + np.arange(600) // 10})

    return Case("specification", frame(0.4, 0), [frame(0, 60)], {"unit": "id"})


def sticky_mode(rng: Rng) -> Case:
    def fit(share: float) -> xr.DataArray:
        latent = chains(rng.normal(size=(4, 500)), 0.95) * np.sqrt(1 - 0.95**2)
        return 12 * (ndtr(latent) < share) + rng.normal(size=(4, 500))

    return Case("specification", fit(0.3), [fit(0)])


def share(case: Case, seed: int) -> float:
    return float(run(case, seed)["misfit_share"])


def above(limit: float, outcomes: Sequence[float]) -> list[float]:
    return [float(outcome > limit) for outcome in outcomes]


def rows() -> Iterator[Row]:
    def weights(name: str, simulate: Any, truth: Sequence[float], **arms: Arm) -> Row:
        covers = Arm(partial(covered, truth), N_SETS, 0.93, rerun=3, read=worst_weight)
        return Row("weights", name, simulate, {"least coverage": covers} | arms)

    ratio = {"width over binomial": Arm(partial(width, INTERIOR), 50, at_most=2)}
    name = "Means 6 apart, interior, 1,000 each"
    yield weights(name, partial(apart, INTERIOR, 1000, 1000), INTERIOR, **ratio)
    rare = (0.99, 0.01, 0)
    yield weights("The same at (0.99, 0.01, 0), 200 each", partial(apart, rare, 200, 200), rare)
    for place, truth, n, m in (
        ("end vertex", END, 200, 200),
        ("edge", EDGE, 1000, 50),
        ("interior", INTERIOR, 1000, 50),
        ("edge", EDGE, 10_000, 2000),
    ):
        name = f"Line, {place}, {n:,} against vertices of {m:,}"
        yield weights(name, partial(line, truth, n, m), truth)
    yield weights("Paper, n = 300", partial(paper, 300, False), PAPER_WEIGHTS)
    truth = (0.8, 0.2, 0, 0)
    yield weights(
        "d = 20, 1,000 against four vertices of 50", partial(axes, truth, 1000, 50), truth
    )
    truth = (0.6, 0, 0.4)
    yield weights("Poisson vertices of 50, 2,000 and 200", partial(counts, truth), truth)
    yield weights("Chains that share a seed", one_seed, (0.7, 0.3, 0))

    def misfit(name: str, simulate: Any, truth: float, **arms: Arm) -> Row:
        exceeds = Arm(share, 200, 0, 0.05, 3, partial(above, truth), "mean")
        arms = {"mean": Arm(share, 200), "exceeds the truth": exceeds} | arms
        return Row("misfit", name, simulate, arms)

    median = {"exceeds 0.12": Arm(share, 200, 0.5, 1, 3, partial(above, 0.12), "mean")}
    for m, d in (1000, 1), (200, 10):
        name = f"20% of 1,000 rows far off, vertices of {m:,}, d = {d}"
        yield misfit(name, partial(contaminated, 0.2, 12, 1000, m, d), 0.2, **median)
    yield misfit("N(1, 1) against N(0, 1), 1,000 each: 38%", shifted, 2 * ndtr(0.5) - 1)
    yield misfit("40% of 60 clusters far off", stray_units, 0.4)
    yield misfit("Chains that spend 30% in another mode, ρ = 0.95", sticky_mode, 0.3)
