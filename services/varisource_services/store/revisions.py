"""The revisions of the tables, on one connection."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, create_engine, func, select

from varisource_services.errors import ServiceError

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "alembic_version"

_MIGRATION_LOCK = 0x76617269


def lock(connection: Connection) -> None:
    """Services start side by side. On SQLite, any writing transaction is alone."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))


def current(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


@cache
def known() -> tuple[str, ...]:
    """Oldest first."""
    return tuple(each.revision for each in ScriptDirectory(MIGRATIONS).walk_revisions())[::-1]


def upgrade(connection: Connection, revision: str = "head") -> None:
    if connection.dialect.name == "postgresql":
        _check_encoding(connection)
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


@cache
def table_names(revision: str) -> tuple[str, ...]:
    """Each comes after those that it refers to. A database may hold other people's tables too."""
    engine, found = create_engine("sqlite://"), MetaData()
    with engine.begin() as connection:
        upgrade(connection, revision)
        found.reflect(connection)
    engine.dispose()
    return tuple(table.name for table in found.sorted_tables if table.name != VERSION_TABLE)


def _check_encoding(connection: Connection) -> None:
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if encoding not in ("UTF8", "SQL_ASCII"):  # the second keeps whatever bytes it is given
        raise ServiceError(
            f"The database's encoding is {encoding}, which can't hold every part id and tag. Make "
            "one with `createdb --encoding UTF8 --template template0`. To bring data over, use "
            "`varisource backup` on this one and `varisource restore` on that."
        )
