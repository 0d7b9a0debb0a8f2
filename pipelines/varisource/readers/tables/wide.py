"""Tables with one row per part.

A number that the headers leave out is a dropout. A row with an id and no readings is kept, so that
it is flagged. A row with fewer cells than the header is refused, unless the samples come last.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from itertools import repeat

import numpy as np

from varisource.paths import is_path
from varisource.readers.options import ReadOptions
from varisource.readers.reading import counted, listed
from varisource.readers.tables.names import find_series
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.table import Table
from varisource.readers.tables.tags import read_tags
from varisource.readers.tables.times import read_times
from varisource.scans import Array, Scan, TagValue, mask_no_readings


def read_wide(table: Table, roles: Roles, options: ReadOptions) -> tuple[list[Scan], list[str]]:
    """Return the scans, and notes on their samples."""
    columns, numbers, are_positions = _in_order(table, roles.samples)
    if max(columns) < max(c for c in roles.taken() if c not in roles.ignored):
        table.require_cells(len(table.names))
    z, empty = table.numbers(columns)
    z = mask_no_readings(z, options.builtin_codes)
    ends = f"{table.label(columns[0])} to {table.label(columns[-1])}"
    notes = [
        f"samples: {counted(len(columns), 'column')}, {ends}; "
        + ("the headers are positions" if are_positions else "no positions, only their order")
    ]
    if not are_positions and (gaps := int(np.ptp(numbers)) + 1 - len(columns)):
        table.file.check_size(points=len(columns) + gaps, cells=(len(columns) + gaps) * len(z))
        places = (numbers - numbers[0]).astype(int)
        z, empty = _spread(z, places, np.nan), _spread(empty, places, True)
        notes.append(f"{counted(gaps, 'column')} missing from the numbering, read as dropouts")

    # A curve ends where its row does, which is at the low end if the positions fall.
    width = z.shape[1]
    falling = len(columns) > 1 and bool((np.diff(columns) < 0).all()) and are_positions
    cut = np.argmin(empty if falling else empty[:, ::-1], axis=1)
    curves, positions = list(z), [numbers if are_positions else None] * len(z)
    for row in np.flatnonzero(cut).tolist():
        span = slice(cut[row], None) if falling else slice(width - cut[row])
        curves[row], positions[row] = z[row, span], numbers[span] if are_positions else None
    if cut.any():
        notes.append(f"curves have {width - cut.max():,} to {width - cut.min():,} points")

    if table.lengths is not None and (short := table.rows[table.lengths <= max(columns)]).size:
        notes.append(f"rows with fewer cells, read as short curves: {listed([*map(str, short)])}")

    if (blank := table.rows[empty.all(axis=1)]).size:
        notes.append(f"rows with no readings, kept as scans: {listed([*map(str, blank)])}")
    if roles.id is not None and (unnamed := table.columns[roles.id].null_count):
        notes.append(f"{counted(unnamed, 'row')} with no id got one from the readings")
    parts, file = parts_of(table, roles, options, z), repeat(table.file.part_id)
    return [*map(Scan, curves, positions, *parts, repeat(()), file)], notes


def parts_of(
    table: Table, roles: Roles, options: ReadOptions, z: Array, default_id: str = ""
) -> tuple[list[str], list[datetime | None], list[dict[str, TagValue]]]:
    """The id, time and tags of each row, whose readings are `z` (parts, points)."""
    rows = np.arange(len(z))
    ids = [""] * len(z) if roles.id is None else table.texts(roles.id)
    times = read_times(table, roles.time, roles.clock, rows, options.day_first)
    if not all(ids):
        ids = _with_missing_ids([each or default_id for each in ids], z, times)
    return ids, times, read_tags(table, dict.fromkeys(roles.tags, rows), len(z))


def _in_order(table: Table, columns: list[int]) -> tuple[list[int], Array, bool]:
    """Sort the sample columns by their headers' numbers, if those make a series and no path."""
    series = find_series(table.names, columns, table.decimal)
    if not series or len(series[0].columns) < len(columns):
        return columns, np.arange(len(columns)), False
    if series[0].are_positions and is_path(series[0].numbers, np.zeros(len(columns))):
        return series[0].columns, series[0].numbers, True
    order = np.argsort(series[0].numbers, kind="stable")
    columns, numbers = [series[0].columns[i] for i in order], series[0].numbers[order]
    if not np.isfinite(numbers).all():
        raise table.error("is too large for a position.", column=columns[np.abs(numbers).argmax()])
    if len(same := np.flatnonzero(np.diff(numbers) == 0)):
        raise table.error(
            f"has the same position as column {columns[same[0]] + 1}. Write the positions with "
            "more digits, or remove one column.",
            column=columns[same[0] + 1],
        )
    return columns, numbers, series[0].are_positions


def _spread(values: Array, places: Array, filler: float) -> Array:
    spread = np.full((len(values), places[-1] + 1), filler, values.dtype)
    spread[:, places] = values
    return spread


def _with_missing_ids(ids: Sequence[str], z: Array, times: Sequence[datetime | None]) -> list[str]:
    """A missing id is a hash of the row's time and readings `z` (parts, points), and a count of
    the equal rows so far. So it lasts when the file grows, is sorted, or overlaps another."""
    alike: dict[str, int] = {}
    z, has_gaps = z.astype("<f8", copy=False), np.asarray(np.isnan(z).any(axis=1))

    def derived(row: int) -> str:
        readings = z[row][~np.isnan(z[row])] if has_gaps[row] else z[row]
        digest = hashlib.sha256(f"{times[row]}".encode() + readings.tobytes()).hexdigest()[:16]
        alike[digest] = count = alike.get(digest, 0) + 1
        return f"{digest}-{count}"

    return [given or derived(row) for row, given in enumerate(ids)]
