"""Ordered values of any type as numbers: dates, periods, times, durations, decimals, and text."""

import datetime
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from pymc_credal.adapters.dates import PLAINLY_TIMES, read_times
from pymc_credal.backend.records import Array, Covariate
from pymc_credal.errors import InputError, listing


def ordered_covariate(name: str, column: pd.Series, what: str) -> Covariate | None:
    """Floats in the order of the values, NaN where one is missing; None if they are labels."""
    if column.dtype.kind in "iuf":
        return Covariate(name, column.to_numpy(dtype=np.float64, na_value=np.nan))
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        steps = pd.to_numeric(column.cat.categories.astype(str), errors="coerce")
        steps = steps if steps.is_monotonic_increasing else np.arange(len(steps))
        return Covariate(name, np.append(steps, np.nan)[column.cat.codes])
    codes, distinct = pd.factorize(column)
    values = pd.Index(distinct.tolist(), tupleize_cols=False)
    if values.inferred_type == "string":
        values = _from_text(values, what, isinstance(column.dtype, pd.CategoricalDtype))
    if not len(values) or (numbers := _as_numbers(values)) is None:
        return None
    in_seconds = not isinstance(values[0], Decimal | Real)
    is_date = isinstance(values[0], datetime.date | pd.Period)
    first = (
        np.datetime64(str(pd.Timestamp(str(values[numbers.argmin()])))[:19]) if is_date else None
    )
    return Covariate(name, np.append(numbers, np.nan)[codes], None, in_seconds, first)


def _as_numbers(values: pd.Index) -> Array | None:
    if isinstance(values, pd.PeriodIndex):
        values = values.to_timestamp()
    elif values.dtype != object:
        pass
    elif all(isinstance(value, Decimal | Real) for value in values):
        return np.asarray(values, dtype=np.float64)
    elif all(isinstance(value, datetime.date) for value in values):
        values = pd.to_datetime(values, utc=True)
    elif all(isinstance(value, datetime.time) for value in values):
        values = pd.to_timedelta([str(value.replace(tzinfo=None)) for value in values])
    if values.dtype.kind not in "mM":
        return None
    # In nanoseconds, a difference overflows after 292 years.
    since = (
        values.as_unit("us") - values.min().as_unit("us") if values.dtype.kind == "M" else values
    )
    return np.asarray(since.total_seconds())


def _from_text(texts: pd.Index, what: str, are_categories: bool) -> pd.Index:
    """Text as dates or durations, if all of it is. Categories in doubt stay labels."""
    times = read_times(texts)
    if are_categories and (times.values.hasnans or times.doubtful.any()):
        return texts
    if times.values.hasnans:
        if not texts.str.fullmatch(PLAINLY_TIMES).all():
            return texts
        odd = listing(texts[times.values.isna()], 3)
        raise InputError(f"{what} holds dates or times, but {odd} is none. Mend it.")
    if times.doubtful.any():
        raise InputError(
            f"{what} holds dates, but {texts[times.doubtful][0]} could be read in two ways. "
            "Convert them with pandas.to_datetime(values, format=...)."
        )
    return times.values
