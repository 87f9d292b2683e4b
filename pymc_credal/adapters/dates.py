"""Text as dates, months, times of day or durations, in the forms that people write."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_credal.backend.records import Array

N_EXAMPLES = 20  # texts that choose the forms to try on all
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_OF_NAME = {
    name[:length]: number for number, name in enumerate(MONTHS, 1) for length in range(3, 10)
}
PIVOT = 69  # two digits from here on are of the 1900s, as in POSIX
HALF_CENTURY = 50  # years that lie further apart may be on the wrong sides of the pivot

_YEAR, _ANY_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)", r"(?P<year>\d{4}|\d\d)"
_MONTH, _NAME = r"(?P<month>\d\d?)", r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = r"(?:(?:t|:|,? (?:at )?)(?P<time>\d\d?(?::\d\d| ?[ap]\.?m).*))?"
_DAYS = (
    rf"(?P<year>\d{{4}})[-/.年] ?{_MONTH}[-/.月] ?{_DAY}日?",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_DAY}[-/. ]*{_NAME}[-/, ]*{_ANY_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_ANY_YEAR}",
    rf"{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}",
    rf"{_MONTH}[-/]{_DAY}[-/]{_ANY_YEAR}",
    r"(?P<year>\d\d)-(?P<month>\d\d)-(?P<day>\d\d)",
    # With dots the day comes first. Short fields are those of a version, such as 1.2.10.
    rf"{_DAY}\. ?{_MONTH}\. ?(?P<year>\d{{4}})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
)
FORMS = (
    *(_WEEKDAY + day + _TIME for day in _DAYS),
    rf"{_YEAR}(?:[-/.年]|[- ]?m){_MONTH}月?",
    rf"{_MONTH}[-/.]{_YEAR}",
    rf"{_NAME}[-/, ]*{_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}",
    rf"{_NAME}(?:-| ?')(?P<year>\d\d)",
    rf"{_YEAR}[-/ ]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
)
#: What can only be meant as a date or a time, so that an impossible one is a mistake.
PLAINLY_TIMES = (
    r"\d{4}-(\d\d-\d\d([T ]\d.*)?|0[1-9]|1[0-2]|W\d\d)|\d\d?/\d\d?/\d{4}( .*)?|\d\d?:\d\d(:\d\d)?"
)


@dataclass(frozen=True)
class Times:
    """The reading that fits most texts."""

    values: pd.Index  # instants or durations; NaT for a text that does not fit
    doubtful: Array  # (text,) bool: it could as well mean another date


def read_times(texts: pd.Index) -> Times:
    """The order of day and month is settled by all the texts together, or left in doubt."""
    plain = pd.Series(texts, dtype=object).str.normalize("NFKC").str.lower()
    plain = plain.str.replace(r"\s+", " ", regex=True).str.strip()
    readings = [*_calendar_readings(plain), *_other_readings(plain)]
    if not readings:
        return Times(pd.DatetimeIndex([pd.NaT] * len(texts)), np.zeros(len(texts), bool))
    best = max(readings, key=lambda one: one.values.notna().sum())
    whole = (one.values != best.values for one in readings if not one.values.hasnans)
    return Times(best.values, np.any([best.doubtful, *whole], axis=0))


def _may_fit(texts: pd.Series, pattern: str) -> bool:
    return any(re.fullmatch(pattern, text) for text in texts[:N_EXAMPLES])


def _calendar_readings(texts: pd.Series) -> Iterator[Times]:
    for form in (form for form in FORMS if _may_fit(texts, form)):
        fields = texts.str.extract(f"^{form}$")
        year = pd.to_numeric(fields["year"])
        is_short = (fields["year"].str.len() == 2).to_numpy(bool)
        year = year.mask(is_short, year + np.where(year < PIVOT, 2000, 1900))
        if "quarter" in fields:
            month = 3 * pd.to_numeric(fields["quarter"]) - 2
        else:
            numbered = pd.to_numeric(fields["month"], errors="coerce")
            month = numbered.fillna(fields["month"].map(MONTH_OF_NAME))
        day = pd.to_numeric(fields["day"]) if "day" in fields else 1
        parts = pd.DataFrame({"year": year, "month": month, "day": day})
        dates = pd.to_datetime(parts, errors="coerce", utc=True).dt.as_unit("us")
        if "time" in fields and fields["time"].notna().any():
            dates += _since_midnight(fields["time"].fillna("0:00"))
        yield Times(pd.Index(dates), is_short & (year.max() - year.min() > HALF_CENTURY))


def _other_readings(texts: pd.Series) -> Iterator[Times]:
    """Weeks, times of day and durations."""
    readers: dict[str, Callable[[pd.Series], pd.Series]] = {
        r"\d{4}-w\d\d": lambda own: pd.to_datetime(
            own.str.upper() + "-1", format="%G-W%V-%u", errors="coerce", utc=True
        ),
        r"\d\d?(:\d\d){0,2} ?[ap]\.?m\.?": _since_midnight,
        r"\d\d?:\d\d(:\d\d(\.\d+)?)?": lambda own: pd.to_timedelta(
            own.where(own.str.len() > 5, own + ":00"), errors="coerce"
        ),
        r"p(\d+[wd]|(\d+d)?t(\d+[hms])+)": lambda own: pd.to_timedelta(
            own.str.upper(), errors="coerce"
        ),
    }
    for pattern, read in readers.items():
        if _may_fit(texts, pattern):
            values = read(texts[texts.str.fullmatch(pattern)]).reindex(texts.index)
            yield Times(pd.Index(values), np.zeros(len(texts), bool))


def _since_midnight(times: pd.Series) -> pd.Series:
    """From midnight in UTC, if a time has an offset."""
    midnight = pd.Timestamp("2000-01-01", tz="UTC")
    spelled = f"{midnight:%Y-%m-%d} " + times.str.upper()
    with warnings.catch_warnings(action="ignore"):  # about the names of zones
        instants = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
    return instants.dt.as_unit("us") - midnight
