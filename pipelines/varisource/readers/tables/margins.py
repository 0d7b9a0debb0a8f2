"""What stands above or beside a trace and is none of its readings."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.readers.ascii_rows import CUT_OFF, ends_whole
from varisource.readers.input_file import InputFile
from varisource.readers.options import DecimalMark
from varisource.readers.tables.grid import Grid
from varisource.readers.tables.numbers import is_number, is_reading, to_number, to_numbers
from varisource.scans import looks_like_code

_FEWEST_ROWS, _HEAD_ROWS = 16, 40
_MOST_COLUMNS = 4  # of a trace: x and z, as measured and as filtered


def without_side_notes(grid: Grid) -> tuple[Grid, int]:
    """Empty the cells of results that a sheet lists beside the top of a trace.

    Also return how many columns stand before the trace.
    """
    count = len(grid.numbers)
    filled = [i for i, cell in enumerate(grid.row(count * 3 // 4)) if cell]
    low, high = filled[0], filled[-1] + 1
    if (
        count < _FEWEST_ROWS
        or high - low > _MOST_COLUMNS
        or (not low and grid.lengths.max() < high + 2)
    ):
        return grid, 0
    row = np.repeat(np.arange(count), grid.lengths)
    column = np.arange(len(row)) - grid.starts[row]
    known = np.asarray(grid.cells.is_valid())
    beside = known & ((column < low) | (column >= high))
    # Next to the trace, a few cells may be ids or tags that are written only once.
    touching = row[beside & ((column == low - 1) | (column == high))]
    touching = np.intersect1d(touching, row[known & (column == low)])
    touching = [i for i in touching[:_HEAD_ROWS] if is_reading(grid.row(i)[low])]
    is_apart = not touching or (len(touching) > 2 and low and high - low == 2)
    if not is_apart or (row[beside] > count // 2).any():
        return grid, 0
    cells = pc.if_else(pa.array(beside), None, grid.cells)
    return replace(grid, cells=cells).only(np.unique(row[known & ~beside])), low


def without_count(file: InputFile, grid: Grid, decimal: DecimalMark) -> tuple[Grid, float | None]:
    """Leave out the numbers that stand alone above the data, where one of them counts its rows.

    Also return the trace's length, if that is the number before the count, as a stylus writes it.
    """
    end = len(grid.numbers)
    while (
        end > 1
        and not any(map(is_reading, grid.row(end - 1)))
        and end + _HEAD_ROWS > len(grid.numbers)
    ):
        end -= 1
    head = list(islice(grid.head(), min(_HEAD_ROWS, end // 2)))
    numbers = [[cell for cell in row if is_number(cell)] for row in head]
    is_column = len(grid.row(end - 1)) == len(grid.row(end // 2)) == 1
    for index, own in enumerate(numbers):
        if len(own) > 1 and not is_column:
            break
        count = to_number(own[0], decimal) if len(own) == 1 else None
        if not count or count % 1 or count < _FEWEST_ROWS // 2:
            continue
        is_reading_too = is_column and len(head[index]) == 1
        if is_reading_too and not _is_unlike(grid, own[0], count, len(head), end, decimal):
            continue
        if index < (start := end - int(count)) <= len(head):
            lone = [i for i in range(start) if len(numbers[i]) == 1]
            stylus = is_column and [i for i in lone if len(head[i]) == 1] == [index - 1, index]
            length = to_number(numbers[index - 1][0], decimal) if stylus else None
            return grid.only(np.delete(np.arange(len(grid.numbers)), lone)), length
        if is_reading_too and index < 3 and not looks_like_code(np.array(count)):
            raise file.error(
                f"seems to count {count:,.0f} points, but {end - index - 1:,} follow. {CUT_OFF} If "
                "it is no count, pass over it with --skip-rows.",
                f"row {grid.numbers[index]}",
            )
    return grid, None


def _is_unlike(
    grid: Grid, cell: str, value: float, start: int, end: int, decimal: DecimalMark
) -> bool:
    """Whether a whole number is far from the readings below it, or lacks their fixed decimals."""
    below = grid.first_cells(np.arange(start, end))
    values = to_numbers(below, decimal)[0]
    values = values[np.isfinite(values) & ~looks_like_code(values)]
    if len(values) < _FEWEST_ROWS // 2:
        return False
    far = max(values.min() - value, value - values.max()) > 3 * np.ptp(values)
    return bool(far or (cell.isdecimal() and ends_whole(below[-50:].to_pylist())))
