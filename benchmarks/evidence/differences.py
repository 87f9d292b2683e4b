"""Hard alternatives for the four tests, and what their results say besides the p-value."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import pymc_credal as pc
from benchmarks.evidence.fuse import fuse_p_value
from benchmarks.evidence.rows import ALPHA, Arm, Rng, Row, peer
from benchmarks.evidence.samples import Case, chains, rejects, run

N_LEVEL, N_POWER = 1_000, 300


def two(x: np.ndarray, y: np.ndarray) -> Case:
    return Case("specification", x, [y])


def ripple(n: int, waves: int, height: float, rng: Rng) -> Case:
    u = rng.random(4 * n)
    kept = 2 * rng.random(4 * n) < 1 + height * np.sin(2 * np.pi * waves * u)
    return two(rng.random(n), u[kept][:n])


def blobs(rng: Rng) -> Case:
    """Blob-S of Liu et al. (2020): a 3 × 3 grid, whose blobs are tilted in the second sample."""
    tilts = np.array([-0.02, -0.022, -0.024, -0.026, 0, 0.02, 0.022, 0.024, 0.026]) / 0.03
    cells, noise = rng.integers(9, size=(2, 300)), rng.normal(0, 0.03**0.5, (2, 300, 2))
    rho = tilts[cells[1]]
    noise[1, :, 1] = rho * noise[1, :, 0] + np.sqrt(1 - rho**2) * noise[1, :, 1]
    return two(*(np.stack(np.divmod(cells, 3), axis=2) + noise))


def one_column(n: int, d: int, shift: float, factor: float, rng: Rng) -> Case:
    x, y = rng.normal(size=(2, n, d))
    x[:, 0] = shift + factor * x[:, 0]
    return two(x, y)


def correlated(rng: Rng) -> Case:
    x, y = rng.normal(size=(2, 200, 5))
    x[:, 1] = 0.6 * x[:, 0] + 0.8 * x[:, 1]
    return two(x, y)


def heaped(rng: Rng) -> Case:
    x, y = rng.lognormal(3, 0.5, (2, 400))
    return two(np.where(rng.random(400) < 0.35, 5 * np.round(x / 5), x), y)


def with_far(sd: float, d: int, n_far: int, rng: Rng, share: float = 0) -> Case:
    vertices = [rng.normal(10 * step, 1, (100, d)) for step in range(1 + n_far)]
    sample = rng.normal(10 * (rng.random((100, 1)) < share), sd, (100, d))
    return Case("specification", sample, vertices)


def new_mix(n: int, m: int, shift: float, rng: Rng) -> Case:
    """Three sites that differ in all six columns. The first column is shifted."""
    means = np.random.default_rng(5).normal(size=(3, 6))
    sample = rng.normal(means[rng.choice(3, n, p=[0.7, 0.3, 0])])
    sample[:, 0] += shift
    return Case("specification", sample, [rng.normal(mean, 1, (m, 6)) for mean in means])


def small_true_site(rng: Rng) -> Case:
    """The sample is from a site of 25 rows, but for its first column. A large site lies near."""
    sample = rng.normal([1, 0, 0, 0], 1, (1000, 4))
    return Case("specification", sample, [rng.normal(size=(25, 4)), rng.normal(0.3, 1, (1000, 4))])


def rare_levels(n: int, m: int, rng: Rng) -> Case:
    def draw(size: int, mean: float) -> np.ndarray:
        return np.c_[rng.normal(mean, 1, (size, 2)), rng.random((size, 10)) < 0.03]

    return Case("specification", draw(n, 0), [draw(m, 0), draw(m, 2)])


def one_slow_parameter(rng: Rng) -> Case:
    def fit() -> xr.Dataset:
        quick = (("chain", "draw", "k"), rng.normal(size=(4, 500, 19)))
        return xr.Dataset({"slow": chains(rng.normal(size=(4, 500))), "quick": quick})

    return two(fit(), fit())


def power_scaled(rng: Rng) -> Case:
    theta = xr.Dataset({"theta": (("chain", "draw", "k"), rng.normal(size=(4, 250, 3)))})
    fit = xr.DataTree.from_dict({"posterior": theta, "log_prior": -(theta**2) / 2})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pc.CredalWarning)
        vertices = pc.CredalSet.from_power_scaling(fit, powers=(0.5, 1, 2))
    return Case("specification", rng.normal(0, 2**0.5, (1000, 3)), vertices)


def giant_cluster(size: int, rng: Rng) -> Case:
    def frame(sizes: Sequence[int], first: int) -> pd.DataFrame:
        units = np.repeat(np.arange(30), sizes)
        y = rng.normal(rng.normal(0, 0.8**0.5, 30)[units], 0.2**0.5)
        return pd.DataFrame({"y": y, "id": first + units})

    sizes = [size] + [5] * 29
    return Case("specification", frame(sizes, 0), [frame(sizes, 30)], {"unit": "id"})


def mmd_fuse(case: Case, seed: int) -> float:
    return fuse_p_value(case.left, case.right[0], seed)


def names(columns: slice, case: Case, seed: int) -> bool:
    return bool((run(case, seed)["column_p_value"][columns] <= ALPHA).any())


def level(judge: Callable[[Case, int], float], count: int = N_LEVEL) -> Arm:
    return Arm(judge, count, at_most=0.065 if count == N_LEVEL else 0.085, rerun=3)


def rows() -> Iterator[Row]:
    def power(name: str, simulate: Any, target: float = 0, **arms: Arm) -> Row:
        return Row(
            "differences", name, simulate, {"full": Arm(rejects, N_POWER, target, rerun=3)} | arms
        )

    fuse = {"MMD-FUSE": peer(mmd_fuse, N_POWER)}
    first, rest = partial(names, slice(1)), partial(names, slice(1, None))
    yield power(
        "250 of U(0, 1) against 1 + 0.6 sin 12πu", partial(ripple, 250, 6, 0.6), 0.55, **fuse
    )
    yield power("Blob-S, 300 a side", blobs, 0.5, **fuse)
    yield power(
        "A shift of 0.65 in 1 of 50 columns, 100 a side",
        partial(one_column, 100, 50, 0.65, 1),
        0.75,
        **fuse,
        named=Arm(first, N_POWER, 0.75, rerun=3),
    )
    yield power("Correlation 0.6 in 2 of 5 columns, 200 a side", correlated, 0.5, **fuse)
    yield power("100 of N(0, 0.65²) against N(0, 1)", partial(with_far, 0.65, 1, 0), **fuse)
    yield power("The same with ten more vertices, 10 apart", partial(with_far, 0.65, 1, 10), 0.8)
    yield power("100 of N(0, 1.2²) against N(0, 1), d = 5", partial(with_far, 1.2, 5, 0), **fuse)
    yield power("The same with ten more, d = 5", partial(with_far, 1.2, 5, 10))
    yield power("A third of 400 log-normal values rounded to fives", heaped, **fuse)
    yield power(
        "sd × 1.7 in 1 of 20 columns, 100 a side",
        partial(one_column, 100, 20, 0, 1.7),
        **fuse,
        named=Arm(first, N_POWER),
    )
    yield power("2,500 of U(0, 1) against 1 + 0.2 sin 24πu", partial(ripple, 2500, 12, 0.2))
    yield power(
        "A new mix of three sites, 1 of 6 columns shifted by 1",
        partial(new_mix, 200, 200, 1),
        named=Arm(first, N_POWER),
    )

    def null(name: str, simulate: Any, **arms: Arm) -> Row:
        return Row("differences-level", name, simulate, arms or {"full": level(rejects)})

    yield null("Ten far vertices", partial(with_far, 1, 1, 10))
    yield null("The same, with 1% of the sample from one", partial(with_far, 1, 1, 10, share=0.01))
    for n, m in (100, 1000), (1000, 100):
        name = f"Ten indicators at 3%: {n:,} against vertices of {m:,}"
        yield null(name, partial(rare_levels, n, m))
    yield null("One parameter of 20 with ρ = 0.9, 4 chains of 500", one_slow_parameter)
    for n, m, count in (200, 200, N_LEVEL), (2000, 100, 200):
        name = f"A new mix and one column shifted: {n:,} against vertices of {m}"
        yield null(name, partial(new_mix, n, m, 1), **{"another column named": level(rest, count)})
    name = "One column shifted: 1,000 against a true vertex of 25 and a near one"
    yield null(name, small_true_site, **{"another column named": level(rest, 200)})
    for name, simulate in {
        "Power-0.5 draws against power-scaled vertices, d = 3": power_scaled,
        "One cluster of 150 and 29 of 5, intraclass correlation 0.8": partial(giant_cluster, 150),
        "The same with a cluster of 50": partial(giant_cluster, 50),
    }.items():
        yield null(name, simulate)
