"""The tests of ``by=`` stacked along one dimension, and one group taken out again."""

import itertools
import json
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array, Variables
from pymc_credal.results.schema import COORDINATES, remark_attrs, remarks_of

#: Dimensions whose order has a meaning. Stacked groups share labels, so each stores its order.
RANKED = ("finding", "picture")
#: Stacking pads each group to all groups' labels. These variables are NaN on the padding.
MARKERS = {
    "view": "view_p_value",
    "column": "cdf_at",
    "source": "n_points",
    "vertex": "weights",
    "tested_vertex": "vertex_p_value",
    "replicate": "null_distribution",
    "estimate": "estimate_mean",
}


def stack(parts: dict[int, Variables], dim: str, labels: Array) -> Variables:
    """Stack along `dim`, uniting labels. Observations are listed one group after another."""
    datasets = [xr.Dataset(variables) for variables in parts.values()]
    for one, name in itertools.product(datasets, RANKED):
        if name in one.dims:
            one[f"{name}_order"] = name, np.arange(one.sizes[name], dtype=float)
    first = datasets[0]
    labelled = [name for name in first.indexes if name != "observation"]
    united = xr.Dataset()
    for name in labelled:
        own = [name, *(c for c in COORDINATES if c in first and first[c].dims == (name,))]
        united.update(xr.concat([one[own] for one in datasets], name).drop_duplicates(name))
    # Dimensions with no labels, such as the replicates', are padded at their end.
    counted = {
        name: np.arange(max(one.sizes[name] for one in datasets))
        for name in first.dims
        if name not in first.indexes
    }
    blanks = {name: v.dtype.type() for name, v in first.items() if v.dtype.kind not in "iuf"}
    padded = [
        one.drop_vars(list(united.data_vars))
        .assign_coords({name: np.arange(one.sizes[name]) for name in counted})
        .reindex({**united.indexes, **counted}, fill_value=blanks)
        for one in datasets
    ]
    listed = [name for name, variable in first.items() if "observation" in variable.dims]
    rows = xr.concat([one[listed] for one in padded], "observation")
    tests = xr.concat([one.drop_dims("observation") for one in padded], dim)
    tests = tests.assign_coords({dim: list(parts)}).reindex(
        {dim: np.arange(len(labels))}, fill_value=blanks
    )
    stacked: dict[str, Any] = {
        str(name): (v.dims, v.values.astype(float) if v.dtype.kind in "iu" else v.values)
        for name, v in tests.data_vars.items()
    }
    for key, variable in {**rows.variables, **united.variables}.items():
        if key not in counted:
            stacked[str(key)] = variable.dims, variable.values
    owners = np.repeat(labels[list(parts)], [one.sizes["observation"] for one in datasets])
    return stacked | {dim: ((dim,), labels), "observation_group": (("observation",), owners)}


def unstack(dataset: xr.Dataset, place: int) -> xr.Dataset:
    """One group's test, with only its own observations, labels and remarks."""
    dim = dataset.attrs["by"]
    label = dataset[dim].values.tolist()[place]
    own = dataset["observation_group"].values == label
    part = in_own_order(dataset.isel({dim: place, "observation": np.flatnonzero(own)}))
    for name, marker in MARKERS.items():
        if name in part.dims:
            part = part.dropna(name, how="all", subset=[marker])
    sizes = zip(part["source"].values.tolist(), map(int, part["n_points"].values), strict=True)
    return part.assign_attrs(sizes=json.dumps(dict(sizes)), **remark_attrs(remarks_of(part, label)))


def in_own_order(group: xr.Dataset) -> xr.Dataset:
    """One group's part of a stacked result, with only its own findings and pictures."""
    for dim in (dim for dim in RANKED if f"{dim}_order" in group):
        order = group[f"{dim}_order"].values
        kept = np.argsort(order)[: np.isfinite(order).sum()]
        group = group.isel({dim: kept}).drop_vars(f"{dim}_order")
    return group
