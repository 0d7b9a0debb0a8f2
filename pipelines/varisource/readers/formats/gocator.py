"""Surfaces as an LMI Gocator exports them: named blocks that each close with End, in mm."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.formats.text_grids import CORNER, labelled
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import grid_reading, of_several
from varisource.readers.tables.delimited import Text, load
from varisource.readers.tables.numbers import to_number

SIGNATURE = re.compile(r"(?i)(?:^|[\r\n])\W*Info\W+CSV Version\b")
_MM = 1e-3


def read(file: InputFile, options: ReadOptions) -> Reading:
    """A recording of several frames gives a part for each, numbered after the file's name."""
    text = load(file, options, errors="replace")
    surfaces = [
        _surface(text, options, corner, end)
        for name, corner, end in _blocks(text)
        if "intensity" not in name
    ]
    if not surfaces:
        raise file.error(
            "has no block with a surface. Export it in surface mode, or copy it again."
        )
    if len(surfaces) == 1:
        return surfaces[0]
    scans = [replace(each[0], part_id=f"{file.part_id}-{n}") for n, each in enumerate(surfaces, 1)]
    return of_several(surfaces[0], scans)


def _blocks(text: Text) -> Iterator[tuple[str, int, int]]:
    """The name of each block that holds a grid, the row of its corner, and that of its End."""
    name, corner = None, None
    for row, cell in enumerate(text.grid.first_cells(slice(None)).to_pylist()):
        if name is None:
            name = cell.lower()
        elif CORNER.fullmatch(cell) and corner is None:
            corner = row
        elif cell.lower() == "end":
            if corner is not None:
                yield name, corner, row
            name, corner = None, None
    if name is not None:
        raise text.file.error("its last block has no End, so it seems cut off. Copy it again.")


def _surface(text: Text, options: ReadOptions, corner: int, end: int) -> Reading:
    z, x, y = labelled(text, np.arange(corner, end), options)
    names = map(str.lower, text.grid.row(corner - 2))
    said = dict(zip(names, text.grid.row(corner - 1), strict=False))
    for what, found in zip(("row", "column"), z.shape, strict=True):
        if (count := to_number(said.get(f"{what} count", ""), text.decimal)) not in (None, found):
            raise text.error(f"counts {count:g} {what}s, but has {found:,}. {CUT_OFF}", corner - 1)
    return grid_reading(text.file, options, z, f"Gocator export, {text.form}", x, y, _MM)
