"""Height maps as text: a row of the file is a line in y.

A header that counts the columns and rows or gives a size, but has no pitch, could belong to
profiles too, so it needs a layout. Where a header has counts and a pitch, the grid must match.
"""

import re
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.depth import frame_reading, heights_reading, is_depth_frame
from varisource.readers.input_file import InputFile
from varisource.readers.labels import name_and_unit
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.sensor import sensor_of
from varisource.readers.surfaces import grid_reading, masked
from varisource.readers.tables.delimited import NO_LINE, Text
from varisource.readers.tables.grid import Grid
from varisource.readers.tables.numbers import is_blank, is_even, is_number, to_number
from varisource.readers.tables.settings import Setting
from varisource.scans import Array
from varisource.units import in_metres

CORNER = re.compile(r"y\s*[\\/]\s*x", re.IGNORECASE)
_STARTS_WITH_CORNER = re.compile(
    rf'^\W{{0,9}}{CORNER.pattern}"?[\t;|, ]', re.IGNORECASE | re.MULTILINE
)
_COUNTS = re.compile(r"(\d{1,9})(?: ?[x×, ] ?(\d{1,9}))?(?: ?(?:px|pixels?))?")
_STEP = (
    r"pitch|step|spacing|interval|incre|r[eé]sol|[ck]alib|pixel|auflös|abstand|schritt|\bpas"
    r"|ピッチ|キャリブ|校[正准]|分辨"
)
_SPAN = r"size|range|length|field|amplitude|größe|bereich|taille"
_SIZE = re.compile(rf"{_SPAN}|pos|offset")
_WIDTH = re.compile(r"breite|largeur|larghezza|largura|anch(o|ura)|šířka|ширина|幅|宽度|폭")
_MOST_OF_A_POINT = 3  # columns; with so few, a row is x and z, or x, y and z
_UNIT = re.compile(r"[^\W\d]{1,3}|inch")


def may_be_one(start: str, settings: list[Setting]) -> bool:
    """Whether a file's start is that of a height map. A bare table is many profiles."""
    is_sized = _steps(settings, f"{_STEP}|{_SPAN}") or _count_pairs(settings)
    return bool(is_sized or _is_sure(start, settings))


def read(text: Text, options: ReadOptions, start: str, settings: list[Setting]) -> Reading | None:
    """None for a table of profiles, such as one that names its columns or rows."""
    if options.names_columns:
        return None
    is_sure, first = _is_sure(start, settings), _first_row(text)
    if first is None and (inner := _inside_labels(text, settings)):
        text, first = replace(text, grid=inner), 0
    if first is None:
        if is_sure:
            raise text.file.error(
                "starts as a height map, but has no rows of numbers alone. Remove the other "
                "columns, or pass --layout wide if the rows are profiles."
            )
        return None
    corner, rows = [*text.grid.row(first), ""][0], np.arange(first, len(text.grid.numbers))
    has_corner = CORNER.fullmatch(corner) or corner.lower() == "y"
    counts = {count for pair in _count_pairs(settings) for count in pair}
    if counts and len(rows) not in counts:  # a spreadsheet may have added empty rows
        lines = [row for row in rows.tolist() if NO_LINE not in text.grid.row(row)]
        rows = np.array(lines) if len(lines) in counts else rows
    width, counted = _width(text, rows, settings)
    steps = _steps(settings)
    is_frame = width > _MOST_OF_A_POINT and is_depth_frame(text.file, options)
    if not (is_sure or options.wants_grid):
        is_sized = counted or _steps(settings, _SPAN)
        if has_corner or width <= _MOST_OF_A_POINT or not (is_sized or steps or is_frame):
            return None
        if not (steps or is_frame):
            raise text.file.error(
                f"its header gives a size, so its {width} × {len(rows)} cells may be one height "
                "map or a profile in each row. Pass --layout grid and its steps, or --layout wide."
            )
    text.require_whole_end(first + 1)
    values = None if has_corner else text.numbers(rows, width)
    if values is not None and is_frame and not (is_sure or steps):
        if options.header is None and _is_corner_and_labels(values):
            values = values[1:, 1:]
        elif options.header or (options.header is None and _has_positions(values)):
            values = values[1:]
        return frame_reading(text.file, options, _as_pixels(np.nan_to_num(values)), text.form)
    if values is None or (options.header is None and _is_corner_and_labels(values)):
        z, x, y = labelled(text, rows, options)
        return grid_reading(text.file, options, z, text.form, x, y)
    if extents := [_extent(text.file, side) for side in _sides(settings)]:
        steps = extents[0] / width, extents[1] / len(rows)
    elif not steps and sensor_of(text.file, options)[0].depth_unit:
        return heights_reading(text.file, options, _as_pixels(values), text.form)
    z = masked(values, options.builtin_codes)
    if steps:
        metres = _unit_of_heights(text.file, options, settings, is_stated=bool(extents))
        x, y = np.arange(width) * (steps[0] / metres), np.arange(len(z)) * (steps[1] / metres)
        return grid_reading(text.file, options, z, text.form, x, y, metres)
    if options.header or (options.header is None and not counted and _has_positions(values)):
        return grid_reading(text.file, options, z[1:], text.form, values[0])
    return grid_reading(text.file, options, z, text.form)


def _as_pixels(values: Array) -> Array:
    """Whole numbers of 16 bits are an image's, in which 0 and 65535 are no reading."""
    return values.astype(np.uint16) if np.isin(values, np.arange(2**16)).all() else values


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


def _is_sure(start: str, settings: list[Setting]) -> bool:
    return bool(_sides(settings) or _STARTS_WITH_CORNER.search(start.replace("\r", "\n")))


def _length(setting: Setting) -> float | None:
    """In metres. The unit may stand in the label."""
    value = re.sub("(?i)/ ?(px|pixel)$", "", setting.value).replace(", ", " ").replace(",", ".")
    unit = name_and_unit(setting.label)[1] if is_number(value) else ""
    return in_metres(f"{value} {unit}") if value[:1].isdigit() else None


def _sides(settings: list[Setting]) -> list[Setting]:
    """Gwyddion's header: a width, a height and the unit of the values, in any language."""
    remarks = [each for each in settings if each.is_remark]
    if len(named := [e for name in ("width", "height") for e in remarks if e.label == name]) == 2:
        return named
    for width, height, unit in zip(
        remarks, remarks[1:], [*remarks[2:], Setting("", "")], strict=False
    ):
        is_sure = _UNIT.fullmatch(unit.value) or _WIDTH.fullmatch(width.label)
        if is_sure and _length(width) and _length(height):
            return [width, height]
    return []


def _extent(file: InputFile, side: Setting) -> float:
    if not (length := _length(side)):
        raise file.error(
            f"its {side.label}, {side.value[:40]!r}, is not a length such as 10 mm. Correct it, or "
            "name the file's --encoding."
        )
    return length


def _steps(settings: list[Setting], words: str = _STEP) -> tuple[float, float] | None:
    """The spacing in x and in y, where a label has the axes' letters or speaks of pixels."""
    is_counted = bool(_count_pairs(settings))

    def along(axis: str) -> float | None:
        names = rf"(?<![a-z])({axis}|x\W?y)(?![a-z])|^\W*(pixel|lateral)[^xy]*$"
        fits = (s for s in settings if re.search(words, s.label) and re.search(names, s.label))
        both = (s for s in settings if is_counted and "xy" in s.label and not _SIZE.search(s.label))
        return next(filter(None, map(_length, chain(fits, both))), None)

    return (x, y) if (x := along("x")) and (y := along("y")) else None


def _count_pairs(settings: list[Setting]) -> list[tuple[int, int]]:
    """Whole numbers that follow each other, as the columns and rows of a map do."""
    counts: list[int] = []
    for label, value, _ in settings:
        match = None if re.search(r"part|teil|profil", label) else _COUNTS.fullmatch(value)
        counts += [int(each) for each in match.groups() if each] if match else [0]
    return [pair for pair in pairwise(counts) if min(pair) > 1]


def _width(text: Text, rows: Array, settings: list[Setting]) -> tuple[int, bool]:
    """How many columns there are, and whether the header counts them and the rows."""
    width, pairs = int(text.widths(rows).max()), _count_pairs(settings)
    fitting = range(width, max(width, int(text.grid.lengths[rows].min())) + 1)
    for columns, count in pairs + [pair[::-1] for pair in pairs]:
        if columns in fitting and count == len(rows):
            return columns, True
    for columns, count in pairs if _steps(settings) and width > _MOST_OF_A_POINT else ():
        if columns in fitting:
            raise text.file.error(f"counts {count:,} rows, but has {len(rows):,}. {CUT_OFF}")
    return width, False


def _inside_labels(text: Text, settings: list[Setting]) -> Grid | None:
    """A map with steps and counts in its header may also label its rows and columns."""
    widths = {pair[0] + 1 for pair in _count_pairs(settings)}
    for top, row in enumerate(text.grid.head() if _steps(settings) else (), 1):
        if len(row) in widths and len(row) > _MOST_OF_A_POINT + 1 and top < len(text.grid.numbers):
            text.require_cells(rows := np.arange(top, len(text.grid.numbers)), len(row))
            grid = text.grid.only(rows)
            return replace(grid, starts=grid.starts + 1, lengths=grid.lengths - 1)
    return None


def _first_row(text: Text) -> int | None:
    """Where the numbers start, below any titles. None if words name the columns or the rows."""
    first, count = None, len(text.grid.numbers)
    width = int(text.widths(np.arange(count // 2, count)).max())
    for index, row in enumerate(text.grid.head()):
        words = [cell for cell in row if not (is_number(cell) or is_blank(cell))]
        if CORNER.fullmatch(row[0]) or (words == row[:1] and row[0].lower() == "y"):
            return index
        is_long = text.grid.lengths[index] > (2 if width > 2 * _MOST_OF_A_POINT else 1)
        if row[-1] == NO_LINE:
            first = index if first is None else first
        elif not words and is_long and any(map(str.isalnum, "".join(row))):
            return index if first is None else first
        elif not row[0].startswith("#") and len(row) >= max(3, width):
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


def _unit_of_heights(
    file: InputFile, options: ReadOptions, settings: list[Setting], is_stated: bool
) -> float:
    """In metres. `is_stated` says that a word after the map's size is its unit, length or not."""
    said = [s for s in settings if s.label and _UNIT.fullmatch(s.value)]
    said = [s for s in said if not re.search(r"(?<![a-z])[xy]+(?![a-z])|lateral", s.label)]
    units = [s.value for s in said if in_metres(s.value)]
    if is_stated:
        units += [s.value for s in said if s in settings[settings.index(_sides(settings)[1]) :]]
    unit = units[0] if units else sensor_of(file, options)[0].length_unit
    if (metres := in_metres(unit or "")) is None:
        raise file.error(
            f"its values are in {unit[:40]!r}, which is no length. Export the heights."
            if unit
            else "states its size but not the unit of its heights. Pass --length-unit."
        )
    return metres
