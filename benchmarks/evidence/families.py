"""Regressions of many families, each fitted by Laplace's approximation under flat priors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, expit, gammaln, log_expit

from benchmarks.evidence import posteriors
from benchmarks.evidence.posteriors import Fit
from benchmarks.evidence.rows import Rng

Array = np.ndarray


@dataclass(frozen=True)
class Family:
    """Its functions take the linear predictor and a list of further, unbounded, parameters."""

    density: Callable[[Array, Array, Any], Array]
    draw: Callable[[Array, Any, Rng], Array] | None = None
    start: tuple[float, ...] = ()


@dataclass(frozen=True)
class Regression:
    family: Family
    design: Array

    def densities(self, y: Array, theta: Array) -> Array:
        return self.family.density(y, *self._parts(theta))

    def fit(self, y: Array, rng: Rng, n_draws: int = posteriors.N_DRAWS) -> Fit:
        def posterior(theta: Array) -> float:
            return self.densities(y, theta).sum() - theta @ theta / 200

        theta = posteriors.laplace(posterior, self.best(y).x, rng, n_draws)
        return Fit(y, self.family.draw(*self._parts(theta), rng), theta, self.densities(y, theta))

    def best(self, y: Array) -> Any:
        """Maximum likelihood, as SciPy returns a minimum."""
        start = np.r_[np.zeros(self.design.shape[1]), self.family.start]
        with np.errstate(all="ignore"):
            return minimize(lambda theta: -self.densities(y, theta).mean(), start, tol=1e-6)

    def _parts(self, theta: Array) -> tuple[Array, list[Array]]:
        width = self.design.shape[1]
        others = [theta[..., [place]] for place in range(width, theta.shape[-1])]
        return theta[..., :width] @ self.design.T, others


def _normal(y: Array, mean: Array, log_sd: Array) -> Array:
    return -np.square((y - mean) / np.exp(log_sd)) / 2 - log_sd - np.log(2 * np.pi) / 2


def _gamma(y: Array, line: Array, more: Any) -> Array:
    shape = np.exp(more[0])
    return shape * (more[0] - line + np.log(y) - y * np.exp(-line)) - np.log(y) - gammaln(shape)


def _negative_binomial(y: Array, line: Array, more: Any) -> Array:
    size = np.exp(more[0])
    counting = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
    return counting + size * log_expit(more[0] - line) + y * log_expit(line - more[0])


def _student(y: Array, line: Array, more: Any) -> Array:
    freedom = np.exp(more[1])
    spread = np.log1p(np.square((y - line) / np.exp(more[0])) / freedom)
    return -(freedom + 1) / 2 * spread - more[0] - more[1] / 2 - betaln(0.5, freedom / 2)


NORMAL = Family(
    lambda y, line, more: _normal(y, line, more[0]),
    lambda line, more, rng: rng.normal(line, np.exp(more[0])),
    (0.5,),
)
STUDENT = Family(_student, None, (0, 1.5))
GAMMA = Family(
    _gamma, lambda line, more, rng: rng.gamma(np.exp(more[0]), np.exp(line - more[0])), (0,)
)
POISSON = Family(
    lambda y, line, _: y * line - np.exp(line) - gammaln(y + 1),
    lambda line, _, rng: rng.poisson(np.exp(line)),
)
NEGATIVE_BINOMIAL = Family(
    _negative_binomial,
    lambda line, more, rng: rng.poisson(GAMMA.draw(line, more, rng)),
    (1,),
)


def with_scale(x: Array) -> Family:
    return Family(lambda y, line, more: _normal(y, line, more[0] + more[1] * x), None, (0.5, 0))


def with_zeros(family: Family) -> Family:
    def density(y: Array, line: Array, more: Any) -> Array:
        own = family.density(y, line, more) + log_expit(-more[-1])
        return np.where(y == 0, np.logaddexp(own, log_expit(more[-1])), own)

    return Family(density, None, (*family.start, -2))


def binomial(trials: Array) -> Family:
    return Family(
        lambda y, line, _: y * log_expit(line) + (trials - y) * log_expit(-line),
        lambda line, _, rng: rng.binomial(trials, expit(line)),
    )


def beta_binomial(trials: Array) -> Family:
    def density(y: Array, line: Array, more: Any) -> Array:
        a, b = (np.exp(np.minimum(more[0], 12)) * expit(side) for side in (line, -line))
        return betaln(y + a, trials - y + b) - betaln(a, b)

    return Family(density, None, (3,))


def ordinal(x: Array | None = None) -> Family:
    """Five classes from 1, with a logit for each cut. Given `x`, its slope differs by cut."""

    def cumulative(line: Array, more: Any) -> list[Array]:
        slopes = [0, *more[4:]] if x is not None else [0] * 4
        tilted = (
            cut - slope * (0 if x is None else x) for cut, slope in zip(more, slopes, strict=False)
        )
        return [expit(cut - line) for cut in tilted]

    def density(y: Array, line: Array, more: Any) -> Array:
        chances = np.diff([0 * line, *cumulative(line, more), 0 * line + 1], axis=0)
        return np.log(np.maximum(np.choose(y - 1, chances), 1e-9))

    def draw(line: Array, more: Any, rng: Rng) -> Array:
        return 1 + np.sum(rng.random(line.shape) > np.array(cumulative(line, more)), axis=0)

    return Family(density, draw, (-1.5, -0.5, 0.5, 1.5, *[0] * 3 * (x is not None)))
