"""From delimited text, plain or gzipped, to cells."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.errors import ReadError
from varisource.readers.ascii_rows import CUT_OFF, ends_whole, unended
from varisource.readers.input_file import InputFile
from varisource.readers.options import DecimalMark, ReadOptions
from varisource.readers.tables.grid import Grid
from varisource.readers.tables.numbers import find_decimal_mark, is_number, to_numbers
from varisource.scans import Array

# In a tie the earlier wins: a comma or a space may also stand inside a number.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}
_LONGEST_LINE = 2**25
_OPENING = 2**15
_BAD_GZIP = (EOFError, gzip.BadGzipFile, zlib.error)
NO_LINE = "<nA>"  # a word for no reading, spelt as no file does


@dataclass(frozen=True)
class Text:
    """A file's cells. `ended` says that its last line has an ending."""

    file: InputFile
    grid: Grid
    separator: str
    decimal: DecimalMark
    ended: bool
    sheet: str = ""  # says which, if the cells are a workbook's
    lines: int = 0  # of the whole file
    encoding: str = ""

    @property
    def form(self) -> str:
        return (
            self.sheet or f"text separated by {_SEPARATORS[self.separator]}, decimal {self.decimal}"
        )

    def error(self, cause: str, row: int, column: int | None = None) -> ReadError:
        place = "" if column is None else f", column {column + 1}"
        return self.file.error(cause, f"row {self.grid.numbers[row]}{place}")

    def require_cells(self, rows: Array, width: int) -> None:
        if len(short := rows[self.grid.lengths[rows] < width]):
            raise self.error(
                f"has {self.grid.lengths[short[0]]} of {width} cells, so the file seems cut off or "
                "damaged. Copy it again, or correct the row.",
                short[0],
            )

    def numbers(self, rows: Array, width: int, skipped: int = 0) -> Array:
        """These rows' cells from `skipped` up to `width`, with NaN for an empty one."""
        self.require_cells(rows, width)
        cells = pa.concat_arrays(self.grid.columns(rows, width)[skipped:])
        values, bad = to_numbers(cells, self.decimal)
        if len(bad):
            first = int(bad[np.argmin(bad % len(rows))])
            raise self.error(
                f"{cells[first].as_py()[:40]!r} is not a number with a decimal {self.decimal}. "
                "Correct the cell.",
                rows[first % len(rows)],
                skipped + first // len(rows),
            )
        return values.reshape(-1, len(rows)).T.copy()

    def marks(self, mark: str) -> Array:
        """The rows that start with it."""
        return np.flatnonzero(pc.equal(self.grid.first_cells(slice(None)), mark))

    def numbers_between(self, above: int, below: int, count: int) -> Array:
        """So many, however they are broken into rows."""
        starts = np.append(self.grid.starts, len(self.grid.cells))
        cells = self.grid.cells[starts[above + 1] : starts[below]].drop_null()
        values, words = to_numbers(cells, self.decimal)
        if len(words):
            raise self.file.error(f"{cells[words[0]].as_py()[:40]!r} is not a height. Correct it.")
        if len(values) != count:
            raise self.file.error(f"has {len(values):,} heights, not {count:,}. {CUT_OFF}")
        return values

    def widths(self, rows: Array) -> Array:
        """Each row's count of cells, up to the last that holds something."""
        filled = np.flatnonzero(self.grid.cells.is_valid().to_numpy(zero_copy_only=False))
        starts = self.grid.starts[rows]
        last = filled[np.searchsorted(filled, starts + self.grid.lengths[rows]) - 1]
        return np.asarray(last - starts + 1)

    def require_no_more(self, rows: Array, width: int) -> None:
        if len(long := rows[self.widths(rows) > width]):
            raise self.error(f"has more than the {width} cells of the others. Correct it.", long[0])

    def last_cells(self, start: int = 0) -> list[str]:
        """The foot of the column in which the file ends, from the row `start` at most."""
        column, count = self.grid.lengths[-1] - 1, len(self.grid.lengths)
        rows = [
            row for row in range(max(start, count - 50), count) if self.grid.lengths[row] > column
        ]
        return list(self.grid.cells.take(self.grid.starts[rows] + column).fill_null("").to_pylist())

    def ends_whole(self, start: int = 0) -> bool:
        if self.ended or ends_whole(cells := self.last_cells(start)):
            return True
        # A whole number that is cut has fewer digits than the others.
        return len(cells) > 2 and all(c.isdecimal() and len(c) <= len(cells[-1]) > 2 for c in cells)

    def require_whole_end(self, start: int = 0) -> None:
        if not self.ends_whole(start):
            raise unended(self.file)


def load(
    file: InputFile,
    options: ReadOptions,
    *,
    keep_empty_rows: bool = False,
    errors: str = "strict",
    quotes: bool = True,
    most_lines: int | None = None,
) -> Text:
    """`errors` is "replace" where no text but the numbers will be used, and `quotes` is
    False where they enclose no cells."""
    count, ended = _measure(file)
    with _decoded(file, options, errors) as stream:
        lines: Iterator[str] = islice(_lines(file, stream), options.skip_rows, None)
        lines, encoding = islice(lines, most_lines), stream.encoding
        if not quotes:
            lines = (line.replace('"', "'") for line in lines)
        separator, head = _find_separator(lines, options)
        rows = _rows(file, chain(head, lines), separator, options.skip_rows)
        grid = Grid.of(file, _with_empty_rows(rows) if keep_empty_rows else rows)
    usual: DecimalMark = "comma" if separator == ";" else "point"
    decimal = options.decimal or find_decimal_mark(file, grid.cells, usual)
    return Text(file, grid, separator, decimal, ended, lines=count, encoding=encoding)


def opening(file: InputFile, options: ReadOptions) -> str:
    """Enough of the start to tell what wrote the file."""
    with _decoded(file, options, "replace") as stream:
        return "".join(stream.read(_OPENING).splitlines(keepends=True)[options.skip_rows :])


def encoding_of(start: bytes, options: ReadOptions) -> str:
    """UTF-16 says so by its byte order mark."""
    is_marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if is_marked else options.encoding


@contextmanager
def _decoded(file: InputFile, options: ReadOptions, errors: str) -> Iterator[io.TextIOBase]:
    try:
        with (
            _open(file) as raw,
            io.TextIOWrapper(raw, encoding_of(raw.peek(2), options), errors, "") as stream,
        ):
            yield stream
    except UnicodeError:
        raise file.error(
            f"is not {options.encoding.removesuffix('-sig')} text. Name its encoding, such as "
            "--encoding cp1252 or --encoding shift_jis."
        ) from None
    except LookupError:
        raise file.error(f"--encoding {options.encoding!r} is not a text encoding.") from None


def _with_empty_rows(rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """In a height map, ",,," is a line with no readings, unless it only sets off a title."""
    above: list[str] = []
    for number, row in rows:
        if any(map(str.strip, row)):
            above = row
        elif len(row) > 1 and (
            len(above) < 2
            or (
                len(row) == len(above)
                and (all(above[1:]) or any(map(is_number, above[:1] + above[2:])))
            )
        ):
            row = [*row[:-1], NO_LINE]
        yield number, row


@contextmanager
def _open(file: InputFile) -> Iterator[gzip.GzipFile | io.BufferedReader]:
    packed = file.path.suffix.lower() == ".gz"
    with (
        file.refusing(_BAD_GZIP, "is cut off, damaged or not a gzip file. Copy it again."),
        gzip.GzipFile(file.path) if packed else file.path.open("rb") as stream,
    ):
        yield stream


def _measure(file: InputFile) -> tuple[int, bool]:
    """Refuse a damaged or huge file before it takes memory. Count its lines, and say whether the
    last one ends."""
    size, rows, last = 0, 0, b""
    with _open(file) as stream:
        while block := stream.read(2**20):
            size, last = size + len(block), block
            rows += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            file.check_size(size=size, rows=rows)
    ended = last.rstrip(b"\0").endswith((b"\n", b"\r"))
    return rows + (not ended), ended


def _lines(file: InputFile, stream: io.TextIOBase) -> Iterator[str]:
    while line := stream.readline(_LONGEST_LINE):
        if "\0" in line:
            raise UnicodeError
        if len(line) == _LONGEST_LINE:
            raise file.error(f"has a line over the limit of {_LONGEST_LINE:,} characters.")
        yield line


def _find_separator(lines: Iterator[str], options: ReadOptions) -> tuple[str, list[str]]:
    """Return the separator that gives the most numbers, and the lines that were taken to see."""
    head = list(islice(lines, 100))
    if head and (said := re.fullmatch(r'"?sep=([\t;| ,])"?\s*', head[0])):
        return said[1], ["", *head[1:]]
    filled = [line[:2000] for line in head if line.strip()]
    sample = filled[:-12:8] + filled[-12:]

    # 0,047 is one number, since no second cell would start with that zero.
    lone = [line.strip() for line in filled if not re.search("[a-df-z]", line, re.IGNORECASE)]
    is_decimal = options.decimal == "comma" or (
        all(re.fullmatch(r"[-+]?\d+(,\d+([eE].\d+)?)?", line) for line in lone)
        and any(re.search(r"^-0,|,0\d", line) for line in lone)
    )

    def count_numbers(separator: str) -> int:
        if separator == "," and is_decimal and '"' not in "".join(sample):
            return 0
        rows = (next(csv.reader([line], delimiter=separator)) for line in sample)
        cells = [cell.strip() for row in rows for cell in row]
        # In "1, 2, 3" the spaces only pad the separator, and a tab is seldom part of a cell.
        padded = (",", ";", "|") if separator == " " else ()
        return sum(-1 if c.endswith(padded) or "\t" in c else is_number(c) for c in cells)

    counts = {separator: count_numbers(separator) for separator in _SEPARATORS}
    return max(counts, key=counts.__getitem__) if max(counts.values()) > 0 else ",", head


def _rows(
    file: InputFile, lines: Iterable[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        lines = ("" if line.startswith("# ") else line for line in map(str.strip, lines))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = skipped + 1
    try:
        for row in reader:
            end = skipped + reader.line_num
            # An open quote swallows whole rows; a line break in a remark does not.
            if end > start and any(_holds_rows(cell, separator) for cell in row):
                raise csv.Error
            yield start, row
            start = end + 1
    except csv.Error:
        raise file.error(
            "a cell does not end, as when a quote is never closed. Close or remove the quote.",
            f"row {start}",
        ) from None


def _holds_rows(cell: str, separator: str) -> bool:
    lines = [line.split(separator) for line in cell.splitlines()]
    return len(lines) > 1 and any(
        len(line) > 1 and all(map(is_number, line[-2:])) for line in lines
    )
