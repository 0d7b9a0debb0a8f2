"""What a chart needs to know about a span of sequence numbers, besides the scores."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

from varisource_schemas.series import AlarmSpan, TagCount, TagSummary, TagUse
from varisource_services.store.paging import among
from varisource_services.store.search import PartFilter
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import alarms, scans, tags

TAGGED_SCANS = 5_000
MOST_TAG_NAMES = 100
MOST_TAG_VALUES = 20
_FEW_SCANS = 100_000
_NUMBER = re.compile(r"-?[0-9]")

_FIRST = alarms.c.diagnosis["first_sequence"].as_float()  # as_integer has 32 bits
_ALARMS: Select[*tuple[Any, ...]] = select(
    *alarms.c["id", "state", "kind", "source", "ended_sequence", "closed_sequence"],
    alarms.c.diagnosis["sentence"].as_string().label("sentence"),
    _FIRST.label("first_sequence"),
    alarms.c.diagnosis["last_sequence"].as_float().label("over_at"),
)


def of_time(connection: Connection, stream: StreamState, only: PartFilter) -> range:
    """No scan outside it was measured in this time. Where very many were, it is the whole."""
    whole, time = range(1, stream.last_sequence + 1), scans.c.measured_at
    if not (only.since or only.until):
        return whole
    some = select(scans.c.sequence).where(scans.c.stream_id == stream.id)
    if only.since:
        some = some.where(time >= stream.settings.to_utc(only.since))
    if only.until:
        some = some.where(time < stream.settings.to_utc(only.until))
    sequence = some.limit(_FEW_SCANS).subquery().c.sequence
    summary = select(func.count(), func.min(sequence), func.max(sequence))
    count, first, last = connection.execute(summary).one()
    return whole if count == _FEW_SCANS else whole[first - 1 : last] if count else whole[:0]


def scans_at(
    connection: Connection, stream_id: int, sequences: Sequence[int]
) -> Sequence[Row[*tuple[Any, ...]]]:
    query = select(*scans.c["sequence", "part_id", "measured_at", "history"]).where(
        scans.c.stream_id == stream_id, among(scans.c.sequence, sequences)
    )
    return connection.execute(query.order_by(scans.c.sequence)).all()


def tag_at(
    connection: Connection, stream_id: int, name: str, sequences: Sequence[int]
) -> list[str | None]:
    query = select(tags.c.sequence, tags.c.value).where(
        tags.c.stream_id == stream_id,
        among(tags.c.sequence, sequences),
        (tags.c.name == name).is_(True),  # or the planner may read the tag of every scan
    )
    return list(map(dict(connection.execute(query).all()).get, sequences))


def alarms_in(connection: Connection, stream_id: int, span: range) -> list[AlarmSpan]:
    query = _ALARMS.where(
        alarms.c.stream_id == stream_id,
        func.coalesce(alarms.c.ended_sequence, span.start) >= span.start,
        func.coalesce(alarms.c.closed_sequence, span.start) >= span.start,
        span.stop > _FIRST,
    )
    return list(map(_alarm, connection.execute(query.order_by(alarms.c.id)))) if span else []


def top_alarm(connection: Connection, stream_id: int) -> AlarmSpan | None:
    query = _ALARMS.where(
        alarms.c.stream_id == stream_id, alarms.c.state.in_(["open", "acknowledged"])
    )
    order = alarms.c.state != "open", alarms.c.id.desc()
    row = connection.execute(query.order_by(*order).limit(1)).first()
    return _alarm(row) if row else None


def tags_in_use(connection: Connection, stream: StreamState) -> TagSummary:
    latest = range(1, stream.last_sequence + 1)[-TAGGED_SCANS:]
    query = select(*tags.c["name", "value", "is_text"]).where(
        tags.c.stream_id == stream.id, tags.c.sequence.between(latest.start, latest.stop - 1)
    )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    worded = set()
    # Counted here: to group them, a planner walks the index by name through the whole stream.
    for name, value, is_text in connection.execute(query):
        counts[name][value] += 1
        if is_text or not _NUMBER.match(value):
            worded.add(name)
    commonest = sorted(counts, key=lambda name: (-counts[name].total(), name))[:MOST_TAG_NAMES]
    items = [
        TagUse(
            name=name,
            distinct=len(counts[name]),
            numeric=name not in worded,
            values=[
                TagCount(value=v, scans=n) for v, n in counts[name].most_common(MOST_TAG_VALUES)
            ],
        )
        for name in sorted(commonest)
    ]
    return TagSummary(scans=len(latest), items=items)


def _alarm(row: Row[*tuple[Any, ...]]) -> AlarmSpan:
    ends = [end for end in (row.ended_sequence, row.closed_sequence, row.over_at) if end]
    return AlarmSpan(**row._asdict(), last_sequence=min(ends, default=None))
