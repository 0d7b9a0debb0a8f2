"""Delimited text, plain or gzipped."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from varisource.readers.grid import Grid, to_table
from varisource.readers.input_file import InputFile
from varisource.readers.layouts import read_table
from varisource.readers.numbers import find_decimal_mark, is_number
from varisource.readers.options import DecimalMark, ReadOptions
from varisource.readers.reading import Reading

# In a tie the earlier wins: a comma or a space may also stand inside a number.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}
_LONGEST_LINE = 2**25


def read(file: InputFile, options: ReadOptions) -> Reading:
    ends_with_newline = _measure(file)
    try:
        with io.TextIOWrapper(_open(file), options.encoding, newline="") as stream:
            lines = islice(_lines(file, stream), options.skip_rows, None)
            separator, head = _find_separator(lines, options)
            rows = _rows(file, chain(head, lines), separator, options.skip_rows)
            grid = Grid.of(file, rows)
    except UnicodeError:
        raise file.error(
            f"is not {options.encoding.removesuffix('-sig')} text. Name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise file.error(f"--encoding {options.encoding!r} is not a text encoding.") from None

    lengths = grid.lengths[-10:]
    if (
        not ends_with_newline
        and len(lengths) > 2
        and lengths[-1] < min(lengths[:-1]) == max(lengths)
    ):
        raise file.error(
            "stops in the middle, so the file seems cut off. Copy it again, or end the line.",
            f"row {grid.numbers[-1]}",
        )
    usual: DecimalMark = "comma" if separator == ";" else "point"
    decimal = options.decimal or find_decimal_mark(file, grid.cells, usual)
    table = to_table(file, grid, decimal, options, ragged=True)
    del grid
    form = f"format: text separated by {_SEPARATORS[separator]}, decimal {decimal}"
    return read_table(table, options, form)


def _open(file: InputFile) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(file.path) if file.path.suffix.lower() == ".gz" else file.path.open("rb")


def _measure(file: InputFile) -> bool:
    """Refuse a damaged or huge file before it takes memory. Return whether its last line ends."""
    size, rows, last = 0, 0, b""
    try:
        with _open(file) as stream:
            while block := stream.read(2**20):
                size, rows, last = size + len(block), rows + block.count(b"\n"), block
                file.check_size(size=size, rows=rows)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise file.error("is cut off, damaged or not a gzip file. Copy it again.") from None
    return last.rstrip(b"\0").endswith((b"\n", b"\r"))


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

    def count_numbers(separator: str) -> int:
        if separator == "," and options.decimal == "comma" and '"' not in "".join(sample):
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
        lines = ("" if line.startswith("# ") else line.strip() for line in lines)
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
