"""Rows of numbers in the text forms of PLY, PCD and STL, and how to tell that text is cut off."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.errors import ReadError
from varisource.readers.input_file import InputFile
from varisource.scans import Array

CUT_OFF = "The file is cut off, or its header is wrong. Copy or export it again."
_WINDOWS_NAN = re.compile(rb"1\.#(IND|INF|[QS]NAN)0*")  # from C before 2015; now it is nan(ind)
_DECIMALS = re.compile(r"[.,]\d+(?:[eE][-+]?\d+)?$")


def rows_of(file: InputFile, data: bytes, start: int, row: str = "line") -> tuple[Array, Array]:
    """All the numbers from `start` on, and how many of them each line holds that isn't empty."""
    body = data[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    file.check_size(rows=body.count(b"\n"), cells=len(body) // 4)
    if b"." not in body:  # as C writes numbers where the decimal mark is a comma
        body = body.replace(b",", b".")
    if b".#" in body:
        body = _WINDOWS_NAN.sub(b"nan", body)
    lines = pc.split_pattern(pa.array([body.decode("latin-1")], pa.large_string()), "\n").flatten()
    lines = pc.ascii_trim_whitespace(lines)
    rows = pc.ascii_split_whitespace(lines.filter(filled := pc.not_equal(lines, "")))
    try:
        values = rows.flatten().cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        word = str(error).partition("'")[2].rpartition("' as")[0]
        at = pc.index(rows.flatten(), word).as_py()
        line = np.flatnonzero(filled)[rows.value_parent_indices()[at].as_py()]
        raise file.error(
            f"holds text that is not a number, {word[:40]!r}. Correct or export it again.",
            f"{row} {len(data[:start].splitlines()) + line + 1}",
        ) from None
    return values, rows.value_lengths().to_numpy()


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


def check_ending(file: InputFile, data: bytes, records: int) -> None:
    """Of a file that ends in so many records of one kind."""
    lines = [line.split() for line in data[-(2**14) :].decode("latin-1").splitlines()]
    last_cells = [words[-1] for words in lines if words][-min(records, 50) :]
    if not data[-1:].isspace() and not ends_whole(last_cells):
        raise unended(file)


def unended(file: InputFile) -> ReadError:
    return file.error(
        "its last line has no ending, so the last number may be cut off. Copy the file again, "
        "or end the line if it is whole."
    )
