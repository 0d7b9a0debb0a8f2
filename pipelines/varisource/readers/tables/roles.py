"""What each column of a table is: the id, the time, a tag, positions or samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from varisource.readers.labels import name_and_unit
from varisource.readers.options import Layout, ReadOptions
from varisource.readers.reading import listed
from varisource.readers.tables.table import Table
from varisource.scans import Array

FEW_TAGS = 8


@dataclass
class Roles:
    """Column indices. Where a row is a point, `samples` is the z column, or the channels."""

    layout: Layout | None = None
    id: int | None = None
    time: int | None = None
    clock: int | None = None
    x: int | None = None
    y: int | None = None  # of each line of a stack
    valid: int | None = None  # says whether a row's reading is one
    samples: list[int] = field(default_factory=list)
    tags: list[int] = field(default_factory=list)
    ignored: list[int] = field(default_factory=list)
    are_channels: bool = False

    def taken(self) -> list[int]:
        single = self.id, self.time, self.clock, self.x, self.y, self.valid
        return [*(c for c in single if c is not None), *self.samples, *self.tags, *self.ignored]

    def free(self, table: Table) -> list[int]:
        return sorted(set(range(len(table.names))) - set(self.taken()))

    def parts(self, table: Table) -> Array:
        """Number each row's part from 0, where a row is a point."""
        part = np.zeros(len(table.rows), int) if self.id is None else table.codes(self.id)
        if part.min() < 0:
            row = int(np.argmin(part))
            raise table.error("has no part id. Repeat the id on every row.", row, self.id)
        return part

    def numeric(self, table: Table) -> list[int]:
        """The free columns that hold numbers."""
        return [c for c in self.free(table) if table.is_numeric(c) and not table.is_empty(c)]

    def changes(self, table: Table, column: int) -> bool:
        """Whether a column takes several values within a scan."""
        scan = [table.codes(c) for c in (self.id, self.time, self.y) if c is not None]
        keys = np.column_stack([np.zeros(len(table.rows), int), *scan, table.codes(column)])
        keys = keys[keys[:, -1] >= 0][:10_000]
        return len(np.unique(keys, axis=0)) > len(np.unique(keys[:, :-1], axis=0))


def roles_as_told(table: Table, options: ReadOptions) -> Roles:
    def one(said: str | None, option: str) -> int | None:
        return None if said is None else _column(table, said, option)

    roles = Roles(
        options.layout,
        id=one(options.id_column, "--id-column"),
        time=one(options.time_column, "--time-column"),
        x=one(options.x_column, "--x-column"),
        y=one(options.y_column, "--y-column"),
        tags=_columns(table, options.tag_columns, "--tag-columns"),
    )
    roles.ignored = [c for c in range(table.margin) if c not in roles.taken()]
    taken = set(roles.taken())
    is_twice = len(taken) < len(roles.taken())
    if options.channels and options.sample_columns:
        raise table.error("--channels and --sample-columns both name the readings. Pass one.")
    samples = _columns(table, options.sample_columns, "--sample-columns")
    samples += _columns(table, options.channels, "--channels")
    roles.samples = [column for column in samples if column not in taken]
    roles.are_channels = bool(options.channels)
    if is_twice or (roles.are_channels and not roles.samples):
        raise table.error("the options give one column two roles. Name each column once.")
    if len(roles.samples) > 1 and roles.x is None and not roles.are_channels:
        roles.layout = roles.layout or "wide"
    if roles.layout == "wide" and roles.x is not None:
        raise table.error("--x-column is for tables with a row per point, not --layout wide.")
    return roles


def _find(table: Table, said: str) -> int | None:
    """A header, with or without its unit, wins over a column number; #3 is always the third."""
    said = said.strip()
    for spell in (str, str.casefold):
        if said and spell(said) in (headers := [*map(spell, table.names)]):
            return headers.index(spell(said))
    name, unit = name_and_unit(said)
    for column, (own, own_unit) in enumerate(table.quantities):
        if own.casefold() == name.casefold() and unit in ("", own_unit):
            return column
    number = said.removeprefix("#")
    return int(number) - 1 if number.isdecimal() and 0 < int(number) <= len(table.names) else None


def _column(table: Table, said: str, option: str) -> int:
    if (column := _find(table, said)) is None:
        has = listed([table.label(c) for c in range(len(table.names))])
        raise table.error(f"has no column {said!r} for {option}. Its columns are {has}.")
    return column


def _columns(table: Table, said: Sequence[str], option: str) -> list[int]:
    columns: list[int] = []
    for text in said:
        ends = [end for end in text.split(":") if end]
        whole = all(_find(table, end) is not None for end in ends)
        for item in [text] if whole or _find(table, text) is not None else text.split(","):
            if ":" not in item or _find(table, item) is not None:
                columns.append(_column(table, item, option))
                continue
            first, last = item.split(":", 1)
            start = _column(table, first or "#1", option)
            stop = _column(table, last or f"#{len(table.names)}", option)
            columns += range(min(start, stop), max(start, stop) + 1)
    return list(dict.fromkeys(columns))


def first_of(columns: Sequence[int]) -> int | None:
    return columns[0] if columns else None
