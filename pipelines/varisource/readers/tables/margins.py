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
from varisource.readers.tables.numbers import (
    are_apart,
    is_number,
    is_reading,
    to_number,
    to_numbers,
)
from varisource.scans import looks_like_code

_FEWEST_ROWS, _HEAD_ROWS = 16, 40
_MOST_BETWEEN = 3  # numbers between a count and its trace; more are the start of the trace
_MOST_COLUMNS = 4  # of a trace: x and z, as measured and as filtered


def without_side_notes(grid: Grid) -> tuple[Grid, int]:
    """Empty the cells of results that a sheet lists beside the top of a trace.

    Also return how many columns stand before the trace.
    """
    count = len(grid.numbers)
    below = count * 9 // 10
    filled = [i for i, cell in enumerate(grid.row(below)) if cell]
    low, high = filled[0], filled[-1] + 1
    has_room = low or grid.lengths.max() > high
    if count < _FEWEST_ROWS or not 2 <= high - low <= _MOST_COLUMNS or not has_room:
        return grid, 0
    row = np.repeat(np.arange(count), grid.lengths)
    column = np.arange(len(row)) - grid.starts[row]
    known = np.asarray(grid.cells.is_valid())
    beside = known & ((column < low) | (column >= high))
    if (row[beside] >= below).any():
        return grid, 0
    # Right next to the trace, they may be ids or tags that are written only once.
    inside = [each for each in islice(grid.head(), _HEAD_ROWS) if any(each[low:high])]
    touching = [
        c for each in inside for c in each[max(low - 1, 0) : low] + each[high : high + 1] if c
    ]
    has_header = not all(is_reading(cell) for each in inside for cell in each[low:high] if cell)
    if touching and (has_header or high - low > 2 or any(map(is_number, touching))):
        return grid, 0
    cells = pc.if_else(pa.array(beside), None, grid.cells)
    return replace(grid, cells=cells).only(np.unique(row[known & ~beside])), low


def without_count(file: InputFile, grid: Grid, decimal: DecimalMark) -> tuple[Grid, float | None]:
    """Leave out the numbers that stand alone above the data, where one of them counts its rows.

    Also return the trace's length, if that is the number before the count, as a stylus writes it.
    """
    end = len(grid.numbers)
    lowest = max(1, end - _HEAD_ROWS)
    while end > lowest and not any(map(is_reading, grid.row(end - 1))):
        end -= 1
    head = list(islice(grid.head(), min(_HEAD_ROWS, end // 2)))
    numbers = [[cell for cell in row if is_number(cell)] for row in head]
    is_column = len(grid.row(end - 1)) == len(grid.row(end // 2)) == 1
    cells = grid.first_cells(slice(end if is_column else 0))
    values = to_numbers(cells, decimal)[0]
    values = np.where(np.isfinite(values) & ~looks_like_code(values), values, np.nan)
    fault, have_decimals = None, ends_whole(cells[-50:].to_pylist())  # a fixed number of them
    for index, own in enumerate(numbers):
        if len(own) > 1 and not is_column:
            break
        count = to_number(own[-1], decimal) if own else None
        if not count or count % 1 or count < _FEWEST_ROWS // 2:
            continue
        start, may_be_reading = end - int(count), is_column and len(head[index]) == 1
        between = sum(map(bool, numbers[index + 1 : start])) if may_be_reading else 0
        fits = index < start <= len(head) and between <= _MOST_BETWEEN
        below = values[start if fits else index + 1 :]
        below = below[~np.isnan(below)]
        is_unlike = (may_be_reading and len(below) >= _FEWEST_ROWS // 2) and (
            are_apart(count, below) or (own[-1].isdecimal() and have_decimals)
        )
        is_rare = start == index + 1 <= 3 and (np.abs(below - count) < 3).sum() * 50 < len(below)
        if fits and (is_unlike or is_rare or not may_be_reading):
            above = [i for i in range(start) if numbers[i] and (is_column or not numbers[i][1:])]
            bare = [cell for i in above if numbers[i] == head[i] for cell in head[i]]
            length = to_number(bare[0], decimal) if is_column and bare[1:] == own[-1:] else None
            return grid.only(np.delete(np.arange(len(grid.numbers)), above)), length
        if is_unlike and index < 3 and not looks_like_code(np.array(count)):
            fault = file.error(
                f"seems to count {count:,.0f} points, but {end - index - 1:,} follow. {CUT_OFF} If "
                "it is no count, pass over it with --skip-rows.",
                f"row {grid.numbers[index]}",
            )
    if fault:  # only now, since a whole length may stand before the count
        raise fault
    return grid, None
