"""From the rows of a text file or a sheet to a table, leaving out what is not data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.readers.input_file import InputFile
from varisource.readers.options import DecimalMark, ReadOptions
from varisource.readers.reading import listed
from varisource.readers.tables.header import find_header, is_units_row
from varisource.readers.tables.numbers import is_number
from varisource.readers.tables.table import BLOCK_CELLS, Table, as_column
from varisource.scans import Array

_HEAD_ROWS = 1000
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|mean|average|avg|median|min|max|std?\.? ?dev):?", re.I
)
_CLOSING = re.compile(r"eof|end|(count|rows|records|lines|parts):?\t\d+", re.I)  # a whole row
_REMARK = r"^(#( |$)|//|[-=_*]{3,}$)"


@dataclass(frozen=True)
class Grid:
    """Trimmed `cells` in reading order, null where empty, and each row's start, length, number."""

    cells: pa.Array
    starts: Array
    lengths: Array
    numbers: Array

    @classmethod
    def of(cls, file: InputFile, rows: Iterable[tuple[int, Sequence[str]]]) -> "Grid":
        blocks, lengths, numbers = [], [], []
        pending: list[str] = []
        for number, row in rows:
            if any(map(str.strip, row)):
                pending += row
                lengths.append(len(row))
                numbers.append(number)
            if len(pending) > BLOCK_CELLS:
                blocks.append(as_column(pa.array(pending, pa.large_string())))
                pending = []
                file.check_size(cells=sum(map(len, blocks)))
        if not lengths:
            raise file.error("has no rows to read.")
        file.check_size(cells=len(lengths) * max(lengths), points=max(lengths))
        counts = np.array(lengths)
        cells = pa.concat_arrays([*blocks, as_column(pa.array(pending, pa.large_string()))])
        return cls(cells, np.cumsum(counts) - counts, counts, np.array(numbers))

    def row(self, index: int) -> list[str]:
        """The row's cells, up to the last that holds something."""
        row = self.cells.slice(self.starts[index], self.lengths[index]).fill_null("").to_pylist()
        while row and not row[-1]:
            row.pop()
        return list(row)

    def head(self) -> Iterator[list[str]]:
        """The rows among which the data must start."""
        return map(self.row, range(min(len(self.numbers), _HEAD_ROWS)))

    def first_cells(self, rows: Array | slice) -> pa.Array:
        return self.cells.take(self.starts[rows]).fill_null("")

    def columns(self, rows: Array, width: int) -> list[pa.Array]:
        columns = []
        starts, lengths, height = self.starts[rows], self.lengths[rows], len(rows)
        step = max(1, BLOCK_CELLS // height)
        for first in range(0, width, step):
            block = np.arange(first, min(first + step, width))[:, None]
            picks = pa.array((starts + block).ravel(), mask=(block >= lengths).ravel())
            cells = self.cells.take(picks)
            columns += [cells.slice(i * height, height) for i in range(len(block))]
        return columns


def to_table(
    file: InputFile, grid: Grid, decimal: DecimalMark, options: ReadOptions, *, ragged: bool
) -> Table:
    """`ragged` says that the format lets a row have fewer cells than the others."""
    count = len(grid.numbers)
    typical = [grid.row(i) for i in np.unique(np.linspace(count // 2, count - 1, 7).astype(int))]
    names, start = find_header(file, grid.head(), grid.numbers, typical, decimal, options)
    rows = _data_rows(grid, start, names)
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
    left_out = np.delete(grid.numbers, np.concatenate([rows, used]).astype(int))
    if len(left_out):
        notes.append(f"rows left out as titles, units or totals: {listed([*map(str, left_out)])}")
    lengths = grid.lengths[rows] if ragged else None
    units = grid.row(start) if names and is_units_row(grid.row(start)) else []
    names = names or [""] * len(columns)
    return Table(file, names, columns, grid.numbers[rows], decimal, lengths, notes, units)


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
    if not above or 2 * len(row) >= max(map(len, above)):
        return False
    if closing and row[0] not in {each[0] for each in above}:
        return True
    if _form(row[0]) in {_form(each[0]) for each in above}:
        return False
    numbered = all("9" in _form(each[0]) for each in above)
    return (
        bool(grid.lengths[index] == 1) or " " in row[0] or (numbered and "9" not in _form(row[0]))
    )


def _form(text: str) -> str:
    """A17 and BX3 both have the form a9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))
