"""Opening the database, migrating it, and its two kinds of transaction."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from varisource_services.errors import ServiceError, UnavailableError
from varisource_services.settings import Settings

MIGRATIONS = Path(__file__).parent / "migrations"
LOCK_WAIT_SECONDS = 30


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self._engine = create_engine(url, hide_parameters=True, pool_pre_ping=True)
        if url.get_backend_name() == "sqlite":
            _set_up_sqlite(self._engine)
        self._writer = self._engine.execution_options(writes=True)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        if settings.database_url is None:
            file = settings.data_dir.resolve() / "varisource.db"
            return cls(URL.create("sqlite", database=str(file)))
        try:
            url = make_url(settings.database_url.get_secret_value())
            in_memory = url.get_backend_name() == "sqlite" and url.database in (
                None,
                "",
                ":memory:",
            )
            if not in_memory:
                return cls(url)
            cause = "the trainer can't share a database in memory"
        except ImportError as error:
            cause = f"its driver is missing; install {error.name}"
        except (exc.ArgumentError, ValueError):
            cause = "it is not a database URL, such as sqlite:///plant.db"
        raise ServiceError(f"VARISOURCE_DATABASE_URL can't be used: {cause}.")

    def read(self) -> AbstractContextManager[Connection]:
        return _transaction(self._engine)

    def write(self) -> AbstractContextManager[Connection]:
        """Commit durably on leaving. On SQLite, this waits for any other writer."""
        return _transaction(self._writer)

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            with self._writer.begin() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except exc.DBAPIError as error:
            raise ServiceError(f"{self} can't be opened: {_cause(error)}.") from error
        except CommandError as error:
            raise ServiceError(f"{self} is from a newer release; upgrade varisource.") from error

    def close(self) -> None:
        self._engine.dispose()

    def __str__(self) -> str:
        if self.url.get_backend_name() == "sqlite":
            return str(self.url.database)
        return self.url.set(query={}).render_as_string(hide_password=True)


@contextmanager
def _transaction(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            yield connection
    except (exc.OperationalError, exc.TimeoutError) as error:
        raise UnavailableError(f"The database is unavailable: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


def _set_up_sqlite(engine: Engine) -> None:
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
