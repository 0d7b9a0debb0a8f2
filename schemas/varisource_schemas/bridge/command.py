"""The `varisource` command of the light package, which has only `bridge`."""

import argparse
import sys
from importlib import metadata
from pathlib import Path

from varisource_schemas.bridge.running import run_bridge
from varisource_schemas.client import ClientError


def main() -> None:
    # Where both packages are installed, this script may have replaced the full one's.
    for script in metadata.entry_points(group="console_scripts", name="varisource"):
        if script.module != __name__:
            return script.load()()  # type: ignore[no-any-return]
    parser = argparse.ArgumentParser(prog="varisource")
    bridge = parser.add_subparsers(required=True).add_parser(
        "bridge", help="Take scans from MQTT or OPC UA to the service, and bring verdicts back."
    )
    bridge.add_argument("config", type=Path, help="A TOML file.")
    try:
        return run_bridge(parser.parse_args().config)
    except ClientError as error:
        sys.exit(f"error: {error}")
