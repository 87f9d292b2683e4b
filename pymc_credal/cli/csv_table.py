"""A CSV file as a table of text: its header, and the rows below it."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise, product
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from pymc_credal.errors import InputError, listing

DELIMITERS = ",;\t| "
N_CANDIDATES = 30  # lines of each sort that might be the header
N_BELOW = 20  # rows whose widths show whether it is
TOTAL = r"(?i)(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|mean|average)\W*"


@dataclass(frozen=True)
class Table:
    header: list[str]
    cells: pd.DataFrame  # stripped text, indexed by line; a column for each name of the header
    delimiter: str  # empty if there is one column

    def column(self, name: str) -> pd.Series:
        """Named for error messages."""
        if len(places := _places(name, self.header)) != 1:
            raise InputError(
                f'--data needs one "{name}", but has: {listing(self.header):.400}. With --data, '
                "each name of --observed, --given, --by and --censored is a column."
            )
        return self.cells.iloc[:, places[0]].rename(f'--data, column "{name}"')


def read_table(path: str, names: Sequence[str]) -> Table:
    """`names` are columns that the header should have. Titles and comments are skipped."""
    lines = re.split("\r\n|\r|\n", _text(path))
    if not any(line.strip() and not line.startswith("#") for line in lines):
        raise InputError(f'--data "{path}" is empty. It needs a header, and rows below it.')
    start, delimiter = _find_header(lines, names)
    body = [_as_header(lines[start], names), *lines[start + 1 :]]
    width = len(_records(body, delimiter, 1)[0])
    body[1:] = ["" if _is_comment(line, delimiter, width) else line for line in body[1:]]
    rows = _parse(body, delimiter, start + 1)
    header = rows.iloc[0].dropna().tolist()
    cells = _under_header(rows.iloc[1:], header, delimiter)
    _refuse_totals(cells)
    return Table(header, cells, delimiter if len(header) > 1 else "")


def refuse(cells: pd.Series, cause: str) -> None:
    """Raise for the first of these cells, if there is one."""
    for line, text in cells.items():
        raise InputError(f'{cells.name}, line {line}: "{text:.40}" {cause}.')


def _text(path: str) -> str:
    from bs4 import UnicodeDammit

    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f'--data "{path}": {error.strerror or error}.') from error
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text.rstrip("\0"):
        raise InputError(f'--data "{path}" is no text file. Save the table as "CSV UTF-8".')
    return normalize("NFC", text).replace("\ufeff", "").rstrip("\0\x1a")


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[int, str]:
    """The line and the delimiter that show most of the names, above rows of the same width."""
    folded = [normalize("NFC", name).lower() for name in names]
    plain = (at for at, line in enumerate(lines) if line.strip() and not line.startswith("#"))
    naming = (at for at, line in enumerate(lines) if any(name in line.lower() for name in folded))
    firsts = list(islice(plain, N_CANDIDATES))
    # NumPy writes its header as the last comment.
    candidates = sorted({max(firsts[0] - 1, 0), *firsts, *islice(naming, N_CANDIDATES)})

    def merit(choice: tuple[int, str]) -> tuple[int, ...]:
        at, delimiter = choice
        following = [line for line in lines[at + 1 : at + 1_000] if not line.startswith("#")]
        records = _records([_as_header(lines[at], names), *following], delimiter, 1 + N_BELOW)
        if not records or not lines[at].strip():
            return (-1,)
        header, *below = records
        has_row_names = len(header) > 1 or any(line.startswith('"') for line in following[:1])
        n_alike = sum(len(row) - len(header) in (0, has_row_names) for row in below)
        n_named = sum(bool(_places(name, header)) for name in names)
        is_plain = not lines[at].startswith("#")
        n_cells = sum(map(bool, header))
        return n_named, 2 * n_alike > len(below), is_plain, delimiter != " ", n_cells

    return max(product(candidates, DELIMITERS), key=merit)


def _records(lines: Sequence[str], delimiter: str, count: int) -> list[list[str]]:
    """The first few that are not empty."""
    reader = csv.reader(
        (line.strip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    with suppress(csv.Error):
        return [[cell.strip() for cell in row] for row in islice(filter(any, reader), count)]
    return []


def _as_header(line: str, names: Sequence[str]) -> str:
    """Without the mark of a comment, unless that is part of a name such as "# of visits"."""
    return line if any(name.startswith("#") for name in names) else re.sub("^#+ *", "", line)


def _is_comment(line: str, delimiter: str, width: int) -> bool:
    """A row may start with a label such as #12, or with #N/A."""
    if not line.startswith("#"):
        return False
    fits = [len(row) for row in _records([line], delimiter, 1)] == [width]
    return bool(re.match("#( |#|$)", line)) or not fits


def _places(name: str, header: list[str]) -> list[int]:
    """Where a header has this name; failing that, where it has it in another letter case."""
    name = normalize("NFC", name)
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if cell.lower() == name.lower()]


def _parse(lines: list[str], delimiter: str, first_line: int) -> pd.DataFrame:
    """The rows that are not empty, by line. Past a row's last field, its cells are missing."""
    try:
        rows = pd.read_csv(
            io.StringIO("\n".join(line.strip(" ") for line in lines)),
            sep=delimiter,
            engine="python",  # the faster one cannot tell an empty field from an absent one
            header=None,
            names=range(2 * max(line.count(delimiter) for line in lines) + 2),
            dtype=object,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).dropna(axis=1, how="all")
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"--data cannot be parsed: {error}. Check its quotation marks.") from error
    heights = pd.Series(1, rows.index)
    if len(rows) < len(lines) - 1:  # Some quoted cells span several lines.
        heights += sum(column.str.count("\n").fillna(0).astype(int) for _, column in rows.items())
    rows = rows.apply(lambda column: column.str.strip())
    rows.index = first_line + heights.cumsum() - heights
    return rows[(rows.notna() & (rows != "")).any(axis=1)]


def _under_header(rows: pd.DataFrame, header: list[str], delimiter: str) -> pd.DataFrame:
    """Each row's cells under their names. A delimiter may end the header, or the rows."""
    if rows.empty:
        raise InputError(f"--data has a header ({listing(header, 4)}), but no rows below it.")
    is_filled = rows.notna() & (rows != "")
    if _has_row_names(rows, is_filled, len(header), delimiter):
        return rows.iloc[:, 1 : 1 + len(header)]
    named = max(place for place, name in enumerate(header) if name)
    is_ragged = rows.iloc[:, named].isna() | is_filled.iloc[:, len(header) :].any(axis=1)
    ragged = pd.Series({at: listing(row.dropna()) for at, row in rows[is_ragged][:1].iterrows()})
    refuse(
        ragged.rename("--data"),
        f"is not {len(header)} fields. Remove notes, totals and other extra rows, and put "
        "numbers with commas in quotes",
    )
    return rows.iloc[:, : len(header)].fillna("")


def _has_row_names(rows: pd.DataFrame, is_filled: pd.DataFrame, width: int, delimiter: str) -> bool:
    """R leaves the column of its rows' names out of the header."""
    if not ((rows.count(axis=1) == width + 1).all() and is_filled.iloc[:, width].any()):
        return False
    # A decimal comma that is not in quotes adds a field to every row too.
    columns = [rows.iloc[:, place] for place in range(width + 1)]
    is_whole = [column.str.fullmatch("[-+\u2212]?[0-9]+").all() for column in columns[1:]]
    has_points = any(column.str.fullmatch(r"-?\d+\.\d+").any() for column in columns)
    may_be_split = delimiter == "," and any(map(all, pairwise(is_whole))) and not has_points
    return columns[0].is_unique and not may_be_split


def _refuse_totals(cells: pd.DataFrame) -> None:
    """A row that is the only one to be called a total, and the first or the last."""
    for _, column in cells.items():
        ends = column.iloc[[0, -1]]
        called = ends[ends.str.fullmatch(TOTAL)]
        if len(called) and len(column) > 2 and (column == called.iloc[0]).sum() == 1:
            refuse(called.rename("--data"), "seems to be a row of totals. Remove that extra row")
