"""Which features have mean zero, given what the fit offers, and how widely their sums may vary.

"held out": the draws have not seen the data, so every feature has.
"left out": every feature of the leave-one-out predictive has, the fitted value included.
"undone": with few parameters the fit can be undone to first order, and then every feature has.
"limited": only the plain PIT value and fixed functions of the outcome have.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pymc_credal.backend.records import Array, Influence, Predictive

Rule = Literal["held out", "left out", "undone", "limited"]
HIGH_K = 0.7  # Pareto k above which PSIS is biased (Vehtari et al. 2024)


@dataclass(frozen=True)
class Assessment:
    """What one model's draws show about themselves."""

    dependent: bool  # observations depend on each other, given the parameters
    leverage: float = 0.0  # effective parameters per observation, from leave-one-out weights
    inflation: Array | None = None  # (observation,): of the variance, under leave-one-out
    #: By neighbours in time, how unlike the fit makes their residuals, in standard errors.
    pulls: Mapping[str, float] = field(default_factory=dict)
    hides_parameters: bool = False  # the draws rest on more of them than the posterior holds


@dataclass(frozen=True)
class Regime:
    rule: Rule
    whole: bool  # a replicate is one whole draw, not a separate draw for each observation
    censored: bool
    leverage: float = 0.0  # for "undone", an upper bound
    inflation: Array | None = None
    pulls: Mapping[str, float] = field(default_factory=dict)

    @property
    def stretch(self) -> float:
        """Fitted residuals have variance 1 - h, where the predictive has 1 + h."""
        return ((1 + self.leverage) / (1 - self.leverage)) ** 0.5 if self.rule == "undone" else 1.0

    @property
    def pull(self) -> float:
        """The share of its residual that takes a fitted value to its other version.

        Under the true prior, residuals are unrelated to the left-out fitted values; under a vague
        one, to the in-sample ones. A fit lies somewhere between.
        """
        return -self.leverage / (1 - self.leverage) if self.rule == "undone" else self.leverage


def psis_works(influence: Influence) -> bool:
    """A few biased observations are harmless while they move a sum by less than its noise."""
    if influence.pareto_k is None:
        return False
    return bool(np.sum(influence.pareto_k > HIGH_K) <= np.sqrt(len(influence.pareto_k)) / 4)


def choose_regime(
    data: Predictive, members: Sequence[int], assessments: Sequence[Assessment], weights: Array
) -> Regime:
    """The strongest rule that holds for all members of a mixture."""
    whole = any(one.dependent for one in assessments)
    influences = [data.influences[member] for member in members]
    censored, n_rows = data.censoring is not None, len(data.observed)
    n_parameters = max(one.n_parameters for one in influences)
    if not n_parameters:
        return Regime("held out", whole, censored)
    names = set.intersection(*(set(one.pulls) for one in assessments))
    pulls = {name: max(one.pulls[name] for one in assessments) for name in names}
    if not whole and all(map(psis_works, influences)):
        leverage = float(weights @ [one.leverage for one in assessments])
        inflation = weights @ np.array([one.inflation for one in assessments])
        return Regime("left out", False, censored, leverage, inflation, pulls)
    # What the first order leaves is of order h², which then vanishes beside the noise.
    if n_parameters <= np.sqrt(n_rows) and not any(one.hides_parameters for one in assessments):
        return Regime("undone", whole, censored, n_parameters / n_rows, None, pulls)
    # So many parameters could hide any dependence, and whole draws are right either way.
    return Regime("limited", True, censored)
