"""Each stream at a glance, at a cost that doesn't grow with the stream."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, select

from varisource_schemas.plant import StreamGlance
from varisource_schemas.streams import Stream
from varisource_services.store import alarm_spans, rejections
from varisource_services.store.rejections import RejectionFilter
from varisource_services.store.tables import scans, scores, streams

RECENT_SCANS = 300
TREND_POINTS = 60
MOST_REJECTIONS = 1_000


def glance(connection: Connection, stream: Stream) -> StreamGlance | None:
    """None if it has just been deleted."""
    row = connection.execute(select(streams).where(streams.c.name == stream.name)).first()
    if row is None:
        return None
    first, last = stream.scans - RECENT_SCANS + 1, stream.scans
    recent = connection.execute(
        select(*scans.c["sequence", "model_id", "measured_at", "history"])
        .where(scans.c.stream_id == row.id, scans.c.sequence.between(first, last))
        .order_by(scans.c.sequence)
    ).all()
    query = select(*scores.c["sequence", "model_id", "severity", "flag"]).where(
        scores.c.stream_id == row.id, scores.c.sequence.between(first, last)
    )
    scored = {score[:2]: score for score in connection.execute(query)}
    shown = [scored[scan[:2]] for scan in recent if scan[:2] in scored]
    run = max(-(-len(shown) // TREND_POINTS), 1)
    return StreamGlance(
        **dict(stream),
        recent_scans=len(recent),
        rate=_per_hour([s.measured_at for s in recent if s.measured_at and not s.history]),
        heard_at=row.heard_at,
        silent=row.silence_id is not None,
        flagged=sum(score.flag for score in shown) / len(shown) if shown else None,
        trend=[max(s.severity for s in shown[at : at + run]) for at in range(0, len(shown), run)],
        top_alarm=alarm_spans.most_urgent(connection, row.id),
        rejections=waiting_rejections(connection, stream.name),
    )


def waiting_rejections(connection: Connection, name: str) -> int:
    return rejections.count(connection, RejectionFilter(name), MOST_REJECTIONS)


def _per_hour(times: Sequence[datetime]) -> float | None:
    seconds = (max(times) - min(times)).total_seconds() if times else 0
    return 3600 * (len(times) - 1) / seconds if seconds else None
