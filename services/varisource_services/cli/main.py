"""Wires the commands together, and turns a user's error into one line and an exit code."""

import gc
import os
import sys
from importlib import metadata
from typing import Annotated

import typer

from varisource.errors import VarisourceError
from varisource_services.cli.backup import backup, migrate, restore, rewind
from varisource_services.cli.bridge import bridge
from varisource_services.cli.demo import demo
from varisource_services.cli.fit import fit
from varisource_services.cli.gauge import gauge
from varisource_services.cli.inspect import inspect
from varisource_services.cli.preview import preview
from varisource_services.cli.score import report, score
from varisource_services.cli.send import send
from varisource_services.cli.serve import api, ingest, serve, trainer
from varisource_services.cli.tokens import tokens
from varisource_services.cli.webhooks import webhooks

_SHORT_LIVED = {"inspect", "preview", "fit", "score", "report", "gauge"}

app = typer.Typer(
    help="Find, chart and serve the sources of part-to-part variation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(inspect)
app.command()(preview)
app.command()(fit)
app.command()(score)
app.command()(report)
app.command()(gauge)
app.command()(serve)
app.command()(api)
app.command()(ingest)
app.command()(trainer)
app.command()(send)
app.command()(bridge)
app.add_typer(tokens, name="tokens")
app.add_typer(webhooks, name="webhooks")
app.command()(migrate)
app.command()(backup)
app.command()(restore)
app.command()(rewind)
app.command()(demo)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"varisource {metadata.version('varisource')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # Searching the libraries for garbage as they load, and taking them apart at the exit, would
    # be a third of such a command's time.
    if short_lived := not _SHORT_LIVED.isdisjoint(sys.argv[1:2]):
        gc.set_threshold(50_000)
    try:
        app()
    except VarisourceError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except SystemExit as ending:
        if ending.code or not short_lived:
            raise
        sys.stdout.flush()
        os._exit(0)
