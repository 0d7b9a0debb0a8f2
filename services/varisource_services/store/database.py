"""Opening the database, migrating it, and its two kinds of transaction."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Self

import psycopg
from pydantic_core import from_json
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, select

from varisource_services.errors import ServiceError, UnavailableError
from varisource_services.retrying import persist
from varisource_services.settings import Settings
from varisource_services.store import revisions
from varisource_services.store.blobs import Blobs
from varisource_services.store.sealing import SealingKey
from varisource_services.store.tables import streams

LOCK_WAIT_SECONDS = 30
RETRY_SECONDS = 2

# Faults of the database, which waiting can mend: away, full, locked, or a standby after failover.
_OUTAGES = (
    exc.TimeoutError,
    sqlite3.OperationalError,
    psycopg.OperationalError,
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.IdleInTransactionSessionTimeout,
)
# For each transaction, since behind a pooler such as PgBouncer a session is nobody's own. A worker
# that freezes must not keep a stream's lock, and a reply must survive a crash.
_WRITER_SETTINGS = f"""SELECT
    set_config('lock_timeout', '{LOCK_WAIT_SECONDS}s', true),
    set_config('idle_in_transaction_session_timeout', '2min', true),
    CASE current_setting('synchronous_commit')
        WHEN 'off' THEN set_config('synchronous_commit', 'on', true)
    END
"""

_LOCK_POLL_SECONDS = 0.001


class Database:
    def __init__(
        self, url: URL, blob_url: str | None = None, key: SealingKey | None = None
    ) -> None:
        self.url = url
        self.key = key or SealingKey()
        self.on_sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if self.on_sqlite else _postgresql_engine(url)
        self._writer = self._engine.execution_options(writes=True)
        self.blobs = Blobs(blob_url, self.read, self.write) if blob_url else None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        if settings.database_url is None:
            file = settings.data_dir.resolve() / "varisource.db"
            own = URL.create("sqlite", database=str(file))
            return cls(own, settings.own_blob_url, SealingKey.of(settings, own))
        try:
            url = make_url(settings.database_url.get_secret_value())
        except (exc.ArgumentError, ValueError):
            raise _unusable("it is not a URL such as postgresql://user@host/plant") from None
        if "@" in (url.host or ""):  # the rest of the password would be logged as the host
            raise _unusable("write an @ in the password as %40")
        if url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
            raise _unusable("it must start with postgresql:// or sqlite://")
        if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
            raise _unusable("the trainer can't share a database in memory")
        return cls(url, settings.blob_url, SealingKey.of(settings, url))

    def read(self) -> AbstractContextManager[Connection]:
        return _transaction(self._engine)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commit durably on leaving. On SQLite, this waits for any other writer."""
        with self._turn_to_write(), _transaction(self._writer) as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every read sees the database as the first one did, and holds up no writer."""
        with self.read() as connection:
            if not self.on_sqlite:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def revision(self, connection: Connection | None = None) -> str | None:
        """That of its tables, or None if it has none. One from a newer release is refused."""
        if connection is None:
            with self._opening(), self._engine.begin() as connection:
                return self.revision(connection)
        found = revisions.current(connection)
        if found and found not in revisions.known():
            raise ServiceError(
                f"{self} is from a newer release: its tables are at revision {found}, and this "
                f"release knows up to {revisions.known()[-1]}. It is left as it is. Upgrade "
                "varisource, or restore a backup from before the upgrade."
            )
        return found

    def migrate(self) -> None:
        """Bring the tables up to date, and tie a new blob store to them."""
        with self._opening(), self._turn_to_write(), self._writer.begin() as connection:
            revisions.lock(connection)
            self.revision(connection)
            revisions.upgrade(connection)
        revisions.remove_clear_text(self.write, self.key)
        if self.blobs:
            self.blobs.set_up()

    def migrate_when_it_answers(self) -> None:
        """After a power cut, the database may well start last."""
        persist("migrating", self.migrate, partial(time.sleep, RETRY_SECONDS))

    def check(self) -> None:
        """Raise `UnavailableError` unless it can be read."""
        with self.read() as connection:
            connection.execute(select(streams.c.id).limit(1))

    def as_environment(self) -> dict[str, str]:
        """For a child process that is to open the same database."""
        return {
            "VARISOURCE_DATABASE_URL": self.url.render_as_string(hide_password=False),
            "VARISOURCE_BLOB_URL": self.blobs.url if self.blobs else "",
        }

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """SQLite checkpoints at the end of a commit, after it has let the next writer in. Before
        3.51.3 the two can corrupt the file (the WAL-reset bug), so a turn covers both."""
        if not self.on_sqlite:
            yield
            return
        with lock_file(f"{self}-write.lock") as file:
            if not take_lock(file, LOCK_WAIT_SECONDS):
                raise UnavailableError("The database is unavailable: database is locked.")
            yield

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            kind = UnavailableError if isinstance(error, exc.OperationalError) else ServiceError
            raise kind(f"{self} can't be opened: {_cause(error)}.") from error

    def __str__(self) -> str:
        if self.on_sqlite:
            return str(self.url.database)
        return self.url.set(query={}).render_as_string(hide_password=True)


@contextmanager
def lock_file(path: str) -> Iterator[int]:
    """Any user may open it, since root may make it in a backup. It stays empty."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        raise UnavailableError(f"{path} can't be opened: {error.strerror}.") from error
    try:
        yield file
    finally:
        os.close(file)


def take_lock(file: int, seconds: float = 0) -> bool:
    """Return whether it could be had alone within that time."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_LOCK_POLL_SECONDS)
        else:
            return True


@contextmanager
def _transaction(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            yield connection
    except (exc.DBAPIError, exc.TimeoutError, psycopg.Error, sqlite3.Error) as error:
        if isinstance(getattr(error, "orig", error), _OUTAGES):
            raise UnavailableError(f"The database is unavailable: {_cause(error)}.") from error
        raise


def _unusable(cause: str) -> ServiceError:
    return ServiceError(f"VARISOURCE_DATABASE_URL can't be used: {cause}.")


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


def _postgresql_engine(url: URL) -> Engine:
    # Without these, a connection to a machine that has vanished hangs for a quarter of an hour.
    patience = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5"}
    patience |= {"tcp_user_timeout": "30000", "application_name": "varisource"}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query=patience | dict(url.query)),
        hide_parameters=True,
        pool_pre_ping=True,
        json_deserializer=from_json,
        # A plan that is kept from when a table was empty would go on reading all of it.
        connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql(_WRITER_SETTINGS)

    return engine


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url.set(drivername="sqlite"), hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # the driver's own BEGIN comes too late to lock
        connection.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # a reply must survive a power cut
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # SQLite has no row locks, so a writer takes the whole database before it reads.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine
