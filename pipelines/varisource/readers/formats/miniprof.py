"""Wheel and rail profiles from a MiniProf: lines of text, then x and z along the contour."""

import numpy as np

from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, profile_reading
from varisource.readers.tables.delimited import load
from varisource.readers.tables.numbers import is_number
from varisource.scans import LARGEST_READING, Scan, mask_no_readings


def read(file: InputFile, options: ReadOptions) -> Reading:
    """The contour doubles back at a steep flank, so a position is the distance along it."""
    text = load(file, options, errors="replace", quotes=False)  # a lone " starts a remark
    count, head = len(text.grid.numbers), text.grid.head()
    starts = (i for i, row in enumerate(head) if len(row) > 1 and all(map(is_number, row)))
    if (start := next(starts, count)) > count - 2:
        raise file.error("has no rows of x and z, so it is cut off or not a MiniProf file.")
    rows = np.arange(start, count)
    file.check_size(points=len(rows))
    width = int(text.widths(rows[:1])[0])
    text.require_no_more(rows, width)
    points = mask_no_readings(text.numbers(rows, width)[:, :2].T, options.builtin_codes).T
    text.require_whole_end(start)
    points = points[(np.abs(points) < LARGEST_READING).all(axis=1)]
    steps = np.hypot(*np.diff(points, axis=0, prepend=points[:1]).T)
    moved = (steps > 0) | (np.arange(len(steps)) == 0)
    notes = [
        f"format: MiniProf, {text.form}; the points start in row {text.grid.numbers[start]}",
        f"x: the distance along the contour; {moved.sum():,} points",
    ]
    return profile_reading(Scan(points[moved, 1], np.cumsum(steps)[moved], file.part_id), notes)
