"""Results that have yet to leave. A span is added in the transaction that stores its scores."""

from sqlalchemy import Connection, insert

from varisource_services.store.tables import outbox


def add(connection: Connection, stream_id: int, model_id: int, first: int, last: int) -> None:
    connection.execute(
        insert(outbox).values(
            stream_id=stream_id, model_id=model_id, first_sequence=first, last_sequence=last
        )
    )
