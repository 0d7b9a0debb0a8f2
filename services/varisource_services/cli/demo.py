from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from varisource_services.cli.stopping import until_stopped


class LineName(StrEnum):
    gasket = "gasket"
    kinect = "kinect"


def demo(
    exit_: Annotated[
        bool, typer.Option("--exit", help="Stop after printing what was found.")
    ] = False,
    report: Annotated[
        Path, typer.Option(help="Where to write the first line's report. Others go beside it.")
    ] = Path("varisource-data/demo-report.html"),
    method: Annotated[str, typer.Option(help="How to find the sources.")] = "auto",
    line: Annotated[LineName | None, typer.Option(help="Run only this line.")] = None,
) -> None:
    """Run the service on two simulated lines that drift, a laser's and a Kinect's."""
    with until_stopped():
        from varisource_services.demo.run import run_demo

        names = [each.value for each in LineName if line in (None, each)]
        run_demo(names, report, method, keep_running=not exit_)
