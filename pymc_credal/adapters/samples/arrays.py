"""Arrays, lists, frames and xarray objects as labelled samples."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.arguments import repeated
from pymc_credal.adapters.containers import standard
from pymc_credal.adapters.fits import is_fit
from pymc_credal.adapters.precision import check_digits
from pymc_credal.adapters.samples.labelled import (
    NUMERIC_KINDS,
    FrameLabels,
    LabelledSample,
    check_shape,
    not_numeric,
    read_only,
)
from pymc_credal.adapters.samples.stacking import read_xarray
from pymc_credal.backend.records import Chunked
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_POINTS, check_memory


def read_sample(given: Any, where: str, *, labels: Collection[str] = ()) -> LabelledSample:
    """Read one sample. `where` names it in errors; columns in `labels` are not compared."""
    obj = standard(given, where)
    if isinstance(obj, pd.Series):
        obj = obj.to_frame("x" if obj.name is None else obj.name)
    if isinstance(obj, pd.DataFrame):
        return read_frame(obj, where, labels=labels)
    if isinstance(obj, xr.DataArray | xr.Dataset):
        return read_xarray(obj, where, labels)
    if is_fit(obj):
        raise InputError(
            f"{where} is a fit or a path, not a sample. Choose its draws with "
            'CredalSet.from_draws(fit, var_names=..., group="posterior").'
        )
    if isinstance(obj, Mapping):
        raise InputError(f"{where} is a dict. Convert it to a pandas DataFrame.")
    if obj.ndim == 0:
        raise InputError(
            f"{where} is a single {type(given).__name__}, not a sample. Pass an (n,) or (n, d) "
            f"array, a frame or a DataArray, of at least {MIN_POINTS} points."
        )
    return _read_array(obj, where)


def _read_array(values: Chunked, where: str) -> LabelledSample:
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
