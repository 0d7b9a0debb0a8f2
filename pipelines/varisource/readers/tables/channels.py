"""Tables whose columns are the channels of a scan, such as force and travel over time."""

import numpy as np

from varisource.readers.options import ReadOptions
from varisource.readers.reading import counted, listed
from varisource.readers.tables import names
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.table import Table
from varisource.scans import Array
from varisource_schemas.channels import Channel
from varisource_schemas.sizes import MAX_CHANNEL_NAME_LENGTH, MAX_CHANNELS

_FEWEST_POINTS = 8
_START_SHARE = 0.1  # of a scan's span
_SKIPPED_STEP = 1.5  # times the usual one


def channel_labels(table: Table, columns: list[int]) -> dict[str, str]:
    """Each column's unit, by the name of its channel."""
    if len(columns) > MAX_CHANNELS:
        raise table.error(
            f"--channels names {len(columns)} columns, and a scan may hold {MAX_CHANNELS} channels."
        )
    labels: dict[str, str] = {}
    for column in columns:
        name, unit = table.quantities[column]
        if name.casefold() in map(str.casefold, labels):
            raise table.error("has the name of another channel. Rename one.", column=column)
        if len(name) > MAX_CHANNEL_NAME_LENGTH:
            raise table.error(
                f"a channel's name may have {MAX_CHANNEL_NAME_LENGTH} characters. Shorten it.",
                column=column,
            )
        labels[name] = unit
    return labels


def restarted_rows(scan: Array, x: Array) -> Array:
    """Last rows whose x is back at the start, after rising all through their scan.

    A logger that resets its clock a row before it changes the id writes these. They hold the
    next part's first readings. `scan` numbers each row's scan from 0.
    """
    order, sizes = np.argsort(scan, kind="stable"), np.bincount(scan)
    x, lasts = x[order], np.cumsum(sizes) - 1
    backs = np.bincount(scan[order][1:], (np.diff(x) < 0) & (np.diff(scan[order]) == 0), len(sizes))
    start, end = x[lasts - sizes + 1], x[lasts - 1]
    at_start = x[lasts] - start < _START_SHARE * (end - start)
    return np.asarray(
        order[lasts[(sizes > _FEWEST_POINTS) & (backs == 1) & at_start & (x[lasts] < end)]]
    )


def channels_of(
    labels: dict[str, str], x_unit: str, x: Array | None, z: Array, filled: Array
) -> dict[str, Channel]:
    """Of one scan. `z` is (channels, rows), and `filled` says which of its cells hold a number.

    A part with no readings at all keeps its channels, as dropouts, so that it is flagged.
    """
    counts = filled.sum(axis=1)
    channels = {}
    for (name, unit), values, own, count in zip(labels.items(), z, filled, counts, strict=True):
        if count or not counts.any():
            rows = _sampled_rows(x, own) if 0 < count < len(own) else slice(None)
            channels[name] = Channel(values[rows], None if x is None else x[rows], unit, x_unit)
    return channels


def _sampled_rows(x: Array | None, filled: Array) -> Array:
    """The rows of a channel's readings and dropouts. Its other empty cells are off its clock."""
    rows = np.flatnonzero(filled)
    if len(rows) < 2 or np.median(np.diff(rows)) > 1:
        return rows
    x = np.arange(len(filled)) if x is None else x
    steps = np.abs(np.diff(x[rows]))
    in_gap = np.repeat(steps > _SKIPPED_STEP * np.median(steps), np.diff(rows))
    gaps = rows[0] + np.flatnonzero(in_gap)
    gaps = gaps[(x[gaps] != x[gaps - 1]) & (x[gaps] != x[gaps + 1])]
    return np.union1d(rows, gaps)


def refuse_unnamed_channels(table: Table, roles: Roles, options: ReadOptions) -> None:
    """Stop where a row is a point with several readings, and nothing says which to take."""
    free = roles.numeric(table)
    if roles.layout == "wide":
        if options.layout or options.sample_columns or not _is_by_point(table, roles, free):
            return
        other_way = "If each row is a part, pass --layout wide."
    elif len(roles.samples) == 1 and (
        options.sample_columns or names.key(table.names[roles.samples[0]]) in names.SURE_Z_NAMES
    ):
        return
    else:
        other_way = "To read one, name it with --sample-columns."
        other_way += " If they are x, y and z, pass --layout cloud." * (len(table.names) == 3)
    axes = names.named(table.names, (*names.X_NAMES, *names.TIME_NAMES, *names.COUNTER_NAMES), free)
    columns = sorted(roles.samples + [c for c in free if c not in axes and roles.changes(table, c)])
    if len(columns) > 1:
        found = [table.quantities[column][0] for column in columns]
        example = ",".join(found if len(found) < 4 else [f"{found[0]}:{found[-1]}"])
        if len(found) >= 4 and columns[-1] - columns[0] >= len(found):
            example = ",".join([*found[:3], "…"])
        raise table.error(
            f"has {counted(len(found), 'column')} of readings ({listed(found, 4)}). To read them "
            f'as the channels of one scan, pass --channels "{example}", and the positions with '
            f"--x-column. {other_way}"
        )


def _is_by_point(table: Table, roles: Roles, free: list[int]) -> bool:
    """Whether laser1, laser2 and laser3 are channels: parts have more rows than that, along x."""
    if roles.id is None or len(roles.samples) > MAX_CHANNELS:
        return False
    rows_per_part = len(table.rows) / max(1, table.codes(roles.id).max() + 1)
    along = names.named(table.names, names.X_NAMES, free)
    return bool(
        rows_per_part > max(len(roles.samples), _FEWEST_POINTS)
        and any(roles.changes(table, column) for column in along)
    )
