"""Access tokens, stored as hashes. They are long and random, so a fast hash is enough."""

import hashlib
import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from varisource_schemas.access import Role
from varisource_services.store.tables import tokens

ADMIN = "admin"


@dataclass(frozen=True)
class Holder:
    name: str
    role: Role
    streams: list[str] | None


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


def holder_of(connection: Connection, token: str) -> Holder | None:
    query = select(*tokens.c["name", "role", "streams"]).where(
        tokens.c.digest == digest(token), tokens.c.revoked_at.is_(None)
    )
    row = connection.execute(query).first()
    return Holder(*row) if row else None
