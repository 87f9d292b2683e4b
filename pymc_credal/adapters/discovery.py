"""Columns that nobody named: in a model's formula or graph, a fit's data, and coordinates."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import bambi_models
from pymc_credal.adapters import covariates as cov
from pymc_credal.adapters.containers import labelled
from pymc_credal.adapters.graph_columns import GraphColumn, graph_columns
from pymc_credal.adapters.labels import Dimension
from pymc_credal.adapters.pymc_models import ModelAdapter
from pymc_credal.backend.records import GIVEN, PLACE_WORDS, TIME_WORDS, is_named
from pymc_credal.errors import InputError

#: Only the fit can tell whether these were known before the outcome.
STORED = "constant_data"
#: Of two columns that say the same, the one from the earlier source keeps its name.
SOURCES = GIVEN, "formula", "model data", "coordinate", STORED, "graph"
YEARS = 1500, 2200
MIN_SPLINE = 4  # columns of a basis whose rows add up to 1; fewer are likely shares


@dataclass(frozen=True)
class Column:
    """As it was found, with a value for every observation."""

    name: str
    values: pd.Series
    source: str
    in_model: bool = False


def find_columns(
    scope: cov.Scope, model: ModelAdapter | None, outcomes: Sequence[str], with_stored: bool
) -> list[Column]:
    """Pass the model only if the observations are its own."""
    found = list(_coordinates(scope))
    if model is not None and model.bambi is not None:
        found += _of_formula(scope, model)
    elif model is not None:
        found += _of_graph(scope, model, outcomes)
    for name in scope.constants if with_stored and not (model and model.bambi) else ():
        found += _split(str(name), _look_up(scope, str(name)), STORED)
    for name, coord in scope.coords.items() if with_stored else ():
        if coord.dims != (name,):  # the user's own labels, which are no index
            found += _split(str(name), _look_up(scope, str(name)), STORED)
    return sorted(found, key=lambda one: SOURCES.index(one.source))


def _look_up(scope: cov.Scope, name: str) -> cov.Columns:
    with suppress(InputError):
        return {} if name in scope.outcomes else scope.find(name, name, [])
    return {}


def _coordinates(scope: cov.Scope) -> Iterator[Column]:
    """Never a plain index, nor what is left of one, since data are often sorted by the outcome."""
    axes = scope.grid.whole or scope.grid.axes
    named = {str(name): coord for name, coord in scope.coords.items() if coord.ndim == 1}
    known = {axis.name: axis for axis in axes}
    known |= {name: Dimension(name, pd.Index(coord.to_numpy())) for name, coord in named.items()}
    for name, axis in known.items():
        is_index = name in {one.name for one in axes}
        for values in _look_up(replace(scope, constants={}), name).values():
            if _is_ordered(axis, is_index):
                yield Column("time" if axis.automatic else name, values, "coordinate")
            elif is_index and len(axes) > 1:  # the rows or the columns of a table
                yield Column(name, values.astype("category"), "coordinate")


def _is_ordered(axis: Dimension, is_index: bool) -> bool:
    labels = axis.labels
    if labels.inferred_type in ("datetime64", "datetime", "date", "period", "timedelta64"):
        return True
    if labels.inferred_type == "string":
        return bool(labels.str.match(r"\d{4}-(\d\d|Q\d|W\d\d)").all())
    if labels.dtype.kind not in "iuf" or axis.automatic:
        return False
    if is_named(axis.name, f"{TIME_WORDS}|{PLACE_WORDS}"):
        return True
    are_years = (
        YEARS[0] < labels.min() and labels.max() < YEARS[1] and len(set(np.diff(labels))) == 1
    )
    return is_index and labels.is_monotonic_increasing and (are_years or any(labels % 1))


def _of_formula(scope: cov.Scope, model: ModelAdapter) -> Iterator[Column]:
    for name, (is_levels, in_mean) in bambi_models.formula_variables(model.bambi).items():
        for key, values in _look_up(scope, name).items():
            yield Column(
                key, values.astype("category") if is_levels else values, "formula", in_mean
            )


def _of_graph(scope: cov.Scope, model: ModelAdapter, outcomes: Sequence[str]) -> Iterator[Column]:
    grid = scope.grid
    lengths = {len(grid), *map(len, (*grid.axes, *grid.whole))} - {1}
    for rv in (rv for rv in model.graph.observed_RVs if rv.name in outcomes):
        for one in graph_columns(model.graph, rv, lengths):
            with suppress(InputError):
                yield from _placed(one, scope, model) if one.name not in outcomes else ()


def _placed(one: GraphColumn, scope: cov.Scope, model: ModelAdapter) -> Iterator[Column]:
    array: xr.DataArray = labelled(one.values.squeeze(), one.name)
    if one.is_data and model.graph.named_vars_to_dims.get(one.name):
        array = model.labelled(one.name, one.values)
    columns = {
        k: v.iloc[scope.rows] for k, v in scope.grid.place(array, one.name, one.name, []).items()
    }
    if one.levels is not None:
        levels = np.asarray(one.levels)
        columns = {
            k: pd.Series(levels[v.to_numpy()]).astype("category") for k, v in columns.items()
        }
    if len(one.labels) == len(columns) and list(columns) == [
        f"{one.name}[{i}]" for i in range(len(columns))
    ]:
        columns = dict(zip(one.labels, columns.values(), strict=True))
    source = "model data" if one.name in model.graph.named_vars and one.is_data else "graph"
    yield from _split(one.name, columns, source, one.in_mean)


def _split(name: str, columns: cov.Columns, source: str, in_model: bool = False) -> list[Column]:
    """The columns of a matrix, unless they are dummies of one factor or splines of one number."""
    if len(columns) > 1 and all(one.dtype.kind in "biuf" for one in columns.values()):
        table = np.column_stack([one.to_numpy(float) for one in columns.values()])
        if (table >= 0).all() and np.allclose(table.sum(axis=1), 1, atol=1e-4):
            if np.isin(table, (0, 1)).all():
                labels = np.array(
                    [key.removeprefix(f"{name}[").removesuffix("]") for key in columns]
                )
                return [Column(name, pd.Series(labels[table.argmax(axis=1)]), source, in_model)]
            if table.shape[1] >= MIN_SPLINE and (table == 0).any(axis=1).mean() > 0.9:
                return [
                    Column(name, pd.Series(table @ np.arange(table.shape[1])), source, in_model)
                ]
    return [Column(key, values, source, in_model) for key, values in columns.items()]
