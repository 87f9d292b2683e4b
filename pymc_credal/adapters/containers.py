"""The one door for users' data: any container as NumPy, Dask, pandas or xarray, and its labels."""

import os
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import vertex_names
from pymc_credal.adapters.fits import is_fit, is_group
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError
from pymc_credal.limits import MAX_VERTICES, check_limit


def standard(obj: Any, what: str) -> Any:
    """An array, Series, DataFrame, DataArray or Dataset, with NaN or None where it was masked.

    Fits and dicts pass as they are. Whatever has named columns keeps them.
    """
    if isinstance(obj, xr.DataTree) and is_group(obj):
        return obj.to_dataset()
    if isinstance(obj, pd.Series | pd.DataFrame | xr.DataArray):
        return _native(obj)
    if isinstance(obj, Mapping) or is_fit(obj):
        return obj
    if isinstance(obj, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(obj, copy=False)
    if is_dask(obj) and hasattr(obj, "chunks"):  # an array, not a frame or a bag
        return _dask_array(obj)
    if (table := _foreign_table(obj, what)) is not None:
        return table
    values = _numpy_array(obj, what)
    if values.dtype.names and values.ndim == 1:
        columns = {name: _native(_unmasked(obj[name], what)) for name in values.dtype.names}
        return pd.DataFrame(columns)
    return _native(values)


def _native(obj: Any) -> Any:
    """In this machine's byte order, which pandas needs. FITS and NetCDF 3 files have the other."""
    is_frame = isinstance(obj, pd.DataFrame)
    dtypes = obj.dtypes.items() if is_frame else [(None, obj.dtype)]
    swapped = {
        name: dtype.newbyteorder("=")
        for name, dtype in dtypes
        if isinstance(dtype, np.dtype) and not dtype.isnative
    }
    return obj.astype(swapped if is_frame else swapped[None]) if swapped else obj


def _foreign_table(obj: Any, what: str) -> pd.DataFrame | pd.Series | None:
    """A table or column of Polars, PyArrow or another library that narwhals knows."""
    if isinstance(obj, np.ndarray | list | tuple | Number):
        return None
    import narwhals as nw

    table = nw.from_native(obj, pass_through=True, allow_series=True)
    if isinstance(table, nw.LazyFrame):
        raise InputError(
            f"{what} is a lazy frame, whose rows have no fixed order. Collect it first."
        )
    if not isinstance(table, nw.DataFrame | nw.Series):
        # narwhals leaves out Arrow's arrays and record batches.
        return obj.to_pandas() if hasattr(obj, "__arrow_c_array__") else None
    if not table.implementation.is_polars():
        return table.to_pandas()
    if isinstance(table, nw.Series):
        return None if table.dtype == nw.Array else _polars_column(table)
    frame = pd.DataFrame({name: _polars_column(table[name]) for name in table.columns})
    unnamed = table.columns == [f"column_{place}" for place in range(frame.shape[1])]
    return frame.set_axis(range(frame.shape[1]), axis=1) if unnamed else frame


def _polars_column(column: Any) -> pd.Series:
    """Polars' own conversion needs PyArrow, and lists categories as it happened to meet them."""
    import narwhals as nw

    dtype: Any = None
    if column.dtype == nw.Enum:
        dtype = pd.CategoricalDtype(column.dtype.categories, ordered=True)
    elif column.dtype == nw.Categorical:
        dtype = "category"
    elif column.dtype == nw.Boolean and column.null_count():
        dtype = "boolean"
    values = column.to_numpy()
    values = values if values.ndim == 1 else list(values)
    return pd.Series(values, dtype=dtype, name=column.name or None)


def _dask_array(values: Any) -> Any:
    from dask.array.utils import meta_from_array

    values = values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
    if np.ma.isMaskedArray(meta_from_array(values)):
        return values.map_blocks(_unmasked, "", meta=np.empty((0,) * values.ndim), dtype=float)
    return values


def _numpy_array(obj: Any, what: str) -> Array:
    if hasattr(obj, "toarray"):
        raise InputError(f"{what} is a sparse matrix. Pass its .toarray().")
    plain = _unmasked(obj, what)
    try:
        values = np.asarray(plain)
    except Exception as error:  # An object's __array__ may raise anything.
        raise InputError(
            f"{what} cannot be read as an array ({error}). Pass rows of one length, as a NumPy "
            "array or a data frame."
        ) from error
    if values.dtype.kind == "U" and not isinstance(obj, np.ndarray):
        return np.asarray(plain, dtype=object)  # NumPy would turn a NaN into the text "nan".
    return values


def _unmasked(obj: Any, what: str) -> Any:
    """Masks, which NumPy drops without a word, as missing values, at any depth of a list."""
    if isinstance(obj, list | tuple):
        if all(issubclass(kind, Number | str) for kind in set(map(type, obj))):
            return obj
        if any(_has_labels(item) for item in obj):
            raise InputError(
                f"{what} is a list of labelled objects. Combine them in one DataFrame, so that "
                "they are matched by name."
            )
        return [_unmasked(item, what) for item in obj]
    if not np.ma.isMaskedArray(obj) or obj.dtype.names or not np.ma.is_masked(obj):
        return obj
    if obj.dtype.kind in "mM":
        return obj.filled(obj.dtype.type("NaT"))
    numeric = obj.dtype.kind in "biuf"
    return np.where(obj.mask, np.nan, obj.data if numeric else obj.data.astype(object))


def _has_labels(item: Any) -> bool:
    if isinstance(item, xr.DataArray):
        return item.ndim > 0
    return isinstance(item, pd.Series | Mapping) or hasattr(item, "columns")


def labelled(obj: Any, what: str) -> xr.DataArray:
    """Any array, column or table as a DataArray. Unnamed dimensions get names in "<>"."""
    values = standard(obj, what)
    if isinstance(values, xr.DataArray):
        return values
    if isinstance(values, pd.Series | pd.DataFrame):
        dims = [
            index.name if isinstance(index.name, str) else default
            for index, default in zip(values.axes, ("<index>", "<columns>"), strict=False)
        ]
        coords = {
            dim: index.to_flat_index().rename(dim)
            for dim, index in zip(dims, values.axes, strict=True)
        }
        if values.ndim == 1 and values is not obj:  # Only pandas' own Series labels its rows.
            coords = {}
        attrs = {"pandas": True, "dtype": values.dtype if values.ndim == 1 else None}
        return xr.DataArray(values.to_numpy(), coords, dims, attrs=attrs)
    if not getattr(values, "ndim", 0):
        raise InputError(f"{what} is a single value or object. Pass an array, Series or DataArray.")
    return xr.DataArray(values, dims=[f"<axis {axis}>" for axis in range(values.ndim)])


def categorical_dtype(array: xr.DataArray) -> pd.CategoricalDtype | None:
    """The categories and whether they are ordered, if the values came as categories."""
    dtypes = array.attrs.get("dtype"), array.dtype
    return next((dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)), None)


def as_column(values: Array, source: xr.DataArray) -> pd.Series:
    """Values taken from `source`, in the narrowest type; whatever is missing or infinite is NaN."""
    column = pd.Series(_native(values), dtype=categorical_dtype(source))
    if column.dtype == object:
        column = column.where(column.notna(), np.nan).infer_objects()
    return column.where(np.isfinite(column)) if column.dtype.kind == "f" else column


def named_parts(obj: Any, what: str) -> dict[str, Any] | None:
    """The entries of a dict, Dataset or table; None for what has no named parts."""
    obj = obj.to_dataset() if isinstance(obj, xr.DataTree) else standard(obj, what)
    if not isinstance(obj, Mapping | pd.DataFrame):
        return None
    return dict(zip(vertex_names(list(obj), what), (part for _, part in obj.items()), strict=True))


def holds_variables(obj: object) -> bool:
    """Whether `obj` is a fit, or one group of a fit."""
    return is_fit(obj) or is_group(obj)


def is_named_collection(obj: object) -> bool:
    """Whether `obj` maps names to items. Datasets and fits are mappings too, but not such."""
    return isinstance(obj, Mapping) and not holds_variables(obj)


def is_collection(obj: Any, item_ndim: int = 1) -> bool:
    """Whether `obj` is a dict or list of items, rather than the rows of one array.

    An array needs at least `item_ndim` dimensions to be an item.
    """
    if not isinstance(obj, list | tuple):
        return is_named_collection(obj)
    return not obj or _depth(obj[0]) >= item_ndim


def _depth(item: Any) -> float:
    if isinstance(item, list | tuple):
        return 1 + (_depth(item[0]) if item else 0)
    if isinstance(item, Number):
        return 0
    return len(item.shape) if hasattr(item, "shape") else np.inf


def named_fits(fits: Any, argument: str, item_ndim: int = 1) -> dict[str, Any]:
    """Name one fit, or a dict or list of them. Anything else counts as one unchecked item.

    A path is named by its stem; other items are "model", or "model_0", "model_1", ... in a list.
    """
    if not is_collection(fits, item_ndim):
        return {_stem(fits) or "model": fits}
    if not fits:
        raise InputError(f"{argument} is empty. Pass at least one fit.")
    check_limit(len(fits), MAX_VERTICES, f"Entries of {argument}", "Pass fewer.")
    if isinstance(fits, Mapping):
        return dict(zip(vertex_names(fits, argument), fits.values(), strict=True))
    names = [_stem(fit) or f"model_{index}" for index, fit in enumerate(fits)]
    if len(set(names)) < len(names):
        names = [f"{_stem(fit) or 'model'}_{index}" for index, fit in enumerate(fits)]
    return dict(zip(names, fits, strict=True))


def _stem(fit: object) -> str:
    return Path(fit).stem if isinstance(fit, str | os.PathLike) else ""


def is_nested_list(obj: object) -> bool:
    return isinstance(obj, list | tuple) and any(isinstance(row, list | tuple) for row in obj)
