"""One consistent backup of a database and its blobs, taken while the services run."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import IO

import structlog
from sqlalchemy import Connection, Table, select

from varisource_schemas.blobs import BlobAddress, BlobError
from varisource_schemas.files import sync
from varisource_services.backup.archive import FORMAT, Header, Manifest, Writer
from varisource_services.errors import ServiceError
from varisource_services.store import backups, rejections
from varisource_services.store.database import Database
from varisource_services.store.queries import clock

log = structlog.get_logger()


def back_up(database: Database, path: Path) -> Manifest:
    """The tables are taken at the revision that they have."""
    is_missing = database.on_sqlite and not Path(str(database)).exists()  # opening would make it
    revision = None if is_missing else database.revision()
    if revision is None:
        raise ServiceError(
            f"{database} holds no varisource data. Check --data-dir or VARISOURCE_DATABASE_URL."
        )
    with (
        _new_file(path) as file,
        tempfile.TemporaryFile("w+", dir=path.parent) as wanted,
        backups.under_way(database),
    ):
        with database.snapshot() as connection:
            backups.allow_pauses(connection)
            tables = backups.tables_at(connection, revision)
            backups.lock_tables(connection, tables, "ACCESS SHARE")  # against a migration
            if database.revision(connection) != revision:
                raise ServiceError(f"{database} has just been migrated. Start the backup again.")
            for address in _blobs_of_scans(connection, tables):
                if database.blobs is None:
                    raise ServiceError(
                        "Some scans are in a blob store. Set VARISOURCE_BLOB_URL to it; that of "
                        "`serve` is the folder `blobs` in its data folder."
                    )
                print("scan", address.key, address.sha256, file=wanted)
            for address in rejections.referred_blobs(connection) if database.blobs else ():
                print("rejection", address.key, address.sha256, file=wanted)
            writer = Writer(file, _header(connection, tables, revision))
            for name, table in tables.items():
                for rows in backups.chunks(connection, table):
                    writer.add_rows(name, rows)
        # Blobs never change, so the database need not hold its snapshot while they are copied.
        wanted.seek(0)
        return writer.finish(sum(_copy_blob(database, writer, *line.split()) for line in wanted))


def _header(connection: Connection, tables: Mapping[str, Table], revision: str) -> Header:
    return Header(
        format=FORMAT,
        release=metadata.version("varisource"),
        revision=revision,
        taken_at=clock(connection),
        blob_store=connection.scalar(select(tables["blob_store"].c.identity)),
        last_ids=backups.last_ids(connection, tables),
    )


def _blobs_of_scans(connection: Connection, tables: Mapping[str, Table]) -> Iterator[BlobAddress]:
    surfaces = tables["surfaces"].c
    query = select(*surfaces["blob_key", "blob_sha256"]).where(surfaces.blob_key != "")
    for key, sha256 in connection.execute(query.execution_options(yield_per=1000)):
        yield BlobAddress(key=key, sha256=sha256)


def _copy_blob(database: Database, writer: Writer, owner: str, key: str, sha256: str) -> bool:
    """Return whether a scan has lost it. That must not keep all the rest from being saved."""
    assert database.blobs
    address = BlobAddress(key=key, sha256=sha256)
    try:
        writer.add_blob(address, database.blobs.get(address))
    except BlobError as error:
        if owner == "scan":
            log.warning("a blob is left out", key=key, cause=f"it {error}")
            return True
    return False


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner may read it, and it gets its name once all of it is on the disk."""
    if os.path.lexists(path):
        raise ServiceError(f"{path} exists, and a backup replaces nothing. Choose another name.")
    try:
        handle, draft = tempfile.mkstemp(".part", ".varisource-backup-", path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(handle)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
        sync(path.parent)
    except OSError as error:
        raise ServiceError(f"{path} can't be written: {error.strerror}.") from error
