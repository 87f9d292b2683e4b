"""The data that a fit and its model know by name, for `given=`, `by=` and their kin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import bambi_models
from pymc_credal.adapters.covariates import Grid
from pymc_credal.adapters.fits import Groups
from pymc_credal.adapters.labels import Dimension, axes_in, sizes
from pymc_credal.adapters.pymc_models import ModelAdapter


@dataclass(frozen=True)
class Constants:
    group: str  # of the fit, where they are stored
    arrays: dict[Any, xr.DataArray]
    outcomes: frozenset[str]  # names that are known, but must not be used as covariates


def constants_of(groups: Groups, draws_group: str, model: ModelAdapter | None = None) -> Constants:
    """Those of the rows that a group's draws are for. Pass the model only if they are its own."""
    group = "predictions_constant_data" if draws_group == "predictions" else "constant_data"
    stored = groups.get(group, xr.Dataset()).data_vars
    outcomes = {str(name) for name in groups.get("observed_data", ()) if name not in stored}
    if model is None:
        return Constants(group, dict(stored), frozenset(outcomes))
    outcomes |= {rv.name.removesuffix("_observed") for rv in model.graph.observed_RVs}
    arrays = _data_of(model.graph)
    if model.bambi is not None:
        columns, response = bambi_models.data_columns(model.bambi)
        arrays, outcomes = columns | arrays, outcomes | {response}
    return Constants(group, {**arrays, **stored}, frozenset(outcomes))


def table_grid(model: ModelAdapter, axes: tuple[Dimension, ...]) -> Grid:
    """The observations of an unfolded table, whose covariates have a value for each of its rows."""
    table = Dimension(bambi_models.OBS_DIM, pd.Index(model.graph.coords[bambi_models.OBS_DIM]))
    return Grid(axes, (table,), model.table_rows, only_whole=True)


def _data_of(graph: Any) -> dict[str, xr.DataArray]:
    from pymc.backends.arviz import find_constants

    arrays = {}
    for name, values in find_constants(graph).items():
        axes = axes_in(graph, name, np.shape(values))
        labels = {axis.name: axis.labels.to_numpy() for axis in axes if axis.indexed}
        arrays[name] = xr.DataArray(values, labels, list(sizes(axes)))
    return arrays
