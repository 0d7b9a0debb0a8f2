import math
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from varisource.errors import VarisourceError
from varisource.readers import ReadOptions
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import read_data, with_read_options
from varisource_services.cli.stopping import until_stopped

if TYPE_CHECKING:
    from varisource_services.sending.destinations import Destination

NEW_STREAM = "If the stream is new (needs --url)"
WATCHING = "Following a folder"
SETTLE_SECONDS = 2.0


def _setting(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel=NEW_STREAM)


def _watching(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text, rich_help_panel=WATCHING)


@with_read_options
def send(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a glob.")],
    stream: Annotated[str, typer.Option(help="The stream. With --url, a missing one is created.")],
    read_options: ReadOptions,
    url: Annotated[
        str | None, typer.Option(help="The service's address. By default VARISOURCE_URL.")
    ] = None,
    kafka: Annotated[
        str | None,
        typer.Option(
            help="Brokers, as HOST:PORT,HOST:PORT. By default VARISOURCE_KAFKA_BOOTSTRAP."
        ),
    ] = None,
    token: Annotated[
        str,
        typer.Option(
            envvar=["VARISOURCE_TOKEN", "VARISOURCE_ADMIN_TOKEN"],
            show_default=False,
            help="The access token.",
        ),
    ] = "",
    blob_url: Annotated[
        str | None,
        typer.Option(
            help="Where to put scans that are too large for Kafka: the blob store or the "
            "service's URL. By default VARISOURCE_BLOB_URL."
        ),
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="Keep these scans off the live charts.")
    ] = False,
    watch: Annotated[
        bool, _watching("--watch", "Keep running, and send what is added to DATA.")
    ] = False,
    settle: Annotated[
        float | None,
        _watching(
            "--settle",
            "A file is complete after this many seconds without a change, 2 by default. Set it "
            "above the scanner's longest pause.",
        ),
    ] = None,
    unended: Annotated[
        bool, _watching("--unended", "The scanner leaves its last line without a line ending.")
    ] = False,
    state: Annotated[
        Path | None, _watching("--state", "The file that remembers what was sent.")
    ] = None,
    unit: Annotated[str | None, _setting("The unit of the readings, such as mm.")] = None,
    x_unit: Annotated[
        str | None, _setting("The unit of x. By default it is --unit, if that is a length.")
    ] = None,
    baseline_parts: Annotated[
        int | None, _setting("How many scans to train on, 1000 by default.")
    ] = None,
    time_zone: Annotated[
        str | None, _setting("The zone of times that state none, this machine's by default.")
    ] = None,
    method: Annotated[str | None, _setting("As for `fit`.")] = None,
    sources: Annotated[int | None, _setting("As for `fit`.")] = None,
    part_number_tag: Annotated[
        str | None, _setting("Each value of this tag gets its own model.")
    ] = None,
) -> None:
    """Send scans to a running service, or to Kafka. Sending the same ones again adds nothing."""
    from varisource_services.client import client_errors_as_ours
    from varisource_services.sending.destinations import open_destination

    if not watch and (settle is not None or unended or state):
        raise VarisourceError("--settle, --unended and --state need --watch.")
    if settle is not None and not 0 < settle < math.inf:
        raise VarisourceError("--settle must be a number of seconds above 0.")
    given = {
        "unit": unit,
        "x_unit": x_unit,
        "baseline_parts": baseline_parts,
        "time_zone": time_zone,
        "method": method,
        "n_sources": sources,
        "part_number_tag": part_number_tag,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    with (
        client_errors_as_ours(),
        closing(
            open_destination(stream, url, kafka, token, settings, history, blob_url)
        ) as destination,
    ):
        if not watch:
            _send_once(data, read_options, destination, (unit or "", x_unit))
            return
        with until_stopped():
            from varisource_services.sending.watcher import Patience, follow

            patience = Patience(settle or SETTLE_SECONDS, unended)
            follow(data, read_options, destination, patience, state)


def _send_once(
    data: str, read_options: ReadOptions, destination: "Destination", units: tuple[str, str | None]
) -> None:
    from varisource.ordering import in_time_order
    from varisource_services.sending.zones import zone_notes

    read_options = destination.check(read_options)
    reading = read_data(data, read_options)
    reading.check_units(*units)
    scans = in_time_order(reading, destination.zone)
    for note in zone_notes(scans, destination.zone):
        typer.echo(f"  {note}", err=True)
    with show_progress() as progress:
        receipt = destination.send_in_steps(scans, progress)
    typer.echo(receipt.summary())
    if state := destination.describe():
        typer.echo(state)
    if problems := receipt.problems():
        typer.echo("\n".join(f"error: {line}" for line in problems), err=True)
        raise typer.Exit(1)
