"""Columns of a CSV file, for the command line. What could be read in two ways is refused."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import webencodings

from pymc_credal.cli.csv_cells import as_labels, as_values
from pymc_credal.errors import InputError, listing

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
Rows = dict[int, list[str]]  # by line number


def read_columns(
    path: str, values: Sequence[str], labels: Sequence[str]
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """Some columns as numbers, dates, booleans or text, and others as the labels typed."""
    what, text = f'--data "{path}"', _text(path)
    mark, header, rows = _table(text, [*values, *labels], what)

    def cells(name: str) -> tuple[pd.Series, str]:
        (place,) = _places(name, header)
        column = pd.Series({line: row[place] for line, row in rows.items()}, dtype=object)
        return column.mask(column.isin(MISSING)), f'{what}, column "{name}"'

    return (
        {name: as_values(*cells(name), semicolons=mark == ";") for name in values},
        {name: as_labels(*cells(name)) for name in labels},
    )


def _text(path: str) -> str:
    try:
        # A byte order mark, as spreadsheets write one, may say UTF-16 instead.
        text, _ = webencodings.decode(Path(path).expanduser().read_bytes(), "utf-8", "strict")
    except OSError as error:
        raise InputError(f'--data "{path}": {error.strerror}. Pass a CSV file.') from error
    except UnicodeError as error:
        raise InputError(f'--data "{path}" is not UTF-8 text. Save it as "CSV UTF-8".') from error
    return unicodedata.normalize("NFC", text)


def _table(text: str, names: Sequence[str], what: str) -> tuple[str, list[str], Rows]:
    """The delimiter and first row that give the most of the named columns, and the rows below."""
    tables = {mark: _rows(text, mark, what) for mark in ",;\t|"}
    # A title or notes may stand above the header.
    starts = [(mark, line) for mark, rows in tables.items() for line in list(rows)[:20]]
    if not starts:
        raise InputError(f"{what} is empty. It needs a header and a row for each observation.")

    def merit(start: tuple[str, int]) -> tuple[int, int]:
        row = tables[start[0]][start[1]]
        return sum(bool(_places(name, row)) for name in names), len(row)

    mark, first = max(starts, key=merit)
    header = tables[mark][first]
    for name in (name for name in names if len(_places(name, header)) != 1):
        raise InputError(
            f'{what} must have one column "{name}" in its header, which has: '
            f"{listing(cell[:40] for cell in header)}. With --data, every name of --observed, "
            "--given, --by and --censored is a column."
        )
    rows = {line: row for line, row in tables[mark].items() if line > first}
    for line in (line for line, row in rows.items() if len(row) != len(header)):
        raise InputError(
            f"{what}, line {line}: {len(rows[line])} fields, but the header has {len(header)}. "
            "Remove notes and totals, and write numbers like 1234.5."
        )
    return mark, header, rows


def _rows(text: str, mark: str, what: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{what}, line {reader.line_num}: {error}. Check its quotes.") from error
    return {line: cells for line, cells in rows if any(cells)}


def _places(name: str, header: list[str]) -> list[int]:
    """Where a header has this name; failing that, where it has it in another letter case."""
    name = unicodedata.normalize("NFC", name)
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if cell.lower() == name.lower()]
