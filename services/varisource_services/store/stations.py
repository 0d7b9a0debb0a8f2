"""A station's members: its own stream, and those of its part numbers.

Whoever locks more than one of them takes the station's lock first.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from sqlalchemy import Connection, select, update

from varisource_schemas.streams import RunState
from varisource_services.store import streams
from varisource_services.store.queries import one_of
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import now, scans
from varisource_services.store.tables import streams as table

Measurement: TypeAlias = tuple[str, datetime | None, bytes]  # a part id, a time and a digest


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    part_number: str | None  # the station's own stream may have none
    state: RunState
    last_sequence: int


def members(connection: Connection, station: str) -> list[Member]:
    """Those that had a live scan of late come first."""
    query = select(*table.c["id", "name", "part_number", "state", "last_sequence"])
    query = query.where(table.c.station == station, table.c.state != streams.DOOMED)
    order = table.c.heard_at.desc().nulls_last(), table.c.id
    return [Member(*row) for row in connection.execute(query.order_by(*order))]


def last_to_get_a_scan(connection: Connection, station: StreamState) -> StreamState:
    """Of its members, one of which must have a scan."""
    its_last = (scans.c.stream_id == table.c.id) & (scans.c.sequence == table.c.last_sequence)
    query = select(table.c.name).join(scans, its_last).where(table.c.station == station.name)
    query = query.where(table.c.state != streams.DOOMED)
    order = scans.c.history, scans.c.arrived_at.desc().nulls_last()
    return streams.get(connection, connection.scalars(query.order_by(*order).limit(1)).one())


def lock_part_numbers(connection: Connection, station: StreamState) -> list[StreamState]:
    """Their streams, in any state. Needs the station's lock."""
    names = [each.name for each in members(connection, station.name) if each.id != station.id]
    found = (streams.find(connection, name, lock=True) for name in sorted(names))
    return [stream for stream in found if stream]


def doomed_part_numbers(connection: Connection, station: str) -> Sequence[str]:
    """The names of their streams."""
    query = select(table.c.name).where(table.c.station == station, table.c.name != station)
    return connection.scalars(query.where(table.c.state == streams.DOOMED)).all()


def assign(connection: Connection, name: str, station: str | None, part_number: str | None) -> None:
    """Needs the station's lock."""
    its_row = update(table).where(table.c.name == name)
    connection.execute(its_row.values(station=station, part_number=part_number))


def hear(connection: Connection, station: StreamState) -> int | None:
    """Note a live scan. If it breaks a silence that raised an alarm, return that alarm's id."""
    its_row = update(table).where(table.c.id == station.id)
    silence: int | None = connection.scalar(
        its_row.values(heard_at=now()).returning(table.c.silence_id)
    )
    return silence


def holders(
    connection: Connection, among: Sequence[Member], wanted: Collection[Measurement]
) -> dict[Measurement, list[str]]:
    """The names of the members that have stored each, if any has."""
    names, time = {each.id: each.name for each in among}, scans.c.measured_at
    times = [at for _, at, _ in wanted if at]
    spans = [time.between(min(times), max(times))] if times else []
    if len(times) < len(wanted):  # IS TRUE keeps the planner off the index of undated scans
        spans.append(time.is_(None).is_(True))
    query = select(*scans.c["stream_id", "part_id", "measured_at", "digest"]).where(
        scans.c.stream_id.in_(names),
        one_of(connection, scans.c.part_id, {part_id for part_id, _, _ in wanted}),
    )
    found: dict[Measurement, list[str]] = {}
    for span in spans:
        for stream_id, part_id, at, digest in connection.execute(query.where(span)):
            found.setdefault((part_id, at, digest), []).append(names[stream_id])
    return found
