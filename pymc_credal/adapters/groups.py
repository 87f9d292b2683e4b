"""The groups of ``by=``: their order, and their parts of the data."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol, Self, TypeVar

import pandas as pd

from pymc_credal.adapters.dates import read_times
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import TooSmallError

T = TypeVar("T")


class Rows(Protocol):
    """Labelled data with a row for each observation or case."""

    @property
    def by(self) -> Covariate | None: ...

    @property
    def n_omitted(self) -> int: ...

    def subset(self, rows: Array) -> Self: ...


def natural_order(labels: pd.Index) -> list[int]:
    """Positions in sorted order: categories as declared, dates by time, "site2" before "site10"."""
    if not pd.api.types.is_string_dtype(labels.dtype):
        return [int(place) for place in labels.argsort()]
    if labels.inferred_type == "string" and not (times := read_times(labels).values).hasnans:
        return [int(place) for place in times.argsort()]

    def key(label: Any) -> tuple[int, Any]:
        if isinstance(label, int | float):
            return 0, label
        parts = re.split(r"([0-9]+)", str(label))
        return 1, [int(part) if at % 2 else part for at, part in enumerate(parts)]

    keys = [key(label) for label in labels]
    return sorted(range(len(keys)), key=keys.__getitem__)


def attempt(take: Callable[..., T], *arguments: Any) -> T | TooSmallError:
    """A group's data. One that is too small to test holds its error, and spares the rest."""
    try:
        return take(*arguments)
    except TooSmallError as error:
        return error.with_traceback(None)


def split_groups(labelled: Rows) -> dict[Any, Any]:
    """For each label of `labelled.by`, its rows or a `TooSmallError`."""
    assert labelled.by is not None
    assert labelled.by.levels is not None
    levels: list[Any] = list(labelled.by.levels)
    if all(level.removeprefix("-").isdecimal() and str(int(level)) == level for level in levels):
        levels = list(map(int, levels))
    groups: dict[Any, Any] = {}
    n_omitted = labelled.n_omitted  # counted once, with the first group that is tested
    # The levels of `by` are in their natural order already.
    for level, rows in zip(levels, rows_by_code(labelled.by.values, len(levels)), strict=True):
        groups[level] = part = attempt(labelled.subset, rows)
        if not isinstance(part, TooSmallError):
            groups[level], n_omitted = replace(part, n_omitted=n_omitted), 0  # type: ignore[type-var]
    return groups
