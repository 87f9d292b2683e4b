"""A sample's rows as a user's function sees them."""

from typing import Any

import numpy as np

from pymc_credal.adapters.samples.labelled import LabelledSample, read_only
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing


class Table(np.ndarray[Any, Any]):
    """An (n,) or (n, d) array whose columns and variables can also be read by name."""

    # Only `as_table` sets this: an array derived from a table may hold other rows or columns.
    source: tuple[Array, LabelledSample] | None = None

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str) or self.source is None:
            return np.asarray(self)[key]
        values, sample = self.source
        if key in sample.columns:
            return _column(values, sample, sample.columns.index(key))
        if places := [at for at, name in enumerate(sample.variables or ()) if name == key]:
            return _widen(values[:, places]).reshape(len(values), *sample.sizes[key].values())
        raise InputError(
            f'"{key}" is no column or variable of the set, which has: '
            f"{listing(dict.fromkeys(sample.variables or sample.columns))}."
        )

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def _widen(values: Array) -> Array:
    """Keep a callback's arithmetic from wrapping around in small or unsigned integers."""
    small = values.dtype.kind in "iu" and values.dtype != np.int64
    return values.astype(np.int64 if values.itemsize < 8 else float) if small else values


def _column(values: Array, sample: LabelledSample, place: int) -> Array:
    levels = sample.levels.get(sample.columns[place])
    if levels is None:
        return _widen(values[:, place])
    return np.asarray(levels.take(values[:, place].astype(int)))


def as_table(values: Array, sample: LabelledSample) -> Table:
    """Finite rows with the columns of `sample`. Categorical columns show their labels."""
    if sample.width == 1:
        shown = _column(values, sample, 0)
    elif sample.levels:
        columns = [_column(values, sample, at).astype(object) for at in range(sample.width)]
        shown = np.column_stack(columns)
    else:
        shown = _widen(values)
    table: Table = read_only(shown).view(Table)
    table.source = values, sample
    return table
