"""Tables with one row per point: many parts (part, x, z) or just one (x, z).

In place of z, there may be a column for each channel.
"""

import numpy as np

from varisource.readers.options import ReadOptions
from varisource.readers.reading import channel_notes, listed
from varisource.readers.tables.channels import channel_labels, channels_of, restarted_rows
from varisource.readers.tables.names import key
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.table import Table
from varisource.readers.tables.tags import read_tags
from varisource.readers.tables.times import read_times
from varisource.scans import Array, Scan, TagValue, mask_no_readings


def read_long(table: Table, roles: Roles, options: ReadOptions) -> tuple[list[Scan], list[str]]:
    """Return the scans in order of first appearance, and notes on their samples.

    Tags that change within a scan move to `roles.ignored`.
    """
    table.require_cells(len(table.names))
    labels = channel_labels(table, roles.samples) if roles.are_channels else {}
    z = table.numbers(roles.samples)[0]
    x = np.arange(len(z)) if roles.x is None else table.numbers([roles.x])[0][:, 0]
    if not np.isfinite(x).all():
        row = int(np.argmin(np.isfinite(x)))
        raise table.error("has no position. Fill it in, or remove the row.", row, roles.x)
    part = np.zeros(len(z), int) if roles.id is None else table.codes(roles.id)
    if part.min() < 0:
        row = int(np.argmin(part))
        raise table.error("has no part id. Repeat the id on every row.", row, roles.id)

    scan, firsts = _number(part if roles.time is None else _split_by_time(table, roles, part, x))
    order = np.lexsort((x, scan))
    if labels and len(strays := restarted_rows(scan, x)):
        order = order[~np.isin(order, strays)]
        rows_left_out = listed([*map(str, table.rows[strays])], 4)
        table.notes.append(f"last rows left out, since x starts again in them: {rows_left_out}")
    sizes = np.bincount(scan[order])
    table.file.check_size(points=int(sizes.max()))
    if sizes.max() == 1:
        raise table.error(
            "read as a row per point, no scan has more than one point. If each row is a part, "
            "pass --layout wide and --sample-columns FIRST:LAST."
        )
    tags = _read_steady_tags(table, roles, scan, firsts, options)
    z = np.ascontiguousarray(z[order].T)
    filled = ~np.isnan(z)
    # Channels may each have a row of their own at one position.
    for rows in (order[own] for own in filled) if labels else [order]:
        if len(same := np.flatnonzero((np.diff(x[rows]) == 0) & (np.diff(scan[rows]) == 0))):
            raise table.error(
                f"repeats the position in row {table.rows[rows[same[0]]]} for the same part. Tell "
                "parts apart with --id-column, and scans of one part with --time-column.",
                rows[same[0] + 1],
                roles.x,
            )
    x, z = x[order], mask_no_readings(z, options.builtin_codes)

    ids = [table.file.part_id] * len(firsts) if roles.id is None else table.texts(roles.id, firsts)
    times = read_times(table, roles.time, roles.clock, firsts, options.day_first)
    ends = np.cumsum(sizes)
    x_unit = "" if roles.x is None else table.quantities[roles.x][1]
    scans = []
    for i, span in enumerate(map(slice, ends - sizes, ends)):
        at = None if roles.x is None else x[span]
        if labels:
            channels = channels_of(labels, x_unit, at, z[:, span], filled[:, span])
            scans.append(Scan(np.empty(0), None, ids[i], times[i], tags[i], channels=channels))
        else:
            scans.append(Scan(z[0, span], at, ids[i], times[i], tags[i]))
    points = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    positions = "the order of the rows" if roles.x is None else table.label(roles.x)
    if labels:
        return scans, [f"x: {positions}; {points} rows a scan", *channel_notes(scans, [*labels])]
    return scans, [f"x: {positions}; z: {table.label(roles.samples[0])}; {points} points a scan"]


def _number(keys: Array) -> tuple[Array, Array]:
    """Number the distinct keys in order of appearance, and give the first row of each."""
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes], np.sort(firsts)


def _split_by_time(table: Table, roles: Roles, part: Array, x: Array) -> Array:
    """Keys that tell a part's scans apart, unless the times are those of single points."""
    keys = part.astype(np.int64)
    by_part = np.argsort(part, kind="stable")
    for column in (roles.time, roles.clock):
        if column is not None:
            codes = table.codes(column)[by_part]
            # A time may be written on a scan's first row only.
            given = (codes >= 0) | (np.diff(part[by_part], prepend=-1) != 0)
            codes = codes[np.maximum.accumulate(np.where(given, np.arange(len(codes)), 0))]
            keys[by_part] = keys[by_part] * (int(codes.max()) + 2) + codes + 1
            keys = _number(keys)[0]
    firsts = _number(keys)[1]
    if roles.x is None:
        return keys if len(firsts) * 2 <= len(keys) else part

    low, high = np.full(len(firsts), np.inf), np.full(len(firsts), -np.inf)
    np.minimum.at(low, keys, x)
    np.maximum.at(high, keys, x)
    order = np.lexsort((low, part[firsts]))
    same_part = np.diff(part[firsts][order]) == 0
    apart = same_part & (low[order][1:] > high[order][:-1])
    if (apart == same_part).all():
        return part
    if apart.any():
        raise table.error(
            "the time changes within a scan, and parts are scanned more than once. Give all rows "
            "of a scan the same time.",
            firsts[order][np.argmax(apart) + 1],
            roles.time,
        )
    return keys


def _read_steady_tags(
    table: Table, roles: Roles, scan: Array, firsts: Array, options: ReadOptions
) -> list[dict[str, TagValue]]:
    rows_of = {}
    for column in list(roles.tags):
        codes = table.codes(column)
        filled = np.flatnonzero(codes >= 0)
        rows = firsts.copy()
        rows[scan[filled]] = filled  # a tag may be written on one row only
        changes = filled[codes[filled] != codes[rows][scan[filled]]]
        if not len(changes):
            rows_of[column] = rows
        elif key(table.names[column]) == "y" and not (options.sample_columns or options.channels):
            raise table.error(
                "changes within a scan, so this is a point cloud and not a profile. Save each "
                "part's cloud as a file of its own, or pass --y-column y if it is made of lines. "
                "To read x and z anyway, name z with --sample-columns.",
                changes[0],
                column,
            )
        else:
            roles.tags.remove(column)
            roles.ignored.append(column)
    return read_tags(table, rows_of, len(firsts))
