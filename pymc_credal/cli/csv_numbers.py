"""Numbers as spreadsheets write them: with either decimal mark, separators, and a unit."""

import re

import pandas as pd

from pymc_credal.cli.csv_table import Table, refuse

N_EXAMPLES = 200  # rows in which the file's decimal mark is looked for
MAX_CODES = 12  # more distinct numbers than this are measurements, and not parts of labels
CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3} )"
UNIT = r"(?: ?[%‰$€£¥₹₩]| ?(?:[^\W\d]|°)[^\s\d+]*\d?)"
AMOUNT = (
    rf"(?P<sign>[-+]?)(?P<currency>{CURRENCY}?) ?"
    rf"(?P<digits>[-+]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)(?P<unit>{UNIT}?)"
)
SPELLINGS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


def _grammar(decimal: str, separator: str) -> str:
    # Two digits in the leading groups are India's lakhs and crores.
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return rf"[-+]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def amounts_in(texts: pd.Series) -> pd.DataFrame:
    """The "digits" and the "unit" of those texts that are a number."""
    # Accountants put a negative number in brackets, or its sign after it.
    plain = _spelled(texts).str.replace(r"^\((.*\d.*)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)
    parts = plain.str.extract(f"^{AMOUNT}$").dropna()
    digits = parts["sign"] + parts["digits"]
    found = pd.DataFrame({"digits": digits, "unit": parts["currency"] + parts["unit"]})
    return found[digits.str.fullmatch("|".join(GRAMMARS.values())).astype(bool)]


def are_codes(amounts: pd.DataFrame) -> bool:
    """Whether they are labels such as 1A and 2nd: a few whole numbers, with letters attached."""
    is_attached = amounts["unit"].str.fullmatch(r"[^\W\d]+").any()
    is_few = amounts["digits"].nunique() <= MAX_CODES or amounts["unit"].nunique() > 1
    is_whole = amounts["digits"].str.isdecimal().all()
    return bool(is_whole and is_attached and is_few)


def as_numbers(texts: pd.Series, digits: pd.Series, table: Table) -> pd.Series:
    """The `digits` of the `texts`, under the one decimal mark that suits them all."""
    fits = {mark: digits.str.fullmatch(grammar).astype(bool) for mark, grammar in GRAMMARS.items()}
    readings = {mark: _read(digits, mark) for mark in GRAMMARS if fits[mark].all()}
    if not readings:
        usual = max(fits.values(), key=pd.Series.sum)
        refuse(texts[~usual], "has another decimal mark than the rest. Write all like 1234.5")
    first, *other = readings.values()
    if not other or (first == other[0]).all():
        return first
    unclear = texts[first != other[0]]
    if (mark := _decimal_mark(table, "," if "," in unclear.iloc[0] else ".")) is None:
        refuse(unclear, "may have a decimal mark or a thousands separator. Write it like 1234.5")
    return readings[str(mark)]


def _spelled(texts: pd.Series) -> pd.Series:
    """With plain digits, spaces, signs and apostrophes."""
    return texts.str.normalize("NFKC").str.translate(SPELLINGS)


def _read(digits: pd.Series, decimal: str) -> pd.Series:
    bare = digits.str.replace(rf"[^\deE+\-{decimal}]", "", regex=True).str.replace(decimal, ".")
    return bare.map(float).astype(float)


def _decimal_mark(table: Table, doubtful: str) -> str | None:
    """The one that the other columns show; else the doubtful one, if the delimiter implies it."""
    shown = set()
    for _, column in table.cells.head(N_EXAMPLES).items():
        texts = [text for text in _spelled(column) if re.search(r"\d", text)]
        suiting = [
            m for m, grammar in GRAMMARS.items() if all(re.fullmatch(grammar, t) for t in texts)
        ]
        shown |= set(suiting) if len(suiting) == 1 else set()
    if shown:
        return shown.pop() if len(shown) == 1 else None
    # Semicolons are used where the comma is the decimal mark.
    return doubtful if doubtful == ("," if table.delimiter == ";" else ".") else None
