"""Tokens, straight on the database: for the first admin, or when the last one's is lost."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from varisource.errors import VarisourceError
from varisource_services.cli.opening import ACTOR, DATA_DIR, DataDir, opened

if TYPE_CHECKING:
    from sqlalchemy import Connection

tokens = typer.Typer(
    help="Create, list and revoke access tokens, directly in the database.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(help="The token's name, which the audit log shows.")]


@tokens.command()
def create(
    name: Name,
    role: Annotated[str, typer.Option(help="line, viewer, engineer or admin.")],
    stream: Annotated[
        list[str] | None, typer.Option(help="A stream that a line may use. May be repeated.")
    ] = None,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Make a token and print it. It is never shown again."""
    from pydantic import ValidationError

    from varisource_schemas.access import TokenRequest
    from varisource_schemas.base import explain
    from varisource_services.store import tokens as stored

    try:
        request = TokenRequest.model_validate({"name": name, "role": role, "streams": stream})
    except ValidationError as error:
        raise VarisourceError(explain(error.errors())) from None
    with _transaction(data_dir) as connection:
        made = stored.create(connection, ACTOR, request)
    typer.echo(made.token)
    typer.echo("It is shown only this once, so keep it.", err=True)


@tokens.command("list")
def list_tokens(data_dir: DataDir = DATA_DIR) -> None:
    """Show each token's name and rights. Its secret is not stored."""
    from rich.console import Console
    from rich.table import Column, Table

    from varisource_services.store import tokens as stored

    headings = ("name", "role", "streams", "created (UTC)", "revoked (UTC)")
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
    with _transaction(data_dir) as connection:
        for token in stored.list_all(connection):
            times = map(_minute, (token.created_at, token.revoked_at))
            table.add_row(token.name, token.role, " ".join(token.streams or ["(all)"]), *times)
    Console().print(table)


@tokens.command()
def revoke(
    name: Name,
    last_admin: Annotated[
        bool, typer.Option("--last-admin", help="Allow revoking the last admin token.")
    ] = False,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Revoke a token. Running services refuse it from its next request on."""
    from varisource_schemas.access import TOKEN_NAME_PATTERN
    from varisource_services.settings import read_settings
    from varisource_services.store import tokens as stored

    if not re.fullmatch(TOKEN_NAME_PATTERN, name):
        raise VarisourceError("That is not a token's name. See `varisource tokens list`.")
    with _transaction(data_dir) as connection:
        if not (last_admin or read_settings().admin_token):
            stored.check_not_last_admin(connection, name, "add --last-admin")
        stored.revoke(connection, ACTOR, name)
    typer.echo(f"Revoked {name}.")
    if name == stored.ADMIN:
        typer.echo("A token in VARISOURCE_ADMIN_TOKEN stays valid until it is changed.", err=True)


@contextmanager
def _transaction(data_dir: Path) -> Iterator["Connection"]:
    with opened(data_dir) as database:
        database.migrate()
        with database.write() as connection:
            yield connection


def _minute(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else ""
