"""Gives roles to the columns of a table with a header.

Two series of numbered columns of similar size are refused until the samples are named. So is a
column that continues the samples' readings under a damaged header.
"""

import re

import numpy as np

from varisource.errors import ReadError
from varisource.paths import is_path
from varisource.readers.tables import names
from varisource.readers.tables.dropouts import placeholder_rows, take_validity
from varisource.readers.tables.names import Series, find_series, named
from varisource.readers.tables.numbers import is_even, is_ordered
from varisource.readers.tables.roles import FEW_TAGS, Roles, first_of
from varisource.readers.tables.table import Table
from varisource.readers.tables.times import CLOCK, from_number, is_date
from varisource.scans import Array, mask_no_readings

_MOST_NUMBERED_TAGS = 32
_NO_NAME = re.compile(r"|nan|inf|n/a|#[A-Z/0]+[!?]|#N/A|Unnamed: \d+|__index_level_\d__", re.I)


def assign_by_name(table: Table, roles: Roles) -> None:
    if roles.id is None:
        roles.id = first_of(named(table.names, names.ID_NAMES, roles.free(table)))
    for column in roles.free(table):
        if _NO_NAME.fullmatch(table.names[column]):
            _take_unnamed(table, roles, column)

    if roles.layout in (None, "wide") and not roles.samples and roles.x is None:
        series = find_series(table.names, roles.free(table), table.decimal)
        series = [each for each in series if len(each.columns) > 1]
        sure = any(each.is_surely_samples or len(each.columns) > FEW_TAGS for each in series)
        by_point = all(
            named(table.names, n, roles.free(table)) for n in (names.X_NAMES, names.Z_NAMES)
        )
        if roles.layout or sure or (series and len(series[0].columns) > 2 and not by_point):
            roles.samples = _pick_series(table, roles, series).columns
            _refuse_a_column_per_part(table, roles)
            roles.layout = "wide"
    take_time(table, roles)
    if roles.layout != "wide":
        take_validity(table, roles)
        take_x_and_z(table, roles)
    if roles.id is None and 0 in roles.free(table) and not table.is_numeric(0):
        distinct = table.codes(0).max() + 1
        if distinct == len(table.rows) if roles.layout == "wide" else _may_be_long(table, roles):
            roles.id = 0


def _take_unnamed(table: Table, roles: Roles, column: int) -> None:
    """An unnamed first column is a data frame's index: part ids, or only a count of the rows."""
    if table.is_empty(column):
        roles.ignored.append(column)
    elif table.names[column].startswith("__") or all(map(table.is_empty, range(column))):
        texts = table.glimpse(column)
        counts = any(texts == [str(i + start) for i in range(len(texts))] for start in (0, 1))
        if _mostly_dates(table, column):
            return
        if roles.id is None and not counts:
            roles.id = column
        elif table.is_numeric(column):
            roles.ignored.append(column)
    elif table.is_numeric(column) and not roles.samples:
        raise table.error(
            "has numbers but no header. Give it one, or name it in --tag-columns.", column=column
        )


def _pick_series(table: Table, roles: Roles, series: list[Series]) -> Series:
    if not series:
        raise table.error(
            "no headers are positions (0.5, 1.0…) or numbered (z1, z2…). Name the columns of "
            "readings with --sample-columns FIRST:LAST."
        )
    best, size = series[0], len(series[0].columns)
    for rival in series[1:]:
        close = len(rival.columns) * (1 if best.is_surely_samples else 2) >= size
        if close or rival.is_surely_samples or len(rival.columns) > _MOST_NUMBERED_TAGS:
            first, second = (
                f"{table.names[each.columns[0]]}:{table.names[each.columns[-1]]}"
                for each in (best, rival)
            )
            raise table.error(
                f"the readings may be the columns {first} or {second}. Name them with "
                "--sample-columns; the others become tags."
            )
    others = set(roles.free(table)) - set(best.columns)
    numbered = {column for each in series for column in each.columns}
    for column in sorted(others - numbered):
        between = best.columns[0] < column < best.columns[-1]
        if between and re.search(r"\d", table.names[column]) and table.is_numeric(column):
            raise table.error(
                "stands among the readings, but its header is unlike theirs. Correct the header, "
                "or name it in --tag-columns.",
                column=column,
            )
    for run in (best.columns, best.columns[::-1]):
        edge = run[0] + (-1 if run[0] < run[-1] else 1)
        if edge in others - numbered and _is_damaged_sample(table, best, edge, run[:3]):
            raise table.error(
                "its numbers continue the readings beside it, but its header is unlike theirs. "
                "Correct the header, or name it in --tag-columns.",
                column=edge,
            )
    if not best.is_surely_samples and sum(map(table.is_numeric, others)) > max(size, FEW_TAGS):
        return _pick_series(table, roles, [])
    return best


def _is_damaged_sample(table: Table, series: Series, column: int, beside: list[int]) -> bool:
    """A tag may happen to be near the readings, so it takes a second sign as well."""
    if len(beside) < 3 or not table.is_numeric(column):
        return False
    try:
        z = mask_no_readings(table.numbers([column, *beside])[0][:200])
    except ReadError:
        return False
    z = z[np.isfinite(z).all(axis=1)]
    if len(z) < 2 or not np.ptp(z[:, 0]) or ((z[:, 0] % 1 == 0).all() and (z[:, 1] % 1).any()):
        return False
    steps = np.median(np.abs(np.diff(z)), axis=0)
    if steps[0] > 3 * steps[1:].max():
        return False
    first, second = series.numbers[:2]
    one_short = first == 2 if second - first == 1 else series.are_positions and second == 2 * first
    moves_along = (
        len(z) >= 8 and np.ptp(z[:, 1]) > 0 and np.std(z[:, 0] - z[:, 1]) < np.std(z[:, 1]) / 3
    )
    garbled = re.fullmatch(r"\S{0,2}[\d.,]+\S{0,2}", table.names[column]) and series.prefix in (
        "",
        table.names[column][:1].casefold(),
    )
    return bool((one_short and column < beside[0]) or moves_along or garbled)


def _refuse_a_column_per_part(table: Table, roles: Roles) -> None:
    if roles.layout or roles.id is not None or 0 not in roles.free(table):
        return
    positions = named(table.names, names.X_NAMES, [0]) and not _mostly_dates(
        table, 0, or_numbers=True
    )
    if positions and table.is_numeric(0) and is_ordered(table.numbers([0])[0][:, 0]):
        raise table.error(
            "holds positions, as if each part had a column. Transpose the table; or name the "
            "columns with --channels if they are curves of one part, or pass --layout wide if "
            "each row is a part.",
            column=0,
        )


def take_time(table: Table, roles: Roles) -> None:
    free = roles.free(table)
    if roles.time is None:
        by_name = [
            column
            for column in named(table.names, names.TIME_NAMES, free)
            if names.key(table.names[column]) == "measuredat"
            # Where a row is a point, numbers under "time" may well be its positions.
            or _mostly_dates(table, column, roles.layout == "wide" or table.repeats(column))
        ]
        roles.time = first_of(by_name or [c for c in free if _mostly_dates(table, c)])
    if roles.time is not None:
        days = table.glimpse(roles.time)
        if all(":" not in day or " 00:00:00" in day for day in days):
            clocks = named(table.names, names.CLOCK_NAMES, roles.free(table))
            clocks += [c for c in [roles.time + 1] if c in free and not table.names[c]]
            roles.clock = first_of(
                [c for c in clocks if (at := table.glimpse(c)) and all(map(CLOCK.fullmatch, at))]
            )


def take_x_and_z(table: Table, roles: Roles) -> None:
    if roles.x is None:
        roles.x = first_of(named(table.names, names.X_NAMES, roles.numeric(table)))
    if roles.are_channels:
        if roles.x is None:
            # Any other column may be a channel that wasn't asked for.
            before = [c for c in roles.numeric(table) if c < min(roles.samples)]
            rising = [c for c in before if _rises(table, c)]
            as_text = named(table.names, names.X_NAMES, roles.free(table))  # refused by its cell
            roles.x = first_of([c for c in as_text if roles.changes(table, c)] + rising)
        return
    if roles.x is None:  # text under such a header is refused by its cell
        as_text = named(table.names, ("x", "position"), roles.free(table))
        roles.x = first_of(
            [c for c in as_text if not table.is_numeric(c) and roles.changes(table, c)]
        )
    roles.samples = roles.samples or named(table.names, names.Z_NAMES, roles.free(table))[:1]
    left = roles.numeric(table)
    if roles.x is None and not roles.samples and len(left) == 2:
        roles.x, roles.samples = left[0], left[1:]
        alone = roles.id is None and all(map(table.is_numeric, roles.free(table)))
        if alone and not roles.layout and not _is_curve(*table.numbers(left)[0].T):
            raise table.error(
                "is not in order, so this may not be an x–z file. If it is, pass --layout xz; "
                "if each row is a part, pass --layout wide.",
                column=left[0],
            )
    elif not roles.samples and len(left) == 1 and roles.changes(table, left[0]):
        roles.samples = left
    elif roles.x is None and (changing := [c for c in left if roles.changes(table, c)]):
        if len(changing) > 1:
            roles.samples = []
        roles.x = changing[0]
    if not roles.samples and not roles.layout and roles.x is None:
        _pick_series(table, roles, [])


def _mostly_dates(table: Table, column: int, or_numbers: bool = False) -> bool:
    texts = table.glimpse(column)
    times = [t for t in texts if is_date(t) or (or_numbers and from_number(t, table.decimal))]
    return 2 * len(times) > len(texts)


def _is_curve(x: Array, z: Array) -> bool:
    """Whether x moves in small steps, as positions do and the readings of many parts don't."""
    kept = np.isfinite(x) & ~placeholder_rows(x, z)
    x, z = x[kept], z[kept]
    if is_ordered(x[np.diff(x, prepend=np.nan) != 0]) or is_even(np.sort(x)) or is_path(x, z):
        return True
    return len(x) > FEW_TAGS and np.abs(np.diff(x)).max() < np.ptp(x) / 10


def _rises(table: Table, column: int) -> bool:
    values = table.numbers([column])[0][:, 0]
    return bool(np.isfinite(values).all() and 4 * (np.diff(values) > 0).sum() >= 3 * len(values))


def _may_be_long(table: Table, roles: Roles) -> bool:
    return roles.x is not None and roles.layout != "xz" and table.repeats(0)
