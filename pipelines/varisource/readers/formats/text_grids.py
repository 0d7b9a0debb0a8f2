"""Height maps as text: a row of the file is a line in y."""

import re

import numpy as np

from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.sensor import sensor_of
from varisource.readers.surfaces import grid_reading, masked
from varisource.readers.tables.delimited import NO_LINE, Text
from varisource.readers.tables.numbers import is_blank, is_even, is_number, to_number
from varisource.scans import Array
from varisource.units import in_metres

CORNER = re.compile(r"y\s*[\\/]\s*x", re.IGNORECASE)
_STARTS_WITH_CORNER = re.compile(rf'^\W*{CORNER.pattern}"?[\t;|, ]', re.IGNORECASE | re.MULTILINE)
_STATED = re.compile(r'^"?#\s*(width|height|value units)\s*:(.*)', re.IGNORECASE)
_EXTENTS = ("width", "height")


def says_so(start: str) -> bool:
    """Whether a file's start shows it to be a height map. A bare table is many profiles."""
    return _stated(start).keys() >= set(_EXTENTS) or bool(
        _STARTS_WITH_CORNER.search(start.replace("\r", "\n"))
    )


def read(text: Text, options: ReadOptions, start: str) -> Reading | None:
    """None for a table that names its columns or rows, which is read as a stack of profiles."""
    named = options.id_column, options.time_column, options.y_column
    if any(named) or options.sample_columns or options.tag_columns:
        return None
    if (first := _first_row(text)) is None:
        if says_so(start):
            raise text.file.error(
                "starts as a height map, but has no rows of numbers alone. Remove the other "
                "columns, or pass --layout wide if the rows are profiles."
            )
        return None
    top, rows = text.grid.row(first), np.arange(first, len(text.grid.numbers))
    text.require_whole_end(first + 1)
    has_corner = CORNER.fullmatch(top[0]) or top[0].lower() == "y"
    values = None if has_corner else text.numbers(rows, int(text.widths(rows).max()))
    if values is None or (options.header is None and _is_corner_and_labels(values)):
        z, x, y = labelled(text, rows, options)
        return grid_reading(text.file, options, z, text.form, x, y)
    stated = _stated(start)
    z = masked(values, options.builtin_codes)
    if stated.keys() >= set(_EXTENTS):
        return _with_extents(text, options, z, stated)
    if options.header or (options.header is None and _has_positions(values)):
        return grid_reading(text.file, options, z[1:], text.form, values[0])
    return grid_reading(text.file, options, z, text.form)


def labelled(text: Text, rows: Array, options: ReadOptions) -> tuple[Array, Array, Array]:
    """z, x and y of rows that have x along the top, after a corner, and y down the side."""
    top = text.grid.row(rows[0])
    x = np.array([to_number(cell, text.decimal) for cell in top[1:]], float)
    rows = np.array([row for row in rows[1:] if NO_LINE not in text.grid.row(row)], int)
    if not len(rows):
        raise text.file.error("is an empty height map: it has no rows. Scan or export it again.")
    text.require_no_more(rows, len(top))
    values = text.numbers(rows, len(top))
    return masked(values[:, 1:], options.builtin_codes), x, values[:, 0]


def _stated(start: str) -> dict[str, str]:
    """Gwyddion's header: "# Width: 10.00 µm"."""
    found = filter(None, map(_STATED.match, start.splitlines()))
    return {match[1].lower(): match[2].strip(' \t",;|') for match in found}


def _first_row(text: Text) -> int | None:
    """Where the numbers start, below any titles. None if words name the columns or the rows."""
    first, count = None, len(text.grid.numbers)
    for index, row in enumerate(text.grid.head()):
        words = [cell for cell in row if not (is_number(cell) or is_blank(cell))]
        if CORNER.fullmatch(row[0]) or (words == row[:1] and row[0].lower() == "y"):
            return index
        if row[-1] == NO_LINE:
            first = index if first is None else first
        elif not words and text.grid.lengths[index] > 1 and any(map(str.isalnum, "".join(row))):
            return index if first is None else first
        elif not row[0].startswith("#") and len(row) >= max(3, len(text.grid.row(count - 1))):
            return None
        else:
            first = None
    return None


def _has_positions(values: Array) -> bool:
    """A first row in even steps, unless the next is too, as on a tilted plane."""
    return len(values) > 2 and is_even(values[0]) and not is_even(values[1])


def _is_corner_and_labels(values: Array) -> bool:
    """As a data frame is saved: an empty corner, then even steps along the top and the side."""
    return bool(np.isnan(values[0, 0])) and _has_positions(values[:, 1:]) and is_even(values[1:, 0])


def _with_extents(text: Text, options: ReadOptions, z: Array, stated: dict[str, str]) -> Reading:
    extents = []
    for name in _EXTENTS:
        if (extent := in_metres(stated[name].replace(",", "."))) is None:
            raise text.file.error(
                f"its {name}, {stated[name][:40]!r}, is not a length such as 10 mm. Correct it, "
                "or name the file's --encoding."
            )
        extents.append(extent)
    unit = stated.get("value units") or sensor_of(text.file, options)[0].length_unit
    if (metres := in_metres(unit or "")) is None:
        raise text.file.error(
            f"its values are in {unit[:40]!r}, which is no length. Export the heights."
            if unit
            else "states its width but not the unit of its heights. Pass --length-unit."
        )
    x, y = (
        np.arange(count) * (extent / metres / count)
        for extent, count in zip(extents, z.shape[::-1], strict=True)
    )
    return grid_reading(text.file, options, z, text.form, x, y, metres)
