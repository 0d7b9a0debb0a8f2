"""Times as people and spreadsheets write them."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.readers.options import DecimalMark
from varisource.readers.tables.numbers import is_blank, to_number
from varisource.readers.tables.table import Table
from varisource.scans import Array

CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![\d.])[,T ]*(.*)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WHOLE_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d|\d{{8}}T\d|\d{{4}}年\d\d?月\d|\w+ {_MONTH} +\d\d? [\d:]+ \d{{4}}"
    rf"|(\w+,? )?(\d\d?\.?[- ]{_MONTH}[- ,]+\d\d|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})",
    re.IGNORECASE,
)
_ISO_FORMS = [rf"^\d{{4}}-\d\d-\d\d[T ][\d:.]+{zone}$" for zone in ("", r"(Z|[-+][\d:]+)")]
DAY_OR_MONTH = "may start with the day or the month. Pass --day-first or --month-first."
_EXCEL_DAY_ZERO = datetime(1899, 12, 30)


def is_date(text: str) -> bool:
    return bool(_WHOLE_DATE.match(text) or _YEAR_LAST.fullmatch(text))


def from_number(text: str, decimal: DecimalMark) -> datetime | None:
    """Read 20240131, an Excel serial date or Unix time. From 1990 to 2100 they don't overlap."""
    value = to_number(text, decimal)
    if value is None:
        return None
    if re.fullmatch(r"(19|20)\d{6}(\d{6})?", text):
        try:
            return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
        except ValueError:
            return None
    if 32_874 <= value < 73_051:
        # A day's fraction with under nine digits can't tell milliseconds.
        return _EXCEL_DAY_ZERO + timedelta(
            seconds=round(value * 86_400, 3 if len(text) > 14 else 0)
        )
    for per_second in (1, 1e3, 1e6, 1e9):
        if 6.3e8 <= value / per_second < 4.1e9:
            return datetime.fromtimestamp(value / per_second, UTC)
    return None


def read_times(
    table: Table, column: int | None, clock: int | None, rows: Array, day_first: bool | None
) -> list[datetime | None]:
    """The times of `rows`. `clock` is a column with the time of day, where that stands apart."""
    if column is None:
        return [None] * len(rows)
    texts, cells = table.texts(column, rows), table.columns[column].cast(pa.large_string())
    if clock is not None:
        pairs = zip(texts, table.texts(clock, rows), strict=True)
        texts = [
            day and f"{re.sub(r'[ T]00:00:00[.0]*$', '', day)} {at}".strip() for day, at in pairs
        ]
    elif any(pc.all(pc.match_substring_regex(cells, form)).as_py() for form in _ISO_FORMS):
        with suppress(ValueError):  # the slower way below names the row
            return [*map(datetime.fromisoformat, texts)]
    if (day_first := find_day_first(texts) if day_first is None else day_first) is None:
        at = next(i for i, text in enumerate(texts) if find_day_first([text]) is None)
        raise table.error(f"{texts[at]!r} {DAY_OR_MONTH}", rows[at], column)
    times = [parse_time(text, day_first, table.decimal) for text in texts]
    for row, text, time in zip(rows, texts, times, strict=True):
        if time is None and not is_blank(text):
            raise table.error(
                f"{text[:40]!r} is not a date and time. Write it like 2024-01-31 14:05:00, "
                "or name the column in --tag-columns.",
                row,
                column,
            )
    zoned = {time.tzinfo is None: row for row, time in zip(rows, times, strict=True) if time}
    if len(zoned) > 1:
        raise table.error(
            f"has no time zone, but row {table.rows[zoned[False]]} has. Give all or none a zone.",
            zoned[True],
            column,
        )
    return times


def find_day_first(texts: list[str]) -> bool | None:
    """None where the dates don't tell."""
    dates = [*filter(None, map(_YEAR_LAST.fullmatch, texts))]
    if not dates:
        return False
    first, second = (np.array([int(date[part]) for date in dates]) for part in (1, 3))
    example = dates[0]
    if second.max() > 12 >= first.max():
        return False
    # Dotted dates put the day first everywhere; 24/01/02 may also start with the year.
    if example[2] == "." or (first.max() > 12 and len(example[4]) == 4) or (first == second).all():
        return True
    return None


def parse_time(text: str, day_first: bool, decimal: DecimalMark = "point") -> datetime | None:
    try:
        return _parse(text, decimal, day_first)
    except (ValueError, OverflowError, Warning):
        return None


def _parse(text: str, decimal: DecimalMark, day_first: bool) -> datetime:
    if time := from_number(text, decimal):
        return time
    if not is_date(text):
        raise ValueError(text)
    if "年" in text:
        text = re.sub("[年月]", "-", text).replace("日", " ").strip()
    if match := _YEAR_LAST.fullmatch(text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = int(match[4]) if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
        text = f"{datetime(year, int(month), int(day)).date()} {match[5]}".strip()
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        import pandas as pd

    # pandas would read GMT+1 as an hour behind, and may drop a zone's name with a warning.
    with warnings.catch_warnings(action="error"):
        stamp = pd.Timestamp(re.sub(r"(UTC|GMT)(?=[-+])", "", text))
    parsed: datetime = stamp.to_pydatetime(warn=False)
    return parsed
