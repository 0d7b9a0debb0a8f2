"""Access tokens, stored as hashes. They are long and random, so a fast hash is enough."""

import hashlib
import secrets

from sqlalchemy import Connection, delete, insert, select

from varisource_services.store.tables import tokens

ADMIN = "admin"


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()


def exists(connection: Connection, name: str) -> bool:
    return connection.scalar(select(tokens.c.name).where(tokens.c.name == name)) is not None


def issue(connection: Connection, name: str) -> str:
    """Return a new token, which ends any earlier one of this name."""
    token = f"vs_{secrets.token_urlsafe(32)}"
    connection.execute(delete(tokens).where(tokens.c.name == name))
    connection.execute(insert(tokens).values(name=name, digest=digest(token)))
    return token


def is_valid(connection: Connection, token: str) -> bool:
    query = select(tokens.c.name).where(tokens.c.digest == digest(token))
    return connection.scalar(query) is not None
