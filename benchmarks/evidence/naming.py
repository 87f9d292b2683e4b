"""Is the planted fault named first, and are its gain, its size and the unseen sizes true?"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit
from scipy.stats import chi2

from benchmarks.evidence import families, faults, fits, posteriors
from benchmarks.evidence.families import GAMMA, NEGATIVE_BINOMIAL, NORMAL, POISSON, Regression
from benchmarks.evidence.posteriors import Fit, with_intercept
from benchmarks.evidence.rows import N_SETS, Arm, Rng, Row, peer
from benchmarks.evidence.true_models import paths

GROSS = 4
Array = np.ndarray


@dataclass(frozen=True)
class Planted:
    """A fit with a fault, and the model that a user would refit to mend it."""

    fit: Fit
    fitted: Regression
    mended: Regression
    size: float = np.nan  # as the finding would state it, in these data

    def refit(self) -> tuple[float, int]:
        """The gain in log likelihood, and the number of further parameters."""
        y, old = self.fit.observed, self.fitted.best(self.fit.observed)
        new = self.mended.best(y)
        return len(y) * (old.fun - new.fun), len(new.x) - len(old.x)


def plant(
    y: Array, fitted: Regression, mended: Regression, size: float, rng: Rng, **given: Array
) -> Planted:
    return Planted(fitted.fit(y, rng).given(**given), fitted, mended, size)


def adding(base: Regression, *terms: Array) -> Regression:
    return replace(base, design=np.column_stack([base.design, *terms]))


def confounder(size: float, rng: Rng) -> Planted:
    x, other = rng.standard_normal((2, 150))
    w, slope = 0.8 * x + 0.6 * other, 0.235 * size
    y, base = rng.gamma(4, np.exp(0.4 * x + slope * w) / 4), Regression(GAMMA, with_intercept(x))
    return plant(y, base, adding(base, w), slope * y.mean(), rng, x=x, w=w)


def change_point(size: float, rng: Rng) -> Planted:
    x, time, step = rng.standard_normal(120), np.arange(120), 0.45 * size
    y = rng.poisson(np.exp(1.2 + 0.3 * x + step * ((time >= 78) - 0.35)))
    base = Regression(POISSON, with_intercept(x))
    return plant(y, base, adding(base, time >= 78), step * y.mean(), rng, x=x, time=time)


def drift(size: float, rng: Rng) -> Planted:
    x, time, slope = rng.standard_normal(120), np.arange(120), 0.0048 * size
    y, base = (
        rng.poisson(np.exp(0.9 + 0.3 * x + slope * time)),
        Regression(POISSON, with_intercept(x)),
    )
    return plant(y, base, adding(base, time), slope * y.mean(), rng, x=x, time=time)


def offset(size: float, rng: Rng) -> Planted:
    x, exposure = rng.standard_normal(150), rng.lognormal(0, 0.15 * size, 150)
    y, base = rng.poisson(exposure * np.exp(1.2 + 0.3 * x)), Regression(POISSON, with_intercept(x))
    return plant(y, base, adding(base, np.log(exposure)), 1, rng, x=x, exposure=exposure)


def unequal_odds(size: float, rng: Rng) -> Planted:
    x = rng.uniform(-1, 1, 500)
    more = [-1.5, -0.5, 0.5, 1.5, 0.5 * size, 0.5 * size, 0]
    y = families.ordinal(x).draw(0.8 * x, more, rng)
    base = Regression(families.ordinal(), x[:, None])
    return plant(y, base, replace(base, family=families.ordinal(x)), np.nan, rng, x=x)


def beta_binomial(size: float, rng: Rng) -> Planted:
    x, trials, correlation = rng.standard_normal(80), rng.integers(1, 91, 80), 0.016 * size
    a, b = (expit(side * (0.5 * x - 0.3)) * (1 / correlation - 1) for side in (1, -1))
    y, base = (
        rng.binomial(trials, rng.beta(a, b)),
        Regression(families.binomial(trials), with_intercept(x)),
    )
    mended = replace(base, family=families.beta_binomial(trials))
    return plant(y, base, mended, 1 + correlation * (trials.mean() - 1), rng, x=x, trials=trials)


def extra_zeros(size: float, rng: Rng) -> Planted:
    x = rng.standard_normal(300)
    y = rng.poisson(rng.gamma(3, np.exp(1.7 + 0.4 * x) / 3)) * (rng.random(300) > 0.065 * size)
    base = Regression(NEGATIVE_BINOMIAL, with_intercept(x))
    mended = replace(base, family=families.with_zeros(NEGATIVE_BINOMIAL))
    return plant(y, base, mended, np.nan, rng, x=x)


def cycle(size: float, rng: Rng) -> Planted:
    x, time, height = rng.standard_normal(120), np.arange(120), 0.72 * size
    angles, base = 2 * np.pi * time / 12, Regression(NORMAL, with_intercept(x))
    y = rng.normal(x + height * np.sin(angles + rng.uniform(0, 7)))
    return plant(
        y, base, adding(base, np.cos(angles), np.sin(angles)), 2 * height, rng, x=x, time=time
    )


def moving_average(size: float, rng: Rng) -> Planted:
    x, noise = rng.standard_normal(160), rng.standard_normal(161)
    y, base = x + noise[1:] - 0.5 * size * noise[:-1], Regression(NORMAL, with_intercept(x))
    return plant(y, base, adding(base, noise[:-1]), -0.4, rng, x=x, time=np.arange(160))


def counts_bend(size: float, rng: Rng) -> Planted:
    x, w = rng.uniform(-1, 1, (2, 1_000))
    y = rng.poisson(rng.gamma(2, np.exp(1 + 0.5 * x + 0.4 * w + 0.36 * size * w**2) / 2))
    base = Regression(NEGATIVE_BINOMIAL, with_intercept(x, w))
    return plant(y, base, adding(base, w**2), 0.36 * size * 0.9 * y.mean(), rng, x=x, w=w)


def binary_product(size: float, rng: Rng) -> Planted:
    x, w = rng.standard_normal((2, 2_000))
    y = rng.binomial(1, expit(0.5 * x - 0.5 * w - 0.5 + 0.19 * size * x * w))
    base = Regression(families.binomial(np.ones(2_000, int)), with_intercept(x, w))
    return plant(y, base, adding(base, x * w), 0.19 * size * 0.21, rng, x=x, w=w)


def gamma_groups(size: float, rng: Rng) -> Planted:
    x, site = rng.standard_normal(40), np.arange(40) % 2
    y = rng.gamma(6, np.exp(0.4 * x + 0.45 * size * site) / 6)
    base = Regression(GAMMA, with_intercept(x))
    return plant(
        y, base, adding(base, site), 0.45 * size * y.mean(), rng, x=x, site=site.astype(bool)
    )


def overdispersed(size: float, rng: Rng) -> Planted:
    x = rng.standard_normal(1_000)
    mean, base = np.exp(0.5 * x), Regression(POISSON, with_intercept(x))
    y = rng.poisson(rng.gamma(9 / size, mean * size / 9))
    mended = replace(base, family=NEGATIVE_BINOMIAL)
    return plant(y, base, mended, 1 + mean.mean() * size / 9, rng, x=x)


def widening(size: float, rng: Rng) -> Planted:
    x, w = rng.uniform(-1, 1, (2, 1_500))
    y, base = rng.normal(x + w, np.exp(0.108 * size * w)), Regression(NORMAL, with_intercept(x, w))
    mended = replace(base, family=families.with_scale(w))
    return plant(y, base, mended, np.exp(0.108 * size * 1.8), rng, x=x, w=w)


def heavy_tails(size: float, rng: Rng) -> Planted:
    x = rng.standard_normal(1_000)
    y, base = x + rng.standard_t(11 / size, 1_000), Regression(NORMAL, with_intercept(x))
    return plant(y, base, replace(base, family=families.STUDENT), np.nan, rng, x=x)


def judged(pattern: str, planted: Planted, seed: int) -> list[float]:
    """Whether the first finding is right; and then its gain and its size over the true ones."""
    dataset = fits.check(planted.fit, seed).dataset
    if not (dataset["reject"] and re.search(pattern, "".join(dataset["finding_text"].values[:1]))):
        return [0, np.nan, np.nan]
    first, (gain, cost) = dataset.isel(finding=0), planted.refit()
    gains = first["finding_gain"].item() / (gain - cost) if gain - cost > 10 else np.nan
    return [1, gains, first["finding_observed"].item() / planted.size]


def likelihood_ratio(planted: Planted, seed: int) -> float:
    gain, cost = planted.refit()
    return float(chi2.sf(2 * gain, cost))


def within(place: int, low: float, high: float, outcomes: Sequence[Sequence[float]]) -> list[bool]:
    return [low <= one[place] <= high for one in outcomes if not np.isnan(one[place])]


def planted_row(
    table: str, name: str, simulate: Callable[[Rng], Planted], pattern: str, target: float
) -> Row:
    right = Arm(partial(judged, pattern), N_SETS, target, rerun=2, read=partial(within, 0, 1, 1))
    follower = replace(right, at_least=0, follows="right")
    arms = {
        "right": right,
        "gain within ×2": replace(follower, read=partial(within, 1, 0.5, 2)),
        "size within ¼": replace(follower, read=partial(within, 2, 0.75, 1.25)),
        "likelihood ratio": peer(likelihood_ratio, N_SETS, "scipy"),
    }
    return Row(table, name, simulate, arms, stamped=2)


#: Name, scenario, size, a pattern for the first finding, and the target.
TUNED = [
    ("Gamma: a missed w with correlation 0.8 to x", confounder, 1, "trend along w", 0.4),
    ("The same, twice the effect", confounder, 2, "trend along w", 0.9),
    (
        "Poisson: a step after row 77, named within 10",
        change_point,
        1,
        "after (6[7-9]|7.|8[0-7])\\.",
        0.5,
    ),
    ("Poisson: a missed offset, gross", offset, GROSS, "offset along exposure", 0.9),
    ("Ordinal: other odds in the middle cuts", unequal_odds, 1, "share of y=. along", 0.3),
    ("Beta-binomial, 1 to 90 trials", beta_binomial, 1, "Overdispersion.*beta-binomial", 0.45),
    ("Negative binomial: extra zeros", extra_zeros, 1, "Too many zeros", 0.4),
    (
        "A cycle of 12 in 120 rows",
        cycle,
        1,
        "cycle along time: with a period of 1(1\\.[89]|2)",
        0.7,
    ),
    ("MA(1) noise of −0.5 in 160 rows", moving_average, 1, "Negative autocorrelation", 0.7),
]
UNTUNED = [
    ("Poisson: a steady drift in time, n = 120", drift, "trend along time"),
    ("Negative binomial: a square, n = 1,000", counts_bend, "upward bend along w"),
    ("Logistic: a product, n = 2,000", binary_product, "interaction of x and w"),
    ("Gamma: two groups, n = 40", gamma_groups, "levels of site: the mean"),
    ("Poisson with a mean near 1: overdispersion, n = 1,000", overdispersed, "Overdispersion"),
    ("Growing spread, n = 1,500", widening, "Spread grows with w"),
    ("Student t noise, n = 1,000", heavy_tails, "Heavy tails"),
]


def shifted(rng: Rng) -> Fit:
    fit = faults.regression("none", rng)
    return replace(fit, draws=fit.draws + 10)


def two_faults(first: str, second: str, rng: Rng) -> Fit:
    """Each is four times the size that its textbook test just sees."""
    x, time, both = rng.standard_normal((150, 2)), np.arange(150), {first, second}
    given = {
        "x0": x[:, 0],
        "x1": x[:, 1],
        "time": time,
        "group": rng.integers(15, size=150).astype(str),
    }
    if "zeros" in both:
        w = rng.standard_normal(150)
        y = rng.poisson(np.exp(1.3 + 0.3 * x[:, 0] + 0.5 * w)) * (rng.random(150) > 0.25)
        return posteriors.glm("poisson", with_intercept(*x.T), y, rng).given(**given, w=w)
    noise = rng.standard_t(1.5, 150) / 2 if "tails" in both else rng.standard_normal(150)
    if "neighbours by time" in both:
        noise = paths(np.zeros(1), np.array([0.8]), np.array([0.6]), 150, rng)[0]
    terms = {
        "bend by x0": 0.8 * np.square(x[:, 0]),
        "interaction by x0 and x1": 1.1 * x[:, 0] * x[:, 1],
        "mean by group": rng.normal(0, 1.6, 15)[given["group"].astype(int)],
        "step by time": 2.6 * (time >= 90),
    }
    noise *= np.exp(0.75 * x[:, 1] * ("spread by x1" in both))
    y = x @ [1, 0.3] + noise + sum(terms[name] for name in terms if name in both)
    return posteriors.linear(with_intercept(*x.T), y, rng).given(**given)


PAIRS = [
    ("bend by x0", "tails"),
    ("interaction by x0 and x1", "neighbours by time"),
    ("mean by group", "spread by x1"),
    ("step by time", "bend by x0"),
    ("trend by w", "zeros"),
]


def lists(labels: set[str], fit: Fit, seed: int) -> bool:
    dataset = fits.check(fit, seed).dataset
    return bool(dataset["reject"]) and set(dataset["finding"].values) == labels


def is_right(fault: faults.Fault, fit: Fit, seed: int) -> bool:
    return fits.diagnoses(fault, fit, seed) == fits.RIGHT


def rows() -> Iterator[Row]:
    for name, scenario, size, pattern, target in TUNED:
        yield planted_row("naming", name, partial(scenario, size), pattern, target)
    for name, scenario, pattern in UNTUNED:
        for size, words in (1, ""), (GROSS, ", gross"):
            row = planted_row("naming-untuned", name + words, partial(scenario, size), pattern, 0)
            yield replace(row, arms={k: replace(arm, count=100) for k, arm in row.arms.items()})
    for owner, planted in ("", faults.SINGLE_LEVEL), ("Multilevel: ", faults.MULTILEVEL):
        for fault in planted:
            arms = {"right": Arm(partial(is_right, fault), N_SETS, 0.9, rerun=2)}
            simulate = partial(fault.simulate, size=GROSS)
            yield Row("naming-gross", owner + fault.name, simulate, arms, stamped=2)
    arms = {"right": Arm(partial(lists, {"location"}), N_SETS, 0.9, rerun=2)}
    yield Row("naming-gross", "Draws shifted by 10 sd", shifted, arms, stamped=2)
    for pair in PAIRS:
        arms = {"both, and no third": Arm(partial(lists, set(pair)), N_SETS, 0.75, rerun=2)}
        name = " and ".join(f"`{label}`" for label in pair)
        yield Row("naming-pairs", name, partial(two_faults, *pair), arms, stamped=2)
