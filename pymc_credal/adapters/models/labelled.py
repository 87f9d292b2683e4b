"""Observations and their draws, with the names that a result needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.censored import refuse_as_covariate
from pymc_credal.adapters.chunks import select_along
from pymc_credal.adapters.fitted_graph import FittedGraph
from pymc_credal.adapters.models import censoring
from pymc_credal.adapters.screening import Search
from pymc_credal.backend.estimates.records import Estimands
from pymc_credal.backend.lattice import Rounding
from pymc_credal.backend.models.censoring import find_censoring
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Caveat, Covariate, Influence, Predictive
from pymc_credal.errors import InputError, TooSmallError
from pymc_credal.limits import MAX_ROWS, MIN_POINTS, check_limit

#: Draws are for held-out data, bare, stored in a fit, or made here by the model; then they are
#: "confirmed" if the sampler's own record shows the posterior to be of these data.
Origin = Literal["held out", "bare", "stored", "model", "confirmed"]


@dataclass(frozen=True)
class LabelledPredictive:
    """What the backend takes, with the names that the result needs."""

    data: Predictive
    models: tuple[str, ...]
    outcomes: tuple[str, ...]  # one name for each outcome column
    levels: tuple[tuple[str, ...] | None, ...]  # for each outcome column, if it is categorical
    observations: Array  # (observation,) int or str
    origins: tuple[Origin, ...]  # of each model's draws
    caveats: tuple[tuple[Caveat, ...], ...]  # for each model
    n_omitted: int = 0
    warnings: tuple[str, ...] = ()
    by: Covariate | None = None
    notes: tuple[str, ...] = ()  # what was set aside, at no risk to the result
    unit: Covariate | None = None
    angles: frozenset[str] = frozenset()  # outcomes that a model declares to be circular
    #: By position, outcomes that are rounded too coarsely for their draws to be rounded alike.
    coarse: Mapping[int, Rounding] = field(default_factory=dict)
    search: Search = field(default_factory=Search)  # covariates that are not yet among the data's
    #: If these are all of one fit's own rows, and its model is at hand.
    graph: FittedGraph | None = None
    estimands: tuple[Estimands | None, ...] = ()  # for each model, if they were fitted to the data
    among: Array | None = None  # if these are only some of the observations, their positions

    @property
    def series(self) -> list[str]:
        """A name for each outcome, after the backend has spread categories over indicators."""
        names = []
        for name, levels in zip(self.outcomes, self.levels, strict=True):
            shown = levels if levels is not None and len(levels) > 2 else (levels or ())[-1:]
            names += [f"{name}={level}" for level in shown] or [name]
        return names

    def subset(self, rows: Array) -> "LabelledPredictive":
        """The observations at some positions. Raises `TooSmallError` if they are too few."""
        check_observation_count(len(rows))
        data = self.data
        return replace(
            self,
            data=replace(
                data,
                observed=data.observed[rows],
                draws=tuple(select_along(draws, rows) for draws in data.draws),
                covariates=tuple(cov.take_covariate(c, rows) for c in data.covariates),
                time_covariates=tuple(cov.take_covariate(c, rows) for c in data.time_covariates),
                influences=tuple(_take_influence(one, rows) for one in data.influences),
                censoring=None if data.censoring is None else data.censoring[rows],
            ),
            observations=self.observations[rows],
            estimands=(),  # They are of the whole fit.
            among=rows,
            by=self.by and cov.take_covariate(self.by, rows),
            unit=self.unit and cov.take_covariate(self.unit, rows),
        )

    def with_censoring(self, options: Options) -> "LabelledPredictive":
        """The same, with the censored rows that only the draws show marked too."""
        stated, found = self.data.censoring, find_censoring(self.data, options)
        if (
            stated is not None
            and (found.astype(bool) & (stated == 0)).sum() > (found != 0).sum() / 2
        ):
            raise InputError(
                "censored is false for the rows whose draws are cut off at the observed value. It "
                "must be true for censored rows, not for events. Negate it, or leave it out."
            )
        sides = found if stated is None else np.where(stated, stated, found)
        if stated is None and not sides.any():
            censoring.refuse_unmarked(self.outcomes)
        if not sides.any():
            return replace(self, data=replace(self.data, censoring=None))
        refuse_as_covariate(self.data.covariates, "given", sides)
        refuse_as_covariate([self.by] if self.by else [], "by", sides)
        return replace(self, data=replace(self.data, censoring=sides))


def _take_influence(influence: Influence, rows: Array) -> Influence:
    if influence.pareto_k is None:
        return influence
    weights = select_along(influence.weights, rows)
    return replace(influence, weights=weights, pareto_k=influence.pareto_k[rows])


def check_observation_count(count: int, n_omitted: int = 0) -> None:
    """Refuse too few or too many observations."""
    check_limit(count, MAX_ROWS, "Observations", "Check a random subset.")
    if count < MIN_POINTS:
        after = f" after omitting {n_omitted:,} with missing values" if n_omitted else ""
        raise TooSmallError(
            f"A test needs at least {MIN_POINTS} observations, and the data have {count}{after}."
        )
