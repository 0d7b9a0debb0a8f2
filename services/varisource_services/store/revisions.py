"""The revisions of the tables, and the sealing of webhooks that release 0.1.0 stored in clear."""

import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

import structlog
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, create_engine, exists, func, select

from varisource_services.errors import ServiceError, UnavailableError
from varisource_services.store import tables, webhooks
from varisource_services.store.queries import Transaction
from varisource_services.store.sealing import SealingKey

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "alembic_version"

_MIGRATION_LOCK = 0x76617269

# SQLite's `user_version`, which starts at 0. It outlasts a crash between sealing and rewriting.
_MAY_HOLD_CLEAR_TEXT, _REWRITTEN = 0, 1

log = structlog.get_logger()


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


def remove_clear_text(write: Transaction, key: SealingKey) -> None:
    """Without a key, this is left to a process that has one."""
    if not key.can_seal:
        return
    with write() as connection:
        sealed = webhooks.seal_those_in_clear(connection, key)
        on_sqlite = connection.dialect.name == "sqlite"
        if sealed and on_sqlite:
            connection.exec_driver_sql(f"PRAGMA user_version = {_MAY_HOLD_CLEAR_TEXT}")
    try:
        with write() as connection:
            if on_sqlite:
                _rewrite_file(connection)
            elif sealed:
                _rewrite_table(connection)
    except (sqlite3.OperationalError, UnavailableError) as error:
        log.warning("the database's free space may still hold webhooks in clear", cause=str(error))


def _check_encoding(connection: Connection) -> None:
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if encoding not in ("UTF8", "SQL_ASCII"):  # the second keeps whatever bytes it is given
        raise ServiceError(
            f"The database's encoding is {encoding}, which can't hold every part id and tag. Make "
            "one with `createdb --encoding UTF8 --template template0`. To bring data over, use "
            "`varisource backup` on this one and `varisource restore` on that."
        )


def _rewrite_table(connection: Connection) -> None:
    driver = _with_no_transaction(connection)
    connection.detach()  # or it would go back to the pool in this mode
    driver.autocommit = True
    driver.execute("VACUUM (FULL, ANALYZE) webhooks")


def _rewrite_file(connection: Connection) -> None:
    """Whole, since a webhook that was changed or deleted may have left its text on any page."""
    if connection.exec_driver_sql("PRAGMA user_version").scalar() == _REWRITTEN:
        return
    created = exists().where(tables.audit.c.action == "webhook.created")
    had_any = connection.scalar(select(exists(tables.webhooks.select()) | created))
    driver = _with_no_transaction(connection)
    if had_any:
        log.info("rewriting the database once, so that no webhook stays in it in clear")
        driver.execute("VACUUM")
        if driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("another process is reading it")
    driver.execute(f"PRAGMA user_version = {_REWRITTEN}")


def _with_no_transaction(connection: Connection) -> Any:
    """The driver's own connection, as VACUUM needs it. The turn to write is still held."""
    connection.connection.commit()
    return connection.connection.driver_connection
