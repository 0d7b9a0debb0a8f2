"""The commands that migrate, back up and restore the database."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from varisource_services.cli.opening import ACTOR, DATA_DIR, DataDir, opened
from varisource_services.cli.stopping import failing_if_stopped

if TYPE_CHECKING:
    from varisource_services.backup.archive import Manifest

BackupFile = Annotated[Path, typer.Argument(help="A file that `varisource backup` wrote.")]


def migrate(data_dir: DataDir = DATA_DIR) -> None:
    """Wait for the database, bring its tables up to this release, and stop."""
    with failing_if_stopped("Nothing is migrated."), opened(data_dir) as database:
        database.migrate_when_it_answers()
        typer.echo(f"{database} is up to date.")


def backup(
    file: Annotated[Path, typer.Argument(help="A new file, or a folder to put a dated one in.")],
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Save the database, its models and its blobs in one file. The services may keep running."""
    from varisource_services.backup.saving import back_up

    if file.is_dir():
        file /= f"varisource-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar"
    with failing_if_stopped("No backup is written."), opened(data_dir) as database:
        manifest = back_up(database, file)
    typer.echo(f"Wrote {file}: {_summary(manifest)}, in {file.stat().st_size / 1e6:,.1f} MB.")
    _warn_of_lost_blobs(manifest)


def restore(
    file: BackupFile,
    data_dir: DataDir = DATA_DIR,
    check: Annotated[
        bool, typer.Option("--check", help="Only check that the file can be restored.")
    ] = False,
    same_blobs: Annotated[
        bool,
        typer.Option(
            "--same-blobs", help="Take over the blob store of the database that was backed up."
        ),
    ] = False,
    webhooks: Annotated[
        bool, typer.Option(help="Whether to restore the webhooks. A trial copy needs none.")
    ] = True,
) -> None:
    """Fill a new data folder or an empty database, SQLite or PostgreSQL, from a backup."""
    from varisource_services.backup import restoring
    from varisource_services.runtime.data_folder import claim_folder
    from varisource_services.settings import read_settings
    from varisource_services.store.database import Database
    from varisource_services.store.webhooks import problems

    with failing_if_stopped("Nothing is restored."), ExitStack() as stack:
        found = restoring.examine(file)
        taken_at = found.header.taken_at.astimezone(UTC)
        what = f"{_summary(found.manifest)}, as of {taken_at:%Y-%m-%d %H:%M:%S} UTC"
        _warn_of_lost_blobs(found.manifest)
        if check:
            typer.echo(f"{file} is whole: {what}.")
            return
        settings = read_settings(data_dir=data_dir)
        if settings.database_url is None:
            stack.enter_context(claim_folder(data_dir))
        database = stack.enter_context(closing(Database.from_settings(settings)))
        held = restoring.restore(database, found, ACTOR, same_blobs=same_blobs, webhooks=webhooks)
        with database.read() as connection:
            for name, problem in problems(connection, database.key).items():
                typer.echo(f"warning: webhook {name}: {problem}", err=True)
    typer.echo(f"Restored to {database}: {what}.")
    if held:
        typer.echo(f"Webhook messages held back, and listed as failed: {held:,}.")


def rewind(file: BackupFile) -> None:
    """Make workers read Kafka again after a 0.1.0 database was restored with another tool."""
    from varisource_services.backup import archive
    from varisource_services.kafka import old_commits
    from varisource_services.settings import needed_kafka

    kafka = needed_kafka()
    archive.read_header(file)
    old_commits.disown_old_commits(kafka)
    typer.echo(f"The group {kafka.group} goes on from what its database has stored.")


def _summary(manifest: "Manifest") -> str:
    counts = {name: manifest.rows.get(name, 0) for name in ("streams", "scans", "models", "alarms")}
    counts["blobs"] = manifest.blobs
    return ", ".join(f"{n:,} {name[:-1] if n == 1 else name}" for name, n in counts.items())


def _warn_of_lost_blobs(manifest: "Manifest") -> None:
    if manifest.lost_blobs:
        typer.echo(
            f"warning: the blob store had lost the readings of {manifest.lost_blobs:,} of the "
            "scans, so the backup has only their scores.",
            err=True,
        )
