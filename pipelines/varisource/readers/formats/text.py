"""Text files: tables, height maps and instruments' exports, told apart by how they start."""

from varisource.readers.ascii_rows import unended
from varisource.readers.formats import dektak, gocator, text_grids, xyz, zygo
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.tables.delimited import Text, load, opening
from varisource.readers.tables.grid import to_table
from varisource.readers.tables.layouts import read_table


def read(file: InputFile, options: ReadOptions) -> Reading:
    start = opening(file, options)
    for instrument in (gocator, dektak, zygo, xyz):
        if instrument.SIGNATURE.search(start):
            reading: Reading = instrument.read(file, options)
            return reading
    if options.layout == "cloud":
        return xyz.read(file, options)
    as_grid = options.wants_grid or (not options.layout and text_grids.says_so(start))
    text = load(file, options, keep_empty_rows=as_grid and not options.y_column)
    if as_grid and (height_map := text_grids.read(text, options, start)):
        return height_map

    _check_last_row(text)
    table = to_table(file, text.grid, text.decimal, options, ragged=True)
    form, whole = text.form, text.ends_whole()
    del text
    reading = read_table(table, options, form)
    if reading.kind == "surface" and not whole:
        raise unended(file)
    return reading


def _check_last_row(text: Text) -> None:
    lengths = text.grid.lengths[-10:]
    if not text.ended and len(lengths) > 2 and lengths[-1] < min(lengths[:-1]) == max(lengths):
        raise text.file.error(
            "stops in the middle, so the file seems cut off. Copy it again, or end the line.",
            f"row {text.grid.numbers[-1]}",
        )
