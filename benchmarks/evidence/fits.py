"""`check_model` on whole fits, through the public function with its default options."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import pymc_credal as pc
from benchmarks.evidence import faults, peers, true_models
from benchmarks.evidence.posteriors import N_DRAWS, Fit
from benchmarks.evidence.rows import ALPHA, CEILINGS, N_SETS, Arm, Rng, Row, at_most, peer

N_SLOW, N_LARGER = 200, 100
N_FEW = 30  # enough for CI to see a bias, which at this size rejects most data sets
RIGHT, WRONG = 2, 1  # a rejection, by whether it names the planted fault
LOO_PIT = peer(peers.loo_pit, peers.N_LOO_PIT, "arviz-stats")
CHECKMODEL = peer(peers.checkmodel, N_SETS, "checkmodel", "statsmodels")


def check(fit: Fit, seed: int) -> pc.CredalResult:
    options = {"random_seed": seed, "progressbar": False, **fit.options}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pc.CredalWarning)
        if fit.posterior is None:
            return pc.check_model(fit.draws, observed=fit.observed, **options)
        trees = [one.tree() for one in (fit, *fit.rivals)]
        return pc.check_model(trees if fit.rivals else trees[0], **options)


def rejects(fit: Fit, seed: int) -> bool:
    return bool(check(fit, seed).reject.any())


def rejects_unaided(fit: Fit, seed: int) -> bool:
    return rejects(replace(fit, log_likelihood=None), seed)


def diagnoses(fault: faults.Fault, fit: Fit, seed: int) -> int:
    """Whether the first finding is the planted fault, and points the planted way."""
    dataset = check(fit, seed).dataset
    if not dataset["reject"]:
        return 0
    if not dataset.sizes["finding"]:
        return WRONG
    first = dataset.isel(finding=0)
    name, direction = first["finding"].item(), first["finding_direction"].item()
    if name not in fault.right_views:
        return WRONG
    if fault.curve is not None and name.startswith("mean by"):
        picture = dataset.sel(picture=first["finding_picture"].item())
        marks = picture[["picture_at", "picture_observed"]].dropna("mark")
        direction = np.sign(
            np.cov(fault.curve(marks["picture_at"].values), marks["picture_observed"])[0, 1]
        )
    return RIGHT if direction == fault.direction else WRONG


def among_far_models(n_far: int, rng: Rng) -> list[np.ndarray]:
    """Data with skewed noise, then the draws of N(x, 1) and of models 10 to 80 away from it."""
    x = rng.uniform(-2, 2, 100)
    models = [rng.normal(x + shift, 1, (N_DRAWS, 100)) for shift in 10 * np.arange(1 + n_far)]
    return [x + rng.gamma(4, 0.5, 100) - 2, *models]


def rejects_first(count: int, arrays: list[np.ndarray], seed: int) -> bool:
    options = {"observed": arrays[0], "random_seed": seed, "progressbar": False}
    return bool(pc.check_model(arrays[1 : 1 + count], **options).reject)


def null(
    name: str,
    simulate: Callable[[Rng], Fit],
    arms: str = "both",
    slow: bool = False,
    floor: float = 0,
) -> Row:
    judges = {"with": rejects, "without": rejects_unaided}
    count = N_SLOW if slow else N_SETS
    chosen = {
        f"{key} log likelihood": Arm(judge, count, floor, CEILINGS[count], rerun=3)
        for key, judge in judges.items()
        if arms in (key, "both")
    }
    return Row("fit-level", name, simulate, chosen)


def level_rows() -> Iterator[Row]:
    models = true_models
    yield null("Plain regression, given two covariates and 20 levels", models.plain, floor=0.02)
    binary = models.binary_intercepts
    large = null("Binary intercepts, 400 groups of 5", partial(binary, 400), slow=True)
    yield replace(large, quick=N_FEW)
    yield null(
        "The same with 150 groups, `loo=True`", lambda rng: binary(150, rng).using(loo=True), "with"
    )
    uneven = partial(models.uneven_groups, 300, 30, 1.5)
    yield null("Normal intercepts, 300 groups of 1 and 30 of 40", uneven, slow=True)
    for sd in 1.5, 0.7:
        name = f"60 groups of 1 and 6 of 40, sd {sd}, `by=` size"
        yield null(name, partial(models.by_size, sd))
    yield null("Random slopes, 25 groups of 8", models.random_slopes)
    shrunk = partial(models.shrunk, 150, 12, 0.08)
    yield null("12 coefficients from their N(0, 0.08²) prior, n = 150", shrunk)
    for name, *settings in [
        ("Logistic, 10 covariates, n = 150", "logistic", 150, 10, 0.3),
        ("Linear, 25 covariates, n = 100", "normal", 100, 25, 0.3),
        ("Linear, one covariate, n = 12", "normal", 12, 1, 1),
    ]:
        yield null(name, partial(models.regression, *settings))
    for rho in 0.3, 0.7, 0.9:
        simulate = partial(models.autoregression, rho, 150)
        yield null(f"AR(1), ρ = {rho}, n = 150, whole paths", simulate, "without")
    yield null("Marginal Gaussian process, n = 100", models.gaussian_process, "without")
    yield null("Group effects redrawn in each draw", partial(models.redrawn_intercepts, 1))
    yield null("Held-out draws as a bare array", partial(models.held_out, 20), "without")
    yield null("Prior draws as a bare array", partial(models.held_out, 0), "without")
    yield null("A third censored, n = 300: censored draws", partial(models.survival, 300, True))
    yield null("The same, uncensored draws and `censored=`", partial(models.survival, 300, False))
    yield null("Counts sorted by outcome, with every family of views", models.sorted_counts)
    long = partial(models.regression, "normal", 10_000, 2, 1, n_draws=100)
    yield null("10,000 rows with 100 draws", long, slow=True)


def larger_rows() -> Iterator[Row]:
    """Other families, and more rows: a bias would grow with them, and noise would not."""
    models = true_models
    for name, simulate, arms in [
        ("Gamma-Poisson rates, 250 groups of 8", partial(models.gamma_poisson, 250, 8), "both"),
        ("Exponential times, 200 groups of 10", partial(models.waiting_times, 200, 10), "with"),
        ("Five categories, 100 groups of 20", partial(models.ratings, 100, 20), "with"),
        ("A latent random walk, n = 1,000", partial(models.latent_curve, 1_000), "with"),
        (
            "Poisson, 43 covariates, n = 2,000",
            partial(models.regression, "poisson", 2_000, 43, 0.1),
            "without",
        ),
        ("AR(1), ρ = 0.08, n = 2,000", partial(models.autoregression, 0.08, 2_000), "without"),
        ("A third censored, n = 3,000", partial(models.survival, 3_000, True), "with"),
    ]:
        judges = {
            key: Arm(arm.judge, N_LARGER) for key, arm in null(name, simulate, arms).arms.items()
        }
        yield Row("fit-larger", name, simulate, judges, stamped=2)


def power_rows() -> Iterator[Row]:
    for table, planted in ("fit-power", faults.SINGLE_LEVEL), ("fit-multilevel", faults.MULTILEVEL):
        for fault in planted:
            power = Arm(
                partial(diagnoses, fault),
                N_SETS,
                fault.target,
                rerun=3,
                read=rejected,
            )
            named = replace(power, at_least=0.7, read=named_rightly, follows="power")
            name, judge = fault.specialist
            specialist = peer(judge, N_SETS, "scipy", "statsmodels")
            strict = replace(specialist, read=partial(at_most, ALPHA / 10), follows="specialist")
            arms = {
                "power": power,
                "right finding first": named,
                "LOO-PIT": LOO_PIT,
                "specialist": specialist,
                "at α/10": strict,
            }
            if planted is faults.SINGLE_LEVEL:
                arms["checkmodel"] = CHECKMODEL
            yield Row(table, fault.name, fault.simulate, arms, facts={"test used": name})
    arms = {
        "alone": Arm(partial(rejects_first, 1), N_SETS),
        "beside eight far models": Arm(partial(rejects_first, 9), N_SETS),
    }
    yield Row(
        "fit-rivals", "Gamma(4, 0.5) noise against N(x, 1)", partial(among_far_models, 8), arms
    )


def alarm_rows() -> Iterator[Row]:
    """The planted faults' own models with no fault, since power means little without the level."""
    arms = {
        "check_model": Arm(rejects, N_SETS, at_most=CEILINGS[N_SETS], rerun=3),
        "LOO-PIT": LOO_PIT,
        "checkmodel": CHECKMODEL,
    }
    for name, simulate in [
        ("Linear", partial(faults.regression, "none")),
        ("Poisson", partial(faults.counts, "zeros", size=0)),
        ("Logistic", partial(faults.bent_logit, size=0)),
    ]:
        yield Row("fit-alarms", name, simulate, arms)


def rejected(outcomes: Sequence[float]) -> list[bool]:
    return [outcome > 0 for outcome in outcomes]


def named_rightly(outcomes: Sequence[float]) -> list[bool]:
    return [outcome == RIGHT for outcome in outcomes if outcome]


def rows() -> Iterator[Row]:
    yield from power_rows()
    yield from alarm_rows()
    yield from level_rows()
    yield from larger_rows()
