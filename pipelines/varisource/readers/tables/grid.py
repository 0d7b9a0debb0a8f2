"""The cells of a text file or a sheet, row by row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from varisource.readers.input_file import InputFile
from varisource.readers.tables.table import BLOCK_CELLS, as_column
from varisource.scans import Array

_HEAD_ROWS = 1000


@dataclass(frozen=True)
class Grid:
    """Trimmed `cells` in reading order, null where empty, and each row's start, length, number."""

    cells: pa.Array
    starts: Array
    lengths: Array
    numbers: Array

    @classmethod
    def of(cls, file: InputFile, rows: Iterable[tuple[int, Sequence[str]]]) -> "Grid":
        blocks, lengths, numbers = [], [], []
        pending: list[str] = []
        for number, row in rows:
            if any(map(str.strip, row)):
                pending += row
                lengths.append(len(row))
                numbers.append(number)
            if len(pending) > BLOCK_CELLS:
                blocks.append(as_column(pa.array(pending, pa.large_string())))
                pending = []
                file.check_size(cells=sum(map(len, blocks)))
        if not lengths:
            raise file.error("has no rows to read.")
        file.check_size(cells=len(lengths) * max(lengths), points=max(lengths))
        counts = np.array(lengths)
        cells = pa.concat_arrays([*blocks, as_column(pa.array(pending, pa.large_string()))])
        return cls(cells, np.cumsum(counts) - counts, counts, np.array(numbers))

    def row(self, index: int) -> list[str]:
        """The row's cells, up to the last that holds something."""
        row = self.cells.slice(self.starts[index], self.lengths[index]).fill_null("").to_pylist()
        while row and not row[-1]:
            row.pop()
        return list(row)

    def head(self) -> Iterator[list[str]]:
        """The rows among which the data must start."""
        return map(self.row, range(min(len(self.numbers), _HEAD_ROWS)))

    def only(self, rows: Array) -> "Grid":
        return Grid(self.cells, self.starts[rows], self.lengths[rows], self.numbers[rows])

    def first_cells(self, rows: Array | slice) -> pa.Array:
        return self.cells.take(self.starts[rows]).fill_null("")

    def columns(self, rows: Array, width: int) -> list[pa.Array]:
        columns = []
        starts, lengths, height = self.starts[rows], self.lengths[rows], len(rows)
        step = max(1, BLOCK_CELLS // height)
        for first in range(0, width, step):
            block = np.arange(first, min(first + step, width))[:, None]
            picks = pa.array((starts + block).ravel(), mask=(block >= lengths).ravel())
            cells = self.cells.take(picks)
            columns += [cells.slice(i * height, height) for i in range(len(block))]
        return columns
