"""The parts of `serve` as separate services, on a database that they share."""

from typing import Annotated

import typer

from varisource_services.cli.serve import Host, Port
from varisource_services.cli.stopping import until_stopped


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
