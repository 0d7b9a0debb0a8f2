"""Access tokens, and the sessions of browsers that have signed in with one.

Both are stored as hashes. They are long and random, so a fast hash is enough.
"""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from varisource_schemas.access import TOKEN_PREFIX, Holder, NewToken, Token, TokenRequest
from varisource_services.errors import ConflictError
from varisource_services.store import audit
from varisource_services.store.queries import clock, found
from varisource_services.store.tables import now, sessions, tokens

ADMIN = "admin"

_SHOWN = tokens.c["name", "role", "streams", "created_at", "revoked_at"]
_VALID = tokens.c.revoked_at.is_(None)
_HOLDER = select(*_SHOWN).where(tokens.c.digest == bindparam("digest"), _VALID)


class LastAdminError(ConflictError):
    code = "last_admin"


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()


def exists(connection: Connection, name: str) -> bool:
    """Also if it is revoked, so that a restart brings no revoked token's name back."""
    return connection.scalar(select(tokens.c.name).where(tokens.c.name == name)) is not None


def issue(connection: Connection, name: str) -> str:
    """Return a new admin token for `serve`, which ends any earlier one of this name."""
    _end_sessions(connection, name)
    replaced = connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount
    action = "token.replaced" if replaced else "token.created"
    return _add(connection, "(serve)", action, TokenRequest(name=name, role="admin")).token


def create(connection: Connection, actor: str, request: TokenRequest) -> NewToken:
    """A name is given out once, so that it means one holder all through the audit log."""
    if request.name == ADMIN:
        raise ConflictError(
            f"The name {ADMIN!r} is kept for the token of `serve` or VARISOURCE_ADMIN_TOKEN. "
            "Choose another, such as your own."
        )
    try:
        return _add(connection, actor, "token.created", request)
    except IntegrityError:
        raise ConflictError(
            f"There is or was a token named {request.name!r}. Choose another name."
        ) from None


def check_not_last_admin(connection: Connection, name: str, way_round: str) -> None:
    """The lock makes two admins who revoke each other take turns."""
    admins = select(tokens.c.name).where(tokens.c.role == "admin", _VALID).order_by(tokens.c.name)
    if connection.scalars(admins.with_for_update()).all() == [name]:
        raise LastAdminError(
            f"{name} is the last admin token, and without one only the server's command line can "
            f"manage tokens. Create another first, or {way_round}."
        )


def revoke(connection: Connection, actor: str, name: str) -> Token:
    """Revoking it again changes nothing."""
    named = tokens.c.name == name
    ending = update(tokens).where(named, _VALID).values(revoked_at=now())
    if connection.execute(ending).rowcount:
        _end_sessions(connection, name)
        audit.record(connection, actor, "token.revoked", None, name=name)
    # What was given may be the secret itself, so it is not repeated.
    missing = "No token has this name. List the tokens to see their names."
    return Token(**found(connection, select(*_SHOWN).where(named), missing))


def forget_stream(connection: Connection, actor: str, stream: str) -> None:
    """A line's right is to that stream, and not to a later one of its name."""
    lines = select(*tokens.c["name", "streams"]).where(tokens.c.role == "line", _VALID)
    for name, streams in connection.execute(lines.order_by(tokens.c.name).with_for_update()).all():
        left = [each for each in streams if each != stream]
        if not left:
            revoke(connection, actor, name)
        elif left != streams:
            connection.execute(update(tokens).where(tokens.c.name == name).values(streams=left))
            audit.record(connection, actor, "token.changed", None, name=name, streams=left)


def list_all(connection: Connection) -> list[Token]:
    query = select(*_SHOWN).order_by(tokens.c.created_at.nulls_first(), tokens.c.name)
    return [Token(**row) for row in connection.execute(query).mappings()]


def holder_of(connection: Connection, token_digest: bytes) -> Holder | None:
    """Never cached, so that revoking holds at once in every process."""
    row = connection.execute(_HOLDER, {"digest": token_digest}).mappings().first()
    return Holder(**row) if row else None


def begin_session(
    connection: Connection, token: str, life: timedelta, admin_token: str | None
) -> str:
    """Return its id. Those that have run out are removed, so that they never pile up."""
    session, time = secrets.token_urlsafe(32), clock(connection)
    connection.execute(delete(sessions).where(sessions.c.expires_at <= time))
    tie = _salted(session, token) if token == admin_token else digest(token)
    row = {"digest": digest(session), "token_digest": tie}
    connection.execute(insert(sessions).values(**row, created_at=time, expires_at=time + life))
    return session


def end_session(connection: Connection, session: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == digest(session)))


def digest_of_session(
    connection: Connection, session: str, admin_token: str | None
) -> bytes | None:
    """That of the token which began it, or None if it has ended."""
    tie: bytes | None = connection.scalar(
        select(sessions.c.token_digest).where(
            sessions.c.digest == digest(session), sessions.c.expires_at > clock(connection)
        )
    )
    return digest(admin_token) if admin_token and tie == _salted(session, admin_token) else tie


def _end_sessions(connection: Connection, name: str) -> None:
    its_digest = select(tokens.c.digest).where(tokens.c.name == name)
    connection.execute(delete(sessions).where(sessions.c.token_digest.in_(its_digest)))


def _add(connection: Connection, actor: str, action: str, request: TokenRequest) -> NewToken:
    token, rights, at = TOKEN_PREFIX + secrets.token_urlsafe(32), request.model_dump(), now()
    connection.execute(insert(tokens).values(**rights, digest=digest(token), created_at=at))
    audit.record(connection, actor, action, None, **rights)
    return NewToken(**rights, created_at=at, revoked_at=None, token=token)


def _salted(session: str, admin_token: str) -> bytes:
    """A person may have chosen this token, so a backup must hold nothing to try guesses on."""
    return digest(session + admin_token)
