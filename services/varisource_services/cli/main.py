"""Wires the commands together, and turns a user's error into one line and an exit code."""

import sys

import typer

from varisource.errors import VarisourceError
from varisource_services.cli.inspect import inspect

app = typer.Typer(
    help="Find, chart and serve the sources of part-to-part variation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(inspect)


def main() -> None:
    try:
        app()
    except VarisourceError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
