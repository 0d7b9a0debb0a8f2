"""Sealing the webhooks that release 0.1.0 stored, and clearing their text out of the files."""

import sqlite3
from typing import TYPE_CHECKING, Any

import structlog
from sqlalchemy import Connection, exists, select

from varisource_services.errors import UnavailableError
from varisource_services.store import tables, webhooks

if TYPE_CHECKING:
    from varisource_services.store.database import Database

# SQLite's `user_version`, which starts at 0. It outlasts a crash between sealing and rewriting.
_MAY_HOLD_CLEAR_TEXT, _REWRITTEN = 0, 1

log = structlog.get_logger()


def remove(database: "Database") -> None:
    """Without a key, this is left to a process that has one."""
    if not database.key.can_seal:
        return
    with database.write() as connection:
        sealed = webhooks.seal_those_in_clear(connection, database.key)
        if sealed and database.on_sqlite:
            connection.exec_driver_sql(f"PRAGMA user_version = {_MAY_HOLD_CLEAR_TEXT}")
    try:
        with database.write() as connection:
            if database.on_sqlite:
                _rewrite_file(connection)
            elif sealed:
                _rewrite_table(connection)
    except (sqlite3.OperationalError, UnavailableError) as error:
        log.warning("the database's free space may still hold webhooks in clear", cause=str(error))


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
