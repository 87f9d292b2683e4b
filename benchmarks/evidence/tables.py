"""The four tests on tables as people have them: in some order, with gaps, labels and codes."""

import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import pymc_credal as pc
from benchmarks.evidence.rows import Arm, Rng, Row
from benchmarks.evidence.samples import Case, rejects, run

COUNT = 300
LEVEL = 0.074  # 22 of 300, the most whose 95% interval reaches 0.05


def pair(draw: Callable[[Rng], Any], rng: Rng, **options: Any) -> Case:
    return Case("specification", draw(rng), [draw(rng)], options)


def chain(rho: float, n: int, d: int, rng: Rng) -> np.ndarray:
    """Only the first column has a memory."""
    values = rng.normal(size=(n, d))
    values[0, 0] /= np.sqrt(1 - rho**2)
    values[:, 0] = lfilter([np.sqrt(1 - rho**2)], [1, -rho], values[:, 0])
    return values


def metropolis(rng: Rng) -> np.ndarray:
    """On a gamma law, with most proposals refused."""
    draws, at = np.empty(2000), rng.gamma(3)
    for step, (jump, bar) in enumerate(zip(rng.normal(0, 8, 2000), rng.random(2000), strict=True)):
        is_taken = at + jump > 0 and bar < (1 + jump / at) ** 2 * np.exp(-jump)
        draws[step] = at = at + jump * is_taken
    return draws


def clusters(count: int, size: int, correlation: float, rng: Rng) -> np.ndarray:
    effects = np.repeat(rng.normal(0, correlation**0.5, count), size)
    return rng.normal(effects, (1 - correlation) ** 0.5)


def uneven_counts(rng: Rng) -> np.ndarray:
    rates = np.repeat(rng.gamma(2, 1, (80, 3)), rng.geometric(0.15, 80), axis=0)
    return rng.poisson(rates)


def copies(is_shuffled: bool, rng: Rng) -> np.ndarray:
    rows = np.repeat(rng.normal(size=(100, 2)), 4, axis=0)
    return rng.permutation(rows) if is_shuffled else rows


def shifted(by: float, simulate: Callable[[Rng], Case], rng: Rng) -> Case:
    case = simulate(rng)
    return replace(case, left=case.left + by)


def runs(is_mixed: bool, rng: Rng) -> np.ndarray:
    rows = rng.normal(np.repeat([-3, 0, 3, 1], 75)[:, None], 1, (300, 2))
    return rng.permutation(rows) if is_mixed else rows


def giant(size: int, n_units: int, rng: Rng) -> Case:
    def frame(first: int) -> pd.DataFrame:
        units = np.repeat(np.arange(n_units), [size] + [5] * (n_units - 1))
        return pd.DataFrame({"y": rng.gamma(rng.gamma(2, 2, n_units)[units]), "id": first + units})

    return Case("specification", frame(0), [frame(n_units)], {"unit": "id"})


def power_scaled(power: float, d: int, n_draws: int, stretch: float, rng: Rng) -> Case:
    theta = xr.Dataset({"theta": (("chain", "draw", "k"), rng.normal(size=(4, n_draws // 4, d)))})
    fit = xr.DataTree.from_dict({"posterior": theta, "log_prior": -(theta**2) / 2})
    with warnings.catch_warnings(action="ignore", category=pc.CredalWarning):
        vertices = pc.CredalSet.from_power_scaling(fit, powers=(power, 1, 2))
    return Case("specification", rng.normal(0, stretch * power**-0.5, (n_draws, d)), vertices)


def rare_value(rate: float, m: int, rng: Rng) -> Case:
    """The first site mostly counts 0 or 1, and seldom 5. The second counts 2 or 3."""

    def first(n: int) -> np.ndarray:
        return np.where(rng.random(n) < rate, 5, rng.random(n) < 0.03)

    def second(n: int) -> np.ndarray:
        return 2 + (rng.random(n) < 0.03)

    sample = np.where(rng.random(3000) < 0.5, first(3000), second(3000))
    return Case("specification", sample, [first(m), second(1000)])


def with_gaps(rate: float, rng: Rng, n: int = 200, mean: float = 0) -> pd.DataFrame:
    table = pd.DataFrame(rng.normal(mean, 1, (n, 4)), columns=list("abcd"))
    table.loc[rng.random(n) < rate, "a"] = np.nan
    return table


def gaps(rate: float, usual: float, rng: Rng) -> Case:
    vertices = [with_gaps(usual, rng)]
    return Case("specification", with_gaps(rate, rng), vertices, {"nan_policy": "omit"})


def gaps_by_site(rng: Rng) -> Case:
    """Half of the sample is from a site that seldom records the column."""
    count = rng.binomial(300, 0.5)
    sample = pd.concat([with_gaps(0.6, rng, count, 2), with_gaps(0.01, rng, 300 - count)])
    sites = [with_gaps(0.6, rng, 300, 2), with_gaps(0.01, rng, 300)]
    return Case("specification", sample, sites, {"nan_policy": "omit"})


@functools.cache
def _digits() -> pd.DataFrame:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return pd.DataFrame(images).add_prefix("pixel ").assign(label=labels)


def digits(share: float, dtype: str, rng: Rng) -> Case:
    table = _digits().astype({"label": dtype}).iloc[rng.permutation(len(_digits()))]
    batch, labels = table.iloc[:300], table["label"].array[:300].copy()
    count = int(300 * share)
    labels[:count] = labels[rng.permutation(count)]
    return Case("specification", batch.assign(label=labels), [table[300:1000], table[1000:]])


def crossed(is_flipped: bool, rng: Rng) -> Case:
    """A flag that follows the product of two of six columns, and so correlates with none."""

    def table(sign: int) -> np.ndarray:
        values = rng.normal(size=(200, 6))
        return np.c_[values, sign * values[:, 0] * values[:, 1] > rng.normal(0, 0.3, 200)]

    return Case("specification", table(-1 if is_flipped else 1), [table(1)])


def far_values(count: int, usual: float, m: int, rng: Rng, law: str = "normal") -> Case:
    """`count` more codes of -999 in the sample than the `usual` rate gives."""

    def table(n: int) -> np.ndarray:
        values = getattr(rng, law)(size=(n, 5)) * 10 + 50
        values[rng.random(n) < usual, 2] = -999
        return values

    sample = table(300)
    sample[rng.choice(300, count, replace=False), 2] = -999
    return Case("specification", sample, [table(m), table(m)])


def one_column(change: Callable[[np.ndarray], Any], tolerance: float, rng: Rng) -> Case:
    sample, vertex = rng.normal(size=(2, 500, 20))
    sample[:, 0] = change(sample[:, 0])
    return Case("specification", sample, [vertex], {"tolerance": tolerance})


def column_at_tolerance(rng: Rng) -> Case:
    """N(0.5, 1) against N(0, 1) at a bandwidth of 1, whose distance has a closed form."""
    case = one_column(lambda x: x + 0.5, np.sqrt(2 * (1 - np.exp(-0.25 / 6)) / np.sqrt(3)), rng)
    options = {**case.options, "kernel": pc.Kernel(bandwidth=1), "standardize": False}
    return replace(case, left=case.left[:, :3], right=[case.right[0][:, :3]], options=options)


def weeks(shift: float, rng: Rng) -> Case:
    week = np.repeat(np.arange(52), 30)
    batches = pd.DataFrame({"x": rng.normal(shift * (week == 30)), "week": week})
    return Case(
        "specification", batches, [pd.DataFrame({"x": rng.normal(size=100)})], {"by": "week"}
    )


def any_rejects(case: Case, seed: int) -> bool:
    return bool(run(case, seed)["reject"].any())


def finds(words: str, case: Case, seed: int) -> float:
    """0 for a pass; for a rejection, 2 if the first finding starts with these words, and else 1."""
    found = run(case, seed)
    is_named = any(text.startswith(words) for text in found["finding_text"].values[:1])
    return bool(found["reject"]) * (1 + is_named)


def rows() -> Iterator[Row]:
    def null(name: str, simulate: Any, **more: Any) -> Row:
        arms = {"full": Arm(rejects, COUNT, at_most=LEVEL, rerun=3)}
        return Row("tables-level", name, simulate, arms, **more)

    def power(name: str, simulate: Any, words: str = "", target: float = 0, **more: Any) -> Row:
        rejected = Arm(
            partial(finds, words), 100, target, read=lambda codes: [c > 0 for c in codes]
        )
        named = replace(
            rejected, at_least=0, read=lambda codes: [c > 1 for c in codes], follows="full"
        )
        arms = {"full": rejected} | ({"named first": named} if words else {})
        return Row("tables-power", name, simulate, arms, **more)

    for name, draw in {
        "Chains as arrays, ρ = 0.95, 1,000 draws": partial(chain, 0.95, 1000, 1),
        "The same, ρ = 0.3, 200 draws": partial(chain, 0.3, 200, 1),
        "One column of 10 with ρ = 0.9, 10,000 draws": partial(chain, 0.9, 10_000, 10),
        "Metropolis chains of a gamma law": metropolis,
        "30 clusters of 5 in order, no `unit=`": partial(clusters, 30, 5, 0.5),
        "40 clusters of 50, correlation 0.1": partial(clusters, 40, 50, 0.1),
        "80 uneven clusters of counts": uneven_counts,
        "100 rows four times each": partial(copies, False),
        "The same, shuffled": partial(copies, True),
    }.items():
        yield null(name, partial(pair, draw))
    # Five effective draws a side are too few for any level, so this row has no target.
    too_short = partial(pair, partial(chain, 0.99, 1000, 1))
    yield Row(
        "tables-level",
        "Chains too short: ρ = 0.99, 1,000 draws",
        too_short,
        {"full": Arm(rejects, COUNT)},
    )
    yield null("A unit of 1,500 and 299 of 5, gamma outcomes", partial(giant, 1500, 300))
    yield null(
        "Power-0.3 draws against 4,000 reweighted, d = 1", partial(power_scaled, 0.3, 1, 4000, 1)
    )
    yield null(
        "Power-0.6 draws against 1,000 reweighted, d = 8", partial(power_scaled, 0.6, 8, 1000, 1)
    )
    yield null("A count of 5 at 2.5%, in a vertex of 100", partial(rare_value, 0.025, 100))
    yield null("A column 30% missing in both samples", partial(gaps, 0.3, 0.3))
    yield null("A mix of sites that miss 1% and 60%", gaps_by_site)
    yield null("Digits with their labels", partial(digits, 0, "category"), needs=("scikit-learn",))
    yield null("A flag that follows a product", partial(crossed, False))
    yield null("−999 in 1% of all rows, vertices of 100", partial(far_values, 0, 0.01, 100))
    yield null("Cauchy columns", partial(far_values, 0, 0, 300, law="standard_cauchy"))
    yield null("One column of 3 on the boundary of `tolerance=`", column_at_tolerance)
    arms = {"full": Arm(any_rejects, 60, at_most=0.12, rerun=3)}
    yield Row("tables-level", "Any of 52 weeks, with `by=`", partial(weeks, 0), arms, stamped=1)

    chains = partial(pair, partial(chain, 0.9, 1000, 1))
    yield power("Chains as arrays, ρ = 0.9, 0.8 apart", partial(shifted, 0.8, chains))
    for name, is_mixed in ("Four long runs, 0.7 apart", False), ("The same, shuffled", True):
        yield power(name, partial(shifted, 0.7, partial(pair, partial(runs, is_mixed))))
    name = "Draws 1.3 times as wide as the power-0.5 vertex, d = 3"
    yield power(name, partial(power_scaled, 0.5, 3, 1000, 1.3))
    for rate in 0.6, 0.15:
        name = f"A column from 1% to {rate:.0%} missing"
        yield power(name, partial(gaps, rate, 0.01), "a is missing more", 0.9)
    for name, share, dtype in (
        ("Digits, every label shuffled", 1, "category"),
        ("The same, labels as integers", 1, "int64"),
        ("Digits, 30% of the labels shuffled", 0.3, "category"),
    ):
        simulate = partial(digits, share, dtype)
        yield power(name, simulate, "label is linked", 0.9 * (share == 1), needs=("scikit-learn",))
    yield power("A flag that follows a product, flipped", partial(crossed, True), "x[6] is linked")
    for m in 1000, 300:
        name = f"−999 in 6 of 300 rows, vertices of {m:,}"
        yield power(name, partial(far_values, 6, 0, m), "x[2] has far values", 0.9)
    name = "A column of zeros among 20, `tolerance=0.2`"
    yield power(name, partial(one_column, np.zeros_like, 0.2), "x[0] varies less", 0.9)
    arms = {"full": Arm(any_rejects, 20, 0.9)}
    yield Row("tables-power", "One week of 52 shifted by 1.5", partial(weeks, 1.5), arms, stamped=1)
