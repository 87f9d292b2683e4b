"""Exact, gridded and Laplace posteriors in place of MCMC, packed as a sampler would return them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from benchmarks.evidence.rows import Rng

N_DRAWS = 1_000


@dataclass(frozen=True)
class Fit:
    """A fit, and the further arguments of its check."""

    observed: np.ndarray
    draws: Any  # (draw, observation[, outcome]); with no posterior, a list may hold several models'
    posterior: np.ndarray | None = None  # (draw, parameter)
    log_likelihood: np.ndarray | None = None  # (draw, observation)
    options: dict[str, Any] = field(default_factory=dict)
    rivals: tuple["Fit", ...] = ()  # other models of the same data

    def given(self, **covariates: np.ndarray) -> "Fit":
        return self.using(given=covariates)

    def using(self, **options: Any) -> "Fit":
        return replace(self, options=self.options | options)

    def tree(self) -> xr.DataTree:
        dims = ("obs", "outcome")[: self.observed.ndim]
        groups = {"observed_data": xr.Dataset({"y": (dims, self.observed)})}
        for group, name, own, values in [
            ("posterior", "theta", ["parameter"], self.posterior),
            ("posterior_predictive", "y", dims, self.draws),
            ("log_likelihood", "y", ["obs"], self.log_likelihood),
        ]:
            if values is not None:
                groups[group] = xr.Dataset({name: (("chain", "draw", *own), values[None])})
        return xr.DataTree.from_dict(groups)


def with_intercept(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns[0])), *columns])


def normal_fit(y: np.ndarray, mean: np.ndarray, sd: Any, posterior: np.ndarray, rng: Rng) -> Fit:
    density = -0.5 * np.square((y - mean) / sd) - np.log(sd)
    return Fit(y, mean + sd * rng.standard_normal(mean.shape), posterior, density)


def linear_posterior(
    design: np.ndarray, y: np.ndarray, rng: Rng, n_draws: int = N_DRAWS
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and noise of a normal linear model, under the flat prior."""
    covariance = np.linalg.inv(design.T @ design)
    best, (n, width) = covariance @ design.T @ y, design.shape
    sigma = np.sqrt(np.square(y - design @ best).sum() / rng.chisquare(n - width, (n_draws, 1)))
    return best + sigma * rng.multivariate_normal(np.zeros(width), covariance, n_draws), sigma


def linear(design: np.ndarray, y: np.ndarray, rng: Rng, n_draws: int = N_DRAWS) -> Fit:
    beta, sigma = linear_posterior(design, y, rng, n_draws)
    return normal_fit(y, beta @ design.T, sigma, np.c_[beta, sigma], rng)


def glm(family: str, design: np.ndarray, y: np.ndarray, rng: Rng, n_draws: int = N_DRAWS) -> Fit:
    """Poisson or logistic regression with N(0, 2.5²) priors, by Laplace's approximation."""
    mean_of = np.exp if family == "poisson" else expit
    beta, prior = np.linalg.lstsq(design, np.log(y + 0.5))[0], np.eye(design.shape[1]) / 2.5**2
    for _ in range(15):
        mean = mean_of(design @ beta)
        variance = mean if family == "poisson" else mean * (1 - mean)
        precision = design.T * variance @ design + prior
        beta = beta + np.linalg.solve(precision, design.T @ (y - mean) - prior @ beta)
    draws = rng.multivariate_normal(beta, np.linalg.inv(precision), n_draws)
    return (poisson_fit if family == "poisson" else binary_fit)(y, draws @ design.T, draws, rng)


def poisson_fit(y: np.ndarray, logs: np.ndarray, posterior: np.ndarray, rng: Rng) -> Fit:
    mean = np.exp(logs)
    return Fit(y, rng.poisson(mean), posterior, y * logs - mean)


def binary_fit(y: np.ndarray, logits: np.ndarray, posterior: np.ndarray, rng: Rng) -> Fit:
    chance = expit(logits)
    draws = (rng.random(logits.shape) < chance).astype(int)
    return Fit(y.astype(int), draws, posterior, np.log(np.where(y, chance, 1 - chance)))


def laplace(
    log_density: Callable[[np.ndarray], float], start: np.ndarray, rng: Rng, n_draws: int = N_DRAWS
) -> np.ndarray:
    """Draws from the normal law at the mode, whose curvature is taken by differences."""
    mode = minimize(lambda theta: -log_density(theta), start).x
    steps = 1e-3 * np.eye(len(mode))
    curvature = [
        sum(s * t * log_density(mode + s * a + t * b) for s in (1, -1) for t in (1, -1))
        for a, b in itertools.product(steps, steps)
    ]
    precision = -np.reshape(curvature, steps.shape) / 4e-6
    return rng.multivariate_normal(mode, np.linalg.inv(precision), n_draws)


def mixed_posterior(
    design: np.ndarray,
    effects: Sequence[np.ndarray],
    y: np.ndarray,
    rng: Rng,
    most: float = 4,
    n_draws: int = N_DRAWS,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients, noise and scales of a linear mixed model, with a scale for each of `effects`.

    The scales, as ratios to the noise, are uniform on a grid up to `most`. The rest is conjugate.
    """
    whole, widths = np.hstack([design, *effects]), [one.shape[1] for one in effects]
    steps = np.geomspace(0.05, most, 48 if len(effects) == 1 else 18)
    grid = np.array(list(itertools.product(steps, repeat=len(effects))))
    penalties = np.c_[np.zeros((len(grid), design.shape[1])), np.repeat(grid**-2.0, widths, 1)]
    roots = np.linalg.cholesky(whole.T @ whole + penalties[:, None] * np.eye(whole.shape[1]))
    halves = np.array([solve_triangular(root, whole.T @ y, lower=True) for root in roots])
    squares, freedom = y @ y - np.square(halves).sum(axis=1), len(y) - design.shape[1]
    logs = np.log(grid) @ (1 - np.array(widths)) - freedom / 2 * np.log(squares)
    points = rng.choice(
        len(grid), n_draws, p=softmax(logs - np.log(roots.diagonal(0, 1, 2)).sum(1))
    )
    sigma = np.sqrt(squares[points] / rng.chisquare(freedom, n_draws))[:, None]
    theta = halves[points] + sigma * rng.standard_normal((n_draws, whole.shape[1]))
    for point in np.unique(points):
        theta[points == point] = solve_triangular(roots[point].T, theta[points == point].T).T
    return theta, sigma, sigma * grid[points]


def mixed(
    design: np.ndarray,
    effects: Sequence[np.ndarray],
    y: np.ndarray,
    rng: Rng,
    n_draws: int = N_DRAWS,
    most: float = 4,
) -> Fit:
    theta, sigma, scales = mixed_posterior(design, effects, y, rng, most, n_draws)
    mean = theta @ np.hstack([design, *effects]).T
    return normal_fit(y, mean, sigma, np.c_[theta, sigma, scales], rng)


def binary_intercepts(y: np.ndarray, rng: Rng) -> Fit:
    """Logistic intercepts for (group, trial) outcomes, with their mean and scale on a grid."""
    size, hits = y.shape[1], y.sum(axis=1)
    means, scales = np.meshgrid(np.linspace(-2, 0, 51), np.linspace(0.05, 2.2, 44))
    means, scales, units = means.ravel(), scales.ravel(), np.linspace(-4, 4, 81)
    logits, counts = means[:, None] + scales[:, None] * units, np.arange(size + 1)[:, None, None]
    joint = np.exp(counts * logits + size * log_expit(-logits) - units**2 / 2)
    logs = np.bincount(hits, minlength=size + 1) @ np.log(joint.sum(axis=2))
    points = rng.choice(len(means), N_DRAWS, p=softmax(logs))
    chosen = on_grid(
        joint[:, points].reshape(-1, len(units)), hits * N_DRAWS + np.arange(N_DRAWS)[:, None], rng
    )
    effects = logits[points[:, None], chosen]
    posterior = np.c_[effects, means[points], scales[points]]
    return binary_fit(y.ravel(), np.repeat(effects, size, axis=1), posterior, rng)


def on_grid(densities: np.ndarray, rows: np.ndarray, rng: Rng) -> np.ndarray:
    """For each of `rows`, a point drawn from that row of (row, point) densities."""
    ladder = np.cumsum(densities / densities.sum(axis=1, keepdims=True))
    points = np.searchsorted(ladder, rows + rng.random(rows.shape)) - rows * densities.shape[1]
    return points.clip(0, densities.shape[1] - 1)
