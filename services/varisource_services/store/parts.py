"""Stored scans, with their tags and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, RowMapping, Select, select

from varisource_schemas.base import Page
from varisource_schemas.parts import Part, StoredScan
from varisource_schemas.scans import UNDATED_FROM, UNDATED_UNTIL
from varisource_schemas.sizes import MAX_PAGE_ITEMS, MAX_TAGS
from varisource_schemas.tags import TagValue
from varisource_services.errors import NotFoundError, ServiceError
from varisource_services.store import tags
from varisource_services.store.paging import Window
from varisource_services.store.scans import SCAN_COLUMNS, SCORE_COLUMNS, scored_by
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import scans, scores


@dataclass(frozen=True)
class PartFilter:
    since: datetime | None = None
    until: datetime | None = None
    tags: Sequence[str] = ()  # each is name:value
    flag: bool | None = None
    part_id: str | None = None


def with_scores(stream: StreamState) -> Select[*tuple[Any, ...]]:
    return (
        select(*SCAN_COLUMNS, *SCORE_COLUMNS)
        .outerjoin_from(scans, scores, scored_by())
        .where(scans.c.stream_id == stream.id)
    )


def page(
    connection: Connection, stream: StreamState, only: PartFilter, window: Window
) -> Page[StoredScan]:
    query = with_scores(stream).where(*(tags.scan_has(stream.id, tag) for tag in only.tags))
    if only.since:
        query = query.where(scans.c.measured_at >= stream.settings.to_utc(only.since))
    if only.until:
        query = query.where(scans.c.measured_at < stream.settings.to_utc(only.until))
    if only.flag is not None:
        query = query.where(scores.c.flag == only.flag)
    if only.part_id is not None:
        query = query.where(scans.c.part_id == only.part_id)
    rows, cursor = window.fetch(connection, query, scans.c.sequence)
    return Page(items=_with_tags(connection, stream, rows), next=cursor)


def get(connection: Connection, stream: StreamState, part_id: str) -> Part:
    query = with_scores(stream).where(scans.c.part_id == part_id)
    query = query.order_by(scans.c.measured_at.desc()).limit(MAX_PAGE_ITEMS)
    found = _with_tags(connection, stream, connection.execute(query).mappings().all())
    if not found:
        raise NotFoundError(f"Stream {stream.name!r} has no part {part_id!r}.")
    latest, *others = sorted(found, key=_recency, reverse=True)
    return Part(**dict(latest), other_scans=others)


def set_tags(
    connection: Connection, stream: StreamState, part_id: str, values: Mapping[str, TagValue]
) -> None:
    """Needs the stream's lock."""
    part = get(connection, stream, part_id)
    its_scans = [part, *part.other_scans]
    if any(len(scan.tags.keys() | values.keys()) > MAX_TAGS for scan in its_scans):
        raise ServiceError(f"Part {part_id!r} would have more than {MAX_TAGS} tags.")
    tags.replace(connection, stream.id, [scan.sequence for scan in its_scans], values)


def _recency(scan: StoredScan) -> tuple[datetime, int]:
    """Among scans with no real time, the one that came last is the latest."""
    undated = UNDATED_FROM <= scan.measured_at < UNDATED_UNTIL
    return UNDATED_FROM if undated else scan.measured_at, scan.sequence


def _with_tags(
    connection: Connection, stream: StreamState, rows: Sequence[RowMapping]
) -> list[StoredScan]:
    found = tags.load(connection, stream.id, [row["sequence"] for row in rows])
    return [StoredScan(**row, tags=found[row["sequence"]]) for row in rows]
