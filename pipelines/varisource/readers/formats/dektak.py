"""Stylus profiles as a Dektak exports them: blocks of settings and results, then Scan Data."""

import re

import numpy as np

from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, profile_reading
from varisource.readers.tables.delimited import Text, load
from varisource.readers.tables.numbers import is_number, to_number
from varisource.scans import Scan, mask_no_readings

SIGNATURE = re.compile(
    r"(?is)(?:^|[\r\n])[ \t\"]{0,9}Scan Parameters[\t\",;| ]*[\r\n].*\bScan Type\b"
)


def read(file: InputFile, options: ReadOptions) -> Reading:
    text = load(file, options, errors="replace")  # its header has a µ, in the code page of Windows
    head = list(text.grid.head())
    title = next((i for i, row in enumerate(head) if " ".join(row).lower() == "scan data"), None)
    if title is None or title + 3 >= len(text.grid.numbers):
        raise file.error("has no points under Scan Data, so it seems cut off. Copy it again.")
    names = text.grid.row(title + 1)
    named = not any(map(is_number, names))
    rows = np.arange(title + 1 + named, len(text.grid.numbers))
    file.check_size(points=len(rows))
    text.require_no_more(rows, max(2, len(names)))
    x, z = text.numbers(rows, 2).T
    text.require_whole_end(rows[0])
    if len(wrong := np.flatnonzero(~(np.diff(x) >= 0) | np.isinf(x[1:]))) or x[0] == x[-1]:
        row = rows[wrong[0] + 1] if len(wrong) else rows[-1]
        raise text.error("its position is missing or out of order. Export it again.", row)
    length = _length(text, head[:title], names[0])
    if length and x[-1] - x[0] < length - 3 * np.diff(x).max():
        raise file.error(f"its points end at {x[-1]:g} of a length of {length:g}. {CUT_OFF}")
    notes = [
        f"format: Dektak export, {text.form}",
        f"x: {names[0]}; z: {names[-1]}; {len(z):,} points" if named else f"{len(z):,} points",
    ]
    if not np.diff(x).all():
        x = np.linspace(x[0], x[-1], len(x))
        notes.append("positions repeat, as they are rounded; they are spaced evenly instead")
    return profile_reading(Scan(mask_no_readings(z, options.builtin_codes), x, file.part_id), notes)


def _length(text: Text, settings: list[list[str]], x_name: str) -> float | None:
    """The length of the scan as it was set, if that is in the unit of the positions."""
    said = next((row[1].split() for row in settings if len(row) == 2 and row[0] == "Length"), [])
    if len(said) != 2 or said[1] not in x_name.split():
        return None
    return to_number(said[0], text.decimal)
