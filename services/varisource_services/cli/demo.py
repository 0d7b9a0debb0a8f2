from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from varisource_services.cli.stopping import until_stopped


class LineName(StrEnum):
    gasket = "gasket"
    mould = "mould"
    press = "press"
    kinect = "kinect"


def demo(
    exit_: Annotated[
        bool, typer.Option("--exit", help="Run at full speed, print the findings and stop.")
    ] = False,
    report: Annotated[
        Path, typer.Option(help="Where to write the first line's report. Others go beside it.")
    ] = Path("varisource-data/demo-report.html"),
    method: Annotated[str, typer.Option(help="As for `fit`.")] = "auto",
    line: Annotated[LineName | None, typer.Option(help="Run only this line.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 0,
    url: Annotated[
        str | None,
        typer.Option(help="Feed this running service instead, as streams named demo-LINE."),
    ] = None,
    token: Annotated[
        str,
        typer.Option(
            envvar=["VARISOURCE_TOKEN", "VARISOURCE_ADMIN_TOKEN"],
            show_default=False,
            help="An engineer's token, for --url.",
        ),
    ] = "",
) -> None:
    """Run the service with four simulated lines, each of which develops a fault."""
    with until_stopped():
        from varisource_services.demo.run import feed, run_demo

        names = [each.value for each in LineName if line in (None, each)]
        if url:
            feed(url, token, names, method, live=not exit_)
        else:
            run_demo(names, report, method, port, live=not exit_)
