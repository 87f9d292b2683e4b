"""Pair the members' predictions with what came true, and with all else known of each case."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.bambi_models import OBS_DIM
from pymc_credal.adapters.chunks import select_along
from pymc_credal.adapters.containers import as_column
from pymc_credal.adapters.forecasts.classes import check_probabilities, class_codes, class_order
from pymc_credal.adapters.forecasts.intervals import check_bounds
from pymc_credal.adapters.forecasts.members import Members
from pymc_credal.adapters.forecasts.quantiles import check_quantiles, read_outcomes
from pymc_credal.adapters.labels import axes_of, match
from pymc_credal.adapters.missing import complete_rows
from pymc_credal.adapters.models.read import check_observation_count
from pymc_credal.backend.forecasts.records import Forecasts, Quantiles
from pymc_credal.backend.forecasts.rounding import rounding_error
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError, listing


@dataclass(frozen=True)
class ForecastArguments:
    """How to read an ensemble; the fields are the arguments of `calibration_test`."""

    given: Any = None
    by: Any = None
    unit: Any = None
    levels: Any = None
    var_names: Any = None
    group: str | None = None
    classes: Any = None
    kind: str | None = None
    member_dims: Any = None
    nan_policy: str = "raise"
    seed: int = 0  # for drawing from means and standard deviations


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
    notes: tuple[str, ...] = ()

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


#: All cases, the (case, form) outcomes that no covariate may repeat, and the missing cases.
_Joined = tuple[LabelledForecasts, Array, dict[str, Array]]


def pair_cases(
    members: Members,
    truth: xr.DataArray,
    arguments: ForecastArguments,
    scopes: list[cov.Scope],
    warnings: list[str],
) -> LabelledForecasts:
    """Add what came true and the covariates, and keep the cases where nothing is missing."""
    paired = match(axes_of(truth), [members.case], "labels", "probabilities", warnings)
    labels = as_column(truth.isel(paired.orders).to_numpy(), truth)
    grid = cov.Grid(paired.remember([members.case]))
    join = _with_outcomes if arguments.kind == "quantile" else _with_classes
    whole, outcomes, gaps = join(members, labels, grid.labels(), arguments)
    found = cov.read_arguments(arguments, grid, scopes, warnings)
    gaps |= cov.gaps_of(found)
    rows, n_omitted = complete_rows(
        gaps, whole.cases, np.ones(len(grid), bool), arguments.nan_policy
    )
    complete = replace(
        whole,
        data=replace(whole.data, covariates=tuple(found["given"])),
        n_omitted=n_omitted,
        warnings=tuple(dict.fromkeys(warnings)),
        by=next(iter(found["by"]), None),
        unit=next(iter(found["unit"]), None),
    ).subset(rows, n_omitted)
    cov.take_checked(found, rows, outcomes[rows])
    return complete


def _with_classes(
    members: Members, labels: pd.Series, cases: Array, arguments: ForecastArguments
) -> _Joined:
    """Class probabilities, or their bounds, with the classes that came true."""
    values, are_bounds = members.values, arguments.kind == "interval"
    if are_bounds:
        gap = check_bounds(values, cases)
    else:
        gap = check_probabilities(values, cases, members.names)
    if values.shape[2] == 1 and members.case.name == OBS_DIM and arguments.classes is None:
        _refuse_bambis_labels(labels)
    axis = members.classes
    columns = axis.labels if axis is not None and not axis.counted and len(axis) > 1 else None
    order = class_order(labels, values.shape[2], arguments.classes, columns)
    codes = class_codes(labels, order)
    if values.shape[2] == 1:  # One class's upper bound gives the other's lower bound.
        values = np.concatenate([1 - (values[:, ::-1] if are_bounds else values), values], axis=2)
    if np.fmin.reduce(values, axis=None) < 0:  # 1 - p can round to just below zero
        values = np.maximum(values, 0)
    numbers = pd.to_numeric(pd.Series(order), errors="coerce").to_numpy(np.float64)[codes]
    forms = np.column_stack([codes, np.where(np.isnan(numbers), codes, numbers)])
    rounding = rounding_error(values)
    if are_bounds and rounding:
        values = np.clip(values + np.array([[-rounding], [rounding]]), 0, 1)
    data = Forecasts(values, codes, are_bounds=are_bounds, rounding=rounding)
    whole = LabelledForecasts(data, members.names, tuple(map(str, order)), cases)
    return whole, forms, {"probabilities": gap, "labels": codes < 0}


def _refuse_bambis_labels(labels: pd.Series) -> None:
    """A lone probability is that of the second class, but Bambi's is that of the first."""
    if labels.dtype.kind not in "biuf":
        raise InputError(
            f"labels has {listing(labels.dropna().unique(), 4)}, and the fit does not say which of "
            "them Bambi's probability is for; by default it is the first. Pass "
            "classes=[the other label, the one that it models], or labels == that one."
        )


def _with_outcomes(
    members: Members, labels: pd.Series, cases: Array, arguments: ForecastArguments
) -> _Joined:
    """Quantiles, with the numbers that came true."""
    values, outcomes = read_outcomes(members.values, labels)
    gap = check_quantiles(values, arguments.levels, cases, members.names)
    whole = LabelledForecasts(
        Quantiles(values, arguments.levels, outcomes), members.names, (), cases
    )
    return whole, outcomes[:, None], {"probabilities": gap, "labels": np.isnan(outcomes)}
