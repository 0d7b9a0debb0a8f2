"""`varisource inspect`: what a file holds, and how it was understood."""

import json
from typing import Annotated

import numpy as np
import typer

from varisource.readers import ReadOptions, read
from varisource_services.cli.reading import with_read_options


@with_read_options
def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a glob.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Show what DATA holds and how it is understood."""
    reading = read(data, read_options)
    facts = {
        "kind": reading.kind,
        "parts": len({scan.part_id for scan in reading}),
        "scans": len(reading),
        "valid_points": sum(int(np.isfinite(scan.z).sum()) for scan in reading),
        "z_min": float(np.nanmin([np.fmin.reduce(s.z, None, initial=np.nan) for s in reading])),
        "z_max": float(np.nanmax([np.fmax.reduce(s.z, None, initial=np.nan) for s in reading])),
    }
    if as_json:
        print(json.dumps({**facts, "understood": reading.describe()}, indent=2))
    else:
        print(*(f"{name}: {value}" for name, value in facts.items()), *reading.describe(), sep="\n")
