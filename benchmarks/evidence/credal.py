"""What a misfit does to the estimates: coverage of the credal interval, and moves against refits.

The estimate is the coefficient of x. Its true value is that of the law behind the data.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit

import pymc_credal as pc
from benchmarks.evidence import families, fits, posteriors
from benchmarks.evidence.posteriors import Fit, with_intercept
from benchmarks.evidence.rows import Arm, Rng, Row
from benchmarks.evidence.true_models import paths

N_SETS, N_SLOW, N_HARD = 300, 60, 30
N_DRAWS = 4_000
N_RESAMPLES = 199  # Only whether a check rejects matters here.
SLOPE = 0.5
#: The places of what `judge` returns.
POSTERIOR, CREDAL, WIDTH, MOVE, ERROR, REFIT = range(6)


@dataclass(frozen=True)
class Study:
    fit: Fit
    refit: tuple[float, float] = (np.nan, np.nan)  # the slope's mean and sd, in the mended model
    design: Any = None  # x and the groups, if the check is to have a PyMC model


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
    x = rng.standard_normal(120)
    y = rng.normal(SLOPE * x, np.exp(0.8 * x))
    return Study(fitter("linear")(with_intercept(x), y, rng).given(x=x))


def overdispersed(rng: Rng) -> Study:
    x = rng.standard_normal(150)
    y = rng.poisson(rng.gamma(1.5, np.exp(2 + SLOPE * x) / 1.5))
    return Study(fitter("Poisson")(with_intercept(x), y, rng).given(x=x))


def ignored_clusters(count: int, size: int, rng: Rng) -> Study:
    groups = np.repeat(np.arange(count), size)
    x = rng.standard_normal(count)[groups] + rng.normal(0, 0.5, len(groups))
    y = rng.normal(SLOPE * x + rng.normal(0, 1, count)[groups], 0.7)
    fit = fitter("linear")(with_intercept(x), y, rng)
    return Study(fit.given(x=x, group=groups.astype(str)))


def missed_slopes(rng: Rng) -> Study:
    groups, x = np.repeat(np.arange(25), 6), rng.standard_normal(150)
    y = rng.normal((SLOPE + rng.normal(0, 1, 25)[groups]) * x + rng.normal(0, 1, 25)[groups], 0.6)
    fit = mixed(with_intercept(x), [indicators(groups)], y, rng)
    return Study(fit.given(x=x, group=groups.astype(str)))


def autocorrelated(rng: Rng) -> Study:
    noise, x = (paths(np.zeros(1), np.array([0.7]), np.ones(1), 120, rng)[0] for _ in range(2))
    fit = fitter("linear")(with_intercept(x), SLOPE * x + noise, rng)
    return Study(fit.given(x=x, time=np.arange(120)))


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
    return Study(
        fit.given(x=x, z=z, **{} if kind == "bend" else {"w": term}), _slope_of(refit.posterior)
    )


def missed_in_groups(between: bool, size: float, rng: Rng) -> Study:
    """A covariate of the groups hides in their effects, so that check is given the model too."""
    groups = np.repeat(np.arange(30), 4)
    w, noise = rng.standard_normal((2, 30))[:, groups] if between else rng.standard_normal((2, 120))
    x = 0.6 * w + 0.8 * noise
    y = rng.normal(SLOPE * x + size * w + rng.normal(0, 0.7, 30)[groups])
    effects = [indicators(groups)]
    refit = posteriors.mixed_posterior(with_intercept(x, w), effects, y, rng, n_draws=N_DRAWS)[0]
    fit = mixed(with_intercept(x), effects, y, rng).given(x=x, w=w, group=groups.astype(str))
    return Study(fit, _slope_of(refit), (x, groups) if between else None)


def with_model(study: Study) -> tuple[xr.DataTree, dict[str, Any]]:
    """The exact posterior beside a PyMC model. Their priors are both vague, but not the same."""
    import pymc as pm

    (x, groups), draws = study.design, study.fit.posterior[None]
    with pm.Model() as model:
        theta, sigma = pm.Normal("theta", 0, 10, shape=2), pm.HalfNormal("sigma", 10)
        u = pm.Normal("u", 0, pm.HalfNormal("tau", 10), shape=len(set(groups)))
        pm.Normal("y", theta[0] + theta[1] * x + u[groups], sigma, observed=study.fit.observed)
    dims = ("chain", "draw")
    posterior = {
        "theta": ((*dims, "parameter"), draws[..., :2]),
        "u": ((*dims, "group"), draws[..., 2:-2]),
        "sigma": (dims, draws[..., -2]),
        "tau": (dims, draws[..., -1]),
    }
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(posterior)})
    return tree, {"model": model, "given": {"w": study.fit.options["given"]["w"]}}


def _slope_of(posterior: np.ndarray) -> tuple[float, float]:
    return posterior[:, 1].mean(), posterior[:, 1].std()


def check(study: Study, seed: int) -> xr.Dataset:
    if study.design is None:
        return fits.check(study.fit.using(n_resamples=N_RESAMPLES), seed).dataset
    fit, options = with_model(study)
    options |= {"n_resamples": N_RESAMPLES, "random_seed": seed, "progressbar": False}
    return pc.check_model(fit, **options).dataset


def judge(study: Study, seed: int) -> list[float]:
    """Moves are in the refit's sd, but that of the refit itself is in the first fit's."""
    one = check(study, seed).sel(estimate="theta[1]")
    fitted, credal = one["estimate_posterior_interval"].values, one["estimate_interval"].values
    mean, (target, sd) = float(one["estimate_mean"]), study.refit
    told = one["estimate_mended"].dropna("finding").values
    mended = told[0] if len(told) else np.nan
    return [
        fitted[0] <= SLOPE <= fitted[1],
        credal[0] <= SLOPE <= credal[1],
        np.ptp(credal) / np.ptp(fitted) - 1,
        abs(mended - mean) / sd,
        abs(mended - target) / sd,
        abs(target - mean) / float(one["estimate_sd"]),
    ]


def column(place: int, outcomes: Sequence[Any]) -> list[float]:
    return [one[place] for one in outcomes if np.isfinite(one[place])]


def told(outcomes: Sequence[Any]) -> list[bool]:
    return [bool(np.isfinite(one[MOVE])) for one in outcomes]


def row(
    table: str, name: str, simulate: Callable[[Rng], Study], count: int = N_SETS, **targets: float
) -> Row:
    """`targets` may hold the least `covers`, and the most `wider`, `error` or `move`."""
    lead = "credal interval covers"

    def arm(place: int, **options: Any) -> Arm:
        return Arm(
            judge, count, rerun=2, read=partial(column, place), **{"follows": lead} | options
        )

    def median(place: int, target: str = "") -> Arm:
        return arm(place, at_most=targets.get(target, 1), is_median=True)

    arms = {lead: arm(CREDAL, at_least=targets.get("covers", 0), follows=None)}
    arms["posterior covers"] = arm(POSTERIOR)
    if table == "estimates-width":
        arms["wider by"] = median(WIDTH, "wider")
    else:
        arms["move told"] = replace(arm(MOVE), read=told)
        arms |= {"move": median(MOVE, "move"), "its error": median(ERROR, "error")}
        arms["refit's move"] = median(REFIT)
    return Row(table, name, simulate, arms, stamped=2)


def rows() -> Iterator[Row]:
    width, true = partial(row, "estimates-width"), {"covers": 0.94, "wider": 0.12}
    for family in "linear", "Poisson", "logistic":
        yield width(f"True {family} model, n = 100", partial(true_model, family, 100), **true)
    for between, words in (False, "within"), (True, "between"):
        name = f"True intercepts, 25 groups of 4, x {words} them"
        yield width(name, partial(true_groups, 25, 4, between), **true)
    yield width("Spread grows with x", growing_spread, covers=0.92)
    yield width("Overdispersed counts", overdispersed, covers=0.92)
    yield width("30 ignored clusters of 5", partial(ignored_clusters, 30, 5), covers=0.92)
    yield width("Missed slopes in 25 groups", missed_slopes, covers=0.92)
    yield width("12 ignored clusters of 10", partial(ignored_clusters, 12, 10), covers=0.88)
    yield width("AR(1) noise and x, ρ = 0.7, n = 120", autocorrelated, covers=0.88)

    move = partial(row, "estimates-move")
    for family, size, n in ("linear", 0.8, 100), ("Poisson", 0.4, 100), ("logistic", 1.5, 200):
        for kind in "covariate", "bend":
            simulate = partial(missed_term, family, kind, size, n)
            yield move(f"Missed {kind}, {family}, n = {n}", simulate, covers=0.85, error=0.5)
    name, simulate = "Missed covariate within 30 groups", partial(missed_in_groups, False, 0.8)
    yield move(name, simulate, covers=0.85, error=0.75)
    name, simulate = "Missed covariate of 30 groups, `model=`", partial(missed_in_groups, True, 1.5)
    yield move(name, simulate, N_SLOW, error=0.75)
    simulate = partial(missed_term, "linear", "unrelated", 0.6, 100)
    yield move("Missed covariate beside a randomised x", simulate, move=0.5)
    for name, *settings in [
        ("Gamma", "gamma", "covariate", 0.5, 100),
        ("Negative binomial", "negative binomial", "covariate", 0.6, 100),
        ("Student's t with 4 degrees of freedom", "Student", "covariate", 1, 100),
        ("Linear, gross", "linear", "covariate", 3.2, 100),
        ("Poisson, gross", "Poisson", "covariate", 1.2, 100),
        ("Poisson, n = 1,000", "Poisson", "covariate", 0.4, 1_000),
    ]:
        yield row("estimates-hard", name, partial(missed_term, *settings), N_HARD)
