"""When each line was last heard, and which silences have raised their alarm."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, and_, or_, select, update

from varisource_schemas.streams import StreamSettings
from varisource_services.store.tables import alarms, streams


@dataclass(frozen=True)
class PacedLine:
    stream: str
    heard_at: datetime
    pace: float
    budget: int


def paced(connection: Connection, name: str | None = None) -> list[PacedLine]:
    """Running streams with an expected pace and a scan, unless their silence has its alarm."""
    resumed_since = and_(alarms.c.state == "closed", streams.c.heard_at > alarms.c.raised_at)
    query = (
        select(*streams.c["name", "heard_at", "settings"])
        .outerjoin_from(streams, alarms, alarms.c.id == streams.c.silence_id)
        .where(streams.c.state == "running", streams.c.last_sequence > 0)
        .where(streams.c.heard_at.is_not(None), or_(alarms.c.id.is_(None), resumed_since))
    )
    lines = []
    for row in connection.execute(query.where(streams.c.name == name) if name else query):
        settings = StreamSettings.model_validate(row.settings)
        if pace := settings.expected_pace:
            lines.append(PacedLine(row.name, row.heard_at, pace, settings.alarm_budget))
    return lines


def mark(connection: Connection, stream_id: int, alarm_id: int | None) -> None:
    """Set the alarm that the next live scan ends. Needs the stream's lock."""
    connection.execute(update(streams).where(streams.c.id == stream_id).values(silence_id=alarm_id))
