"""What a misfit does to the estimates: coverage of the credal interval, and moves against refits.

The estimate is the coefficient of x. Its true value is that of the law behind the data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.evidence import families, fits, posteriors
from benchmarks.evidence.posteriors import Fit, with_intercept
from benchmarks.evidence.rows import Rng
from benchmarks.evidence.true_models import paths

N_SETS, N_DRAWS = 300, 4_000
SLOPE = 0.5
#: The places of what `judge` returns.
POSTERIOR, CREDAL, WIDTH, MOVE, ERROR, REFIT = range(6)


@dataclass(frozen=True)
class Study:
    fit: Fit
    refit: tuple[float, float] = (np.nan, np.nan)  # the slope's mean and sd, in the mended model


def fitter(family: str) -> Callable[[np.ndarray, np.ndarray, Rng], Fit]:
    if family == "linear":
        return partial(posteriors.linear, n_draws=N_DRAWS)
    if family in ("Poisson", "logistic"):
        return partial(posteriors.glm, family.lower(), n_draws=N_DRAWS)
    own = {"gamma": families.GAMMA, "Student": STUDENT}.get(family, families.NEGATIVE_BINOMIAL)
    return lambda design, y, rng: families.Regression(own, design).fit(y, rng, N_DRAWS)


STUDENT = families.Family(
    lambda y, line, more: families.STUDENT.density(y, line, [more[0], np.log(4)]),
    lambda line, more, rng: line + np.exp(more[0]) * rng.standard_t(4, line.shape),
    (0,),
)


def outcome(family: str, line: np.ndarray, rng: Rng) -> np.ndarray:
    draw = {
        "linear": lambda: rng.normal(line),
        "Poisson": lambda: rng.poisson(np.exp(1 + line)),
        "logistic": lambda: rng.binomial(1, expit(line)),
        "gamma": lambda: rng.gamma(3, np.exp(line) / 3),
        "Student": lambda: line + rng.standard_t(4, len(line)),
        "negative binomial": lambda: rng.poisson(rng.gamma(3, np.exp(1 + line) / 3)),
    }
    return draw[family]()


def indicators(groups: np.ndarray) -> np.ndarray:
    return np.eye(groups.max() + 1)[groups]


def mixed(design: np.ndarray, effects: Sequence[np.ndarray], y: np.ndarray, rng: Rng) -> Fit:
    return posteriors.mixed(design, effects, y, rng, N_DRAWS)


def true_model(family: str, n: int, rng: Rng) -> Study:
    x, z = rng.standard_normal((2, n))
    y = outcome(family, SLOPE * x + 0.3 * z, rng)
    return Study(fitter(family)(with_intercept(x, z), y, rng).given(x=x, z=z))


def true_groups(count: int, size: int, between: bool, rng: Rng) -> Study:
    groups = np.repeat(np.arange(count), size)
    x = rng.standard_normal(count)[groups] if between else rng.standard_normal(len(groups))
    y = rng.normal(SLOPE * x + rng.normal(0, 1, count)[groups])
    fit = mixed(with_intercept(x), [indicators(groups)], y, rng)
    return Study(fit.given(x=x, group=groups.astype(str)))


def growing_spread(rng: Rng) -> Study:
    x = rng.standard_normal(200)
    y = rng.normal(SLOPE * x, np.exp(0.7 * x))
    return Study(fitter("linear")(with_intercept(x), y, rng).given(x=x))


def overdispersed(rng: Rng) -> Study:
    x = rng.standard_normal(200)
    y = rng.poisson(rng.gamma(1.5, np.exp(2 + SLOPE * x) / 1.5))
    return Study(fitter("Poisson")(with_intercept(x), y, rng).given(x=x))


def ignored_clusters(count: int, size: int, rng: Rng) -> Study:
    groups = np.repeat(np.arange(count), size)
    x = rng.standard_normal(count)[groups] + rng.normal(0, 0.5, len(groups))
    y = rng.normal(SLOPE * x + rng.normal(0, 0.8, count)[groups])
    fit = fitter("linear")(with_intercept(x), y, rng)
    return Study(fit.given(x=x, group=groups.astype(str)))


def missed_slopes(rng: Rng) -> Study:
    groups, x = np.repeat(np.arange(25), 8), rng.standard_normal(200)
    y = rng.normal((SLOPE + rng.normal(0, 1, 25)[groups]) * x + rng.normal(0, 1, 25)[groups], 0.6)
    fit = mixed(with_intercept(x), [indicators(groups)], y, rng)
    return Study(fit.given(x=x, group=groups.astype(str)))


def autocorrelated(is_trend: bool, rng: Rng) -> Study:
    noise, x = (paths(np.zeros(1), np.array([0.7]), np.ones(1), 150, rng)[0] for _ in range(2))
    time = np.arange(150)
    x = time / 50 if is_trend else x
    fit = fitter("linear")(with_intercept(x), SLOPE * x + noise, rng)
    return Study(fit.given(time=time, **{} if is_trend else {"x": x}))


def missed_term(family: str, kind: str, size: float, n: int, rng: Rng) -> Study:
    """A covariate that goes with x, a bend in another that x follows, or one beside a random x."""
    z, noise = rng.standard_normal((2, n))
    if kind == "bend":
        z = rng.uniform(-1.73, 1.73, n)
        term = (np.square(z) - 1) / 0.89
    else:
        term = rng.standard_normal(n)
    x = rng.permutation(np.arange(n) % 2) - 0.5 if kind == "unrelated" else 0.6 * term + 0.8 * noise
    y = outcome(family, SLOPE * x + 0.3 * z + size * term, rng)
    fit, refit = (fitter(family)(with_intercept(x, z, *more), y, rng) for more in ([], [term]))
    return Study(fit.given(x=x, z=z, **{} if kind == "bend" else {"w": term}), _slope_of(refit))


def missed_in_groups(between: bool, size: float, rng: Rng) -> Study:
    groups = np.repeat(np.arange(40), 5)
    w, noise = rng.standard_normal((2, 40))[:, groups] if between else rng.standard_normal((2, 200))
    x = 0.6 * w + 0.8 * noise
    y = rng.normal(SLOPE * x + size * w + rng.normal(0, 0.7, 40)[groups])
    fit, refit = (
        mixed(with_intercept(x, *more), [indicators(groups)], y, rng) for more in ([], [w])
    )
    return Study(fit.given(x=x, w=w, group=groups.astype(str)), _slope_of(refit))


def _slope_of(fit: Fit) -> tuple[float, float]:
    return fit.posterior[:, 1].mean(), fit.posterior[:, 1].std()


def judge(study: Study, seed: int) -> list[float]:
    """Moves are in the refit's sd, but that of the refit itself is in the first fit's."""
    one = fits.check(study.fit, seed).dataset.sel(estimate="theta[1]")
    fitted, credal = one["estimate_posterior_interval"].values, one["estimate_interval"].values
    mean, (target, sd) = float(one["estimate_mean"]), study.refit
    told = one["estimate_mended"].dropna("finding").values
    mended = told[0] if len(told) else np.nan
    return [
        fitted[0] <= SLOPE <= fitted[1],
        credal[0] <= SLOPE <= credal[1],
        np.ptp(credal) / np.ptp(fitted),
        abs(mended - mean) / sd,
        abs(mended - target) / sd,
        abs(target - mean) / float(one["estimate_sd"]),
    ]
