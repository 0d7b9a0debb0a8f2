"""Tables of laser lines that each have an encoder count or a position in y.

A header that speaks of an encoder, ticks or pulses, with no unit, needs the length of a count. A
falling count gives negative y, so that the part is not mirrored. A counter of 16, 24 or 32 bits may
roll over, if the lines are in the order in which they were taken.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted
from varisource.readers.sensor import sensor_of
from varisource.readers.surfaces import of_several
from varisource.readers.tables.long import read_long
from varisource.readers.tables.names import key
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.stacks import parts_among, surface_of
from varisource.readers.tables.table import Table
from varisource.readers.tables.wide import read_wide
from varisource.scans import Array, Scan
from varisource.units import in_metres, unit_in

COUNTS = re.compile(r"encoder|(?<![a-z])(enc|ticks?|pulses)(?![a-z])", re.IGNORECASE)
_ROLL_OVERS = 2**16, 2**24, 2**32


def stacked_by_column(table: Table, roles: Roles, options: ReadOptions, form: str) -> Reading:
    """Lines keep their own y, however uneven its steps. A conveyor's runs on from part to part,
    so it is counted from each part's first line, unless the column is headed y."""
    column = roles.y
    assert column is not None
    counts = table.numbers([column])[0][:, 0]
    if not np.isfinite(counts).all():
        row = int(np.argmin(np.isfinite(counts)))
        raise table.error("has no position in y. Fill it in, or remove the row.", row, column)
    lines, rows = _lines(table, roles, options, column, counts)
    ids = [None] * len(rows) if roles.id is None else table.texts(roles.id, rows)
    lines = [replace(line, part_id=own) for line, own in zip(lines, ids, strict=True)]
    scale, metres = _scale(table, roles, options, column)
    readings = []
    for part_id, own in parts_among(lines, table.file.part_id).items():
        y = _unrolled(counts[rows[own]])
        if not np.ptp(y):
            cause = f"is the same in all lines of part {part_id!r}. Name the encoder in --y-column."
            raise table.error(cause, column=column)
        y = scale * (y if key(table.names[column]) == "y" else y - y[0])
        file = replace(table.file, part_id=part_id)
        readings.append(surface_of(file, options, [lines[n] for n in own], form, y, metres))
    note = f"stacked from {counted(len(lines), 'line')}, by {table.label(column)}"
    return of_several(readings[0], [reading[0] for reading in readings], *table.notes, note)


def _lines(
    table: Table, roles: Roles, options: ReadOptions, column: int, counts: Array
) -> tuple[list[Scan], Array]:
    """Each line, and a row of it."""
    if roles.layout == "wide":
        return read_wide(table, roles, options)[0], np.arange(len(counts))
    part = roles.parts(table)
    x = np.arange(len(counts)) if roles.x is None else table.numbers([roles.x])[0][:, 0]
    # While the belt stands, lines share a count, and each x comes once for each of them.
    order, places = np.lexsort((x, counts, part)), np.arange(len(counts))
    differs = np.diff(np.stack([part, counts, x])[:, order], prepend=np.nan) != 0
    repeat = places - np.maximum.accumulate(np.where(differs.any(axis=0), places, 0))
    keys = np.empty(len(counts), np.int64)
    keys[order] = np.cumsum(differs[:2].any(axis=0)) * (repeat.max() + 1) + repeat
    _, firsts, line = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) * 2 > len(counts):
        cause = "changes from point to point, so these are no lines. Leave out --y-column."
        raise table.error(cause, column=column)
    columns = [*table.columns[:column], pa.array(firsts[line]), *table.columns[column + 1 :]]
    lines = read_long(replace(table, columns=columns), replace(roles, id=column), options)[0]
    return lines, np.array([int(str(each.part_id)) for each in lines])


def _scale(
    table: Table, roles: Roles, options: ReadOptions, column: int
) -> tuple[float, float | None]:
    """The length of 1 in the column, and the unit that the headers give the surface, in metres."""

    def unit(of: int) -> float | None:
        return in_metres(table.quantities[of][1]) or unit_in([table.names[of]])

    stated = {unit(c) for c in (roles.x, roles.samples[0]) if c is not None} - {None}
    if len(stated) > 1:
        raise table.error("its x and z have different units. Export them in one.")
    sensor, own = sensor_of(table.file, options)[0], unit(column)
    metres = next(iter(stated), None) or sensor.metres or own
    if own and metres:
        return own / metres, metres
    if sensor.y_step is None and COUNTS.search(table.names[column]):
        raise table.error(
            "seems to hold counts. Pass the length of one as --y-step, or 1 if they are lengths.",
            column=column,
        )
    scale = sensor.metres / metres if sensor.metres and metres else 1
    return sensor.y_step * scale if sensor.y_step else 1.0, metres


def _unrolled(counts: Array) -> Array:
    """A counter that is full starts again from its lowest count."""
    for period in _ROLL_OVERS:
        if period / 2 < np.ptp(counts) < period and not (counts % 1).any():
            unrolled = np.unwrap(counts, period=period)
            if np.abs(np.diff(unrolled)).max() < period / 16:
                return unrolled
    return counts
