"""Pair the members' predictions with what came true, and with all else known of each case."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.chunks import select_along
from pymc_credal.adapters.containers import as_column
from pymc_credal.adapters.ensembles.classes import check_probabilities, class_codes, class_order
from pymc_credal.adapters.ensembles.intervals import check_bounds
from pymc_credal.adapters.ensembles.members import Members
from pymc_credal.adapters.ensembles.quantiles import check_quantiles, read_outcomes
from pymc_credal.adapters.labels import axes_of, match
from pymc_credal.adapters.missing import complete_rows
from pymc_credal.adapters.predictive.read import check_observation_count
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.records import Array, Covariate


@dataclass(frozen=True)
class CaseArguments:
    """The arguments that hold a value for each case."""

    truth: xr.DataArray
    given: Any
    by: Any
    unit: Any
    nan_policy: str


@dataclass(frozen=True)
class LabelledForecasts:
    """What the backend takes, with the names that the result needs."""

    data: Forecasts | Quantiles
    members: tuple[str, ...]
    classes: tuple[str, ...]
    cases: Array  # (case,) int or str
    n_omitted: int = 0
    warnings: tuple[str, ...] = ()
    by: Covariate | None = None
    unit: Covariate | None = None

    def subset(self, rows: Array, n_omitted: int = 0) -> "LabelledForecasts":
        """The cases at some positions. Raises `TooSmallError` if they are too few."""
        check_observation_count(len(rows), n_omitted)
        data = self.data
        if isinstance(data, Forecasts):
            chances = select_along(data.probabilities, rows, axis=0)
            data = replace(data, probabilities=chances, labels=data.labels[rows])
        else:
            data = replace(data, values=data.values[rows], outcomes=data.outcomes[rows])
        return replace(
            self,
            data=replace(
                data, covariates=tuple(cov.take_covariate(c, rows) for c in data.covariates)
            ),
            cases=self.cases[rows],
            by=self.by and cov.take_covariate(self.by, rows),
            unit=self.unit and cov.take_covariate(self.unit, rows),
        )


def with_labels(
    members: Members,
    classes: Any,
    are_bounds: bool,
    known: CaseArguments,
    scopes: list[cov.Scope],
    notes: list[str],
) -> LabelledForecasts:
    """Class probabilities, or their bounds, with the classes that came true."""
    grid, labels = _paired(members, known.truth, notes)
    cases, values = grid.labels(), members.values
    gap = (
        check_bounds(values, cases)
        if are_bounds
        else check_probabilities(values, cases, members.names)
    )
    named = members.classes is not None and not members.classes.counted and values.shape[2] > 1
    columns = members.classes.labels if members.classes is not None and named else None
    order = class_order(labels, max(values.shape[2], 2), classes, columns)
    codes = class_codes(labels, order)
    if values.shape[2] == 1:  # One class's upper bound gives the other's lower bound.
        values = np.concatenate([1 - (values[:, ::-1] if are_bounds else values), values], axis=2)
    if np.fmin.reduce(values, axis=None) < 0:  # 1 - p can round to just below zero
        values = np.maximum(values, 0)
    numbers = pd.to_numeric(pd.Series(order), errors="coerce").to_numpy(np.float64)[codes]
    forms = np.column_stack([codes, np.where(np.isnan(numbers), codes, numbers)])
    data = Forecasts(values, codes, are_bounds=are_bounds)
    whole = LabelledForecasts(data, members.names, tuple(map(str, order)), cases)
    gaps = {"probabilities": gap, "labels": codes < 0}
    return _complete(whole, forms, gaps, known, grid, scopes, notes)


def with_outcomes(
    members: Members,
    levels: Array,
    known: CaseArguments,
    scopes: list[cov.Scope],
    notes: list[str],
) -> LabelledForecasts:
    """Quantiles, with the numbers that came true."""
    grid, column = _paired(members, known.truth, notes)
    cases, (values, outcomes) = grid.labels(), read_outcomes(members.values, column)
    gap = check_quantiles(values, levels, cases, members.names)
    whole = LabelledForecasts(Quantiles(values, levels, outcomes), members.names, (), cases)
    gaps = {"probabilities": gap, "labels": np.isnan(outcomes)}
    return _complete(whole, outcomes[:, None], gaps, known, grid, scopes, notes)


def _paired(members: Members, truth: xr.DataArray, notes: list[str]) -> tuple[cov.Grid, pd.Series]:
    """Where the cases lie, and what came true in that order."""
    found = match(axes_of(truth), [members.case], "labels", "probabilities", notes)
    column = as_column(truth.isel(found.orders).to_numpy(), truth)
    return cov.Grid(found.remember([members.case])), column


def _complete(
    whole: LabelledForecasts,
    outcomes: Array,
    gaps: dict[str, Array],
    known: CaseArguments,
    grid: cov.Grid,
    scopes: list[cov.Scope],
    notes: list[str],
) -> LabelledForecasts:
    """Add the covariates, and keep the cases where nothing is missing."""
    found = {
        argument: cov.read_covariates(value, argument, grid, scopes, notes)
        for argument, value in (("given", known.given), ("by", known.by), ("unit", known.unit))
    }
    for argument, covariates in found.items():
        gaps = gaps | {f'{argument}="{one.name}"': cov.missing(one) for one in covariates}
    rows, n_omitted = complete_rows(gaps, whole.cases, np.ones(len(grid), bool), known.nan_policy)
    complete = replace(
        whole,
        data=replace(whole.data, covariates=tuple(found["given"])),
        n_omitted=n_omitted,
        warnings=tuple(dict.fromkeys(notes)),
        by=next(iter(found["by"]), None),
        unit=next(iter(found["unit"]), None),
    ).subset(rows, n_omitted)
    for argument, covariates in found.items():
        cov.refuse_outcomes(
            [cov.take_covariate(c, rows) for c in covariates], argument, outcomes[rows]
        )
    return complete
