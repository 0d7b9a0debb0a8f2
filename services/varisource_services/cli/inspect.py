"""`varisource inspect`: what a file holds, and how it was understood."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import typer

from varisource.readers import Reading, ReadOptions, read
from varisource.readers.reading import by_channel, counted
from varisource.scans import Array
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
        if isinstance(value, dict):
            print(f"{name}:", *(printable(_line(*each)) for each in value.items()), sep="\n  ")
        else:
            print(f"{name}: {'none' if value is None else value}")
    print("understood as:", *map(printable, reading.describe()), sep="\n  ")


def _line(channel: str, facts: dict[str, Any]) -> str:
    points = counted(facts["valid_points"], "valid point")
    held = f"{channel}: {counted(facts['scans'], 'scan')}, {points}"
    if not facts["valid_points"]:
        return held
    return f"{held}, {facts['z_min']} to {facts['z_max']} {facts['unit']}".rstrip()


def _facts(reading: Reading) -> dict[str, Any]:
    """Heights are in the file's unit, and a view's are in its own frame."""
    from varisource.readers.surfaces import heights

    arrays = [heights(view) for scan in reading for view in scan.views]
    arrays += [curve.z for scan in reading for curve in scan.curves.values()]
    facts: dict[str, Any] = {
        "kind": reading.kind,
        "parts": len({scan.part_id for scan in reading}),
        "scans": len(reading),
        **_extent(arrays),
    }
    if channels := by_channel(reading):
        facts["channels"] = {
            name: {"unit": each[0].unit, "x_unit": each[0].x_unit, "scans": len(each)}
            | _extent(channel.z for channel in each)
            for name, each in channels.items()
        }
    clouds = [view for scan in reading for view in scan.views if isinstance(view, Cloud)]
    if triangles := sum(len(cloud.faces) for cloud in clouds if cloud.faces is not None):
        facts["triangles"] = triangles
    return facts


def _extent(arrays: Iterable[Array]) -> dict[str, float | None]:
    valid, ends = 0, []
    for z in arrays:
        if count := int(np.isfinite(z).sum()):
            valid += count
            ends += [float(str(end(z))) for end in (np.nanmin, np.nanmax)]  # float32's digits
    return {
        "valid_points": valid,
        "z_min": min(ends, default=None),
        "z_max": max(ends, default=None),
    }
