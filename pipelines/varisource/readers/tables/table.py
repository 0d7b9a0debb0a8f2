"""Named columns of cells, whatever file they came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.errors import ReadError
from varisource.readers.input_file import InputFile
from varisource.readers.labels import name_and_unit
from varisource.readers.options import DecimalMark
from varisource.readers.tables.numbers import is_blank, to_number, to_numbers
from varisource.scans import Array

BLOCK_CELLS = 1_000_000
_COLUMNS_AT_ONCE = 16  # fewer would write only a part of each line of the cache


@dataclass(frozen=True)
class Table:
    """Columns hold trimmed text or float64, with null for an empty cell.

    `rows` has each row's number as the user sees it. `lengths` has its count of cells,
    in formats where that can differ. Without a header, every name is "".
    """

    file: InputFile
    names: Sequence[str]
    columns: Sequence[pa.Array]
    rows: Array
    decimal: DecimalMark = "point"
    lengths: Array | None = None
    notes: list[str] = field(default_factory=list)
    units: Sequence[str] = ()  # a row of them under the header
    margin: int = 0  # how many columns stand empty before the data
    is_counted: bool = False  # by a line above it

    @cached_property
    def quantities(self) -> list[tuple[str, str]]:
        """Each column's name and unit. Brackets that tell two headers apart stay in the name."""
        labels = [" ".join(self.label(column).split()) for column in range(len(self.names))]
        split = [name_and_unit(label) for label in labels]
        uses = Counter(name.casefold() for name, _ in split)
        below = [name_and_unit(f"_ [{unit.strip('[]()')}]")[1] for unit in self.units]
        below += [""] * len(split)
        return [
            (name, unit or below[c]) if uses[name.casefold()] == 1 else (labels[c], below[c])
            for c, (name, unit) in enumerate(split)
        ]

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def error(self, cause: str, row: int | None = None, column: int | None = None) -> ReadError:
        place = [] if row is None else [f"row {self.rows[row]}"]
        if column is not None:
            name = f" ({self.names[column]!r})" if self.names[column] else ""
            place.append(f"column {column + 1}{name}")
        return self.file.error(cause, ", ".join(place))

    def texts(self, column: int, rows: Array | None = None) -> list[str]:
        cells = self.columns[column] if rows is None else self.columns[column].take(rows)
        return list(np.asarray(cells.cast(pa.large_string()).fill_null("")).tolist())

    def codes(self, column: int) -> Array:
        """Number the distinct values from 0 in order of appearance, with −1 for an empty cell."""
        cells = pa.concat_arrays(_chunks(self.columns[column]))
        return np.array(pc.dictionary_encode(cells).indices.fill_null(-1))

    def glimpse(self, column: int) -> list[str]:
        """The first few cells that hold something."""
        cells = self.columns[column].drop_null()[:25].cast(pa.large_string())
        return [text for text in cells.to_pylist() if not is_blank(text)]

    def is_empty(self, column: int) -> bool:
        return bool(self.columns[column].null_count == len(self.rows))

    def repeats(self, column: int) -> bool:
        """Whether a value comes twice or more on average, as it does if it describes a part."""
        return 2 * (int(self.codes(column).max()) + 1) <= len(self.rows)

    def is_numeric(self, column: int) -> bool:
        """Whether most cells are numbers, so that stray text is reported and not made a tag."""
        if self.columns[column].type == pa.float64():
            return True
        texts = self.glimpse(column)
        return 2 * sum(to_number(text, self.decimal) is not None for text in texts) >= len(texts)

    def numbers(self, columns: Sequence[int]) -> tuple[Array, Array]:
        """Return the values (rows, columns), NaN where there is none, and which cells are empty."""
        height = len(self.rows)
        values = np.empty((height, len(columns)))
        empty = np.zeros(values.shape, bool)
        step = max(_COLUMNS_AT_ONCE, BLOCK_CELLS // height)
        blocks = groupby(enumerate(columns), lambda at: (at[0] // step, self.columns[at[1]].type))
        for (_, kind), members in blocks:
            places, block = zip(*members, strict=True)
            cells = pa.concat_arrays([part for c in block for part in _chunks(self.columns[c])])
            if kind == pa.float64():
                flat = cells.to_numpy(zero_copy_only=False)
            else:
                flat, bad = to_numbers(cells, self.decimal)
                if len(bad):
                    first = int(bad[np.argmin(bad % height)])
                    raise self.error(
                        f"{cells[first].as_py()[:40]!r} is not a number with a decimal "
                        f"{self.decimal}. Correct or empty the cell; if the column holds no "
                        "readings, name it in --tag-columns.",
                        first % height,
                        block[first // height],
                    )
            span = slice(places[0], places[-1] + 1)
            values[:, span] = flat.reshape(-1, height).T
            if cells.null_count:
                empty[:, span] = np.asarray(cells.is_null()).reshape(-1, height).T
        return values, empty

    def require_cells(self, count: int) -> None:
        """Refuse a row with fewer cells, as there is no telling which one is missing."""
        if self.lengths is not None and (self.lengths < count).any():
            row = int(np.argmax(self.lengths < count))
            raise self.error(
                f"has {self.lengths[row]} of the table's {len(self.names)} cells. "
                "Write the missing ones as empty cells, or remove the row.",
                row,
            )


def _chunks(column: pa.Array) -> list[pa.Array]:
    """A large table's columns stay in the pieces that pyarrow read, which saves a copy."""
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def filled_rows(columns: list[pa.Array], height: int) -> tuple[Array, list[pa.Array]]:
    """The rows that hold anything, and the columns with only those."""
    filled = np.zeros(height, bool)
    for column in columns:
        if (filled := filled | np.asarray(column.is_valid())).all():
            return np.arange(height), columns
    return np.flatnonzero(filled), [column.filter(filled) for column in columns]


def as_column(column: pa.Array) -> pa.Array:
    """Floats stay floats. The rest becomes text, which keeps every digit of an id."""
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64())
    texts = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)
