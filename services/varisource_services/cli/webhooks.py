"""Who is told of alarms, straight on the database: for an installation that a script sets up."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from varisource.errors import VarisourceError
from varisource_services.cli.opening import ACTOR, DATA_DIR, DataDir, opened

if TYPE_CHECKING:
    from varisource_services.store.database import Database

webhooks = typer.Typer(
    help="Send alarms by e-mail, to Slack or Teams, or to another system.", no_args_is_help=True
)


def _named(name: str) -> str:
    from varisource_schemas.webhooks import WEBHOOK_NAME_PATTERN

    if not re.fullmatch(WEBHOOK_NAME_PATTERN, name):
        raise VarisourceError("A webhook's name has only letters, digits, '.', '_' and '-'.")
    return name


Name = Annotated[str, typer.Argument(help="The webhook's name.", callback=_named)]


@webhooks.command("set")
def set_webhook(
    name: Name,
    settings: Annotated[
        typer.FileBinaryRead,
        typer.Argument(help="A JSON file, or - for standard input. Omitted settings stay."),
    ],
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Create or change a webhook, and print any new secret."""
    from pydantic import ValidationError

    from varisource_schemas.base import explain
    from varisource_schemas.webhooks import WebhookSettings
    from varisource_services.notifying import subscriptions

    try:
        asked = WebhookSettings.model_validate_json(settings.read())
    except ValidationError as error:
        raise VarisourceError(explain(error.errors())) from None
    with _migrated(data_dir) as database:
        saved, is_new = subscriptions.save(database, ACTOR, name, asked, only_new=False)
    typer.echo(f"{'Created' if is_new else 'Changed'} {name}, to {saved.receiver}.", err=True)
    if saved.secret:
        typer.echo(saved.secret)


@webhooks.command("list")
def list_webhooks(data_dir: DataDir = DATA_DIR) -> None:
    """Show each webhook as a line of JSON, without its secrets."""
    from varisource_services.store import webhooks as stored

    with _migrated(data_dir) as database, database.read() as connection:
        for webhook in stored.list_all(connection, database.key):
            typer.echo(webhook.model_dump_json())


@webhooks.command()
def delete(name: Name, data_dir: DataDir = DATA_DIR) -> None:
    """Remove a webhook and its undelivered messages."""
    from varisource_services.store import webhooks as stored

    with _migrated(data_dir) as database, database.write() as connection:
        stored.remove(connection, database.key, ACTOR, name)
    typer.echo(f"Deleted {name}.")


@contextmanager
def _migrated(data_dir: Path) -> Iterator["Database"]:
    with opened(data_dir) as database:
        database.migrate()
        yield database
