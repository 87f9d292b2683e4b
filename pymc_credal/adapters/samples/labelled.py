"""A sample with the labels that matching, ``by=`` and ``unit=`` need."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.ties import REPEATS, tie
from pymc_credal.backend.records import Array, Chunked, Steps
from pymc_credal.errors import InputError
from pymc_credal.limits import MAX_COLUMNS, MAX_ROWS, check_limit

NUMERIC_KINDS = "biuf"


@dataclass(frozen=True, eq=False)
class RowLabels:
    """A label for each row, stored once: row ``i`` has ``values[i // repeat % len(values)]``."""

    values: Any  # a pandas Index or Series, or an xarray Variable that may still be lazy
    repeat: int = 1

    def factorize(self, n_rows: int) -> tuple[Array, pd.Index]:
        """Each row's position among the distinct labels (-1 if it has none), and those labels."""
        lazy = isinstance(self.values, xr.Variable)
        codes, distinct = pd.factorize(self.values.values if lazy else self.values)
        if self.repeat > 1:
            codes = np.repeat(codes, self.repeat)
        return np.tile(codes, n_rows // max(len(codes), 1)), pd.Index(distinct, tupleize_cols=False)


class FrameLabels(Mapping[str, RowLabels]):
    """A frame's columns and index levels, each read only if it is asked for."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)  # Copy-on-write shields it from later edits.
        levels = {str(name): i for i, name in enumerate(frame.index.names) if name is not None}
        self._columns = {str(name): i for i, name in enumerate(frame.columns)}
        self._places = levels | self._columns

    def __getitem__(self, name: str) -> RowLabels:
        if name in self._columns:
            return RowLabels(self._frame.iloc[:, self._places[name]])
        return RowLabels(self._frame.index.get_level_values(self._places[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """One vertex as the user gave it: NaNs are still in, and columns are not yet matched."""

    values: Chunked  # (row, column), read-only; a categorical column holds codes, or NaN
    names: tuple[str, ...] | None = None  # (column,); None if only positions are known
    variables: tuple[str, ...] | None = None  # (column,): "theta" for the column "theta[a]"
    row_labels: Mapping[str, RowLabels] = field(default_factory=dict)
    #: For each dimension or coordinate, (column,) objects: None where the variable lacks it.
    column_labels: Mapping[str, Array] = field(default_factory=dict)
    steps: Steps | None = None
    weights: Array | None = None
    levels: Mapping[str, pd.Index] = field(default_factory=dict)  # of the categorical columns
    sizes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # variable: dim: size
    row_dim: str | None = None  # of plain rows read from xarray
    index: pd.Index | None = None  # of a frame, so that errors can point at a row
    #: A frame's 64-bit integer columns. Their digits are checked later, unless they are labels.
    integers: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # that every test of this vertex should carry

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        """The number of columns, counting a categorical one once."""
        return int(self.values.shape[1])

    @property
    def columns(self) -> tuple[str, ...]:
        """A name for every column, made up if there is none."""
        if self.names is not None:
            return self.names
        return ("x",) if self.width == 1 else tuple(f"x[{i}]" for i in range(self.width))


def read_only(values: Chunked) -> Chunked:
    """A view that neither the package nor a callback can write the user's data through."""
    if isinstance(values, np.ndarray):
        values = values.view()
        values.flags.writeable = False
    return values


def check_shape(n_rows: int, n_columns: int, where: str) -> None:
    """Refuse a sample with no columns, or one over the limits."""
    if not n_columns:
        raise InputError(f"{where} has no columns to compare. Give it at least one.")
    check_limit(n_rows, MAX_ROWS, f"Rows of {where}", "Pass a random subset of them.")
    remedy = "Pass fewer; of a fit, choose some with var_names= or coords=."
    check_limit(n_columns, MAX_COLUMNS, f"Columns of {where}", remedy)


def not_numeric(where: str, name: str, dtype: Any, to_category: str) -> InputError:
    """The error for a column that cannot be compared."""
    return InputError(
        f'Column "{name}" of {where} has dtype {dtype}, and only real numbers, booleans and '
        f"categories can be compared. Drop it, convert it to numbers or with {to_category}, or "
        "name it in by= or unit= (then pass the samples in a plain dict, or use "
        "CredalSet.from_frame)."
    )


def unite(labels: Sequence[pd.Index], what: str) -> tuple[list[Array], pd.Index]:
    """Pool several samples' distinct labels: where each lies in the pool, and the pool."""
    values = [np.asarray(part) for part in labels]
    if all(part.dtype.kind == "f" for part in values):  # Each label is a point mass.
        tied = tie(values, [part.repeat(REPEATS) for part in values])
        labels = [
            a if b is c else pd.Index(c) for a, b, c in zip(labels, values, tied, strict=True)
        ]
    codes, pool = pd.factorize(labels[0].append(list(labels[1:])))
    if pool.dtype == object:
        # Taken for different labels, 1 and "1" would split a level or break a pair.
        texts = pd.Index([str(label) for label in pool])
        if texts.has_duplicates:
            raise InputError(
                f"{what} holds the label {texts[texts.duplicated()][0]} as two types, such as a "
                "number and text. Give it one dtype in all samples."
            )
    return np.split(codes, np.cumsum([len(part) for part in labels[:-1]], dtype=int)), pool


#: Every vertex of a test, by the words that name it in errors.
Samples: TypeAlias = dict[str, LabelledSample]
