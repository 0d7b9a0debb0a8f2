"""Noticing a line that has stopped sending."""

import math
from datetime import datetime, timedelta

from sqlalchemy import Connection

from varisource_services.alarms import first_diagnosis
from varisource_services.store import alarms, charts, deliveries, stations, streams
from varisource_services.store.database import Database
from varisource_services.store.streams import PacedLine, StreamState

LEAST_SECONDS = 60.0
BLIND_AFTER = timedelta(seconds=30)


def patience(pace: float, budget: int) -> float:
    """The gap, in seconds, that parts arriving at random exceed once in `budget` times."""
    return max(pace * math.log(budget), LEAST_SECONDS)


class SilenceWatch:
    """Any number can share a database. Each counts only the time that it was listening itself."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._listening: tuple[datetime, datetime] | None = None  # from and until, with no break

    def check(self, time: datetime) -> int:
        """Return how many alarms it raised. A failed or late check starts the count again."""
        (since, until), self._listening = self._listening or (time, time), None
        since = since if time - until < BLIND_AFTER else time
        with self._database.read() as connection:
            quiet = [
                line for line in streams.paced_lines(connection) if _is_silent(line, since, time)
            ]
        raised = 0
        for line in quiet:
            with self._database.write() as connection:
                raised += _raise(connection, line.stream, since, time)
        self._listening = since, time
        return raised


def _is_silent(line: PacedLine, since: datetime, time: datetime) -> bool:
    return (time - max(line.heard_at, since)).total_seconds() > patience(line.pace, line.budget)


def _raise(connection: Connection, name: str, since: datetime, time: datetime) -> bool:
    """A scan, a pause or another process may have come between."""
    stream = streams.find(connection, name, lock=True)
    lines = [
        line for line in streams.paced_lines(connection, name) if _is_silent(line, since, time)
    ]
    if not (stream and lines):
        return False
    last, quiet = stream.last_sequence, (time - lines[0].heard_at).total_seconds()
    diagnosis = first_diagnosis.of_silence(quiet, lines[0].pace, *_last_part(connection, stream))
    period_id = stream.period.id if stream.period else None
    alarm_id = alarms.add(connection, stream.id, period_id, last, diagnosis)
    streams.mark_silence(connection, stream.id, alarm_id)
    deliveries.add(connection, name, alarm_id, "alarm.raised")
    return True


def _last_part(connection: Connection, stream: StreamState) -> tuple[int, str, datetime | None]:
    """Its sequence number, id and time. The number is 0 if a part number's stream has it."""
    holder = stations.last_to_get_a_scan(connection, stream) if stream.is_station else stream
    last = holder.last_sequence
    (heard,) = charts.first_live(connection, holder.id, range(last, 0, -1), 1) or [last]
    return heard if holder.id == stream.id else 0, *charts.part_at(connection, holder.id, heard)
