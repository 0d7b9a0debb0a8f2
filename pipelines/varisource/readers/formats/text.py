"""Text files: tables, height maps and instruments' exports, told apart by how they start."""

from collections.abc import Callable
from contextlib import suppress

from varisource.readers.ascii_rows import unended
from varisource.readers.depth import is_depth_frame
from varisource.readers.formats import counted_grids, dektak, gocator, text_grids, xyz, zygo
from varisource.readers.input_file import InputFile, SideCarError
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.tables.bulk import read_in_bulk
from varisource.readers.tables.data_rows import to_table
from varisource.readers.tables.delimited import Text, load, opening
from varisource.readers.tables.layouts import read_table
from varisource.readers.tables.settings import settings_in, with_stated_time


def read(file: InputFile, options: ReadOptions) -> Reading:
    start, reading = opening(file, options), None
    known = [m for m in (gocator, dektak, zygo, counted_grids, xyz) if m.SIGNATURE.search(start)]
    if known or options.layout == "cloud":
        reading = (known[0] if known else xyz).read(file, options)
    elif not _may_be_grid(file, options, start):
        reading = read_in_bulk(file, options)
    if reading:
        return with_stated_time(reading, settings_in(start), options)
    return read_cells(file, options, start, lambda keep: load(file, options, keep_empty_rows=keep))


def read_cells(
    file: InputFile, options: ReadOptions, start: str, cells: Callable[[bool], Text]
) -> Reading:
    """`start` is the first rows as text. `cells` loads them all, with or without empty rows."""
    settings, reading = settings_in(start), None
    if _may_be_grid(file, options, start):
        reading = text_grids.read(cells(not options.y_column), options, start, settings)
    if reading is None:
        text = cells(options.wants_grid and not options.y_column)
        _check_last_row(text)
        table, form, whole = to_table(text, options), text.form, text.ends_whole()
        del text
        reading = read_table(table, options, form)
        ends_in_colour = reading.layout == "cloud" and len(table.names) > 3 and not any(table.names)
        if reading.kind == "surface" and not (whole or ends_in_colour):
            raise unended(file)
    return with_stated_time(reading, settings, options)


def _may_be_grid(file: InputFile, options: ReadOptions, start: str) -> bool:
    if options.wants_grid or options.layout:
        return options.wants_grid
    with suppress(SideCarError):  # which only matters if the cells turn out to be a grid
        return is_depth_frame(file, options) or text_grids.may_be_one(start, settings_in(start))
    return True


def _check_last_row(text: Text) -> None:
    lengths = text.grid.lengths[-10:]
    if not text.ended and len(lengths) > 2 and lengths[-1] < min(lengths[:-1]) == max(lengths):
        raise text.file.error(
            "stops in the middle, so the file seems cut off. Copy it again, or end the line.",
            f"row {text.grid.numbers[-1]}",
        )
