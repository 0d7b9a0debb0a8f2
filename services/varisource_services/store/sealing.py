"""The key that seals secrets in the database. Neither the database nor a backup holds it."""

import fcntl
import hashlib
import os
import secrets
from base64 import urlsafe_b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import URL

from varisource_schemas.files import sync
from varisource_services.errors import ConflictError
from varisource_services.settings import Settings

KEY_FILE = "secret.key"


class NoKeyError(ConflictError):
    code = "no_key"


@dataclass(frozen=True)
class SealingKey:
    """The file is read at each use, so that one which is put back counts with no restart."""

    given: str | None = field(default=None, repr=False)
    file: Path | None = None

    @classmethod
    def of(cls, settings: Settings, database: URL) -> Self:
        """A key is kept only in a folder that lasts as long as the database does."""
        given = settings.secret_key.get_secret_value() if settings.secret_key else None
        if database.get_backend_name() == "sqlite":
            return cls(given, Path(str(database.database)).resolve().with_name(KEY_FILE))
        lasts = settings.data_dir_lasts and settings.data_dir.is_dir()
        return cls(given, settings.data_dir.resolve() / KEY_FILE if lasts else None)

    @property
    def can_seal(self) -> bool:
        return bool(self.given or self.file)

    def seal(self, text: str) -> str:
        """The first call makes the key's file, unless a key is given."""
        if self.file and not self.given:
            _make(self.file)
        if not (ciphers := self._ciphers()):
            raise NoKeyError(
                "This service has no key to seal a webhook with. Give every API the same "
                "VARISOURCE_SECRET_KEY, made by `openssl rand -hex 24`."
            )
        return ciphers[0].encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str | None:
        """None if another key sealed it."""
        if ciphers := self._ciphers():
            with suppress(InvalidToken):
                return MultiFernet(ciphers).decrypt(sealed).decode()
        return None

    def _ciphers(self) -> list[Fernet]:
        keys = [self.given or ""]
        if self.file:
            with suppress(OSError):
                keys.append(self.file.read_text(errors="replace"))
        return [_cipher(key.strip()) for key in keys if key.strip()]


@cache
def _cipher(key: str) -> Fernet:
    """A person may have chosen the key, so each guess at it is made costly."""
    text = key.encode(errors="surrogateescape")
    stretched = hashlib.scrypt(text, salt=b"varisource", n=2**14, r=8, p=5, dklen=32)
    return Fernet(urlsafe_b64encode(stretched))


def _make(path: Path) -> None:
    """Unless it is there. It is on the disk before anything that it seals."""
    try:
        if path.exists() and path.read_bytes().strip():
            return
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not file.read().strip():
                print(secrets.token_hex(32), file=file, flush=True)
                with suppress(OSError):  # root may run a command on the service's folder
                    os.fchown(file.fileno(), path.parent.stat().st_uid, -1)
                os.fsync(file.fileno())
        sync(path.parent)
    except OSError as error:
        raise NoKeyError(
            f"{path} can't hold the key for webhooks: {error.strerror}. Mend that, or set "
            "VARISOURCE_SECRET_KEY."
        ) from error
