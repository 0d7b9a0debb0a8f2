"""Rows of numbers in the text forms of PLY and PCD, and how to tell that text is cut off."""

import re
from collections.abc import Sequence

import numpy as np

from varisource.errors import ReadError
from varisource.readers.input_file import InputFile
from varisource.scans import Array

CUT_OFF = "The file is cut off, or its header is wrong. Copy or export it again."
_DECIMALS = re.compile(r"[.,]\d+(?:[eE][-+]?\d+)?$")


def filled_lines(file: InputFile, body: bytes, promised: int) -> list[bytes]:
    """The lines that hold something, which must be as many as the header says."""
    file.check_size(rows=body.count(b"\n") + body.count(b"\r") // 2)
    lines = [line for line in body.splitlines() if line.strip()]
    if len(lines) != promised:
        raise file.error(f"has {len(lines):,} rows of data, not {promised:,}. {CUT_OFF}")
    return lines


def numbers_of(file: InputFile, lines: Sequence[bytes], width: int, what: str) -> Array:
    """(lines, width) as float64. `what` is the word for a line."""
    for number, line in enumerate(lines, 1):
        if (count := len(line.split(None, width))) != width:
            has = "more" if count > width else count
            raise file.error(f"needs {width} values and has {has}. {CUT_OFF}", f"{what} {number:,}")
    try:
        return np.loadtxt(lines, comments=None, ndmin=2, encoding="latin-1").reshape(-1, width)
    except ValueError as error:
        row = re.search(r"at row (\d+)", str(error))
        raise file.error(
            "holds text that is not a number with a decimal point. Correct or export it again.",
            f"{what} {int(row[1]) + 1:,}" if row else "",
        ) from None


def ends_whole(last_cells: Sequence[str]) -> bool:
    """Whether the last of a column's cells is surely whole, though no line ending follows it.

    1.2 may be what is left of 1.25, unless every number has just as many decimals.
    """
    if not last_cells:
        return False
    if last_cells[-1].lower().lstrip("+-") in ("nan", "inf", ""):
        return True
    numbers = [cell for cell in last_cells if any(map(str.isdigit, cell))]
    tails = {len(tail[0]) if (tail := _DECIMALS.search(cell)) else 0 for cell in numbers}
    return len(numbers) > 2 and len(tails) == 1 and tails != {0} and numbers[-1] == last_cells[-1]


def check_ending(file: InputFile, body: bytes, lines: Sequence[bytes]) -> None:
    last_cells = [line.split()[-1].decode("latin-1") for line in lines[-50:]]
    if not body[-1:].isspace() and not ends_whole(last_cells):
        raise unended(file)


def unended(file: InputFile) -> ReadError:
    return file.error(
        "its last line has no ending, so the last number may be cut off. Copy the file again, "
        "or end the line if it is whole."
    )
