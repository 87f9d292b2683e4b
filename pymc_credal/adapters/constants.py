"""The data that a fit and its model know by name, for `given=`, `by=` and their kin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import bambi_models
from pymc_credal.adapters.labels import Dimension, sizes
from pymc_credal.adapters.pymc_models import Groups, ModelAdapter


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


def _data_of(graph: Any) -> dict[str, xr.DataArray]:
    from pymc.backends.arviz import find_constants

    arrays = {}
    for name, values in find_constants(graph).items():
        axes = axes_in(graph, name, np.shape(values))
        labels = {axis.name: axis.labels.to_numpy() for axis in axes if axis.indexed}
        arrays[name] = xr.DataArray(values, labels, list(sizes(axes)))
    return arrays


def axes_in(graph: Any, name: str, shape: tuple[int, ...]) -> list[Dimension]:
    """The leading axes of a variable, with the model's names and labels where it has them."""
    dims = [*graph.named_vars_to_dims.get(name, ()), *[None] * len(shape)]
    axes = []
    for place, (dim, length) in enumerate(zip(dims, shape, strict=False)):
        labels = graph.coords.get(dim)
        is_labelled = labels is not None and len(labels) == length
        index = pd.Index(labels).to_flat_index() if is_labelled else pd.RangeIndex(length)
        axes.append(Dimension(dim or f"{name}_dim_{place}", index, is_labelled))
    return axes
