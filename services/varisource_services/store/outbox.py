"""Results that have yet to leave. A span is added in the transaction that stores its scores."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, insert, select, update

from varisource_services.store.tables import outbox, streams


@dataclass(frozen=True)
class Span:
    model_id: int
    sequences: range  # those of history among them are not to be sent


def add(connection: Connection, stream_id: int, model_id: int, first: int, last: int) -> None:
    """It extends the span before it, so that the table stays small where no relay runs."""
    own = {"stream_id": stream_id, "model_id": model_id}
    before = update(outbox).filter_by(**own, last_sequence=first - 1)
    if not connection.execute(before.values(last_sequence=last)).rowcount:
        connection.execute(insert(outbox).values(**own, first_sequence=first, last_sequence=last))


def streams_waiting(connection: Connection) -> dict[int, str]:
    """Names, by id."""
    waiting = select(outbox.c.stream_id).where(outbox.c.stream_id == streams.c.id).limit(1)
    query = select(streams.c.id, streams.c.name).where(waiting.scalar_subquery().is_not(None))
    return dict(connection.execute(query).all())


def oldest(connection: Connection, stream_id: int, most: int) -> Span | None:
    """Up to `most` scans that follow one another and share a model."""
    query = select(outbox).where(outbox.c.stream_id == stream_id).order_by(outbox.c.last_sequence)
    rows = connection.execute(query.limit(most)).all()
    if not rows:
        return None
    first, last = rows[0], rows[0].last_sequence
    for row in rows[1:]:
        if (row.model_id, row.first_sequence) != (first.model_id, last + 1):
            break
        last = row.last_sequence
    return Span(first.model_id, range(first.first_sequence, last + 1)[:most])


def remove(connection: Connection, stream_id: int, until: int) -> None:
    """Forget the results up to and including this sequence number."""
    own = outbox.c.stream_id == stream_id
    connection.execute(delete(outbox).where(own, outbox.c.last_sequence <= until))
    begun = update(outbox).where(own, outbox.c.first_sequence <= until)
    connection.execute(begun.values(first_sequence=until + 1))


def count_by_stream(connection: Connection) -> dict[str, int]:
    size = func.sum(outbox.c.last_sequence - outbox.c.first_sequence + 1)
    query = select(streams.c.name, size).join_from(outbox, streams).group_by(streams.c.name)
    return {name: int(count) for name, count in connection.execute(query)}
