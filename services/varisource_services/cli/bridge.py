from pathlib import Path
from typing import Annotated

import typer


def bridge(config: Annotated[Path, typer.Argument(help="The settings, in TOML.")]) -> None:
    """Take scans from MQTT or OPC UA to the service, and bring verdicts back."""
    from varisource_schemas.bridge.running import run_bridge
    from varisource_services.client import client_errors_as_ours

    with client_errors_as_ours():
        run_bridge(config)
