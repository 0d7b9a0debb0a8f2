"""Tables with one row per point: many parts (part, x, z) or just one (x, z).

In place of z, there may be a column for each channel.
"""

import numpy as np

from varisource.paths import is_path, starts_again
from varisource.readers.options import ReadOptions
from varisource.readers.reading import channel_notes, counted, listed
from varisource.readers.tables.channels import channel_labels, channels_of, restarted_rows
from varisource.readers.tables.dropouts import invalid_rows, placeholder_rows, refuse_unclear_flags
from varisource.readers.tables.names import key
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.table import Table
from varisource.readers.tables.tags import read_tags
from varisource.readers.tables.times import read_times
from varisource.scans import Array, Scan, TagValue, looks_like_code, mask_no_readings


def read_long(table: Table, roles: Roles, options: ReadOptions) -> tuple[list[Scan], list[str]]:
    """Return the scans in order of first appearance, and notes on their samples.

    Tags that change within a scan move to `roles.ignored`.
    """
    table.require_cells(len(table.names))
    labels = channel_labels(table, roles.samples) if roles.are_channels else {}
    z = table.numbers(roles.samples)[0]
    if roles.valid is not None:
        z[invalid_rows(table, roles.valid)] = np.nan
    part = roles.parts(table)
    x = _positions(table, roles, part, z, options.builtin_codes)
    scan, firsts = _number(part if roles.time is None else _split_by_time(table, roles, part, x))
    order = np.argsort(scan, kind="stable")
    if labels and len(strays := restarted_rows(scan, x)):
        order = order[~np.isin(order, strays)]
        rows_left_out = listed([*map(str, table.rows[strays])], 4)
        table.notes.append(f"last rows left out, since x starts again in them: {rows_left_out}")
    order = order[~np.isnan(x[order])]
    sizes = np.bincount(scan[order], minlength=len(firsts))
    table.file.check_size(points=int(sizes.max()))
    if len(firsts) == len(scan):
        raise table.error(
            "read as a row per point, no scan has more than one point. If each row is a part, "
            "pass --layout wide and --sample-columns FIRST:LAST."
        )
    tags = _read_steady_tags(table, roles, scan, firsts, options)
    if not (labels or options.sample_columns):
        refuse_unclear_flags(table, roles, z[:, 0])
    ends = np.cumsum(sizes)
    spans = [*map(slice, (ends - sizes).tolist(), ends.tolist())]
    stalls = (np.diff(x[order]) <= 0) & (np.diff(scan[order]) == 0)
    paths = 0
    for number in np.unique(scan[order[1:][stalls]]):
        rows = order[spans[number]]
        curves = mask_no_readings(z[rows].T, options.builtin_codes)
        if any(is_path(x[rows], curve) for curve in curves):
            paths += 1
            continue
        for own, curve in zip(~np.isnan(z[rows].T) | (not labels), curves, strict=True):
            _refuse_mixed_scans(table, roles, rows[own], x[rows[own]], curve[own])
        rows[:] = rows[np.argsort(x[rows], kind="stable")]
    if paths:
        table.notes.append(f"x doubles back or holds in {counted(paths, 'scan')}, kept in order")
    x, z = x[order], np.ascontiguousarray(z[order].T)

    ids = [table.file.part_id] * len(firsts) if roles.id is None else table.texts(roles.id, firsts)
    times = read_times(table, roles.time, roles.clock, firsts, options.day_first)
    x_unit = "" if roles.x is None else table.quantities[roles.x][1]
    scans, file = [], table.file.part_id
    for i, span in enumerate(spans):
        at = None if roles.x is None else x[span]
        curves = mask_no_readings(z[:, span], options.builtin_codes)
        if labels:
            channels = channels_of(labels, x_unit, at, curves, ~np.isnan(z[:, span]))
            scans.append(Scan(np.empty(0), None, ids[i], times[i], tags[i], (), file, channels))
        else:
            scans.append(Scan(curves[0], at, ids[i], times[i], tags[i], (), file))
    points = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    positions = "the order of the rows" if roles.x is None else table.label(roles.x)
    if labels:
        return scans, [f"x: {positions}; {points} rows a scan", *channel_notes(scans, [*labels])]
    return scans, [f"x: {positions}; z: {table.label(roles.samples[0])}; {points} points a scan"]


def _positions(table: Table, roles: Roles, part: Array, z: Array, codes: bool) -> Array:
    """Each row's x, or NaN where the row only stands in for a lost point."""
    if roles.x is None:
        return np.arange(len(z))
    x = table.numbers([roles.x])[0][:, 0]
    lost = np.isnan(x) & np.isnan(z).all(axis=1)
    if codes and not roles.are_channels:
        suspect = ((x == 0) & (z[:, 0] == 0)) | (looks_like_code(x) & looks_like_code(z[:, 0]))
        parts = np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part)))
        for number in np.unique(part[suspect]):
            lost[parts[number]] |= placeholder_rows(x[parts[number]], z[parts[number], 0])
    if len(rows := np.flatnonzero(~np.isfinite(x) & ~lost)):
        raise table.error("has no position. Fill it in, or remove the row.", rows[0], roles.x)
    if lost.any():
        table.notes.append(f"rows with no point, such as 0;0, left out: {lost.sum():,}")
    return np.where(lost, np.nan, x)


def _refuse_mixed_scans(table: Table, roles: Roles, rows: Array, x: Array, z: Array) -> None:
    """A position may repeat. But where x starts again over the same ground, or another column
    tells the repeats apart, these rows are of several scans."""
    if len(rows) < 2:
        return
    order = np.argsort(x, kind="stable")
    same = np.flatnonzero(np.diff(x[order]) == 0)
    repeated = 4 * len(same) >= len(rows)
    way_out = "Tell parts apart with --id-column, and scans of one part with --time-column."
    steps = np.diff(x)
    if repeated and min(steps.max(), -steps.min()) > 0 and np.abs(steps).max() > np.ptp(x) / 2:
        earlier, later = rows[order[same[0] : same[0] + 2]]
        cause = f"repeats the position in row {table.rows[earlier]}, as x starts again."
        raise table.error(f"{cause} {way_out}", later, roles.x)
    given, zigzag = np.nansum(np.abs(np.diff([z, z[order]])), axis=1)
    if starts_again(x) and np.median(np.abs(steps)) < np.ptp(x) / 10 and zigzag > 1.5 * given:
        cause = "x goes back and starts again, with other readings."
        raise table.error(f"{cause} {way_out}", rows[np.abs(steps).argmax() + 1], roles.x)
    for column in roles.ignored if repeated else ():
        own = np.array(table.texts(column, rows[order]))
        if 4 * len(set(own)) <= len(rows) and (own[same] != own[same + 1]).all():
            raise table.error(f"tells apart rows that repeat a position. {way_out}", column=column)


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
    if len(firsts) == part.max() + 1:
        return part
    if roles.x is None:
        return keys if len(firsts) * 2 <= len(keys) else part

    low, high = np.full(len(firsts), np.inf), np.full(len(firsts), -np.inf)
    np.fmin.at(low, keys, x)
    np.fmax.at(high, keys, x)
    parts = [own[~np.isnan(own)] for own in np.split(x[by_part], np.cumsum(np.bincount(part)))]
    spans = np.array([np.ptp(own) if len(own) else 0 for own in parts])[part[firsts]]
    # A stroke passes each position twice, but no one time holds the whole of it.
    if np.median(high - low < 0.9 * spans) and not any(len(x) and starts_again(x) for x in parts):
        return part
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
