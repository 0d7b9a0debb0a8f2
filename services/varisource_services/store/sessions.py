"""Browsers that are signed in. A session's id is stored as a hash, and ends at a fixed time."""

import secrets
from datetime import timedelta

from sqlalchemy import Connection, delete, insert, select

from varisource_services.store.clock import clock
from varisource_services.store.tables import sessions
from varisource_services.store.tokens import digest


def begin(connection: Connection, token: str, life: timedelta, admin_token: str | None) -> str:
    """Return its id. Those that have run out are removed, so that they never pile up."""
    session, time = secrets.token_urlsafe(32), clock(connection)
    connection.execute(delete(sessions).where(sessions.c.expires_at <= time))
    tie = _salted(session, token) if token == admin_token else digest(token)
    row = {"digest": digest(session), "token_digest": tie}
    connection.execute(insert(sessions).values(**row, created_at=time, expires_at=time + life))
    return session


def end(connection: Connection, session: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == digest(session)))


def token_digest(connection: Connection, session: str, admin_token: str | None) -> bytes | None:
    """That of the token which began it, or None if it has ended."""
    tie: bytes | None = connection.scalar(
        select(sessions.c.token_digest).where(
            sessions.c.digest == digest(session), sessions.c.expires_at > clock(connection)
        )
    )
    return digest(admin_token) if admin_token and tie == _salted(session, admin_token) else tie


def _salted(session: str, admin_token: str) -> bytes:
    """A person may have chosen this token, so a backup must hold nothing to try guesses on."""
    return digest(session + admin_token)
