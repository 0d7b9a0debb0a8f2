"""Care of the stored data."""

import typer

from varisource_services.cli.opening import DATA_DIR, DataDir, opened


def migrate(data_dir: DataDir = DATA_DIR) -> None:
    """Wait for the database, bring its tables up to this release, and stop."""
    with opened(data_dir) as database:
        database.migrate_when_it_answers()
        typer.echo(f"{database} is up to date.")
