"""What a file holds, and what a recipe makes of it. Both look at few enough scans to be live."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from varisource.errors import VarisourceError
from varisource.ordering import in_time_order
from varisource.prepare.kinds import set_up
from varisource.progress import silent
from varisource.readers import Reading
from varisource.readers.reading import by_channel
from varisource.readers.surfaces import heights
from varisource.report.figures import numbers
from varisource.report.preview import Row, try_recipe
from varisource.scans import Scan
from varisource_schemas.channels import Channel
from varisource_schemas.imports import (
    FileChannel,
    FileCurve,
    FileReading,
    FileTag,
    PreviewRow,
    RecipePreview,
)
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.scans import Outcome
from varisource_services.errors import ServiceError
from varisource_services.importing.queries import PreviewRequest
from varisource_services.importing.refusals import refusals_in
from varisource_services.sending.receipts import Receipt

_CURVES, _STRETCHES, _EXAMPLES = 12, 500, 4
_TRIED_PROFILES, _TRIED_POINTS, _TRIED_SURFACES = 200, 1_000_000, 6
_DRAWN = 2


def describe(reading: Reading) -> FileReading:
    sizes, valid = [], 0
    tags: dict[str, dict[str, None]] = defaultdict(dict)
    for scan in reading:
        arrays = [heights(view) for view in scan.views] or [c.z for c in scan.curves.values()]
        sizes.append(sum(each.size for each in arrays))
        valid += sum(int(np.isfinite(each).sum()) for each in arrays)
        for name, value in scan.tags.items():
            tags[name][str(value)] = None
    times = [scan.measured_at for scan in in_time_order(reading) if scan.measured_at]
    parts = list(dict.fromkeys(scan.part_id or "" for scan in reading))
    surfaces = reading.kind == "surface"
    rejected = [
        Outcome(status="rejected", part_id=scan.part_id, rejection=refusal)
        for scan, refusal in refusals_in(reading).items()
    ]
    return FileReading(
        kind="surface" if surfaces else "profile",
        layout=reading.layout,
        scans=len(reading),
        parts=len(parts),
        fewest_points=min(sizes),
        most_points=max(sizes),
        missing=1 - valid / (sum(sizes) or 1),
        has_positions=surfaces or all(c.x is not None for c in reading[0].curves.values()),
        first_part_ids=parts[:_EXAMPLES],
        undated=len(reading) - len(times),
        zoneless=sum(time.tzinfo is None for time in times),
        first_time=times[0] if times else None,
        last_time=times[-1] if times else None,
        tags=[
            FileTag(name=name, values=len(values), examples=list(values)[:_EXAMPLES])
            for name, values in tags.items()
        ],
        notes=reading.describe(),
        curves=[] if surfaces else _curves(reading),
        channels=[
            FileChannel(
                name=name,
                unit=each[0].unit,
                x_unit=each[0].x_unit,
                has_positions=each[0].x is not None,
                scans=len(each),
            )
            for name, each in by_channel(reading).items()
        ],
        unit="" if reading[0].channels else reading.unit,
        x_unit="" if reading[0].channels else reading.x_unit,
        rejected=len(rejected),
        problems=Receipt(rejected).problems()[:_EXAMPLES],
    )


def preview(reading: Reading, request: PreviewRequest) -> RecipePreview:
    most = _TRIED_SURFACES
    if reading.kind == "profile":
        most = min(_TRIED_PROFILES, _TRIED_POINTS // max(1, *(scan.points for scan in reading)))
    scans, options = _across(reading, most), RecipeOptions.model_validate_json(request.recipe)
    refusals = refusals_in(reading)
    refused = [scan for scan in scans if scan in refusals]
    try:
        recipe = set_up(scans, options, request.unit, None, silent)
        taken = [scan for scan in scans if scan not in refusals]
        trial = try_recipe(recipe, taken, _DRAWN, request.unit, request.x_unit)
    except VarisourceError as error:
        raise ServiceError(str(error)) from None
    rows = [*trial.good, *trial.failed[:_DRAWN]]
    for scan in refused[:1]:
        rows.append(Row(scan.part_id or "", f"will be rejected: {refusals[scan].cause}", []))
    return RecipePreview(
        recipe=trial.recipe_in_words,
        tried=len(scans),
        failed=len(trial.failures) + len(refused),
        rows=[PreviewRow(**asdict(row)) for row in rows],
    )


def _across(scans: Sequence[Scan], most: int) -> list[Scan]:
    rows = np.linspace(0, len(scans), min(most, len(scans)), endpoint=False).astype(int)
    return [scans[row] for row in rows.tolist()]


def _curves(reading: Reading) -> list[FileCurve]:
    """Of each channel, from the scans that have it."""
    return [
        _curve(scan.part_id or "", name, scan.curves[name])
        for name in by_channel(reading) or [""]
        for scan in _across(
            [each for each in reading if not name or name in each.channels], _CURVES
        )
    ]


def _curve(part_id: str, name: str, curve: Channel) -> FileCurve:
    kept = np.arange(len(curve.z))
    if len(kept) > 2 * _STRETCHES:
        stretches = np.array_split(kept, _STRETCHES)
        lows, highs = (np.where(np.isnan(curve.z), np.inf, sign * curve.z) for sign in (1, -1))
        kept = np.unique([rows[z[rows].argmin()] for rows in stretches for z in (lows, highs)])
    x = kept if curve.x is None else curve.x[kept]
    return FileCurve(part_id=part_id, channel=name, x=numbers(x), z=numbers(curve.z[kept]))
