"""Events as a person writes them, and their place among a file's scans."""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from varisource.errors import VarisourceError
from varisource.scans import Scan, is_timed
from varisource.spc.causes.history import Event
from varisource_schemas.events import MAX_NOTE_LENGTH, EventKind

_LONGEST_DATE = len("2026-03-01")


def parse_event(text: str) -> Event:
    """From TIME=kind or TIME=kind:note."""
    thing = f"The event {text[:80]!r}"
    time, _, what = map(str.strip, text.partition("="))
    kind, _, note = map(str.strip, what.partition(":"))
    try:
        at = datetime.fromisoformat(time)
    except ValueError:
        at = None
    if at is None or len(time) <= _LONGEST_DATE:
        raise VarisourceError(
            f"{thing} starts with no date and time. Write TIME=kind or TIME=kind:note, such as "
            "'2026-03-01 14:05=tool_change:New nozzle'."
        )
    if kind not in (kinds := get_args(EventKind)):
        raise VarisourceError(f"{thing} is of no known kind. Choose from {', '.join(kinds)}.")
    if len(note) > MAX_NOTE_LENGTH:
        raise VarisourceError(f"{thing} has too long a note. Use {MAX_NOTE_LENGTH:,} characters.")
    return Event(at, kind, note)


def check_events(events: Sequence[Event], scans: Sequence[Scan]) -> None:
    """Refuse an event whose place among the scans would be a guess."""
    if not events:
        return
    if not is_timed(scans):
        raise VarisourceError(
            "Events can't be placed, since not every scan has a time. Name the column of times "
            "with --time-column, or leave the events out."
        )
    zoned = {bool(scan.measured_at and scan.measured_at.tzinfo) for scan in scans}
    for event in events:
        if zoned == {not event.at.tzinfo}:
            cause = (
                "has a time zone, but the scans' times have none. Give it by their clock"
                if event.at.tzinfo
                else "has no time zone, but the scans' times have one. Add it, such as Z or +01:00"
            )
            raise VarisourceError(f"The event at {event.at} {cause}.")
