from pathlib import Path
from typing import Annotated

import typer

from varisource_services.cli.stopping import until_stopped


def demo(
    exit_: Annotated[
        bool, typer.Option("--exit", help="Stop after printing what was found.")
    ] = False,
    report: Annotated[Path, typer.Option(help="Where to write the report.")] = Path(
        "varisource-data/demo-report.html"
    ),
    method: Annotated[str, typer.Option(help="How to find the sources.")] = "auto",
) -> None:
    """Run the service on a simulated gasket line whose nozzle drifts, and show what it finds."""
    with until_stopped():
        from varisource_services.demo.run import run_demo

        run_demo(report, method, keep_running=not exit_)
