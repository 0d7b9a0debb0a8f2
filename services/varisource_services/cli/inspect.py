"""`varisource inspect`: what a file holds, and how it was understood."""

import json
from typing import Annotated

import numpy as np
import typer

from varisource.readers import Reading, ReadOptions, read
from varisource_schemas.views import Cloud
from varisource_services.cli.reading import Data, with_read_options
from varisource_services.terminal import printable


@with_read_options
def inspect(
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Show what DATA holds and how it is understood."""
    reading = read(data, read_options)
    facts = _facts(reading)
    if as_json:
        print(json.dumps({**facts, "understood": reading.describe()}, indent=2))
        return
    for name, value in facts.items():
        print(f"{name}: {'none' if value is None else value}")
    print("understood as:", *map(printable, reading.describe()), sep="\n  ")


def _facts(reading: Reading) -> dict[str, str | float | None]:
    """Heights are in the file's unit, and a view's are in its own frame."""
    from varisource.readers.surfaces import heights

    valid, ends = 0, []
    for scan in reading:
        for z in map(heights, scan.views) if scan.views else [scan.z]:
            if count := int(np.isfinite(z).sum()):
                valid += count
                ends += [float(str(end(z))) for end in (np.nanmin, np.nanmax)]  # float32's digits
    facts: dict[str, str | float | None] = {
        "kind": reading.kind,
        "parts": len({scan.part_id for scan in reading}),
        "scans": len(reading),
        "valid_points": valid,
        "z_min": min(ends, default=None),
        "z_max": max(ends, default=None),
    }
    clouds = [view for scan in reading for view in scan.views if isinstance(view, Cloud)]
    if triangles := sum(len(cloud.faces) for cloud in clouds if cloud.faces is not None):
        facts["triangles"] = triangles
    return facts
