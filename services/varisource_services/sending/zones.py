"""The time zone in which a stream reads a sender's times, where they name none."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from varisource.errors import VarisourceError
from varisource.scans import Scan


def local_zone() -> str:
    """This machine's, by its IANA name. A container often names none, and runs on UTC."""
    with suppress(LookupError, ValueError, OSError):
        zone, now = ZoneInfo(get_localzone_name() or "UTC"), datetime.now().astimezone()
        if now.astimezone(zone).utcoffset() == now.utcoffset():
            return zone.key
    raise VarisourceError(
        "This machine's time zone has no name that a stream can take. Set TZ to one such as "
        "Europe/Berlin, or give `send` a --time-zone."
    )


def zone_notes(scans: Iterable[Scan], zone: ZoneInfo | None) -> list[str]:
    """To go with a reader's notes. `zone` is the stream's, if it can be seen from here."""
    if all(scan.measured_at.tzinfo for scan in scans if scan.measured_at):
        return []
    return [f"times with no zone are read in the stream's{f', {zone}' if zone else ''}"]
