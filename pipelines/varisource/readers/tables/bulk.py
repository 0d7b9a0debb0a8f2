"""A large table of profiles: its first lines are understood as any file's, and pyarrow reads on.

Whatever pyarrow might take otherwise than the usual reader does is left to that, which also names
the place of any fault.
"""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from varisource.errors import ReadError
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.tables.data_rows import NO_DATA, to_table
from varisource.readers.tables.delimited import Text, load
from varisource.readers.tables.layouts import assign_roles, read_table
from varisource.readers.tables.table import Table, as_column, filled_rows

LEAST_BYTES = 2**20
_FIRST_LINES = 200
_BLOCK_BYTES = 2**22


def read_in_bulk(file: InputFile, options: ReadOptions) -> Reading | None:
    """None unless the file is large, and every row under its header is like the first."""
    if file.path.stat().st_size < LEAST_BYTES:
        return None
    try:
        text = load(file, options, most_lines=_FIRST_LINES)
        head = to_table(text, options)
        if len(head.names) < 3 or head.rows[-1] != text.grid.numbers[-1] or head.margin:
            return None
        table = _whole(text, head, options)
        with _collector_paused():
            reading = read_table(table, options, text.form) if table else None
    except (ReadError, pa.ArrowException, UnicodeError):
        return None
    return reading if reading and (text.ended or reading.kind == "profile") else None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would go through all the scans again and again as they are made, and find no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _whole(text: Text, head: Table, options: ReadOptions) -> Table | None:
    first, width, roles = int(head.rows[0]), int(text.grid.lengths[-1]), assign_roles(head, options)
    count = text.lines - first + 1
    text.file.check_size(cells=count * width)
    names = [*map(str, range(width))]
    types = dict.fromkeys(names, pa.large_string())
    readings = dict.fromkeys((names[c] for c in roles.samples if c < width), pa.float64())
    try:
        found = _parsed(text, first, types | readings)
    except pa.ArrowInvalid:  # such as n/a, which is a dropout and so not the end of a curve
        found = _parsed(text, first, types)
    columns = [as_column(each) for each in found.columns]
    if found.num_rows != count or width < len(head.names):
        return None
    if any(each.null_count < count for each in columns[len(head.names) :]):
        return None
    rows, columns = filled_rows(columns[: len(head.names)], count)
    # A remark, a total, a header that comes again, or a quote after a space.
    for column, name in zip(columns, head.names, strict=True):
        odd = rf'{NO_DATA}|^"|^{re.escape(name)}$' if column is columns[0] else '^"'
        if column.type != pa.float64() and pc.any(pc.match_substring_regex(column, odd)).as_py():
            return None
    last = [each[-1].as_py() for each in columns]
    label = str(next(filter(None, last), ""))
    if all(last[c] is None for c in roles.samples) or re.match(NO_DATA, label):
        return None
    return replace(head, columns=columns, rows=first + rows, lengths=None)


def _parsed(text: Text, first: int, types: dict[str, pa.DataType]) -> pa.Table:
    return pyarrow.csv.read_csv(
        text.file.path,
        pyarrow.csv.ReadOptions(
            block_size=_BLOCK_BYTES,
            skip_rows=first - 1,
            column_names=[*types],
            encoding=text.encoding.removesuffix("-sig"),
        ),
        pyarrow.csv.ParseOptions(delimiter=text.separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            decimal_point="," if text.decimal == "comma" else ".",
        ),
    )
