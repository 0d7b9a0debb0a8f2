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
from varisource.scans import Array, Scan


def stacked(file: InputFile, options: ReadOptions, lines: Reading, form: str) -> Reading:
    readings = [
        surface_of(replace(file, part_id=part_id), options, [lines[n] for n in own], form)
        for part_id, own in parts_among(lines, file.part_id).items()
    ]
    note = f"stacked from {counted(len(lines), 'line')}, in the order of the file"
    return of_several(readings[0], [reading[0] for reading in readings], note)


def parts_among(lines: Sequence[Scan], file_id: str) -> dict[str, list[int]]:
    """Lines that share an id are one part's. If each has its own, the file is one part."""
    ids = Counter(line.part_id for line in lines if line.part_id and np.isfinite(line.z).any())
    if not ids or 2 * len(ids) > ids.total():
        return {file_id: list(range(len(lines)))}
    parts: dict[str, list[int]] = {}
    part_id = next(iter(ids))
    for number, line in enumerate(lines):
        part_id = line.part_id if line.part_id and line.part_id in ids else part_id
        parts.setdefault(part_id, []).append(number)
    return parts


def surface_of(
    file: InputFile,
    options: ReadOptions,
    lines: Sequence[Scan],
    form: str,
    y: Array | None = None,
    metres: float | None = None,
) -> Reading:
    """A height map if the lines share their positions. Otherwise a cloud: nothing is resampled.

    `y` (lines,) is by default in even steps. Lines at one y are averaged.
    """
    if len(lines) < 2:
        raise file.error(f"has one line of {file.part_id!r}, which makes no surface. Export all.")
    sizes, readings = [len(line.z) for line in lines], np.concatenate([n.z for n in lines])
    positions = np.concatenate([np.arange(len(n.z)) if n.x is None else n.x for n in lines])
    x, column = np.unique(positions, return_inverse=True)
    if len(x) <= 1.5 * max(sizes):
        down, row = np.unique(np.arange(len(lines)) if y is None else y, return_inverse=True)
        file.check_surface(size := len(down) * len(x))
        known = np.isfinite(readings)
        cell = (np.repeat(row, sizes) * len(x) + column)[known]
        with np.errstate(invalid="ignore"):
            z = np.bincount(cell, readings[known], size) / np.bincount(cell, minlength=size)
        axes = None if lines[0].x is None else x, None if y is None else down
        reading = grid_reading(file, options, z.reshape(-1, len(x)), form, *axes, metres)
    else:
        if y is None:
            if (step := sensor_of(file, options)[0].y_step) is None:
                raise file.error("has positions in x but none in y. Pass --y-step.")
            y = step * np.arange(len(lines))
        xyz = np.column_stack([positions, np.repeat(y, sizes), readings])
        reading = cloud_reading(file, options, compact(xyz), form, metres=metres)
    tags = {
        name: value
        for name, value in lines[0].tags.items()
        if all(line.tags.get(name, value) == value for line in lines)
    }
    scan = replace(reading[0], measured_at=lines[0].measured_at, tags=tags)
    return replace(reading, scans=[scan], is_stack=True)
