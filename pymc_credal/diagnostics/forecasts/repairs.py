"""The repair that gains most, in words that say how to make it."""

from pymc_credal.backend.forecasts.repairs import LOG_OFFSET, BestRepair
from pymc_credal.wording import rounded, told_apart

MIN_GAIN = 1.0  # in elpd
LOGISTIC = f"LogisticRegression on log(p + {LOG_OFFSET:g})"
OF_CLASSES = {
    "temperature": 'CalibratedClassifierCV(method="temperature")',
    "sigmoid": 'CalibratedClassifierCV(method="sigmoid")',
    "isotonic": 'CalibratedClassifierCV(method="isotonic")',
    "logistic": LOGISTIC,
}
NO_GAIN = "No recalibration gains by cross-validation: retrain, or hold out more cases."


def class_repair_text(repair: BestRepair, covariate: str) -> str:
    if repair.gain < MIN_GAIN:
        return NO_GAIN
    if repair.name == "smoothing":
        what = f"Mixing in a share {rounded(repair.sizes[0])} of equal chances"
    else:
        what = OF_CLASSES.get(repair.name, f"{LOGISTIC} and {covariate}")
    before, after = told_apart(repair.before, repair.after)
    return (
        f"{what} would gain about {rounded(repair.gain)} in elpd, by cross-validation: the log "
        f"loss falls from {before} to {after}."
    )


def quantile_repair_text(repair: BestRepair) -> str:
    if repair.gain <= 0:
        return NO_GAIN
    what = "Adding to each quantile that same quantile of its errors, as in conformal prediction,"
    if repair.name == "shift":
        what = f"Adding {rounded(repair.sizes[0])} to all quantiles"
    elif repair.name == "rescale":
        shift, stretch = rounded(repair.sizes[0]), f"{repair.sizes[1]:.3g}"
        what = (
            f"Stretching the quantiles {stretch} times about the central one, and adding {shift},"
        )
    before, after = told_apart(repair.before, repair.after)
    return f"{what} would lower the pinball loss from {before} to {after}, by cross-validation."
