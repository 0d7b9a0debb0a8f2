"""Height maps as a Zygo interferometer writes them in text: settings, then blocks that end in #.

Heights are read in µm, with the header's pixel pitch and time. A pitch of 0 needs the steps as
options.
"""

import re
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import grid_reading, masked
from varisource.readers.tables.delimited import Text, load
from varisource.readers.tables.numbers import to_number
from varisource.scans import Array

SIGNATURE = re.compile(r"(?i)\bZygo\W+(XYZ|ASCII)\W+Data\W+File\b")
_MICROMETRE = 1e-6
_COUNTS_PER_FRINGE = {0: 2**12, 1: 2**15, 2: 2**17}
_LEAST_CODE = 2**31 - 8


@np.errstate(all="ignore")
def read(file: InputFile, options: ReadOptions) -> Reading:
    text = load(file, options, errors="replace")
    marks = np.union1d(text.marks("#"), [len(text.grid.numbers) - 1 + (text.grid.row(-1) != ["#"])])
    if len(marks) < 2 or marks[-2] + 1 == marks[-1]:
        raise file.error(f"has no heights under a line of #. {CUT_OFF}")
    if marks[-1] == len(text.grid.numbers):  # no # closes it
        text.require_whole_end(marks[-2])
    head = (" ".join(row).split() for row in islice(text.grid.head(), marks[0]))
    # Each line of settings has a count of numbers that no other has.
    numbers = ([to_number(word, text.decimal) for word in row] for row in head)
    said = {len(row): np.array(row) for row in numbers if None not in row}
    if not said.keys() >= {4, 8, 9} or not (said[4][2:] >= 1).all():
        raise file.error("its header lacks the size or the optics. Export it again.")
    _, scale, wavelength, _, obliquity, _, pitch, seconds = said[8]
    file.check_surface(said[4][2:].prod())
    shape, rows = (int(said[4][3]), int(said[4][2])), np.arange(marks[-2] + 1, marks[-1])
    if len(marks) == 2:
        z = _by_pixel(text, rows, shape)
    else:  # intensities come first, and the heights are counts of a fringe
        fringe = scale * obliquity * wavelength / _MICROMETRE
        counts = text.numbers_between(marks[-2], marks[-1], shape[0] * shape[1]).reshape(shape)
        z = np.where(counts < _LEAST_CODE, counts, np.nan)
        z *= fringe / _COUNTS_PER_FRINGE.get(said[9][0], np.nan)
    y, x = (np.arange(size) * (pitch / _MICROMETRE) if pitch else None for size in shape)
    z, form = masked(z, options.builtin_codes), f"Zygo export, {text.form}"
    time = datetime.fromtimestamp(seconds, UTC) if 0 < seconds < 2**32 else None
    return grid_reading(file, options, z, form, x, y, _MICROMETRE).at(time)


def _by_pixel(text: Text, rows: Array, shape: tuple[int, int]) -> Array:
    """A row has a pixel's column, its row, and its height or "No Data"."""
    pixels = text.numbers(rows, 2)[:, ::-1]
    pixels -= pixels.min(axis=0)
    cells = pixels @ (shape[1], 1) if (pixels < shape).all() else np.empty(0)
    if len(rows) != shape[0] * shape[1] or not np.array_equal(np.sort(cells), np.arange(len(rows))):
        raise text.file.error(f"does not list each of {shape[1]} × {shape[0]} pixels. {CUT_OFF}")
    lacks = pc.starts_with(text.grid.columns(rows, 3)[2].fill_null(""), "no", ignore_case=True)
    z, has = np.full(len(rows), np.nan), ~lacks.to_numpy(zero_copy_only=False)
    if has.any():
        z[cells[has].astype(int)] = text.numbers(rows[has], 3)[:, 2]
    return z.reshape(shape)
