"""`varisource inspect`: what a file holds, and how it was understood."""

import json
from typing import Annotated

import numpy as np
import typer

from varisource.readers import ReadOptions, read
from varisource_services.cli.reading import printable, with_read_options


@with_read_options
def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a glob.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Show what DATA holds and how it is understood."""
    reading = read(data, read_options)
    counts = [int(np.isfinite(scan.z).sum()) for scan in reading]
    heights = [scan.z for scan, count in zip(reading, counts, strict=True) if count]
    facts = {
        "kind": reading.kind,
        "parts": len({scan.part_id for scan in reading}),
        "scans": len(reading),
        "valid_points": sum(counts),
        "z_min": min((float(np.nanmin(z)) for z in heights), default=None),
        "z_max": max((float(np.nanmax(z)) for z in heights), default=None),
    }
    if as_json:
        print(json.dumps({**facts, "understood": reading.describe()}, indent=2))
        return
    for name, value in facts.items():
        print(f"{name}: {'none' if value is None else value}")
    print("understood as:", *map(printable, reading.describe()), sep="\n  ")
