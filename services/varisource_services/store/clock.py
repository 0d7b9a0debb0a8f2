"""The time that leases, retries and retention go by."""

from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from varisource_services.store.tables import now


def clock(connection: Connection) -> datetime:
    """The database's time, since those who share it may each have another."""
    if connection.dialect.name == "sqlite":  # it is on this machine
        return now()
    time: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return time.astimezone(UTC)  # in the session's zone, adding to it would go by the wall clock
