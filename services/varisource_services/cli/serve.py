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
        envvar="VARISOURCE_HOST",
        help="The address to listen on. Beyond loopback, the API needs HTTPS.",
    ),
]
Port = Annotated[
    int, typer.Option(envvar="VARISOURCE_PORT", min=0, max=65535, help="0 picks a free port.")
]
MetricsPort = Annotated[
    int,
    typer.Option(envvar="VARISOURCE_PORT", min=0, max=65535, help="For health checks and metrics."),
]


def serve(
    data_dir: Annotated[
        Path, typer.Option(envvar="VARISOURCE_DATA_DIR", help="The folder for the database.")
    ] = DATA_DIR,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace the admin token, and print the new one.")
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
        int,
        typer.Option(
            envvar="VARISOURCE_PROCESSES", min=1, help="How many processes share the port."
        ),
    ] = 1,
) -> None:
    """Run only the REST API and the workbench."""
    with until_stopped():
        from varisource_services.runtime.separate import run_api

        run_api(host, port, processes)


def ingest(host: Host = "127.0.0.1", port: MetricsPort = 8001) -> None:
    """Run one worker that takes scans from Kafka and sends results to it."""
    with until_stopped():
        from varisource_services.runtime.separate import run_ingest

        run_ingest(host, port)


def trainer(
    host: Host = "127.0.0.1",
    port: MetricsPort = 8002,
    device: Annotated[
        str,
        typer.Option(envvar="VARISOURCE_DEVICE", help="Where to train: auto, cpu, cuda or cuda:N."),
    ] = "auto",
) -> None:
    """Run one trainer, which trains models and scores stored scans again."""
    with until_stopped():
        from varisource_services.runtime.separate import run_trainer

        run_trainer(host, port, device)
