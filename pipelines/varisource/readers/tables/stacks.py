"""A stack of laser line profiles, one after the other in y, makes a surface."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted
from varisource.readers.sensor import sensor_of
from varisource.readers.surfaces import cloud_reading, compact, grid_reading, of_several
from varisource.scans import Scan


def stacked(file: InputFile, options: ReadOptions, lines: Reading, form: str) -> Reading:
    """Lines that share an id are one part's. If each has its own, the file is one part."""
    ids = Counter(line.part_id for line in lines if np.isfinite(line.z).any())
    parts: dict[str | None, list[Scan]] = {}
    if ids and min(ids.values()) > 1:
        part_id = next(iter(ids))
        for line in lines:
            part_id = line.part_id if line.part_id in ids else part_id
            parts.setdefault(part_id, []).append(line)
    readings = [
        _surface(replace(file, part_id=str(part_id)), options, own, form)
        for part_id, own in (parts or {file.part_id: list(lines)}).items()
    ]
    note = f"stacked from {counted(len(lines), 'line')}, in the order of the file"
    return of_several(readings[0], [reading[0] for reading in readings], note)


def _surface(file: InputFile, options: ReadOptions, lines: Sequence[Scan], form: str) -> Reading:
    """A height map if the lines share their positions. Otherwise a cloud: nothing is resampled."""
    longest = max(len(line.z) for line in lines)
    positions = [np.arange(len(line.z)) if line.x is None else line.x for line in lines]
    x = np.unique(np.concatenate(positions))
    if len(x) <= 1.5 * longest:
        file.check_surface(len(lines) * len(x))
        z = np.full((len(lines), len(x)), np.nan)
        for row, line, own in zip(z, lines, positions, strict=True):
            row[np.searchsorted(x, own)] = line.z
        reading = grid_reading(file, options, z, form, None if lines[0].x is None else x)
    else:
        if (step := sensor_of(file, options)[0].y_step) is None:
            raise file.error("has positions in x but none in y. Pass --y-step.")
        y = step * np.repeat(np.arange(len(lines)), [len(line.z) for line in lines])
        xyz = np.column_stack([np.concatenate(positions), y, np.concatenate([n.z for n in lines])])
        reading = cloud_reading(file, options, compact(xyz), form)
    tags = {
        name: value
        for name, value in lines[0].tags.items()
        if all(line.tags.get(name, value) == value for line in lines)
    }
    return replace(
        reading, scans=[replace(reading[0], measured_at=lines[0].measured_at, tags=tags)]
    )
