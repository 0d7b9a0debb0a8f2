"""Tokens and sessions, together with an admin token that the settings may give."""

import hmac
from dataclasses import dataclass, field
from datetime import timedelta

from varisource_schemas.access import Holder, Token
from varisource_services.errors import ConflictError, UnauthorizedError
from varisource_services.store import tokens
from varisource_services.store.database import Database

LIFE = timedelta(hours=12)  # of a session: a long shift
VIEWER_LIFE = timedelta(days=7)  # for a screen on the wall, which can change nothing


@dataclass(frozen=True)
class Gate:
    database: Database
    admin_token: str | None = field(repr=False)  # it takes the place of the stored `admin`

    def holder_of_token(self, token: str) -> Holder:
        if holder := self._holder(tokens.digest(token)):
            return holder
        raise UnauthorizedError("The token is unknown or revoked. Ask an admin for a new one.")

    def holder_of_session(self, session: str) -> Holder:
        with self.database.read() as connection:
            digest = tokens.digest_of_session(connection, session, self.admin_token)
        if digest and (holder := self._holder(digest)):
            return holder
        raise UnauthorizedError("The session has ended, or its token was revoked. Sign in again.")

    def sign_in(self, holder: Holder, token: str, last_session: str) -> tuple[str, timedelta]:
        """Return a session that takes the last one's place, and its life."""
        life = VIEWER_LIFE if holder.role == "viewer" else LIFE
        with self.database.write() as connection:
            tokens.end_session(connection, last_session)
            return tokens.begin_session(connection, token, life, self.admin_token), life

    def revoke(self, actor: str, name: str, confirmation: str | None) -> Token:
        """The last admin token needs its name as `confirmation`."""
        if name == tokens.ADMIN and self.admin_token:
            raise ConflictError(
                "This token is set in VARISOURCE_ADMIN_TOKEN. Change it there, and restart."
            )
        with self.database.write() as connection:
            if not self.admin_token and confirmation != name:
                tokens.check_not_last_admin(connection, name, f"add ?confirm={name}")
            return tokens.revoke(connection, actor, name)

    def _holder(self, digest: bytes) -> Holder | None:
        given = self.admin_token
        if given and hmac.compare_digest(digest, tokens.digest(given)):
            return Holder(name=tokens.ADMIN, role="admin", streams=None)
        with self.database.read() as connection:
            holder = tokens.holder_of(connection, digest)
        return None if given and holder and holder.name == tokens.ADMIN else holder
