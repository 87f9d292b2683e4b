"""The clean arrays that the calibration tests take."""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array, Covariate, Predictive, ViewKind


@dataclass(frozen=True)
class Forecasts:
    """Class probabilities, with the labels that came true."""

    probabilities: Array  # (case, member, class) float32 or float64; rows sum to 1 up to rounding
    labels: Array  # (case,) int: positions on the class axis
    covariates: tuple[Covariate, ...] = ()
    units: Array | None = None  # (case,) codes from 0; cases of one unit may depend on each other
    are_bounds: bool = False  # the two "members" are lower and upper probabilities
    rounding: float = 0.0  # by how much each probability may differ from the one that was meant


@dataclass(frozen=True)
class Quantiles:
    """Quantile forecasts, with the outcomes that came true."""

    values: Array  # (case, member, level) float64, rising with the level
    levels: Array  # (level,) rising, between 0 and 1
    outcomes: Array  # (case,) float64
    covariates: tuple[Covariate, ...] = ()
    units: Array | None = None
    are_draws: bool = False  # a few sorted draws, among which each outcome should rank evenly

    def fitted(self, quantiles: Array) -> Array:
        """(case,): where (case, level) quantiles lie.

        A few draws lie high partly by chance, and the outcome then ranks low. So it is averaged in.
        """
        values = np.c_[quantiles, self.outcomes] if self.are_draws else quantiles
        return np.asarray(values.mean(axis=1))


@dataclass(frozen=True)
class Draws:
    """Regression forecasts that come as each member's draws."""

    predictive: Predictive
    outcomes: tuple[str, ...]  # their names
    kinds: tuple[ViewKind, ...]  # of the model check's views
    units: Array | None = None
