"""The clean arrays that the calibration tests take."""

from dataclasses import dataclass

from pymc_credal.backend.records import Array, Covariate, Predictive, ViewKind


@dataclass(frozen=True)
class Forecasts:
    """Class probabilities, with the labels that came true."""

    probabilities: Array  # (case, member, class) float32 or float64; rows sum to 1 up to rounding
    labels: Array  # (case,) int: positions on the class axis
    covariates: tuple[Covariate, ...] = ()
    units: Array | None = None  # (case,) codes from 0; cases of one unit may depend on each other
    are_bounds: bool = False  # the two "members" are lower and upper probabilities


@dataclass(frozen=True)
class Quantiles:
    """Quantile forecasts, with the outcomes that came true."""

    values: Array  # (case, member, level) float64, rising with the level
    levels: Array  # (level,) rising, between 0 and 1
    outcomes: Array  # (case,) float64
    covariates: tuple[Covariate, ...] = ()
    units: Array | None = None


@dataclass(frozen=True)
class Draws:
    """Regression forecasts that come as each member's draws."""

    predictive: Predictive
    outcomes: tuple[str, ...]  # their names
    kinds: tuple[ViewKind, ...]  # of the model check's views
    units: Array | None = None
