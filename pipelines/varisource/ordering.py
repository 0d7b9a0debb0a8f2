"""The order in which parts were measured, from their times and the order that they came in."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from functools import cache, lru_cache
from itertools import groupby
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from varisource.scans import Array, Scan

_EPOCH = datetime.fromtimestamp(0, UTC)


def time_order(parts: Array | Sequence[Scan], zone: tzinfo | None = None) -> Array:
    """The rows of `parts`, oldest first. Those of a bare table stay as they stand."""
    if isinstance(parts, np.ndarray):
        return np.arange(len(parts))
    return order_of_times([s.measured_at for s in parts], [s.file for s in parts], zone)


def in_time_order(scans: Sequence[Scan], zone: tzinfo | None = None) -> list[Scan]:
    return [scans[row] for row in time_order(scans, zone).tolist()]


def order_of_times(
    times: Sequence[datetime | None], files: Sequence[str] = (), zone: tzinfo | None = None
) -> Array:
    """The rows, oldest first. `zone` is that of the times that have none, if it is known.

    A file that runs newest first is read from its end. The order of the rows then settles what
    the times leave open: equal times, rows with no time, and the hour that repeats in autumn.
    """
    seconds = np.array([epoch_seconds(time, zone) if time else np.nan for time in times])
    rows = np.arange(len(times))
    for run in _runs(files or [""] * len(times)):
        own = seconds[run]
        if np.sign(np.diff(own[~np.isnan(own)])).sum() < 0:
            rows[run] = rows[run][::-1]
    dated = ~np.isnan(seconds[rows])
    seconds = seconds[rows[dated]]
    places = _with_second_passes([times[row] for row in rows[dated].tolist()], seconds, zone)
    # A row with no time follows the dated row before it.
    keys = np.column_stack([np.full(2, -np.inf), [seconds, places]])[:, dated.cumsum()]
    return np.asarray(rows[np.lexsort(keys)])


def epoch_seconds(time: datetime, zone: tzinfo | None = None) -> float:
    """To compare times by, since two of one zone compare by their wall clocks."""
    return ((time if time.tzinfo else time.replace(tzinfo=zone or UTC)) - _EPOCH).total_seconds()


def _runs(keys: Sequence[object]) -> Iterator[slice]:
    start = 0
    for _, equals in groupby(keys):
        yield slice(start, start := start + len(list(equals)))


def _with_second_passes(
    times: Sequence[datetime | None], seconds: Array, zone: tzinfo | None
) -> Array:
    """`seconds`, with what follows the clocks going back moved to the very end of its hour."""
    places = seconds.copy()
    if (np.diff(seconds) >= 0).all():
        return places
    hours = [(t.date(), t.hour) if t and not t.tzinfo else None for t in times]
    for run in _runs(hours):
        back = -np.diff(seconds[run]).clip(max=0)
        # Rows in order step back once, or by little else. Shuffled rows do so all the time.
        if hours[run.start] and 2 * back.max(initial=0) > back.sum() and (time := times[run.start]):
            end = time.replace(minute=59, second=59, microsecond=999_999, fold=0)
            if _repeats(end, zone):
                second_pass = slice(run.start + int(back.argmax()) + 1, run.stop)
                places[second_pass] = epoch_seconds(end, zone)
    return places


@lru_cache(maxsize=1024)
def _repeats(time: datetime, zone: tzinfo | None) -> bool:
    """Whether clocks show this time twice: in `zone`, or else anywhere."""
    again = time.replace(fold=1)
    zones = [zone] if zone else _all_zones()
    return any(epoch_seconds(time, each) < epoch_seconds(again, each) for each in zones)


@cache
def _all_zones() -> list[tzinfo]:
    return [ZoneInfo(name) for name in available_timezones()]
