"""Clouds as text, a row per point: XYZ, and PTS, which counts its points first."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.formats import zygo
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, listed
from varisource.readers.surfaces import cloud_reading, compact
from varisource.readers.tables.clouds import find_axes, unit_of_axes
from varisource.readers.tables.delimited import Text, load, opening
from varisource.readers.tables.numbers import is_reading
from varisource.scans import Array

# The names x, y and z, and below them a count on a line of its own.
SIGNATURE = re.compile(
    r'(?i)(^|[\r\n])[ /#"]{0,9}x\b.{0,12}\by\b.{0,12}\bz\b[^\r\n]*[\r\n]+ *"?\d+[ \t",;|]*[\r\n]'
)
_REMARKS = ("#", "//")
_REMARK = "^(#( |$)|//)"


def read(file: InputFile, options: ReadOptions) -> Reading:
    if zygo.SIGNATURE.search(opening(file, options)):
        return zygo.read(file, options)
    text = load(file, options, errors="replace")
    rows, names = _below_titles(text)
    rows = _point_rows(text, rows)
    file.check_surface(len(rows))
    axes = find_axes(names) or [0, 1, 2]
    width = max(int(np.median(text.widths(rows))), max(axes) + 1)
    if text.separator == " ":  # elsewhere an empty cell keeps its place
        text.require_no_more(rows, width)
    if not (names or options.decimal) and text.separator == "," and _has_split_decimals(text, rows):
        raise file.error(
            "its commas may be decimal marks too. If so, export it with decimal points; "
            "if not, pass --decimal point."
        )
    text.require_cells(rows, width)
    xyz = text.numbers(rows, max(axes) + 1)[:, axes]
    if not (width > max(axes) + 1 and _ends_in_full_width(text)):
        text.require_whole_end()
    metres = unit_of_axes(file, [names[axis] for axis in axes]) if find_axes(names) else None
    reading = cloud_reading(file, options, compact(xyz), text.form, metres=metres)
    if len(others := np.delete(text.grid.numbers, rows)):
        note = f"rows that are not points: {listed([*map(str, others)])}"
        return replace(reading, notes=[*reading.notes, note])
    return reading


def _below_titles(text: Text) -> tuple[Array, list[str]]:
    """The rows from the first point on, led by a count above it, and the columns' names."""
    names: list[str] = []
    counts: dict[int, int] = {}
    end = len(text.grid.numbers)
    for index, row in enumerate(text.grid.head()):
        cells = [cell for cell in row if not cell.startswith(("[", "(")) and cell not in _REMARKS]
        if find_axes(cells):
            names = _joined_units(row) if text.separator == " " else row
        elif _is_count(row):
            counts[int(row[0])] = index
        # A count may show that a row with some numbers in it is a title.
        elif _is_point(row) and (end - index - 1 not in counts or all(map(is_reading, row))):
            count = [counts[end - index]] if end - index in counts else [*counts.values()][-1:]
            return np.append(np.array(count, int), np.arange(index, end)), names
    raise text.file.error("is an empty cloud: no row holds x, y and z. Scan or export it again.")


def _is_point(row: list[str]) -> bool:
    """A damaged point counts, so that it is reported and not passed over as a title."""
    if re.match(_REMARK, row[0]):
        return False
    numbers = sum(map(is_reading, row[:3]))
    return numbers >= 2 or (numbers == 1 and sum(bool(re.search(r"\d", c)) for c in row[:3]) == 3)


def _joined_units(row: list[str]) -> list[str]:
    """Spaces part "X [mm]" into two cells, and "// X" too."""
    names: list[str] = []
    for cell in row:
        if names and cell.startswith(("[", "(")):
            names[-1] += f" {cell}"
        elif cell not in _REMARKS:
            names.append(cell)
    return names


def _is_count(row: list[str]) -> bool:
    return len(row) == 1 and row[0].isdecimal() and len(row[0]) < 19


def _point_rows(text: Text, rows: Array) -> Array:
    """Leave out remarks and counts. Each count must be that of the points up to the next."""
    firsts = text.grid.first_cells(rows)
    rows = rows[~pc.match_substring_regex(firsts, _REMARK).to_numpy(zero_copy_only=False)]
    if not _is_count(text.grid.row(rows[0])):
        return np.asarray(rows)
    counts = np.flatnonzero(text.widths(rows) == 1)
    for at, found in zip(counts, np.diff(counts, append=len(rows)) - 1, strict=True):
        row = text.grid.row(rows[at])
        if not _is_count(row) or int(row[0]) != found:
            raise text.error(
                f"counts {row[0][:20]} points, but {found:,} follow. {CUT_OFF}", rows[at]
            )
    return np.delete(rows, counts)


def _has_split_decimals(text: Text, rows: Array) -> bool:
    """1,25,2,50,0,75 has six cells, and every second is made of digits alone."""
    sample = [text.grid.row(row) for row in rows[:50]]
    return all(
        len(row) >= 6 and "." not in "".join(row) and all(map(str.isdecimal, row[1:6:2]))
        for row in sample
    )


def _ends_in_full_width(text: Text) -> bool:
    """A last cell that is no coordinate, such as a colour, passes if others are as short."""
    *above, last = text.last_cells()
    return len(last) >= min(map(len, above), default=0)
