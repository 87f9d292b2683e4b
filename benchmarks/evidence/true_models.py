"""True models of many families, on which `check_model` must hold its level."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, log_ndtr, softmax

from benchmarks.evidence import posteriors
from benchmarks.evidence.posteriors import N_DRAWS, Fit, with_intercept
from benchmarks.evidence.rows import Rng


def named(x: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{i}": column for i, column in enumerate(x.T)}


def binary_intercepts(n_groups: int, rng: Rng) -> Fit:
    chances = expit(rng.normal(-1, 1, (n_groups, 1)))
    return posteriors.binary_intercepts(rng.random((n_groups, 5)) < chances, rng)


def uneven_groups(n_single: int, n_large: int, sd: float, rng: Rng) -> Fit:
    sizes = np.repeat([1, 40], [n_single, n_large])
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = rng.normal(rng.normal(0, sd, len(sizes))[groups])
    return posteriors.mixed(np.ones((len(y), 1)), [np.eye(len(sizes))[groups]], y, rng)


def by_size(sd: float, rng: Rng) -> Fit:
    return uneven_groups(60, 6, sd, rng).using(by={"size": np.repeat([1, 40], [60, 240])})


def random_slopes(rng: Rng) -> Fit:
    x, groups = rng.uniform(-2, 2, 200), np.repeat(np.arange(25), 8)
    y = rng.normal(rng.normal(1, 1, 25)[groups] + rng.normal(1, 0.5, 25)[groups] * x)
    members = np.eye(25)[groups]
    fit = posteriors.mixed(with_intercept(x), [members, members * x[:, None]], y, rng)
    return fit.given(x=x, group=groups.astype(str))


def redrawn_intercepts(sd: float, rng: Rng) -> Fit:
    x, groups = rng.uniform(-2, 2, 200), np.repeat(np.arange(40), 5)
    y, design = rng.normal(x + rng.normal(1, sd, 40)[groups]), with_intercept(x)
    theta, sigma, scale = posteriors.mixed_posterior(design, [np.eye(40)[groups]], y, rng)
    line = theta[:, :2] @ design.T
    fit = posteriors.normal_fit(
        y, line + theta[:, 2 + groups], sigma, np.c_[theta, sigma, scale], rng
    )
    draws = rng.normal(line + (scale * rng.standard_normal((N_DRAWS, 40)))[:, groups], sigma)
    return replace(fit, draws=draws).given(x=x, group=groups.astype(str))


def shrunk(n: int, width: int, sd: float, rng: Rng) -> Fit:
    """Coefficients from the very prior that the fit uses, and known noise."""
    x = rng.standard_normal((n, width))
    y = rng.normal(x @ rng.normal(0, sd, width))
    covariance = np.linalg.inv(x.T @ x + np.eye(width) / sd**2)
    beta = rng.multivariate_normal(covariance @ x.T @ y, covariance, N_DRAWS)
    return posteriors.normal_fit(y, beta @ x.T, 1.0, beta, rng)


def regression(
    family: str, n: int, width: int, sd: float, rng: Rng, n_draws: int = N_DRAWS, n_given: int = 2
) -> Fit:
    """Coefficients of this sd, fitted under a vague prior. The first covariates are given."""
    x = rng.standard_normal((n, width))
    line = x @ rng.normal(0, sd, width)
    if family == "normal":
        fit = posteriors.linear(with_intercept(*x.T), rng.normal(line), rng, n_draws)
    else:
        y = rng.poisson(np.exp(line)) if family == "poisson" else rng.random(n) < expit(line)
        fit = posteriors.glm(family, with_intercept(*x.T), y, rng)
    return fit.given(**named(x[:, :n_given]))


def plain(rng: Rng) -> Fit:
    x = rng.standard_normal((100, 2))
    fit = posteriors.linear(with_intercept(*x.T), rng.normal(x @ [1, 0.3]), rng)
    return fit.given(**named(x), level=np.repeat(np.arange(20), 5).astype(str))


def sorted_counts(rng: Rng) -> Fit:
    """Every family of views applies, and every covariate has ties for the row order to break."""
    x, n = rng.standard_normal((120, 2)).round(1), 120
    y = np.minimum(rng.poisson(np.exp(0.3 + 0.3 * x[:, 0])), 99)
    x, y = x[y.argsort()], np.sort(y)
    levels = {name: rng.choice(list("abc"), n) for name in ("site", "arm")}
    fit = posteriors.glm("poisson", with_intercept(x[:, 0]), y, rng)
    return fit.given(**named(x), week=rng.integers(15, size=n), **levels).using(
        statistics={"max": np.max}
    )


def paths(level: np.ndarray, rho: np.ndarray, sd: np.ndarray, n: int, rng: Rng) -> np.ndarray:
    """(draw, time) stationary AR(1) series."""
    values = sd * rng.standard_normal((n, len(sd)))
    values[0] /= np.sqrt(1 - rho**2)
    for t in range(1, n):
        values[t] += rho * values[t - 1]
    return (level + values).T


def autoregression(rho: float, n: int, rng: Rng) -> Fit:
    """Whole paths are drawn. The log likelihood is that of each step, given the one before."""
    y = paths(np.zeros(1), np.array([rho]), np.ones(1), n, rng)[0]
    beta, sigma = posteriors.linear_posterior(with_intercept(y[:-1]), y[1:], rng, 2 * N_DRAWS)
    beta, sigma = (part[np.abs(beta[:, 1]) < 0.995][:N_DRAWS] for part in (beta, sigma))
    steps = posteriors.normal_fit(
        y, beta @ with_intercept(np.r_[y[0], y[:-1]]).T, sigma, np.c_[beta, sigma], rng
    )
    draws = paths(beta[:, 0] / (1 - beta[:, 1]), beta[:, 1], sigma[:, 0], n, rng)
    return replace(steps, draws=draws).given(time=np.arange(n))


def gaussian_process(rng: Rng) -> Fit:
    """The marginal model at its true length, with the amplitude and the noise on a grid."""
    x = rng.random(100)
    values, vectors = np.linalg.eigh(np.exp(-0.5 * np.square(np.subtract.outer(x, x) / 0.08)))
    rotated = np.sqrt(values.clip(0) + 0.3**2) * rng.standard_normal(100)
    grid = np.reshape(np.meshgrid(np.geomspace(0.3, 3, 40), np.geomspace(0.15, 0.6, 40)), (2, -1)).T
    variances = np.square(grid) @ [values.clip(0), np.ones(100)]
    logs = -0.5 * (np.square(rotated) / variances + np.log(variances)).sum(axis=1)
    points = rng.choice(len(grid), N_DRAWS, p=softmax(logs))
    draws = np.sqrt(variances[points]) * rng.standard_normal((N_DRAWS, 100)) @ vectors.T
    return Fit(vectors @ rotated, draws, grid[points]).given(x=x)


def held_out(n_fitted: int, rng: Rng) -> Fit:
    """Draws for 100 new rows: from the posterior of a line, or with no fitted rows, its prior."""
    x, beta, sigma = rng.uniform(-2, 2, n_fitted + 100), rng.standard_normal((N_DRAWS, 2)), 1.0
    design = with_intercept(x)
    y = rng.normal(design @ rng.standard_normal(2))
    if n_fitted:
        beta, sigma = posteriors.linear_posterior(design[:n_fitted], y[:n_fitted], rng)
    draws = rng.normal(beta @ design[n_fitted:].T, sigma)
    return Fit(y[n_fitted:], draws).given(x=x[n_fitted:])


def survival(n: int, censor_draws: bool, rng: Rng, noise: str = "normal") -> Fit:
    """A lognormal regression, with about a third of the times right-censored at random."""
    x = rng.standard_normal(n)
    errors = rng.standard_normal(n) if noise == "normal" else np.log(rng.exponential(size=n))
    true, limit = 0.5 * x + errors, rng.normal(0.65, 1, n)
    logs, censored = np.minimum(true, limit), true > limit

    def densities(theta: np.ndarray) -> np.ndarray:
        z = (logs - theta[..., :1] - theta[..., 1:2] * x) / np.exp(theta[..., 2:])
        found = -0.5 * np.square(z) - theta[..., 2:]
        found[..., censored] = log_ndtr(-z[..., censored])
        return found

    theta = posteriors.laplace(lambda theta: densities(theta).sum(), np.zeros(3), rng)
    draws = np.exp(rng.normal(theta[:, :2] @ with_intercept(x).T, np.exp(theta[:, 2:])))
    fit = Fit(np.exp(logs), draws, theta, densities(theta)).given(x=x)
    if censor_draws:
        return replace(fit, draws=np.minimum(draws, np.where(censored, fit.observed, np.inf)))
    return fit.using(censored=censored)


def gamma_poisson(n_groups: int, size: int, rng: Rng) -> Fit:
    """Counts with uneven exposure and a Gamma(2, 2) rate for each group."""
    groups, exposure = np.repeat(np.arange(n_groups), size), rng.lognormal(0, 0.7, n_groups * size)
    y = rng.poisson(rng.gamma(2, 0.5, n_groups)[groups] * exposure)
    shape, rate = 2 + np.bincount(groups, y), 2 + np.bincount(groups, exposure)
    rates = rng.gamma(shape, 1 / rate, (N_DRAWS, n_groups))
    fit = posteriors.poisson_fit(y, np.log(rates)[:, groups] + np.log(exposure), rates, rng)
    return fit.given(exposure=exposure, group=groups.astype(str))


def waiting_times(n_groups: int, size: int, rng: Rng) -> Fit:
    """Exponential outcomes with a Gamma(5, 5) rate for each group: the effects are on the scale."""
    groups = np.repeat(np.arange(n_groups), size)
    y = rng.exponential(1 / rng.gamma(5, 0.2, n_groups)[groups])
    rates = rng.gamma(5 + size, 1 / (5 + np.bincount(groups, y)), (N_DRAWS, n_groups))
    own = rates[:, groups]
    fit = Fit(y, rng.standard_exponential(own.shape) / own, rates, np.log(own) - own * y)
    return fit.given(group=groups.astype(str), visit=np.tile(np.arange(size), n_groups))


def ratings(n_groups: int, size: int, rng: Rng) -> Fit:
    """Five categories, with Dirichlet(3) shares for each group."""
    groups = np.repeat(np.arange(n_groups), size)
    y = posteriors.on_grid(rng.dirichlet(np.full(5, 3), n_groups), groups, rng)
    counts = np.bincount(5 * groups + y, minlength=5 * n_groups).reshape(-1, 5)
    shares = rng.gamma(3 + counts, size=(N_DRAWS, n_groups, 5))
    shares /= shares.sum(axis=2, keepdims=True)
    rows = groups + n_groups * np.arange(N_DRAWS)[:, None]
    draws = posteriors.on_grid(shares.reshape(-1, 5), rows, rng)
    fit = Fit(y, draws, shares.reshape(N_DRAWS, -1), np.log(shares[:, groups, y]))
    return fit.given(group=groups.astype(str))


def latent_curve(n: int, rng: Rng) -> Fit:
    """A latent random walk observed with noise, whose draws are given the walk."""
    steps = np.diff(np.eye(n), axis=0, prepend=0)
    y = rng.normal(np.cumsum(rng.normal(0, 0.3, n)))
    root = np.linalg.cholesky(np.linalg.inv(steps.T @ steps / 0.3**2 + np.eye(n)))
    walks = root @ root.T @ y + rng.standard_normal((N_DRAWS, n)) @ root.T
    return posteriors.normal_fit(y, walks, 1.0, walks, rng).given(time=np.arange(n))


def two_outcomes(rng: Rng) -> Fit:
    """A bivariate regression, as one of the first outcome and one of the second given the first."""
    x = rng.standard_normal(100)
    first = rng.normal(x)
    second = rng.normal(0.8 * first - x, 0.6)
    one = posteriors.linear(with_intercept(x), first, rng)
    two = posteriors.linear(with_intercept(x, first), second, rng)
    carried = two.draws + two.posterior[:, 2:3] * (one.draws - first)
    return Fit(
        np.c_[first, second],
        np.stack([one.draws, carried], axis=2),
        np.c_[one.posterior, two.posterior],
        one.log_likelihood + two.log_likelihood,
    ).given(x=x)


def rival_groupings(rng: Rng) -> Fit:
    """Intercepts by the true groups, beside those by crossed groups and a pooled line."""
    x, groups, crossed = rng.uniform(-2, 2, 200), np.repeat(np.arange(40), 5), np.arange(200) % 20
    y, design = rng.normal(x + rng.normal(1, 0.5, 40)[groups]), with_intercept(x)
    true = posteriors.mixed(design, [np.eye(40)[groups]], y, rng)
    wrong = posteriors.mixed(design, [np.eye(20)[crossed]], y, rng)
    return replace(true, rivals=(wrong, posteriors.linear(design, y, rng))).given(
        x=x, group=groups.astype(str)
    )
