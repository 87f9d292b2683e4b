"""What a CSV column holds. Its cells come as text, indexed by line, with NaN where missing."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pymc_credal.errors import InputError

#: A number with separators, a currency, or a unit after a space. As labels they would lose order.
AMOUNT = r"([^\w<>]*|[A-Z]{3} |[A-Z]{1,2}\$ ?)\d[\d\s.,'\u2019]*([^\w+]*|\s[^\d+]+\d?)"


def as_values(cells: pd.Series, what: str, semicolons: bool) -> pd.Series:
    """Numbers, booleans or dates; labels only if they cannot be any of these."""
    texts = cells.dropna()
    numbers = pd.to_numeric(cells, errors="coerce")
    others = texts[numbers[texts.index].isna()]
    if others.empty:
        dotted = texts[texts.str.contains(".", regex=False)]
        if semicolons and dotted.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}").all():
            _refuse(dotted, what, "may have a thousands separator. Use commas between the fields")
        return numbers
    if texts.str.lower().isin(["true", "false"]).all():
        return cells.str.lower().map({"true": True, "false": False})
    if (dates := _dates(cells, what)) is not None:
        return dates
    suffixes = others.str.lstrip("+-0123456789.,")
    one_unit = suffixes.nunique() == 1 and (suffixes != others).all() and others.nunique() > 1
    amounts = others if one_unit else others[others.str.fullmatch(AMOUNT)]
    _refuse(amounts, what, "has a unit, currency, decimal comma or separator. Write it like 1234.5")
    if 2 * len(others) <= len(texts):
        _refuse(others, what, "is no number, unlike most. Write a missing value as NA")
    return as_labels(cells, what)


def as_labels(cells: pd.Series, what: str) -> pd.Series:
    """Labels as they were typed. They become numbers only if that changes no spelling."""
    texts = cells.dropna().drop_duplicates()
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbers.notna().all() and (numbers.astype(str) == texts).all():
        return pd.to_numeric(cells)
    # Short codes such as AA and Aa differ on purpose.
    words = texts[texts.str.len() > 2]
    plain = words.str.normalize("NFKC").str.lower().str.replace(r"[\0-\x1f]|\.$", "", regex=True)
    first = words.groupby(plain).transform("first")
    if not (twins := words[words != first]).empty:
        other = first[twins.index[0]]
        _refuse(twins, what, f'and "{other}" would be two groups. Spell them alike, or less so')
    return cells


def _dates(cells: pd.Series, what: str) -> pd.Series | None:
    """Dates, if exactly one reading fits the whole column; None if it holds no dates."""
    texts = cells.dropna()
    few = texts.drop_duplicates().iloc[:50]
    # Three fields, or a word and a number: pandas alone would also take "1st" and "10-12".
    few = few[few.str.contains(r"\d[-/.]\d+[-/.]\d|[A-Za-z]{3}.*\d\d")]
    with warnings.catch_warnings(action="ignore"):  # about the day coming first, or not
        few = few[pd.to_datetime(few, format="mixed", errors="coerce", utc=True).notna()]
        guesses = {guess_datetime_format(text, first) for text in few for first in (False, True)}
    if few.empty:
        return None
    # Nobody writes the year, then the day, then the month.
    formats = ["ISO8601", *sorted(f for f in guesses if f and not f.startswith(f"%Y{f[2]}%d"))]
    readings = [pd.to_datetime(cells, format=f, errors="coerce", utc=True) for f in formats]
    best = max(readings, key=pd.Series.count)
    remedy = "Write dates like 2020-01-31"
    _refuse(texts[best[texts.index].isna()], what, f"cannot be read safely as a date. {remedy}")
    for other in (reading for reading in readings if reading.count() == len(texts)):
        swapped = texts[(other != best)[texts.index]]
        _refuse(swapped, what, f"could have the day or the month first. {remedy}")
    return best


def _refuse(cells: pd.Series, what: str, cause: str) -> None:
    """Raise for the first of these cells, if there is any."""
    if not cells.empty:
        raise InputError(f'{what}, line {cells.index[0]}: "{cells.iloc[0][:40]}" {cause}.')
