"""Excel workbooks."""

import re
import zipfile
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from varisource.readers.formats.text import read_cells
from varisource.readers.input_file import InputFile
from varisource.readers.options import DecimalMark, ReadOptions
from varisource.readers.reading import Reading, listed
from varisource.readers.tables.delimited import Text
from varisource.readers.tables.grid import Grid
from varisource.readers.tables.numbers import find_decimal_mark, is_number

Cells = list[list[Any]]


def read(file: InputFile, options: ReadOptions) -> Reading:
    cause = "is damaged, locked with a password or not an xlsx workbook. Save it again as xlsx."
    with file.refusing(Exception, cause):  # zip and calamine raise a dozen types
        _check_size(file)
        with CalamineWorkbook.from_path(file.path) as book:
            name, cells = _pick_sheet(file, book, options.sheet)
    # Only numbers that were typed as text have a decimal mark.
    typed = [cell.strip() for row in cells for cell in row if cell and isinstance(cell, str)]
    decimal = options.decimal or find_decimal_mark(file, pa.array(typed, pa.string()), "point")
    rows = (
        (number, [_as_text(cell, decimal) for cell in row])
        for number, row in enumerate(cells, 1)
        if number > options.skip_rows
    )
    grid = Grid.of(file, rows)
    start = "\n".join("\t".join(row[:20]) for row in islice(grid.head(), 100))
    sheet = Text(file, grid, "\t", decimal, True, f"workbook, sheet {name!r}")
    return read_cells(file, options, start, lambda keep_empty_rows: sheet)


def _check_size(file: InputFile) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away can fill the memory."""
    with zipfile.ZipFile(file.path) as archive:
        file.check_archive(archive)
        for member in archive.namelist():
            if member.startswith("xl/worksheets/"):
                with archive.open(member) as sheet:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if corner:
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                    file.check_size(cells=width * int(corner[2]))


def _pick_sheet(file: InputFile, book: CalamineWorkbook, wanted: str | None) -> tuple[str, Cells]:
    """Take the named sheet, or the one that holds nearly all of the workbook's numbers."""
    if wanted is not None and wanted not in book.sheet_names:
        raise file.error(f"has no sheet {wanted!r}. Its sheets are {listed(book.sheet_names)}.")
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in (shown if wanted is None else [wanted])
    }
    if len(sheets) == 1:
        return sheets.popitem()
    counts = {
        name: sum(isinstance(c, float) or is_number(str(c)) for row in cells for c in row)
        for name, cells in sheets.items()
    }
    filled = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    if not filled:
        raise file.error("has no numbers on any visible sheet.")
    # A summary is small and narrow; a second sheet of parts is as wide as the first.
    best = filled[0]
    if any(
        counts[name] * 10 > counts[best] or len(sheets[name][0]) == len(sheets[best][0])
        for name in filled[1:]
    ):
        raise file.error(f"has numbers on the sheets {listed(filled)}. Choose one with --sheet.")
    return best, sheets[best]


def _as_text(cell: Any, decimal: DecimalMark) -> str:
    if isinstance(cell, float):
        text = f"{cell:.0f}" if cell.is_integer() else repr(cell)
        return text.replace(".", ",") if decimal == "comma" else text
    return str(cell)
