"""Gives roles to the columns of a table with no header."""

from itertools import groupby

import numpy as np

from varisource.readers.tables.by_name import take_time, take_x_and_z
from varisource.readers.tables.numbers import are_apart, is_even
from varisource.readers.tables.roles import FEW_TAGS, Roles, first_of
from varisource.readers.tables.table import Table
from varisource.scans import Array, mask_no_readings


def assign_by_content(table: Table, roles: Roles) -> None:
    """Without a header, text is an id, a time or a tag, and the longest run of numbers is z."""
    free = roles.free(table)
    text = {column for column in free if not table.is_numeric(column)}
    tags = roles.tags
    roles.tags = tags + [column for column in free if column not in text]
    take_time(table, roles)
    roles.tags = tags
    if roles.id is None:
        roles.id = first_of([column for column in roles.free(table) if column in text])
    numeric = [column for column in free if column not in text]

    by_point = roles.layout in ("long", "xz") or roles.x is not None or len(roles.samples) == 1
    by_point |= roles.are_channels
    if not roles.layout and not by_point and len(numeric) <= 2:
        by_point = roles.id is None or table.repeats(roles.id)
    if by_point:
        if roles.layout == "long" and roles.id is None and len(numeric) == 3:
            roles.id = numeric[0]
        take_x_and_z(table, roles)
        return
    if not roles.layout and roles.id is None and len(numeric) == 3:
        raise table.error(
            "three columns of numbers with no header may be x, y and z; part, x and z; or three "
            "readings of each part. Pass --layout cloud, --layout long or --layout wide; for one "
            "profile, pass --x-column and --sample-columns."
        )
    roles.layout = "wide"
    if not roles.samples:
        runs = [
            [c for _, c in run] for _, run in groupby(enumerate(numeric), lambda p: p[1] - p[0])
        ]
        roles.samples = max(runs, key=len, default=[])
        if not roles.samples or len(numeric) - len(roles.samples) > min(
            FEW_TAGS, len(roles.samples)
        ):
            raise table.error(
                "can't tell where the readings are. Pass --sample-columns FIRST:LAST."
            )
        _check_edges(table, roles)


def _check_edges(table: Table, roles: Roles) -> None:
    """Take a leading serial number as the id, and stop at any other number unlike a reading."""
    z = mask_no_readings(table.numbers(roles.samples)[0])
    while (odd := _odd_edge(z)) is not None:
        column, values = roles.samples[odd], z[:, odd]
        serial = (values % 1 == 0).all() and len(np.unique(values)) == len(values)
        if odd or roles.id is not None or not serial:
            raise table.error(
                "its numbers are unlike the readings beside them, and no header says what they "
                "are. Name the columns of readings with --sample-columns FIRST:LAST. If a row is a "
                "point, pass --layout cloud, or --x-column and --sample-columns for one profile.",
                column=column,
            )
        roles.id, roles.samples, z = column, roles.samples[1:], z[:, 1:]


def _odd_edge(z: Array) -> int | None:
    """The first of the outer columns of `z` (parts, points) that does not continue the curves."""
    parts, points = z.shape
    edge = min(FEW_TAGS, (points + 1) // 3)
    inner = z[:200, edge : points - edge]
    inner = inner[np.isfinite(inner)]
    if not inner.size:
        return None
    fractional = (inner % 1 != 0).mean() > 0.5
    for column in (*range(edge), *range(points - edge, points)):
        values = z[np.isfinite(z[:, column]), column]
        if len(values) < parts / 2:
            continue
        whole = len(values) > 2 and (values % 1 == 0).all() and values.any()
        counts = parts > 4 and is_even(values)
        far = are_apart(np.median(values), inner)
        if (whole and fractional) or (counts and not column) or far:
            return int(column)
    return None
