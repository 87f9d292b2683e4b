"""A pass says what could have gone unseen. Is a fault of that size caught half of the time?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.evidence import fits, posteriors
from benchmarks.evidence.naming import within
from benchmarks.evidence.posteriors import N_DRAWS, Fit, with_intercept
from benchmarks.evidence.rows import Arm, Rng, Row
from benchmarks.evidence.true_models import paths

N_SETS = 100
PHRASES = {
    "slope": r"a slope of ([\d.e-]+)\D* per unit of (\w+)",
    "bend": r"a bend of ([\d.e-]+)\D* along (\w+)",
    "spread": r"spread that changes ([\d.]+)-fold along (\w+)",
    "autocorrelation": r"autocorrelation of ([\d.]+) along (\w+)",
}


@dataclass(frozen=True)
class Study:
    """Covariates, of which the model holds only x, and a seed for its outcomes."""

    family: str
    rule: str
    given: dict[str, np.ndarray]
    seed: int

    def fit(self, kind: str = "", size: float = 0, along: str = "x") -> Fit:
        rng = np.random.default_rng([self.seed, bool(kind)])
        x, v = self.given["x"], self.given[along]
        low, high = np.quantile(v, [0.025, 0.975])
        shapes = {"slope": v - v.mean(), "bend": (np.square(v) - v.var()) * 4 / (high - low) ** 2}
        term, design = size * shapes.get(kind, 0 * v), with_intercept(x)
        if self.family == "poisson":
            mean = np.exp(1.5 + 0.3 * x)
            y = rng.poisson(mean * np.exp(term / mean.mean()))
        elif self.family == "logistic":
            chance = expit(0.6 * x)
            y = rng.random(len(x)) < expit(0.6 * x + term / np.mean(chance * (1 - chance)))
        else:
            rho = np.array([size * (kind == "autocorrelation")])
            noise = paths(np.zeros(1), rho, np.sqrt(1 - rho**2), len(x), rng)[0]
            growth = size ** (v / np.ptp(np.quantile(v, [0.05, 0.95]))) if kind == "spread" else 1
            y = x + term + noise * growth
        if self.rule == "held out":
            return Fit(y, rng.normal(x, 1, (N_DRAWS, len(x)))).given(**self.given)
        if self.family == "normal":
            fit = posteriors.linear(design, y, rng)
        else:
            fit = posteriors.glm(self.family, design, y, rng)
        fit = fit if self.rule == "left out" else replace(fit, log_likelihood=None)
        return fit.given(**self.given)


def study(family: str, rule: str, kind: str, rng: Rng) -> Study:
    x, w = rng.standard_normal((2, 600 if family == "logistic" else 150))
    other = {"time": np.arange(len(x))} if kind == "autocorrelation" else {"w": w}
    return Study(family, rule, {"x": x, **other}, int(rng.integers(2**31)))


def is_caught(kind: str, one: Study, seed: int) -> list[float]:
    """NaN if the check of the true model states no size of this kind."""
    if not (stated := re.search(PHRASES[kind], str(fits.check(one.fit(), seed)))):
        return [np.nan]
    return [fits.rejects(one.fit(kind, float(stated[1]), stated[2]), seed)]


def rows() -> Iterator[Row]:
    cases = [("normal", rule, k) for rule in ("left out", "in sample", "held out") for k in PHRASES]
    cases += [(one, "left out", k) for one in ("poisson", "logistic") for k in ("slope", "bend")]
    for family, rule, kind in cases:
        arm = Arm(partial(is_caught, kind), N_SETS, 0.3, 0.7, 2, partial(within, 0, 1, 1))
        name = f"{family.capitalize()}, {rule}: {kind}"
        simulate = partial(study, family, rule, kind)
        yield Row("naming-unseen", name, simulate, {"caught": arm}, stamped=2)
