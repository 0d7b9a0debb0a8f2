"""Finds the header under any title rows, and tells a row of positions from a row of readings."""

from collections.abc import Iterator
from itertools import islice
from statistics import median

import numpy as np

from varisource.readers.input_file import InputFile
from varisource.readers.options import DecimalMark, ReadOptions
from varisource.readers.tables.names import ID_NAMES, TIME_NAMES, UNIT, key
from varisource.readers.tables.numbers import is_blank, is_even, is_number, is_reading, to_number
from varisource.scans import Array

_TOO_LONG_FOR_CHANCE = 8

Row = list[str]


def find_header(
    file: InputFile,
    head: Iterator[Row],
    numbers: Array,
    typical: list[Row],
    decimal: DecimalMark,
    options: ReadOptions,
) -> tuple[Row, int]:
    """Return the column names, if there are any, and the index of the row that follows them.

    `head` yields the first rows, `numbers` says what the user calls them, and `typical` is a few
    rows from further down.
    """
    typical = [row for row in typical if _count_numbers(row)] or typical
    usual_numbers = median(map(_count_numbers, typical))
    usual_cells = median(map(_count_cells, typical))
    is_column = max(map(len, typical)) == usual_numbers == 1
    above: list[Row] = []
    for first in head:
        is_setting = is_column and any(first[1:]) and not is_number(first[0])
        if not is_setting and _count_numbers(first) >= max(
            usual_numbers / 2, min(2, usual_numbers), 1
        ):
            break
        above.append(first)
    else:
        if len(above) == 1:
            return above[0], 1
        raise file.error(
            "no rows of numbers were found. Cells must be separated by commas, semicolons, tabs, "
            "bars or spaces, and readings must be plain numbers."
        )
    at = len(above)
    below = list(islice(head, 7))
    label = _find_labels(above, first, usual_cells)
    if is_column and label is not None and any(above[label][1:]) and len(first) == 1:
        label = None  # a title or a setting

    if options.header is not False:
        named = _has_known_name(first) and not any(map(_has_known_name, below[:1]))
        if named and (label is None or _ordered(first, decimal)):
            return first, at + 1
        if options.header:
            return (first, at + 1) if label is None else (above[label], label + 1)
        positions = _holds_positions(first, below, decimal)
        if label is not None:
            is_long = _count_numbers(first) >= _TOO_LONG_FOR_CHANCE
            if positions and is_long and is_even(_values(first, decimal)):
                raise file.error(
                    "looks like positions under another header. If so, pass "
                    f"--skip-rows {numbers[at] - 1}; if it is a part, pass --header.",
                    f"row {numbers[at]}",
                )
            return above[label], label + 1
        if positions is None and options.layout not in ("long", "xz"):
            raise file.error(
                "its numbers are in order, so it may be a header of positions or a part. "
                "Pass --header or --no-header.",
                f"row {numbers[at]}",
            )
        if positions:
            return first, at + 1
    while at and _fits(above[at - 1], first):
        at -= 1
    return [], at


def is_units_row(row: Row) -> bool:
    cells = [cell for cell in row if not is_blank(cell)]
    if not cells:
        return "-" in row
    units = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
    return 2 * units > len(cells) and not any(map(is_number, cells))


def _find_labels(above: list[Row], first: Row, usual_cells: float) -> int | None:
    """The row of words that names the columns: the lowest of those that name the most."""
    ranks = [
        (not is_units_row(row), min(sum(not is_blank(c) for c in row), _count_cells(first)), i)
        for i, row in enumerate(above)
        if _count_cells(row) >= max(usual_cells / 2, min(2, usual_cells))
        and not _count_numbers(row)
        and any(char.isalpha() for cell in row for char in cell)
    ]
    return max(ranks)[-1] if ranks else None


def _count_cells(row: Row) -> int:
    return sum(map(bool, row))


def _count_numbers(row: Row) -> int:
    return sum(map(is_reading, row))


def _has_known_name(row: Row) -> bool:
    return any(key(cell) in ID_NAMES + TIME_NAMES for cell in row if not is_number(cell))


def _fits(row: Row, model: Row) -> bool:
    """Whether a row with few numbers is a short part and not a title."""
    same = all(
        is_blank(a) or is_number(a) == is_number(b) for a, b in zip(row, model, strict=False)
    )
    return is_number(row[0]) or (same and any(map(is_number, row)))


def _values(row: Row, decimal: DecimalMark) -> Array:
    values = np.array([to_number(cell, decimal) for cell in row], float)
    return np.compress(np.isfinite(values), values)


def _ordered(row: Row, decimal: DecimalMark) -> bool:
    steps = np.diff(_values(row, decimal))
    one_way = (steps >= 0).all() or (steps <= 0).all()
    return bool(len(steps) >= 2 and one_way and (steps == 0).sum() <= len(steps) // 4)


def _holds_positions(row: Row, below: list[Row], decimal: DecimalMark) -> bool | None:
    """Whether a row of numbers is a header; None where the file can't tell."""
    if not _ordered(row, decimal):
        return False
    if not below:
        return None
    # A word above a column of numbers, or the empty corner above an index, marks a header.
    for i, cell in enumerate(row):
        column = [each[i] for each in below if i < len(each)] if not is_number(cell) else []
        if column and (
            all(map(is_number, column)) if not is_blank(cell) else not i and all(column)
        ):
            return True
    long, even = _count_numbers(row) >= _TOO_LONG_FOR_CHANCE, is_even(_values(row, decimal))
    if not any(_ordered(each, decimal) for each in below):
        return long or even or None
    return (long and even and not any(is_even(_values(each, decimal)) for each in below)) or None
