"""Ordered values of any type as numbers: dates, periods, times, durations, decimals, ISO text."""

import datetime
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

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
        values = _from_iso(values, what)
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
    if values.dtype.kind == "M":
        values = values - values.min()
    return np.asarray(values.total_seconds()) if values.dtype.kind == "m" else None


def _from_iso(texts: pd.Index, what: str) -> pd.Index:
    """Text as dates or durations if all of it has one of ISO 8601's forms."""

    def all_match(pattern: str) -> bool:
        return bool(texts.str.fullmatch(pattern).all())

    if all_match(r"\d{4}-(\d\d-\d\d([T ]\d.*)?|0[1-9]|1[0-2])"):
        parsed = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    elif all_match(r"\d{4}-?Q[1-4]"):
        parsed = pd.PeriodIndex(texts, freq="Q")
    elif all_match(r"\d{4}-W\d\d"):
        parsed = pd.to_datetime(texts + "-1", format="%G-W%V-%u", errors="coerce")
    elif all_match(r"\d\d?:\d\d(:\d\d(\.\d+)?)?"):
        parsed = pd.to_timedelta(texts.where(texts.str.len() > 5, texts + ":00"), errors="coerce")
    elif all_match(r"P(\d+[WD]|(\d+D)?T(\d+[HMS])+)"):
        parsed = pd.to_timedelta(texts, errors="coerce")
    else:
        return texts
    if parsed.hasnans:
        raise InputError(
            f"{what} holds dates or times, but {listing(texts[parsed.isna()], 3)} is none. Mend it."
        )
    return parsed
