"""Choosing stored scans, and the record of those that each model was fitted on."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, func, insert, select, true

from varisource_schemas.base import Page
from varisource_schemas.baselines import BaselineChoice, BaselineScan, TimeRange
from varisource_schemas.tags import TagValue
from varisource_services.store import raw
from varisource_services.store import scans as stored_scans
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import baseline_scans, scans, scores, tags
from varisource_services.store.tags import as_stored


def in_range(stream: StreamState, times: TimeRange, last: int) -> ColumnElement[bool]:
    """A condition on `scans`: measured in this range, among the stream's first `last`, and kept."""
    own = scans.c.stream_id == stream.id
    return and_(own, scans.c.sequence <= last, _measured(stream, times), _kept(stream))


def retention_note(stream: StreamState) -> str:
    """To end a message about too few scans."""
    if not stream.removed_until:
        return ""
    return (
        f" Up to scan {stream.removed_until:,}, only those of a model's baseline count: the "
        "readings of the others were removed, as VARISOURCE_KEEP_SCANS_DAYS asks."
    )


def matching(stream: StreamState, choice: BaselineChoice, last: int) -> ColumnElement[bool]:
    """As `in_range`, with the tags and exclusions. It leaves `choice.latest` to the caller."""
    exclude = choice.exclude
    conditions = [
        in_range(stream, choice, last),
        scans.c.part_id.not_in(exclude.part_ids),
        *(_tagged(name, values) for name, values in choice.tags.items()),
        *(~_tagged(name, values) for name, values in exclude.tags.items()),
        # NOT alone would drop the undated scans too.
        *(_measured(stream, times).is_not(True) for times in exclude.ranges),
    ]
    if exclude.flagged:
        flagged = select(scores.c.sequence).where(stored_scans.scored_by(), scores.c.flag)
        conditions.append(~flagged.exists())
    return and_(*conditions)


def count(connection: Connection, chosen: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(scans).where(chosen)).scalar_one()


def first_of(
    connection: Connection, chosen: ColumnElement[bool], after: int, most: int
) -> list[int]:
    query = select(scans.c.sequence).where(chosen, scans.c.sequence > after)
    return list(connection.scalars(query.order_by(scans.c.sequence).limit(most)))


def last_of(connection: Connection, chosen: ColumnElement[bool], most: int) -> list[int]:
    query = select(scans.c.sequence).where(chosen).order_by(scans.c.sequence.desc())
    return sorted(connection.scalars(query.limit(most)))


def record(connection: Connection, model_id: int, sequences: Sequence[int]) -> None:
    if sequences:
        rows = [{"sequence": sequence} for sequence in sequences]
        connection.execute(insert(baseline_scans).values(model_id=model_id), rows)


def of_model(connection: Connection, model_id: int) -> list[int]:
    query = select(baseline_scans.c.sequence).where(baseline_scans.c.model_id == model_id)
    return list(connection.scalars(query.order_by(baseline_scans.c.sequence)))


def page(
    connection: Connection, stream_id: int, model_id: int, window: Window
) -> Page[BaselineScan]:
    query = select(baseline_scans.c.sequence, scans.c.part_id, scans.c.measured_at).where(
        baseline_scans.c.model_id == model_id,
        scans.c.stream_id == stream_id,
        scans.c.sequence == baseline_scans.c.sequence,
    )
    return window.page(connection, query, baseline_scans.c.sequence, BaselineScan.model_validate)


def _kept(stream: StreamState) -> ColumnElement[bool]:
    if not stream.removed_until:
        return true()
    its = raw.table_of(stream).c
    left = select(its.sequence).where(its.stream_id == stream.id, its.sequence == scans.c.sequence)
    return (scans.c.sequence > stream.removed_until) | left.exists()


def _measured(stream: StreamState, times: TimeRange) -> ColumnElement[bool]:
    to_utc = stream.settings.to_utc
    return and_(
        scans.c.measured_at >= to_utc(times.since) if times.since else true(),
        scans.c.measured_at < to_utc(times.until) if times.until else true(),
        scans.c.sequence >= times.first_sequence if times.first_sequence else true(),
        scans.c.sequence <= times.last_sequence if times.last_sequence else true(),
    )


def _tagged(name: str, values: Sequence[TagValue]) -> ColumnElement[bool]:
    """As in the filter on parts, the text "3" and the number 3 are one value."""
    texts = [as_stored(value)[0] for value in values]
    its_tag = select(tags.c.sequence).where(
        tags.c.stream_id == scans.c.stream_id,
        tags.c.sequence == scans.c.sequence,
        tags.c.name == name,
        tags.c.value.in_(texts),
    )
    return its_tag.exists()
