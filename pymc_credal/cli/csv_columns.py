"""Columns of a CSV file, for the command line. What could be read in two ways is refused."""

import csv
import io
import warnings
from pathlib import Path
from unicodedata import normalize

import pandas as pd
import webencodings
from pandas.tseries.api import guess_datetime_format

from pymc_credal.errors import InputError, listing

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
#: A number with separators, a currency, or a unit after a space. As labels they would lose order.
AMOUNT = r"([^\w<>]*|[A-Z]{3} |[A-Z]{1,2}\$ ?)\d[\d\s.,'\u2019]*([^\w+]*|\s[^\d+]+\d?)"
#: Three fields, or a word and a number. pandas alone would also take "1st" and "10-12" for dates.
DATE = r"\d[-/.]\d+[-/.]\d|[A-Za-z]{3}.*\d\d"
Columns = dict[str, pd.Series]  # each indexed by line, and named for error messages


def read_columns(path: str, values: list[str], labels: list[str]) -> tuple[Columns, Columns]:
    """Some columns as numbers, booleans, dates or text, and others as the labels typed."""
    try:
        text, _ = webencodings.decode(Path(path).expanduser().read_bytes(), "utf-8", "strict")
        tables = {mark: _rows(normalize("NFC", text), mark) for mark in ",;\t|"}
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f'--data "{path}": {error}. Pass a file saved as "CSV UTF-8".') from error
    # A title may stand above the header, which is the widest row with the most of the names.
    top = [(mark, line, row) for mark in tables for line, row in tables[mark].head(20).items()]
    if not top:
        raise InputError(f'--data "{path}" is empty. It needs a header, and rows below it.')
    merits = [(sum(bool(_places(n, row)) for n in values + labels), len(row)) for *_, row in top]
    mark, line, header = top[merits.index(max(merits))]
    rows = tables[mark].loc[line + 1 :]
    ragged = rows[rows.map(len) != len(header)].map(listing).rename("--data")
    _refuse(ragged, f"is not {len(header)} fields. Remove notes, totals and commas in numbers")
    found = {name: _as_values(_cells(name, header, rows), mark) for name in values}
    return found, {name: _as_labels(_cells(name, header, rows)) for name in labels}


def _rows(text: str, mark: str) -> pd.Series:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return pd.Series({line: row for line, row in rows if any(row)})


def _places(name: str, header: list[str]) -> list[int]:
    """Where a header has this name; failing that, where it has it in another letter case."""
    name = normalize("NFC", name)
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if cell.lower() == name.lower()]


def _cells(name: str, header: list[str], rows: pd.Series) -> pd.Series:
    if len(places := _places(name, header)) != 1:
        hint = "With --data, each name of --observed, --given, --by and --censored is a column."
        raise InputError(f'--data needs one "{name}", but has: {listing(header):.400}. {hint}')
    cells = rows.str[places[0]].astype(object).rename(f'--data, column "{name}"')
    return cells.mask(cells.isin(MISSING))


def _as_values(cells: pd.Series, mark: str) -> pd.Series:
    texts, numbers = cells.dropna(), pd.to_numeric(cells, errors="coerce")
    others = cells[numbers.isna()].dropna()
    if others.empty:
        dotted = texts[texts.str.contains(".", regex=False)]
        if mark == ";" and dotted.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}").all():
            _refuse(dotted, "may have a thousands separator. Use commas between the fields")
        return numbers
    if texts.str.lower().isin(["true", "false"]).all():
        return cells.str.lower().map({"true": True, "false": False})
    examples = texts[texts.str.contains(DATE)].drop_duplicates().head(50)
    if pd.to_datetime(examples, format="mixed", errors="coerce", utc=True).count():
        return _as_dates(texts, examples).reindex(cells.index)
    units = set(others.str.lstrip("+-0123456789.,"))
    one_unit = len(units) == 1 and others.nunique() > 1 and units.isdisjoint(["", *others])
    amounts = others if one_unit else others[others.str.fullmatch(AMOUNT)]
    _refuse(amounts, "has a unit, currency, decimal comma or separator. Write it like 1234.5")
    if 2 * len(others) <= len(texts):
        _refuse(others, "is no number, unlike most. Write a missing value as NA")
    return _as_labels(cells)


def _as_dates(texts: pd.Series, examples: pd.Series) -> pd.Series:
    """Dates, if exactly one of the examples' formats fits the whole column."""
    with warnings.catch_warnings(action="ignore"):  # about the day coming first, or not
        guesses = {guess_datetime_format(x, first) for x in examples for first in (False, True)}
    # Nobody writes the year, then the day, then the month.
    formats = ["ISO8601", *sorted(f for f in guesses if f and not f.startswith(f"%Y{f[2]}%d"))]
    readings = [pd.to_datetime(texts, format=f, errors="coerce", utc=True) for f in formats]
    best = max(readings, key=pd.Series.count)
    _refuse(texts[best.isna()], "cannot be read safely as a date. Write it like 2020-01-31")
    for other in (reading for reading in readings if not reading.hasnans):
        _refuse(texts[other != best], "may have the day or the month first. Write 2020-01-31")
    return best


def _as_labels(cells: pd.Series) -> pd.Series:
    texts = cells.dropna().drop_duplicates()
    if (pd.to_numeric(texts, errors="coerce").astype(str) == texts).all():  # No spelling is lost.
        return pd.to_numeric(cells)
    words = texts[texts.str.len() > 2]  # Short codes such as AA and Aa differ on purpose.
    plain = words.str.normalize("NFKC").str.lower().str.replace("\t", "").str.rstrip(".\0")
    for _, twins in words[plain.duplicated(keep=False)].groupby(plain):
        _refuse(twins.iloc[1:], f'and "{twins.iloc[0]}" would be two groups. Spell them alike')
    return cells


def _refuse(cells: pd.Series, cause: str) -> None:
    for line, text in cells.items():
        raise InputError(f'{cells.name}, line {line}: "{text:.40}" {cause}.')
