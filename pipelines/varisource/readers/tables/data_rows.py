"""From the rows of a text file or a sheet to a table, leaving out what is not data."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.readers.options import ReadOptions
from varisource.readers.reading import listed
from varisource.readers.tables.delimited import Text
from varisource.readers.tables.grid import Grid
from varisource.readers.tables.header import find_header, is_units_row
from varisource.readers.tables.margins import without_count, without_side_notes
from varisource.readers.tables.names import ID_NAMES, TIME_NAMES, X_NAMES, Z_NAMES, key
from varisource.readers.tables.numbers import is_number
from varisource.readers.tables.table import Table
from varisource.scans import Array

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|mean|average|avg|median|min|max|std?\.? ?dev):?", re.I
)
_CLOSING = re.compile(r"eof|end|\x1a|(count|rows|records|lines|parts):?\t\d+", re.I)  # a whole row
_REMARK = r"^(#( |$)|//|[-=_*]{3,}$)"
# A first cell that may start a row of no data.
NO_DATA = rf"(?i){_REMARK}|^({_SUMMARY.pattern}|eof|end|count|rows|records|lines|parts):?$"


def to_table(text: Text, options: ReadOptions) -> Table:
    file, decimal, every_row = text.file, text.decimal, text.grid.numbers
    whole, before = without_side_notes(text.grid)
    grid, length = without_count(file, whole, decimal)
    is_counted = len(grid.numbers) < len(whole.numbers)
    count = len(grid.numbers)
    typical = [grid.row(i) for i in np.unique(np.linspace(count // 2, count - 1, 7).astype(int))]
    names, start = find_header(file, grid.head(), grid.numbers, typical, decimal, options)
    rows = _data_rows(grid, start, names)
    if is_counted and text.separator == " " and _is_title(names, options):
        names = []
    if not len(rows):
        raise file.error("has a header but no rows of data.")

    columns = grid.columns(rows, max(len(names), int(grid.lengths[rows].max())))
    while len(columns) > len(names) and columns[-1].null_count == len(rows):
        columns.pop()
    if names and len(columns) > len(names):
        row = rows[pc.index(columns[-1].is_valid(), True).as_py()]
        raise file.error(
            f"has {len(columns)} cells, but the header has {len(names)}. Name every column, and "
            "put quotes around cells that hold the separator.",
            f"row {grid.numbers[row]}",
        )
    notes = [f"header: row {grid.numbers[start - 1]}" if names else "header: none"]
    used = [start - 1] if names else []
    left_out = np.setdiff1d(every_row, grid.numbers[np.append(rows, used).astype(int)], True)
    if len(left_out):
        notes.append(f"rows left out as titles, units or totals: {listed([*map(str, left_out)])}")
    lengths = grid.lengths[rows] if not text.sheet else None
    units = grid.row(start) if names and is_units_row(grid.row(start)) else []
    names = names or [""] * len(columns)
    if length and 0 < length < np.inf and len(columns) == 1:
        names, lengths = [names[0] or "z", "x"], None
        columns.append(pa.array(np.linspace(0, length, len(rows))))
        notes.append(f"x runs evenly over the length in the header, {length:g}")
    numbers = grid.numbers[rows]
    return Table(file, names, columns, numbers, decimal, lengths, notes, units, before, is_counted)


def _is_title(words: list[str], options: ReadOptions) -> bool:
    """Whether the words under a count, where a cloud has its title, name no column that we know."""
    known = ID_NAMES + TIME_NAMES + X_NAMES + Z_NAMES
    are_names = options.header or options.names_columns or any(key(w) in known for w in words)
    return len(words) > 2 and not are_names and not re.search(r"[\d(\[]", "".join(words))


def _data_rows(grid: Grid, start: int, names: list[str]) -> Array:
    """The rows from `start` on, less units, remarks, repeats of the header, totals and footers."""
    end = len(grid.numbers)
    if names and start < end and is_units_row(grid.row(start)):
        start += 1
    while end > start + 1 and (
        _SUMMARY.fullmatch(next(filter(None, grid.row(end - 1)), ""))
        or _is_footer(grid, start, end - 1)
    ):
        end -= 1
    rows = np.arange(start, end)
    firsts = grid.first_cells(rows)
    keep = np.ones(len(rows), bool)
    for i in pc.indices_nonzero(pc.match_substring_regex(firsts, _REMARK)).to_pylist():
        keep[i] = any(map(is_number, grid.row(rows[i])))
    if names:
        for i in pc.indices_nonzero(pc.equal(firsts, names[0])).to_pylist():
            keep[i] &= grid.row(rows[i]) != names
    return rows[keep]


def _is_footer(grid: Grid, start: int, index: int) -> bool:
    """A few words under a table, unlike the ids above them. An id with no readings is a part."""
    row = grid.row(index)
    closing = bool(_CLOSING.fullmatch("\t".join(row)))
    if not row[0] or (not closing and any(map(is_number, row))):
        return False
    above = [grid.row(i) for i in range(max(start, index - 20), index)]
    above = [each for each in above if any(map(is_number, each))]
    is_short = bool(above) and 2 * len(row) < max(map(len, above))
    if closing and row[0] not in {each[0] for each in above} and (is_short or len(row) == 1):
        return True
    if not is_short:
        return False
    if _form(row[0]) in {_form(each[0]) for each in above}:
        return False
    numbered = all("9" in _form(each[0]) for each in above)
    is_alone = bool(grid.lengths[index] == 1)
    return is_alone or " " in row[0] or (numbered and "9" not in _form(row[0]))


def _form(text: str) -> str:
    """A17 and BX3 both have the form a9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))
