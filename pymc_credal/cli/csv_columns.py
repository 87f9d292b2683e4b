"""Columns of a CSV file, for the command line. What could be read in two ways is refused."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_credal.errors import InputError, listing

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}

THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
#: Amounts and dates as people type them. As labels, they would lose their order.
FORMATTED = re.compile(r"[^\w<>]*\d[\d\s.,'\u2019]*[^\w+]*|\d+([-/.])\d+\1\d+.*")
Rows = list[tuple[int, list[str]]]  # each with its line number


def read_columns(path: str, names: Sequence[str], index: str | None) -> pd.DataFrame:
    """The named columns, as numbers, booleans or labels."""
    wanted = list(dict.fromkeys([*names, *([index] if index else [])]))
    what, text = f'--data "{path}"', _text(path)
    # The delimiter is the one under which the header has the columns.
    tables = {mark: _rows(text, mark, what) for mark in ",;\t|"}
    if not tables[","]:
        raise InputError(f"{what} is empty. It needs a header and a row for each observation.")
    headers = {mark: rows[0][1] for mark, rows in tables.items() if rows}
    mark = max(headers, key=lambda m: (len(set(wanted) & set(headers[m])), len(headers[m])))
    header, rows = headers[mark], tables[mark][1:]
    for name in wanted:
        if header.count(name) != 1:
            raise InputError(
                f'{what} must have one column "{name}" in its first row, which has: '
                f"{listing(cell[:40] for cell in header)}. With --data, every name of --observed, "
                "--given and --by is a column."
            )
    for line, cells in rows:
        if len(cells) != len(header):
            raise InputError(
                f"{what}, line {line}: {len(cells)} fields, but the header has {len(header)}. "
                "Remove notes and totals, and write numbers like 1234.5."
            )
    table = pd.DataFrame(
        {
            name: _column(rows, header.index(name), f'{what}, column "{name}"', mark)
            for name in wanted
        }
    )
    return table.set_index(index, drop=False) if index else table


def _text(path: str) -> str:
    try:
        raw = Path(path).expanduser().read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise InputError(f'--data "{path}": {error.strerror}. Pass a CSV file.') from error
    except UnicodeError as error:
        raise InputError(f'--data "{path}" is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _rows(text: str, mark: str, what: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{what}, line {reader.line_num}: {error}. Check its quotes.") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _column(rows: Rows, position: int, what: str, mark: str) -> pd.Series:
    cells = [(line, row[position]) for line, row in rows if row[position] not in MISSING]
    values = pd.Series([row[position] for _, row in rows], dtype=object)
    values = values.where(~values.isin(MISSING), np.nan)
    parsed = pd.to_numeric(values, errors="coerce")
    is_number = parsed[values.notna()].notna()
    numbers, others = list(compress(cells, is_number)), list(compress(cells, ~is_number))
    doubtful = others if len(numbers) >= len(others) else []
    doubtful += [cell for cell in others if FORMATTED.fullmatch(cell[1])]
    dotted = [cell for cell in numbers if "." in cell[1]]
    if mark == ";" and all(THOUSANDS.fullmatch(text) for _, text in dotted):
        doubtful += dotted  # Where semicolons part the fields, 3.750 usually means 3750.
    if doubtful:
        line, text = doubtful[0]
        raise InputError(
            f'{what}, line {line}: "{text[:40]}" cannot be read safely. Write numbers like 1234.5 '
            "in a comma-separated file, dates as numbers, and a missing value as NA; start labels "
            "with a letter."
        )
    if not others:
        return parsed
    if {text.lower() for _, text in cells} <= {"true", "false"}:
        return values.str.lower().map({"true": True, "false": False})
    spellings: dict[str, str] = {}
    for line, text in cells:
        first = spellings.setdefault(unicodedata.normalize("NFKC", text).lower().rstrip("."), text)
        # Short codes such as AA and Aa differ on purpose.
        if first != text and len(text) > 2:
            raise InputError(
                f'{what}, line {line}: "{text}" and "{first}" would be two groups. Spell them '
                "alike, or more differently."
            )
    return values
