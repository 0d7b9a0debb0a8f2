"""Surfaces and profiles as an LMI Gocator exports them: named blocks that close with End, in mm.

Intensities are left out. Profiles of two sensors become the channels `source 0` and `source 1`. A
step in y stacks the frames into a surface, by their counts if the y column is `Encoder`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from varisource.paths import point_order
from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.formats.text_grids import CORNER, labelled
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, channel_notes, counted
from varisource.readers.surfaces import grid_reading, masked, of_several
from varisource.readers.tables.delimited import Text, load
from varisource.readers.tables.numbers import to_number
from varisource.readers.tables.stacks import surface_of
from varisource.scans import Array, Scan
from varisource_schemas.channels import Channel

SIGNATURE = re.compile(r"(?i)(?:^|[\r\n])\W{0,9}Info\W+CSV Version\b")
_MM = 1e-3
_Line = tuple[dict[str, str], Channel]  # a profile, after its frame, source, encoder and so on


def read(file: InputFile, options: ReadOptions) -> Reading:
    """A recording of several frames gives a part for each, numbered after the file's name."""
    text = load(file, options, errors="replace")
    form, surfaces = f"Gocator export, {text.form}", []
    lines: list[_Line] = []
    for rows in _blocks(text):
        if CORNER.fullmatch(text.grid.row(rows[0])[0]):
            z, x, y = labelled(text, rows, options)
            _check_counts(text, rows[0], row=len(z), column=z.shape[1])
            surfaces.append(grid_reading(file, options, z, form, x, y, _MM))
        else:
            lines += _profiles(text, rows, options)
    if surfaces:
        return of_several(surfaces[0], _numbered(file, [each[0] for each in surfaces]))
    if not lines:
        raise file.error("has no block with profiles or a surface. Export them, or copy it again.")
    frames: dict[str, dict[str, Channel]] = defaultdict(dict)
    for stamp, curve in lines:
        frames[stamp["frame"]][f"source {stamp.get('source')}"] = curve
    if sum(map(len, frames.values())) < len(lines):
        raise file.error("has a frame twice. Export each recording by itself.")
    scans, notes = [Scan(curve.z, curve.x) for _, curve in lines], []
    if len(sources := sorted({name for each in frames.values() for name in each})) > 1:
        scans = [Scan(channels=each) for each in frames.values()]  # of two sensors
        notes = channel_notes(scans, sources)
    elif options.wants_grid:
        return surface_of(file, options, scans, form, _y(text, options, lines), _MM)
    layout = f"layout: wide (a row per part), {counted(len(scans), 'part')}"
    notes = [layout, f"format: {form}", "unit: mm", *notes]
    return Reading(_numbered(file, scans), notes, "wide", unit="mm", x_unit="mm")


def _y(text: Text, options: ReadOptions, lines: list[_Line]) -> Array | None:
    if not (name := (options.y_column or "").lower()):
        return None
    y = np.array([to_number(stamp.get(name, ""), text.decimal) for stamp, _ in lines], float)
    if not np.isfinite(y).all() or not (name == "y" or options.y_step):
        raise text.file.error("takes --y-column Y, or --y-column Encoder with --y-step.")
    return np.asarray((y - y[0]) * (options.y_step or 1))


def _numbered(file: InputFile, scans: list[Scan]) -> list[Scan]:
    ids = [f"{file.part_id}-{n + 1}" for n in range(len(scans))] if scans[1:] else [file.part_id]
    return [replace(scan, part_id=own) for scan, own in zip(scans, ids, strict=True)]


def _blocks(text: Text) -> Iterator[Array]:
    """The rows of each block of heights, from the one that names their columns."""
    name, top = None, None
    for row, cell in enumerate(text.grid.first_cells(slice(None)).to_pylist()):
        if name is None:
            name = cell.lower()
        elif cell.lower() == "end":
            if top is not None and not re.search("intensity|range", name):
                yield np.arange(top, row)
            name, top = None, None
        elif top is None and (
            CORNER.fullmatch(cell) or (cell.lower() == "frame" and "axis" in _names(text, row))
        ):
            top = row
    if name is not None:
        raise text.file.error("its last block has no End, so it seems cut off. Copy it again.")


def _names(text: Text, row: int) -> list[str]:
    return [cell.lower() for cell in text.grid.row(row)]


def _check_counts(text: Text, top: int, **found: int) -> None:
    """The two rows above a block's data name and give its sizes."""
    said = dict(zip(_names(text, top - 2), text.grid.row(top - 1), strict=False)) if top > 1 else {}
    for what, size in found.items():
        if (count := to_number(said.get(f"{what} count", ""), text.decimal)) not in (None, size):
            raise text.error(f"counts {count:g} {what}s, but has {size:,}. {CUT_OFF}", top - 1)


def _profiles(text: Text, rows: Array, options: ReadOptions) -> Iterator[_Line]:
    """Each has a row for the axis Z, and one for X unless the header has the positions."""
    names, top = _names(text, rows[0]), rows[0]
    first = names.index("axis") + 1
    text.require_no_more(rows, len(names))
    if first == len(names):
        raise text.error(f"has no positions after Axis. {CUT_OFF}", top)
    positions, *readings = text.numbers(rows, len(names), first)
    *stamps, axes = (each[1:].fill_null("").to_pylist() for each in text.grid.columns(rows, first))
    lines: dict[tuple[str, ...], dict[str, Array]] = defaultdict(dict)
    for stamp, axis, row in zip(zip(*stamps, strict=True), axes, readings, strict=True):
        lines[stamp][axis.upper()] = row
    _check_counts(text, top, frame=len(set(stamps[0])), column=len(names) - first)
    for stamp, line in lines.items():
        if "Z" not in line or len(line) * len(lines) != len(axes):
            raise text.error(f"has a frame under it that lacks or repeats a row. {CUT_OFF}", top)
        x, z = line.get("X", positions), masked(line["Z"], options.builtin_codes)
        # A dropout may have no x either, and keeps its place between its neighbours.
        known = np.flatnonzero(np.isfinite(x))
        kept = np.arange(known[0], known[-1] + 1) if len(known) else np.arange(1)
        z = np.where(np.isfinite(x), z, np.nan)[kept]
        x = np.interp(kept, known, x[known]) if len(known) else np.zeros(1)
        order = point_order(x, z)
        yield dict(zip(names, stamp, strict=False)), Channel(z[order], x[order], "mm", "mm")
