"""Streams, and the lock that orders all that happens on one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    Connection,
    Select,
    and_,
    bindparam,
    delete,
    func,
    insert,
    or_,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError

from varisource_schemas.streams import RunState, StreamSettings
from varisource_services.errors import ConflictError, LeaseLostError, NotFoundError
from varisource_services.store import models, periods
from varisource_services.store.database import Database
from varisource_services.store.queries import clock
from varisource_services.store.tables import alarms, nominals, streams

DOOMED = "deleting"  # a stored state, in which the stream is not found but keeps its name
_member = streams.alias()
# A station's scans may all be in the streams of its part numbers.
HAS_SCANS = or_(
    streams.c.last_sequence > 0,
    select(_member)
    .where(_member.c.station == streams.c.name, _member.c.state != DOOMED)
    .where(_member.c.last_sequence > 0)
    .exists(),
)
# Those that each scan needs are built once, which takes longer than running them.
_NAMED: Select[*tuple[Any, ...]] = select(streams).where(streams.c.name == bindparam("name"))
_FOUND = _NAMED.where(streams.c.state != DOOMED)
_LOCKED = _FOUND.with_for_update()
_LOCKED_IF_FREE: Select[*tuple[Any, ...]] = (
    select(streams)
    .where(streams.c.name.in_(bindparam("names", expanding=True)), streams.c.state != DOOMED)
    .with_for_update(skip_locked=True)
)


class NoStreamError(NotFoundError, LeaseLostError):
    """To a trainer this means that its job has been deleted with the stream."""


class ArchivedError(ConflictError, LeaseLostError):
    """To a trainer this means that its job is cancelled, as archiving cancels all."""


@dataclass(frozen=True)
class StreamState:
    id: int
    name: str
    settings: StreamSettings
    last_sequence: int  # also the number of scans, since sequence numbers have no gaps
    period: periods.Period | None
    state: RunState
    removed_until: int  # up to this scan, retention has left only the raw scans of baselines
    station: str | None  # a station has its own name here
    part_number: str | None
    rules: int | None  # their latest version
    holding: bool  # a standing hold may apply to new scans
    silence_id: int | None  # the alarm that the next live scan ends

    @property
    def is_station(self) -> bool:
        return self.station == self.name

    @property
    def active_model(self) -> int | None:
        return self.period.model_id if self.period else None

    @property
    def terms(self) -> tuple[object, ...]:
        """All that preparing a scan depends on. The limits stand for their model too."""
        limits_id = self.period and self.period.limits_id
        archived = self.state == "archived"
        return self.id, limits_id, self.rules, self.settings, self.station, archived

    def needed_model(self, way_out: str = "Wait for its training.") -> int:
        """The active one, for work that can't do without."""
        if self.period is None:
            raise ConflictError(f"Stream {self.name!r} has no active model yet. {way_out}")
        return self.period.model_id


@dataclass(frozen=True)
class PacedLine:
    stream: str
    heard_at: datetime
    pace: float
    budget: int


@dataclass(frozen=True)
class MeshFile:
    format: str
    content: bytes


def find(connection: Connection, name: str, *, lock: bool = False) -> StreamState | None:
    """With `lock`, others who ask for the lock wait until this transaction ends."""
    return _find(connection, name, _LOCKED if lock else _FOUND)


def lock_each(connection: Connection, names: Sequence[str]) -> list[StreamState]:
    """Of several, those that nobody else has locked. Waiting for one while holding another could
    end in a deadlock."""
    if len(names) == 1:
        return _states(connection, _LOCKED, {"name": names[0]})
    return _states(connection, _LOCKED_IF_FREE, {"names": names})


def names(connection: Connection) -> set[str]:
    return set(connection.scalars(select(streams.c.name)))


def total_scans(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(streams.c.last_sequence))) or 0)


def find_doomed(connection: Connection, name: str) -> StreamState | None:
    """One whose deletion has begun."""
    return _find(connection, name, _NAMED.where(streams.c.state == DOOMED))


def get(connection: Connection, name: str, *, lock: bool = False) -> StreamState:
    """The lock is taken to change something, so an archived stream refuses it."""
    stream = get_in_any_state(connection, name, lock=lock)
    return writable(stream) if lock else stream


def get_with(connection: Connection, name: str, model_id: int | None) -> StreamState:
    """The stream, once it is clear that a chosen model is one of its own."""
    stream = get(connection, name)
    if model_id:
        models.get(connection, stream.id, model_id)
    return stream


def look_up(database: Database, name: str, model_id: int | None = None) -> StreamState:
    """As `get_with`, in a transaction of its own."""
    with database.read() as connection:
        return get_with(connection, name, model_id)


def get_in_any_state(connection: Connection, name: str, *, lock: bool = True) -> StreamState:
    if (stream := find(connection, name, lock=lock)) is None:
        raise NoStreamError(f"There is no stream {name!r}. Create it with PUT /v1/streams/{name}.")
    return stream


def writable(stream: StreamState) -> StreamState:
    if stream.state == "archived":
        raise ArchivedError(
            f"Stream {stream.name!r} is archived, and so read-only. Bring it back with "
            f"POST /v1/streams/{stream.name}/resume."
        )
    return stream


def create(connection: Connection, name: str, settings: StreamSettings) -> bool:
    """False if another transaction has just created it."""
    row = insert(streams).values(name=name, settings=settings.model_dump(mode="json"))
    try:
        with connection.begin_nested():
            connection.execute(row)
    except IntegrityError:
        return False
    return True


def change(connection: Connection, stream: StreamState, settings: StreamSettings) -> None:
    values = settings.model_dump(mode="json")
    connection.execute(update(streams).where(streams.c.id == stream.id).values(settings=values))


def set_state(connection: Connection, stream: StreamState, state: RunState) -> None:
    """Needs the stream's lock, as do the next two."""
    connection.execute(update(streams).where(streams.c.id == stream.id).values(state=state))
    if state == "running":
        reset_silence(connection, stream)


def reset_silence(connection: Connection, stream: StreamState) -> None:
    its_row = update(streams).where(streams.c.id == stream.id)
    connection.execute(its_row.values(heard_at=clock(connection)))


def doom(connection: Connection, stream: StreamState) -> None:
    """Its part number is free at once, for a new stream."""
    its_row = update(streams).where(streams.c.id == stream.id)
    connection.execute(its_row.values(state=DOOMED, part_number=None))


def hold(connection: Connection, stream: StreamState) -> bool:
    """Take the lock of a stream that is being deleted. False if its row has gone."""
    query = select(streams.c.id).where(streams.c.id == stream.id)
    return connection.scalar(query.with_for_update()) is not None


def remove(connection: Connection, stream: StreamState) -> None:
    connection.execute(delete(streams).where(streams.c.id == stream.id))


def sharing_a_folder_with(connection: Connection, stream: StreamState) -> str | None:
    """Another stream whose name a file system may take for this one's, as Windows would."""
    folder = func.rtrim(func.lower(streams.c.name), ".")
    query = select(streams.c.name).where(
        folder == stream.name.lower().rstrip("."), streams.c.id != stream.id
    )
    name: str | None = connection.scalar(query.limit(1))
    return name


def paced_lines(connection: Connection, name: str | None = None) -> list[PacedLine]:
    """Running streams with an expected pace and a scan, unless their silence has its alarm."""
    resumed_since = and_(alarms.c.state == "closed", streams.c.heard_at > alarms.c.raised_at)
    query = (
        select(*streams.c["name", "heard_at", "settings"])
        .outerjoin_from(streams, alarms, alarms.c.id == streams.c.silence_id)
        .where(streams.c.state == "running", HAS_SCANS)
        .where(streams.c.heard_at.is_not(None), or_(alarms.c.id.is_(None), resumed_since))
    )
    lines = []
    for row in connection.execute(query.where(streams.c.name == name) if name else query):
        settings = StreamSettings.model_validate(row.settings)
        if pace := settings.expected_pace:
            lines.append(PacedLine(row.name, row.heard_at, pace, settings.alarm_budget))
    return lines


def mark_silence(connection: Connection, stream_id: int, alarm_id: int | None) -> None:
    """Set the alarm that the next live scan ends. Needs the stream's lock."""
    connection.execute(update(streams).where(streams.c.id == stream_id).values(silence_id=alarm_id))


def nominal_of(connection: Connection, stream_id: int) -> MeshFile | None:
    query = select(*nominals.c["format", "content"]).where(nominals.c.stream_id == stream_id)
    row = connection.execute(query).first()
    return MeshFile(*row) if row else None


def replace_nominal(connection: Connection, stream_id: int, file: MeshFile | None) -> None:
    """Needs the stream's lock."""
    connection.execute(delete(nominals).where(nominals.c.stream_id == stream_id))
    if file:
        connection.execute(insert(nominals).values(stream_id=stream_id, **asdict(file)))


def _find(connection: Connection, name: str, query: Select[*tuple[Any, ...]]) -> StreamState | None:
    return next(iter(_states(connection, query, {"name": name})), None)


def _states(
    connection: Connection, query: Select[*tuple[Any, ...]], given: Mapping[str, object]
) -> list[StreamState]:
    rows = connection.execute(query, given).all()
    # In a join, a period would be read as it was before the wait for the stream's lock.
    current = periods.current_periods(connection, (row.id for row in rows))
    return [
        StreamState(
            row.id,
            row.name,
            StreamSettings.model_validate(row.settings),
            row.last_sequence,
            current.get(row.id),
            row.state,
            row.removed_until,
            row.station,
            row.part_number,
            row.rules,
            row.holding,
            row.silence_id,
        )
        for row in rows
    ]
