"""What `given=`, `by=` and `coords=` refer to: one known value for each observation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters.containers import as_column, labelled, named_parts
from pymc_credal.adapters.groups import natural_order
from pymc_credal.adapters.labels import (
    Dimension,
    Match,
    axes_of,
    broadcast_values,
    column_names,
    flat_labels,
    is_shuffle,
    match,
    sizes,
)
from pymc_credal.adapters.ordered import ordered_covariate
from pymc_credal.adapters.precision import same_values
from pymc_credal.backend.records import FITTED, Array, Covariate
from pymc_credal.errors import InputError, listing
from pymc_credal.limits import MAX_COLUMNS, check_limit

Columns = dict[str, pd.Series]
ByArgument = dict[str, list[Covariate]]  # such as {"given": [age, sex], "by": []}
#: With more labels than this share of the rows, nearly every row is alone in its level.
MAX_LEVEL_SHARE = 0.9
#: These arguments give each observation one label, whatever its type.
GROUPINGS = ("by", "unit")


@dataclass(frozen=True)
class Grid:
    """Where observations lie: on all cells of `axes`, which may be some `cells` of a `whole`."""

    axes: tuple[Dimension, ...]
    whole: tuple[Dimension, ...] = ()  # with imputed outcomes, the rows before any were set aside
    cells: Array | None = None
    only_whole: bool = False  # values come for the whole, and never for the cells
    #: By axis, the first labelled values that were paired with it by position, and their labels.
    paired: dict[str, tuple[str, pd.Index]] = field(default_factory=dict, compare=False)

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    def labels(self) -> Array:
        return flat_labels(self.axes) if self.cells is None else flat_labels(self.whole)[self.cells]

    def place(self, array: xr.DataArray, name: str, what: str, warnings: list[str]) -> Columns:
        """One value per observation, for each column of an array."""
        source, axes, cells = axes_of(array), self.axes, None
        if self.cells is not None and (self.only_whole or len(self) not in array.shape):
            axes, cells = self.whole, self.cells
        count = math.prod(map(len, axes))
        if len(axes) > 1 and array.shape[:1] == (count,) and count not in map(len, axes):
            product = pd.MultiIndex.from_product([axis.labels for axis in axes])
            axes = (Dimension("<cells>", product.to_flat_index()),)
        remedy = "Pass one value, or one row, for each observation."
        found = match(
            source,
            axes,
            what,
            "the observations",
            warnings,
            extra=True,
            partial=True,
            remedy=remedy,
        )
        self._check_one_order(found, what)
        spare = [axis for axis in found.spare if len(axis) != 1]
        check_limit(math.prod(map(len, spare)), MAX_COLUMNS, f"Columns of {what}", "Pass fewer.")
        table = broadcast_values(found.apply(array.variable), sizes([*axes, *spare]))
        table = table.reshape(count, -1)[slice(None) if cells is None else cells]
        names = column_names(name, spare)
        if len(set(names)) < len(names):
            raise InputError(f"{what} has columns with the same label. Rename them.")
        return {key: as_column(values, array) for key, values in zip(names, table.T, strict=True)}

    def _check_one_order(self, found: Match, what: str) -> None:
        """Of two arrays with the same labels in different orders, only one is in order."""
        for source, target in found.pairs:
            if source.indexed and source.name not in found.orders:
                first, labels = self.paired.setdefault(target.name, (what, source.labels))
                if is_shuffle(source.labels, labels):
                    raise InputError(
                        f"{first} and {what} have the same labels in different orders, and the "
                        "observations do not have those labels, so it is unclear which order is "
                        "theirs. Put both in the order of the observations."
                    )


@dataclass(frozen=True)
class Scope:
    """The names that one model knows."""

    title: str  # such as: constant_data of model "a"
    grid: Grid
    rows: Array  # for each observation in the common order, its position in `grid`
    constants: Mapping[Any, xr.DataArray]
    coords: Mapping[Any, xr.DataArray]
    outcomes: frozenset[str] = frozenset()

    def find(self, name: str, what: str, warnings: list[str]) -> Columns:
        """A name's columns, in the common order; none if it is unknown."""
        dims = {axis.name: axis for axis in (*self.grid.axes, *self.grid.whole)}
        if name in self.constants:
            array = self.constants[name]
        elif name in self.coords:
            array = self.coords[name]
        elif name in dims:
            array = xr.DataArray(np.asarray(dims[name].labels), dims=name)
        else:
            bases = [str(base) for base in self.constants if name.startswith(f"{base}[")]
            columns = self.find(bases[0], what, warnings) if bases else {}
            return {name: columns[name]} if name in columns else {}
        placed = self.grid.place(array, name, what, warnings)
        return {key: column.iloc[self.rows] for key, column in placed.items()}


def look_up(name: str, argument: str, scopes: Sequence[Scope], warnings: list[str]) -> Columns:
    """A name's values in whichever models know it, which must agree."""
    what = f'{argument}="{name}"'
    if any(name in scope.outcomes for scope in scopes):
        raise _outcome_error(what)
    found = [(scope, columns) for scope in scopes if (columns := scope.find(name, what, warnings))]
    if not found:
        places = "; or in ".join(
            f"{s.title}, which has: {listing(s.constants)}" for s in scopes[:4]
        )
        example = "values" if argument in GROUPINGS else f'{{"{name}": values}}'
        raise InputError(
            f"{what} is no coordinate of the observations, and is not in {places}. "
            f"Pass the values instead: {argument}={example}."
        )
    first, columns = found[0]
    for scope, others in found[1:]:
        if len(others) != len(columns) or not all(
            same_values(column.to_numpy(), others.get(key, twin).to_numpy())
            for (key, column), twin in zip(columns.items(), others.values(), strict=True)
        ):
            raise InputError(
                f"{what} has different values in {first.title} and {scope.title}. "
                "Pass the values that you mean instead of the name."
            )
    if name not in first.constants and name in columns:
        # Labels name groups, unless they are measurements or differ for every observation.
        column = columns[name]
        if column.dtype.kind in "iu" and not column.is_unique:
            return {name: column.astype("category")}
    return columns


def read_arguments(
    arguments: Any, grid: Grid, scopes: Sequence[Scope], warnings: list[str]
) -> ByArgument:
    """Resolve the fields `given`, `by` and `unit` of a function's `arguments`."""
    return {
        name: read_covariates(getattr(arguments, name), name, grid, scopes, warnings)
        for name in ("given", *GROUPINGS)
    }


def read_covariates(
    value: Any, argument: str, grid: Grid, scopes: Sequence[Scope], warnings: list[str]
) -> list[Covariate]:
    """Resolve `given=`, `by=` or `unit=`. A missing value is NaN, or the code -1."""
    if value is None:
        return []
    columns: Columns = {}
    for name, values in entries(value, argument, len(grid)):
        if values is None:
            found = look_up(name, argument, scopes, warnings)
        else:
            what = argument if name == argument else f'{argument}["{name}"]'
            found = grid.place(labelled(values, what), name, what, warnings)
        if repeated := columns.keys() & found.keys():
            raise InputError(f"{argument} has {listing(repeated)} twice. Give each name once.")
        columns |= found
        check_limit(len(columns), MAX_COLUMNS, f"Columns of {argument}", "Pass fewer.")
    if argument in GROUPINGS and len(columns) != 1:
        raise InputError(
            f"{argument} must give one label for each observation, but it has the columns: "
            f"{listing(columns)}. Pick one, or join them into one label."
        )
    return [encode(name, column, argument) for name, column in columns.items()]


def entries(value: Any, argument: str, count: int) -> list[tuple[str, Any]]:
    """(name, values) pairs; the values are None for a name to look up."""
    if isinstance(value, str):
        return [(value, None)]
    texts = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    if texts and len(value) != count:
        return [(name, None) for name in value]
    if (parts := named_parts(value, argument)) is not None:
        check_limit(len(parts), MAX_COLUMNS, f"Columns of {argument}", "Pass fewer.")
        return [(name, np.nan if part is None else part) for name, part in parts.items()]
    name = getattr(value, "name", None)
    return [(name if name and isinstance(name, str) else argument, value)]


def encode(name: str, column: pd.Series, argument: str) -> Covariate:
    what = f'{argument}: "{name}"'
    name += " (given)" * (name == FITTED)
    try:
        if column.dtype.kind == "c":
            raise TypeError("complex")
        if argument not in GROUPINGS and (found := ordered_covariate(name, column, what)):
            return replace(found, values=np.where(np.isfinite(found.values), found.values, np.nan))
        codes, uniques = pd.factorize(column, sort=True)
    except TypeError as error:
        raise InputError(
            f"{what} holds values that are neither real numbers nor labels of one "
            "type. Convert them to numbers or to text."
        ) from error
    if argument == "by":
        order = natural_order(uniques)
        codes, uniques = np.append(np.argsort(order), -1)[codes], uniques[order]
    levels = tuple(map(str, uniques))
    if len(set(levels)) < len(levels):
        raise InputError(f'{what} mixes labels such as 1 and "1". Use one type.')
    if argument not in GROUPINGS and len(levels) > max(MAX_LEVEL_SHARE * column.count(), 2):
        raise InputError(
            f"{what} has {len(levels):,} unordered labels in {column.count():,} rows "
            f"({listing(levels, 3)}), so nothing can be seen along it. If they have an order, "
            "convert them to numbers, dates or an ordered category."
        )
    return Covariate(name, np.asarray(codes, dtype=np.int64), levels)


def missing(covariate: Covariate) -> Array:
    return np.isnan(covariate.values) if covariate.levels is None else covariate.values < 0


def gaps_of(found: ByArgument) -> dict[str, Array]:
    """Each covariate's missing rows, by the words that name it in errors."""
    return {
        f'{argument}="{one.name}"': missing(one) for argument in found for one in found[argument]
    }


def take_covariate(covariate: Covariate, rows: Array) -> Covariate:
    """Some rows, none of them missing, with only the levels that they use."""
    values = covariate.values[rows]
    if covariate.levels is None:
        return replace(covariate, values=values)
    used, codes = np.unique(values, return_inverse=True)
    return replace(covariate, values=codes, levels=tuple(covariate.levels[code] for code in used))


def take_checked(found: ByArgument, rows: Array, outcomes: Array) -> ByArgument:
    """The covariates at some rows, unless one of them repeats those rows' `outcomes`."""
    taken = {argument: [take_covariate(one, rows) for one in found[argument]] for argument in found}
    for argument, covariates in taken.items():
        refuse_outcomes(covariates, argument, outcomes)
    return taken


def refuse_outcomes(covariates: Sequence[Covariate], argument: str, outcomes: Array) -> None:
    """Raise if a covariate repeats a column of `outcomes` (observation, outcome)."""
    for covariate in covariates:
        forms = [covariate.values]
        if covariate.levels is not None:
            numbers = pd.to_numeric(pd.Series(covariate.levels), errors="coerce").to_numpy(float)
            forms += [numbers[covariate.values]] if np.isfinite(numbers).all() else []
        for values in (form for form in forms if form.min() < form.max()):
            alike = np.isclose(outcomes[:8], values[:8, None]).all(axis=0)
            if any(same_values(values, outcomes[:, column]) for column in np.flatnonzero(alike)):
                raise _outcome_error(f'{argument}="{covariate.name}"')


def _outcome_error(what: str) -> InputError:
    return InputError(
        f"{what} is an outcome. The model is not conditional on it, so even a true model "
        "would be rejected. Use only what was known before the outcome."
    )
