"""Filling an empty database and blob store from a backup, in one transaction."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, literal, select, update

from varisource_schemas.blobs import BlobAddress, BlobError, BlobStore, StoreAwayError
from varisource_services.backup import archive
from varisource_services.backup.archive import Blob, Header, Manifest, Offsets
from varisource_services.errors import ConflictError, ServiceError, UnavailableError
from varisource_services.store import audit, backups, jobs, messaging, revisions, tables
from varisource_services.store.database import Database
from varisource_services.store.queries import clock

HELD_BACK = "Held back by a restore, since it may have been delivered after the backup."


@dataclass(frozen=True)
class Backup:
    """One that is whole, and that this release can restore."""

    path: Path
    header: Header
    manifest: Manifest


def examine(path: Path) -> Backup:
    header, manifest = archive.read_header(path), archive.check(path)
    if header.revision not in revisions.known():
        raise archive.newer(path, header.release)
    return Backup(path, header, manifest)


def restore(
    database: Database,
    backup: Backup,
    actor: str,
    *,
    same_blobs: bool = False,
    webhooks: bool = True,
) -> int:
    """Return how many webhook messages are held back."""
    store = BlobStore(database.blobs.url) if database.blobs else None
    if backup.manifest.blobs and store is None:
        raise ServiceError(
            f"{backup.path} holds blobs. Set VARISOURCE_BLOB_URL to an empty folder or bucket."
        )
    database.revision()  # it names a file that is no database, or one from a newer release
    with _undone_on_failure(store) as put, database.write() as connection:
        backups.allow_pauses(connection)
        revisions.lock(connection)
        own = _make_room(database, connection, backup.header.revision)
        if store:
            _check_store(store, own, backup.header, same_blobs)
        _fill(connection, backup, put)
        revisions.upgrade(connection)
        if tables.offsets.name not in revisions.table_names(backup.header.revision):
            noted = backup.header.offsets or Offsets()
            messaging.add_unnamed_checkpoints(connection, noted.topic_id, noted.by_partition)
        held_back = _settle(connection, webhooks)
        taken_at = backup.header.taken_at.isoformat()
        audit.record(connection, actor, "backup.restored", None, taken_at=taken_at)
        if not database.on_sqlite:  # its planner knows nothing of the new rows yet
            connection.exec_driver_sql(f"ANALYZE {', '.join(tables.metadata.tables)}")
        connection.execute(delete(tables.blob_store))
    revisions.remove_clear_text(database.write, database.key)
    # A new store gets a new identity, so that a copy and its original can't take each other's.
    if database.blobs:
        database.blobs.set_up()
    return held_back


def _make_room(database: Database, connection: Connection, revision: str) -> str | None:
    """Leave empty tables of this revision. Return the identity of any blob store that it had."""
    own = None
    if present := database.revision(connection):
        found = backups.tables_at(connection, present)
        backups.lock_tables(connection, found, "ACCESS EXCLUSIVE")
        for name, table in found.items():
            if name == tables.blob_store.name:
                own = connection.scalar(select(table.c.identity))
                connection.execute(delete(table))
            elif connection.scalar(select(literal(1)).select_from(table).limit(1)):
                raise ConflictError(
                    f"{database} holds data (its table {name} has rows), and a restore replaces "
                    "nothing. Restore to a new --data-dir or an empty database."
                )
        # Only then, since the rights that were granted on a table go with it.
        if revisions.known().index(present) > revisions.known().index(revision):
            for name in (*reversed(found), revisions.VERSION_TABLE):
                connection.exec_driver_sql(f"DROP TABLE {name}")
    revisions.upgrade(connection, revision)
    return own


def _check_store(store: BlobStore, own: str | None, header: Header, same_blobs: bool) -> None:
    found = store.identity()
    is_the_originals = found is not None and found == header.blob_store
    if same_blobs and not is_the_originals:
        raise ConflictError(f"--same-blobs: {store.url} is not the store that was backed up.")
    if is_the_originals and not same_blobs:
        raise ConflictError(
            f"{store.url} is the blob store of the database that was backed up. If that one will "
            "never run again, add --same-blobs. Otherwise choose an empty folder or bucket."
        )
    if found not in (None, own, header.blob_store):
        raise ConflictError(
            f"{store.url} is the blob store of another database. Choose an empty folder or bucket."
        )


def _fill(connection: Connection, backup: Backup, put: Callable[[Blob], None]) -> None:
    found = backups.tables_at(connection, backup.header.revision)
    for each in archive.contents(backup.path):
        if isinstance(each, Blob):
            put(each)
        elif each.table in found and {*each.rows.column_names} == {*found[each.table].c.keys()}:
            backups.add_chunk(connection, found[each.table], each.rows)
        else:
            raise archive.damaged(backup.path, f"its table {each.table!r} has other columns")
    for name, last_id in backup.header.last_ids.items():
        backups.count_on_from(connection, found[name], last_id)


def _settle(connection: Connection, webhooks: bool) -> int:
    """No process has any work in hand, and nothing old goes out unasked."""
    in_hand = update(tables.jobs).where(tables.jobs.c.state.in_(jobs.OPEN))
    time = clock(connection)
    connection.execute(in_hand.values(state="queued", lease=None, due_at=time, step=""))
    connection.execute(delete(tables.attempts))
    connection.execute(delete(tables.sessions))  # some have been signed out since
    if not webhooks:
        connection.execute(delete(tables.deliveries))
        connection.execute(delete(tables.webhooks))
    pending = update(tables.deliveries).where(tables.deliveries.c.state == "pending")
    return connection.execute(pending.values(state="failed", error=HELD_BACK)).rowcount


@contextmanager
def _undone_on_failure(store: BlobStore | None) -> Iterator[Callable[[Blob], None]]:
    """Yield a way to write blobs. One that the store already has is neither written nor removed."""
    with tempfile.TemporaryFile("w+") as written:

        def put(blob: Blob) -> None:
            assert store, "the manifest counts the blobs"
            try:
                store.get(blob.address)
            except BlobError:
                print(blob.address.model_dump_json(), file=written)
                try:
                    store.put_at(blob.address, blob.content)
                except BlobError as error:
                    raise ServiceError(f"The blob {blob.address.key} {error}.") from error

        try:
            yield put
        except BaseException as error:
            written.seek(0)
            with suppress(StoreAwayError):
                for line in written:
                    assert store
                    store.remove(BlobAddress.model_validate_json(line))
            if isinstance(error, StoreAwayError):
                raise UnavailableError(str(error)) from error
            raise
