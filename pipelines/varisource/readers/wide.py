"""Tables with one row per part."""

import numpy as np

from varisource.readers.names import find_series
from varisource.readers.options import ReadOptions
from varisource.readers.reading import counted, listed
from varisource.readers.roles import Roles
from varisource.readers.row_ids import with_missing_ids
from varisource.readers.table import Table
from varisource.readers.tags import read_tags
from varisource.readers.times import read_times
from varisource.scans import Array, Scan, mask_no_readings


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
    spans = [slice(n, None) if falling else slice(width - n) for n in cut.tolist()]
    if cut.any():
        notes.append(f"curves have {width - cut.max():,} to {width - cut.min():,} points")

    if table.lengths is not None and (short := table.rows[table.lengths <= max(columns)]).size:
        notes.append(f"rows with fewer cells, read as short curves: {listed([*map(str, short)])}")

    if (blank := table.rows[empty.all(axis=1)]).size:
        notes.append(f"rows with no readings, kept as scans: {listed([*map(str, blank)])}")
    rows = np.arange(len(z))
    ids = [""] * len(z) if roles.id is None else table.texts(roles.id)
    if roles.id is not None and "" in ids:
        notes.append(f"{counted(ids.count(''), 'row')} with no id got one from the readings")
    times = read_times(table, roles.time, roles.clock, rows, options.day_first)
    ids = with_missing_ids(ids, z, times)
    tags = read_tags(table, dict.fromkeys(roles.tags, rows), len(rows))
    scans = [
        Scan(z[i, span], numbers[span] if are_positions else None, ids[i], times[i], tags[i])
        for i, span in enumerate(spans)
    ]
    return scans, notes


def _in_order(table: Table, columns: list[int]) -> tuple[list[int], Array, bool]:
    """Sort the sample columns by the numbers in their headers, if those make one series."""
    series = find_series(table.names, columns, table.decimal)
    if not series or len(series[0].columns) < len(columns):
        return columns, np.arange(len(columns)), False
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
