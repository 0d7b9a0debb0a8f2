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
_WINDOWS_NAN = re.compile(rb"1\.#\w+")  # as 1.#QNAN, which Windows printed before nan(ind)
_LINE_END = re.compile(rb"\r\n?|\n")
_BLOCK = 2**21
_DECIMALS = re.compile(r"[.,]\d+(?:[eE][-+]?\d+)?$")


def rows_of(file: InputFile, data: bytes, start: int, row: str = "line") -> tuple[Array, Array]:
    """All the numbers from `start` on, and how many of them each line holds that isn't empty."""
    mark = b"." if data.find(b".", start) >= 0 else b","  # as C writes numbers in some locales
    values, widths = [np.empty(0)], [np.empty(0, np.int32)]
    while start < len(data):
        end = found.end() if (found := _LINE_END.search(data, start + _BLOCK)) else len(data)
        block = _WINDOWS_NAN.sub(b"nan", data[start:end].replace(mark, b"."))
        text = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("latin-1")
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
        rows = pc.ascii_split_whitespace(lines.filter(filled := pc.not_equal(lines, "")))
        try:
            values.append(rows.flatten().cast(pa.float64()).to_numpy())
        except pa.ArrowInvalid as error:
            word = str(error).partition("'")[2].rpartition("' as")[0]
            at = pc.index(rows.flatten(), word).as_py()
            line = np.flatnonzero(filled)[rows.value_parent_indices()[at].as_py()]
            raise file.error(
                f"holds text that is not a number, {word[:40]!r}. Correct or export it again.",
                f"{row} {len(data[:start].splitlines()) + line + 1}",
            ) from None
        widths.append(rows.value_lengths().to_numpy())
        file.check_size(rows=sum(map(len, widths)), cells=sum(map(len, values)))
        start = end
    return np.concatenate(values), np.concatenate(widths)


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
