"""The whole service in one, and its parts as separate services on a database that they share."""

from pathlib import Path
from typing import Annotated

import typer

from varisource.errors import VarisourceError
from varisource_services.cli.opening import DATA_DIR
from varisource_services.cli.stopping import until_stopped

Host = Annotated[
    str,
    typer.Option(
        envvar="VARISOURCE_HOST", help="0.0.0.0 lets other machines in. The API then needs TLS."
    ),
]
Port = Annotated[
    int, typer.Option(envvar="VARISOURCE_PORT", min=0, max=65535, help="0 picks a free one.")
]


def serve(
    data_dir: Annotated[
        Path, typer.Option(envvar="VARISOURCE_DATA_DIR", help="Where the database lies.")
    ] = DATA_DIR,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Make a new token, and end the old one.")
    ] = False,
) -> None:
    """Run the whole service: take scans over HTTP, train, score and answer queries."""
    from varisource_services.runtime.embedded import run_service
    from varisource_services.settings import kafka_settings, read_settings

    settings = read_settings(data_dir=data_dir)
    if new_token and settings.admin_token:
        raise VarisourceError("--new-token has no effect while VARISOURCE_ADMIN_TOKEN is set.")
    with until_stopped(), run_service(settings, host, port, kafka=kafka_settings()) as service:
        if settings.admin_token:
            token = "the one in VARISOURCE_ADMIN_TOKEN"
        elif made := service.issue_admin_token(replace=new_token):
            token = f"{made}\n          It is shown only this once, so keep it."
        else:
            token = "the one shown before; --new-token replaces it"
        typer.echo(
            f"Serving   {service.url}\n"
            f"API docs  {service.url}/docs\n"
            f"Database  {service.database}\n"
            f"Token     {token}\n"
            "Stop with Ctrl-C."
        )
        service.wait()


def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    processes: Annotated[
        int, typer.Option(envvar="VARISOURCE_PROCESSES", min=1, help="They share the port.")
    ] = 1,
) -> None:
    """Take scans over HTTP, and answer queries."""
    with until_stopped():
        from varisource_services.runtime.separate import run_api

        run_api(host, port, processes)


def ingest(host: Host = "127.0.0.1", port: Port = 8001) -> None:
    """Take scans from Kafka, and send results to it. The port is for health and metrics."""
    with until_stopped():
        from varisource_services.runtime.separate import run_ingest

        run_ingest(host, port)


def trainer(
    host: Host = "127.0.0.1",
    port: Port = 8002,
    device: Annotated[
        str, typer.Option(envvar="VARISOURCE_DEVICE", help="auto, cpu, cuda or cuda:N.")
    ] = "auto",
) -> None:
    """Train models and re-score the past. The port is for health and metrics."""
    with until_stopped():
        from varisource_services.runtime.separate import run_trainer

        run_trainer(host, port, device)
