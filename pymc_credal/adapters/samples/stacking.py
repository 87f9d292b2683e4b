"""Datasets and DataArrays as (row, column) tables, with MCMC draws put in step order."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.chunks import chunk_rows, is_on_disk
from pymc_credal.adapters.precision import check_digits
from pymc_credal.adapters.samples.labelled import (
    NUMERIC_KINDS,
    LabelledSample,
    RowLabels,
    check_shape,
    not_numeric,
    read_only,
)
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.records import Array, Steps
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import check_memory


def as_dataset(data: xr.DataArray | xr.Dataset | xr.DataTree) -> xr.Dataset:
    """A Dataset whose variables and dimensions are named by text."""
    if isinstance(data, xr.DataArray):
        name = "x" if data.name is None else str(data.name)
        if name in data.coords or name in data.dims:
            name += "_value"
        return as_dataset(data.to_dataset(name=name).assign_attrs(data.attrs))
    data = data.to_dataset() if isinstance(data, xr.DataTree) else data
    odd = {name: str(name) for name in (*data.variables, *data.dims) if not isinstance(name, str)}
    return data.rename(odd) if odd else data


def read_xarray(
    data: xr.DataArray | xr.Dataset, where: str, labels: Collection[str] = ()
) -> LabelledSample:
    """Read MCMC draws if `data` has a draw dimension, else plain rows along its first."""
    dataset = as_dataset(data)
    if "draw" in dataset.dims or ("draw" in dataset.coords and dataset["draw"].ndim):
        sample = stack_draws(dataset, where, infer_sample_dims(dataset, None, where))
    else:
        sample = _stack_rows(dataset, where, labels)
    if isinstance(data, xr.DataArray) and data.name is None:
        (dims,) = sample.sizes.values()
        if len(dims) <= 1 and not any(dim in dataset.coords for dim in dims):
            return replace(sample, names=None, variables=None)
    return sample


def _stack_rows(dataset: xr.Dataset, where: str, labels: Collection[str]) -> LabelledSample:
    shaped = [variable.dims for variable in dataset.data_vars.values() if variable.ndim]
    if not shaped:
        raise InputError(f"{where} has no variable with a dimension. Pass one with a row a point.")
    shared = [dim for dim in shaped[0] if all(dim in dims for dims in shaped)]
    row_dim = str((shared or shaped[0])[0])
    row_labels = {
        str(name): RowLabels(variable)
        for name, variable in dataset.variables.items()
        if variable.dims == (row_dim,)
    }
    compared = dataset.drop_vars([name for name in dataset.data_vars if name in labels])
    return replace(_stack(compared, where, (row_dim,)), row_labels=row_labels, row_dim=row_dim)


def stack_draws(
    dataset: xr.Dataset, where: str, sample_dims: Sequence[str], obs_dims: Sequence[str] = ()
) -> LabelledSample:
    """One row for each draw and observation. A step holds all rows of one (chain, draw)."""
    step_dims = _step_dims(dataset, sample_dims)
    row_dims = (*step_dims, *(dim for dim in sample_dims if dim not in step_dims), *obs_dims)
    dataset, chain, draw = _in_step_order(dataset, step_dims)
    sample = _stack(dataset, where, row_dims)
    shape = [dataset.sizes[dim] for dim in row_dims]
    # Resampled draws repeat a step; their copies must stay together.
    first = np.ones(len(draw), dtype=bool)
    first[1:] = (chain[1:] != chain[:-1]) | (draw[1:] != draw[:-1])
    copies = np.diff(np.flatnonzero(first), append=len(draw))
    steps = Steps(chain[first], draw[first], copies * math.prod(shape[len(step_dims) :]))
    row_labels = {
        name: RowLabels(labels, repeat=math.prod(shape[axis + 1 :]))
        for axis, dim in enumerate(row_dims)
        for name, labels in _labels_along(dataset, dim).items()
    }
    return replace(sample, steps=steps, row_labels=row_labels)


def _step_dims(dataset: xr.Dataset, sample_dims: Sequence[str]) -> tuple[str, ...]:
    """(chain, draw), or one dimension that runs along a chain or stacks both."""
    others = [dim for dim in sample_dims if dim != "chain"]
    along = ["draw"] if "draw" in dataset.dims else []
    if "draw" in dataset.coords:
        along = [str(dim) for dim in dataset["draw"].dims]
    draw = [dim for dim in along if dim in others]
    if "chain" in sample_dims:
        return ("chain", *(draw or others)[:1])
    return tuple(draw[:1] or others[:2])


def _in_step_order(dataset: xr.Dataset, dims: tuple[str, ...]) -> tuple[xr.Dataset, Array, Array]:
    """The dataset sorted by chain, then draw, and the chain and draw label of each draw."""
    last = dims[-1]
    coords = _labels_along(dataset, last)
    draw = coords.get("draw", coords[last])
    if len(dims) == 1 and "chain" in coords and "draw" in coords:
        chain_codes, chains = pd.factorize(coords["chain"], sort=True, use_na_sentinel=False)
        draws = np.asarray(draw) if draw.dtype.kind in "iu" else pd.factorize(draw, sort=True)[0]
        order = np.lexsort((draws, chain_codes))
        chain = np.array([str(label) for label in chains], dtype=str)[chain_codes[order]]
        return _take(dataset, last, order), chain, draws[order].astype(np.int64)
    # Labels that repeat come from concatenated runs, where only positions tell draws apart.
    numbered = draw.dtype.kind in "iu" and draw.is_unique
    draws = np.asarray(draw, dtype=np.int64) if numbered else np.arange(len(draw))
    dataset = _take(dataset, last, np.argsort(draws))
    if len(dims) == 2:
        chains = _labels_along(dataset, dims[0])[dims[0]]
        if not chains.is_unique:
            chains = pd.RangeIndex(len(chains))
        elif chains.dtype != object:
            dataset, chains = _take(dataset, dims[0], chains.argsort()), chains.sort_values()
    else:
        lone = "chain" in dataset.coords and dataset["chain"].size == 1
        chains = [dataset["chain"].item() if lone else 0]
    chain = np.repeat(np.array([str(label) for label in chains], dtype=str), len(draws))
    return dataset, chain, np.tile(np.sort(draws), len(chains))


def _take(dataset: xr.Dataset, dim: str, order: Array) -> xr.Dataset:
    return dataset if (np.diff(order) > 0).all() else dataset.isel({dim: order})


def _labels_along(dataset: xr.Dataset, dim: str) -> dict[str, pd.Index]:
    """Every coordinate along `dim`; its own is positions if it has none."""
    coords = dataset.coords.variables
    found = {
        str(name): pd.Index(coord.values, tupleize_cols=False)
        for name, coord in coords.items()
        if coord.dims == (dim,)
    }
    return {dim: pd.RangeIndex(dataset.sizes[dim])} | found


def _stack(dataset: xr.Dataset, where: str, row_dims: tuple[str, ...]) -> LabelledSample:
    """Lay all variables side by side, with a column for each scalar."""
    sizes = {}
    for name, array in dataset.data_vars.items():
        if lacking := [dim for dim in row_dims if dim not in array.dims]:
            raise InputError(
                f'Variable "{name}" of {where} lacks the dimension {listing(lacking)}, along '
                "which the rows lie. Drop it, or choose variables that share their rows."
            )
        if not isinstance(array.dtype, np.dtype) or array.dtype.kind not in NUMERIC_KINDS:
            raise not_numeric(where, str(name), array.dtype, '.to_pandas() and .astype("category")')
        sizes[str(name)] = {str(d): n for d, n in array.sizes.items() if d not in row_dims}
    n_rows = math.prod(dataset.sizes[dim] for dim in row_dims)
    widths = {name: math.prod(shape.values()) for name, shape in sizes.items()}
    check_shape(n_rows, sum(widths.values()), where)
    arrays = [chunk_rows(dataset.variables[name], row_dims) for name in sizes]
    eager = [array for array in arrays if array.chunks is None]
    copied = sum(array.nbytes * ((len(arrays) > 1) + is_on_disk(array)) for array in eager)
    check_memory(copied, f"Reading {where}", "Choose fewer variables, or chunk them with Dask.")
    tables = [
        array.transpose(*row_dims, ...).data.reshape(n_rows, width)
        for array, width in zip(arrays, widths.values(), strict=True)
    ]
    for name, table in zip(sizes, tables, strict=True):
        check_digits(table, f'Variable "{name}" of {where}')
    values = tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1)
    return LabelledSample(read_only(values), sizes=sizes, **_label_columns(dataset, sizes))


def chunk_large(dataset: xr.Dataset, row_dims: Sequence[str]) -> xr.Dataset:
    """The dataset, with Dask arrays for the large variables that are still on disk."""
    variables = {name: dataset.variables[name] for name in dataset.data_vars}
    return dataset.assign({name: chunk_rows(var, row_dims) for name, var in variables.items()})


def _label_columns(dataset: xr.Dataset, sizes: Mapping[str, Mapping[str, int]]) -> dict[str, Any]:
    variables = [name for name, shape in sizes.items() for _ in range(math.prod(shape.values()))]
    names: list[str] = []
    column_labels: dict[str, Array] = {}
    for name, shape in sizes.items():
        along = {dim: _labels_along(dataset, dim) for dim in shape}
        columns = slice(len(names), len(names) + math.prod(shape.values()))
        ticks = itertools.product(*(along[dim][dim] for dim in shape))
        names += [column_name(name, tick) for tick in ticks]
        for dim, places in zip(shape, np.indices(tuple(shape.values())), strict=True):
            for label, values in along[dim].items():
                if label not in column_labels:
                    column_labels[label] = np.full(len(variables), None, dtype=object)
                column_labels[label][columns] = values.to_numpy(object)[places.ravel()]
    return {"names": tuple(names), "variables": tuple(variables), "column_labels": column_labels}


def column_name(variable: str, ticks: Sequence[object]) -> str:
    """The name of one scalar of a variable, as ArviZ writes it: "theta[a, 2]"."""
    return f"{variable}[{', '.join(map(str, ticks))}]" if ticks else variable
