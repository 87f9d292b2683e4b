"""The columns of a CSV file as numbers, dates or labels. What could be two things is refused."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from pymc_credal.adapters.dates import read_times
from pymc_credal.cli.csv_numbers import MAX_CODES, amounts_in, are_codes, as_numbers
from pymc_credal.cli.csv_table import Table, read_table, refuse

NO_LABEL = ("", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N")
#: Among numbers or dates these are missing too. Among labels, NA may be North America.
NO_VALUE = (*NO_LABEL, "NA", "na", "None", "missing", ".", "-", "--", "\u2013", "\u2014", "?")
FAILED = r"(?i)[-+]?inf(inity)?|#(div/0!|value!|num!|ref!|name\?|null!)"  # results of formulas
FLAGS = ({"yes", "no"}, {"y", "n"}, {"t", "f"})
STRAY_SHARE = 0.05  # rarer text among numbers is a slip, and not a level of its own
AS_LABELS = "If the column holds labels, name it in --labels"
Columns = dict[str, pd.Series]  # each indexed by line


def read_columns(
    path: str, values: Sequence[str], labels: Sequence[str], outcome: str | None = None
) -> tuple[Columns, Columns]:
    """Some columns as numbers, booleans, dates or text, and others as the labels typed."""
    table = read_table(path, [*values, *labels])
    found = {name: _as_values(table.column(name), table, name == outcome) for name in values}
    return found, {name: _as_labels(table.column(name)) for name in labels}


def _as_values(cells: pd.Series, table: Table, is_outcome: bool) -> pd.Series:
    is_failed = cells.str.fullmatch(FAILED)
    texts = cells[~(cells.isin(NO_VALUE) | is_failed)].drop_duplicates()
    if is_outcome:
        refuse(
            texts[texts.str.contains(r"\d ?[%‰]$")], "may be a percentage or a share. Drop the %"
        )
    for read in _as_flags, _as_dates, partial(_as_amounts, cells, table):
        if (found := read(texts)) is not None:
            return cells.map(found.set_axis(texts.to_numpy()))
    return _as_labels(cells)


def _as_flags(texts: pd.Series) -> pd.Series | None:
    lower = texts.str.lower()
    if len(texts) and lower.isin(["true", "false"]).all():
        return lower == "true"
    is_flag = len(texts) and any(lower.isin(pair).all() for pair in FLAGS)
    # Their spelling may be that of the fit's own labels, so it is kept if there is only one.
    return (texts if lower.is_unique else lower) if is_flag else None


def _as_dates(texts: pd.Series) -> pd.Series | None:
    is_number = texts.str.fullmatch(r"[-+]?\d*[.,]?\d*")
    if is_number.all() and not texts.str.fullmatch(r"0[1-9]\.\d{4}").any():
        return None
    times = read_times(pd.Index(texts))
    n_read = times.values.notna().sum()
    # A few labels pass for months, as the season 2010/11 does.
    is_dated = texts.str.contains(r"\d[-/. ]\w+[-/., ]+\d|:\d\d").any()
    if not n_read or (n_read < len(texts) and (2 * n_read < len(texts) or not is_dated)):
        return None
    refuse(texts[times.values.isna()], f"is no date like the rest. Mend it. {AS_LABELS}")
    refuse(texts[times.doubtful], "leaves its day, month or century open. Write it like 2020-01-31")
    return pd.Series(times.values, texts.index)


def _as_amounts(cells: pd.Series, table: Table, texts: pd.Series) -> pd.Series | None:
    amounts = amounts_in(texts)
    if are_codes(amounts):
        amounts = amounts[amounts["unit"] == ""]
    if len(others := texts.drop(amounts.index)):
        share = cells.isin(others).sum() / cells.isin(texts).sum()
        # Levels are few, and recur.
        is_measured = len(amounts) > MAX_CODES or len(amounts) > max(3, len(cells) / 2)
        if share < (0.5 if is_measured else STRAY_SHARE):
            refuse(others, f"is no number, unlike most. Write a missing value as NA. {AS_LABELS}")
        return None
    if amounts.empty:
        return pd.Series(dtype=float)
    # A spreadsheet leaves the unit off a zero.
    units = amounts["unit"].str.strip()[amounts["digits"] != "0"]
    odd = units.index[units != next(iter(units), "")]
    refuse(texts[odd], f"has another unit than the first. Convert it. {AS_LABELS}")
    return as_numbers(texts, amounts["digits"], table)


def _as_labels(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(
        texts := cells[~cells.isin(NO_VALUE)].drop_duplicates(), errors="coerce"
    )
    if len(texts) and numbers.notna().all():
        cells = cells.mask(cells.isin(NO_VALUE))
        # As numbers they sort better, if no spelling is lost.
        return pd.to_numeric(cells) if (numbers.astype(str) == texts).all() else cells
    words = texts[texts.str.len() > 2]  # Short codes such as AA and Aa differ on purpose.
    plain = words.str.normalize("NFKC").str.lower().str.replace("\t", "").str.rstrip(".")
    for _, twins in words[plain.duplicated(keep=False)].groupby(plain):
        refuse(twins.iloc[1:], f'and "{twins.iloc[0]}" would be two groups. Spell them alike')
    return cells.mask(cells.isin(NO_LABEL))
