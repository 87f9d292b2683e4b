"""Arrays, lists, frames and xarray objects as labelled samples."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import repeated
from pymc_credal.adapters.fits import is_fit, is_group
from pymc_credal.adapters.labels import check_digits
from pymc_credal.adapters.samples.labelled import (
    NUMERIC_KINDS,
    FrameLabels,
    LabelledSample,
    check_shape,
    not_numeric,
    read_only,
)
from pymc_credal.adapters.samples.stacking import read_xarray
from pymc_credal.backend.parallel import is_dask
from pymc_credal.backend.records import Chunked
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_POINTS, check_memory


def read_sample(obj: Any, where: str, *, labels: Collection[str] = ()) -> LabelledSample:
    """Read one sample. `where` names it in errors; columns in `labels` are not compared."""
    if type(obj) is np.ndarray:
        return _read_array(obj, where, labels)
    if isinstance(obj, pd.DataFrame):
        return read_frame(obj, where, labels=labels)
    if isinstance(obj, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        series = pd.Series(obj, copy=False)
        name = "x" if series.name is None else series.name
        return read_frame(series.to_frame(name), where, labels=labels)
    if is_group(obj) or isinstance(obj, xr.DataArray):
        return read_xarray(obj, where, labels)
    if is_fit(obj):
        raise InputError(
            f"{where} is a fit or a path, not a sample. Choose its draws with "
            'CredalSet.from_draws(fit, var_names=..., group="posterior").'
        )
    if hasattr(obj, "columns") or hasattr(obj, "column_names") or isinstance(obj, Mapping):
        # NumPy would lose the names, and the columns would be matched by position.
        raise InputError(f"{where} is a {_type_name(obj)}. Convert it to a pandas DataFrame.")
    return _read_array(obj, where, labels)


def _type_name(obj: object) -> str:
    return f"{type(obj).__module__.partition('.')[0]}.{type(obj).__name__}".removeprefix(
        "builtins."
    )


def _read_array(obj: Any, where: str, labels: Collection[str]) -> LabelledSample:
    values = obj if type(obj) is np.ndarray else _as_array(obj, where)
    if values.dtype.names and values.ndim == 1:
        return read_frame(pd.DataFrame(obj), where, labels=labels)
    if values.ndim == 0:
        raise InputError(
            f"{where} is a single {_type_name(obj)}, not a sample. Pass an (n,) or (n, d) array, "
            f"a frame or a DataArray, of at least {MIN_POINTS} points."
        )
    if values.ndim > 2:
        raise InputError(
            f"{where} has shape {values.shape}, and a sample is (n,) or (n, d). Reshape it; if it "
            'holds MCMC draws, pass xr.DataArray(draws, dims=("chain", "draw", ...)).'
        )
    if values.dtype.kind not in NUMERIC_KINDS:
        raise InputError(
            f"{where} has dtype {values.dtype}, and only real numbers, booleans and categories "
            'can be compared. Convert it to numbers, or with pd.Series(x).astype("category").'
        )
    if values.ndim == 1:
        values = values[:, None]
    check_shape(values.shape[0], values.shape[1], where)
    check_digits(values, where)
    return LabelledSample(read_only(values))


def _as_array(obj: Any, where: str) -> Chunked:
    """A NumPy or Dask array, with NaN for masked values."""
    if is_dask(obj) and hasattr(obj, "chunks"):  # an array, not a frame or a bag
        values = obj.copy().compute_chunk_sizes() if np.isnan(obj.shape).any() else obj
        from dask.array.utils import meta_from_array

        if isinstance(meta_from_array(values), np.ma.MaskedArray):
            return values.map_blocks(_unmask, meta=np.empty((0,) * values.ndim), dtype=float)
        return values
    if isinstance(obj, list | tuple):
        kinds = set(map(type, obj))
        if any(issubclass(kind, pd.Series | pd.DataFrame | Mapping) for kind in kinds) or (
            xr.DataArray in kinds and np.ndim(obj[0])
        ):
            raise InputError(
                f"{where} is a list of labelled objects, not one sample. Combine them in one "
                "DataFrame, so that their columns are matched by name."
            )
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            obj = [_unmask(row) if np.ma.is_masked(row) else row for row in obj]
    if np.ma.isMaskedArray(obj) and obj.dtype.kind in NUMERIC_KINDS and np.ma.is_masked(obj):
        return _unmask(obj)
    try:
        return np.asarray(obj)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{where} cannot be read as an array ({error}). Pass rows of one length, as an (n,) "
            "or (n, d) array of numbers."
        ) from error


def _unmask(values: Any) -> Any:
    return np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values)).astype(
        float, copy=False
    )


def read_frame(
    frame: pd.DataFrame,
    where: str,
    *,
    labels: Collection[str] = (),
    columns: Sequence[str] | None = None,
) -> LabelledSample:
    """Read a frame's `columns` (by default all but `labels`). Every column can label rows."""
    if pd.__version__.startswith("2."):  # later versions copy on write, which shields it from edits
        frame = frame.copy()
    places = column_places(frame, where)
    names = tuple(name for name in (places if columns is None else columns) if name not in labels)
    check_shape(len(frame), len(names), where)
    table = frame if names == tuple(places) else frame.iloc[:, [places[name] for name in names]]
    levels, dtypes, integers = {}, [], []
    for place, (name, dtype) in enumerate(zip(names, table.dtypes, strict=True)):
        if isinstance(dtype, pd.CategoricalDtype):
            seen = table.iloc[:, place].array.remove_unused_categories()
            levels[name] = seen.categories
            table = table.copy(deep=False)
            table.isetitem(place, np.where(seen.codes < 0, np.nan, seen.codes))
        elif dtype.kind not in NUMERIC_KINDS and len(frame):
            raise not_numeric(where, name, dtype, '.astype("category")')
        elif dtype.kind in "iu" and dtype.itemsize == 8:
            integers.append(name)
        # Nullable columns become floats, so that a missing value can be NaN.
        dtypes.append(dtype if isinstance(dtype, np.dtype) and len(frame) else np.dtype(float))
    common = np.result_type(*set(dtypes))
    if len(set(dtypes)) > 1:
        check_memory(table.size * common.itemsize, f"Reading {where}", "Pass fewer rows.")
    nullable = not all(isinstance(dtype, np.dtype) for dtype in table.dtypes)
    return LabelledSample(
        read_only(table.to_numpy(common, na_value=np.nan) if nullable else table.to_numpy(common)),
        names=names,
        variables=names,
        row_labels=FrameLabels(frame),
        levels=levels,
        index=frame.index,
        integers=tuple(integers),
    )


def column_places(frame: pd.DataFrame, where: str) -> dict[str, int]:
    """The position of each column, by its name as text."""
    names = [str(name) for name in frame.columns]
    if (twice := repeated(names)) is not None:
        raise InputError(f'{where} has two columns named "{twice}". Rename or drop one.')
    return {name: place for place, name in enumerate(names)}
