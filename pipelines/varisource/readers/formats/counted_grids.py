"""Height maps in text whose header counts and scales their cells: ISO 25178-71, and Wyko's."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow.compute as pc

from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, profile_reading
from varisource.readers.surfaces import grid_reading, masked
from varisource.readers.tables.delimited import Text, load, opening
from varisource.readers.tables.numbers import to_number
from varisource.readers.tables.settings import settings_in
from varisource.scans import LARGEST_READING, Scan

SIGNATURE = re.compile(
    r"(?i)\A\W*([ab])(?:ISO|BCR|NIST)-\d|Wyko\sASCII\sData\sFile\sFormat\W+(\d)\W+(\d)"
)
_WYKO_HEIGHTS = ("raw_data", "raw data", "opd", "sample_data")
_MM, _NM = 1e-3, 1e-9


def read(file: InputFile, options: ReadOptions) -> Reading:
    start = opening(file, options)
    match = SIGNATURE.search(start)
    assert match
    if match[1] == "b":
        raise file.error("is a binary surface data file. Export it as ASCII, or as X3P.")
    text = load(file, options, errors="replace", keep_empty_rows=not match[1])
    cells = text.grid.cells
    cells = pc.if_else(pc.equal(pc.utf8_lower(cells), "bad"), "nan", cells)
    text = replace(text, grid=replace(text.grid, cells=cells))
    if match[1]:
        return _iso(text, options, {each.label: each.value for each in settings_in(start)})
    return _wyko(text, options, by_point=match[2] != "0", in_waves=match[3] == "0")


def _iso(text: Text, options: ReadOptions, said: dict[str, str]) -> Reading:
    """The heights stand between two lines of *, and a line of text need not be one of the map."""
    if len(marks := text.marks("*")) < 2:
        raise text.file.error(f"has no heights between two lines of *. {CUT_OFF}")
    columns, rows, x_step, metres = _sizes(
        text, said, "NumPoints", "NumProfiles", "Xscale", "Zscale"
    )
    text.file.check_surface(int(rows * columns))
    values = text.numbers_between(marks[0], marks[1], int(rows * columns))
    z, form = masked(values, options.builtin_codes), "ISO 25178-71 surface data file"
    x = np.arange(int(columns)) * x_step
    if rows == 1:
        scan = Scan(z * (metres / _MM), x / _MM, text.file.part_id)
        reading = profile_reading(scan, [f"format: {form}", "unit: mm"], "mm")
    else:
        y = np.arange(int(rows)) * _sizes(text, said, "Yscale")[0]
        z = z.reshape(len(y), -1)
        reading = grid_reading(text.file, options, z, form, x / metres, y / metres, metres)
    with suppress(ValueError):  # zeros stand for no date
        return reading.at(datetime.strptime(said.get("createdate", ""), "%d%m%Y%H%M"))
    return reading


def _wyko(text: Text, options: ReadOptions, by_point: bool, in_waves: bool) -> Reading:
    """A row holds the heights at one x, or else the x, y and height of one point."""
    said = {"aspect": "1", "mult": "1"}
    for top, row in enumerate(text.grid.head(), 1):  # noqa: B007
        words = " ".join(cell for cell in row if to_number(cell, text.decimal) is None).split()
        label = " ".join(words).lower()
        if label in _WYKO_HEIGHTS:
            break
        said[label] = row[-1]
    else:
        raise text.file.error(f"has no block of heights, such as RAW_DATA. {CUT_OFF}")
    across, down, pitch, aspect = _sizes(text, said, "X Size", "Y Size", "Pixel_size", "Aspect")
    columns, rows = int(across), int(down)
    text.file.check_surface(columns * rows)
    count, width = (columns * rows, 3) if by_point else (columns, rows)
    lines = np.arange(top, min(top + count, len(text.grid.numbers)))
    if len(lines) < count:
        raise text.file.error(f"has {len(lines):,} rows of heights, not {count:,}. {CUT_OFF}")
    text.require_no_more(lines, width)
    text.require_whole_end(top)
    values = text.numbers(lines, width)
    values = values[:, 2] if by_point else values
    z = masked(values.reshape(columns, rows).T, options.builtin_codes)
    if in_waves:
        wavelength, mult = _sizes(text, said, "Wavelength", "Mult")
        z *= wavelength / mult
    x, y = np.arange(columns) * pitch * _MM / _NM, np.arange(rows) * pitch * aspect * _MM / _NM
    return grid_reading(text.file, options, z, f"Wyko export, {text.form}", x, y, _NM)


def _sizes(text: Text, said: dict[str, str], *names: str) -> list[float]:
    sizes = []
    for name in names:
        size = to_number(said.get(name.lower(), "").replace(",", "."), "point") or 0
        is_count = name.startswith("Num") or name.endswith(" Size")
        if not 1 / LARGEST_READING < size < LARGEST_READING or (is_count and size % 1):
            raise text.file.error(f"its header has no {name} that can be used. Export it again.")
        sizes.append(size)
    return sizes
