"""Finds the files behind DATA, hands each to its reader and joins the results."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from varisource.errors import ReadError
from varisource.readers.applying import refuse_unused_formats, refuse_unused_options
from varisource.readers.channel_files import ChannelFile, files_found, files_named, joined
from varisource.readers.endings import (
    READER_OF,
    holds_scans,
    is_hidden,
    is_views,
    may_hold_scans,
    reader_of,
    stem_of,
    suffix_of,
    whole_part,
)
from varisource.readers.input_file import VIEWS, InputFile, NotAScanError
from varisource.readers.options import ReadOptions
from varisource.readers.reading import UNUSED_TIME, Reading, counted, listed
from varisource.scans import Scan
from varisource_schemas.views import Cloud


def read(
    data: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    channels: Sequence[str] = (),
) -> Reading:
    """Read a file, a folder with its sub-folders, or a glob. Raises `ReadError`.

    `channels` is short for that option: the columns, or the files, that make up each scan.
    """
    path, options = Path(data).expanduser(), options or ReadOptions()
    if said := (channels,) if isinstance(channels, str) else tuple(channels):
        options = replace(options, channels=said)
    try:
        if path.is_file() or is_views(path):
            refuse_unused_formats(path, [path], options)
            return read_file(path, path.parent, options)
        if path.is_dir():
            return _read_many(path, path, list(path.rglob("*")), options)
        root, pattern = split_glob(path)
        return _read_many(path, root, list(root.glob(pattern)), options)
    except OSError as error:
        cause = error.strerror or error
        raise ReadError(f"{error.filename or path}: can't be read: {cause}.") from error


def read_mesh(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Cloud:
    """Read an STL or PLY mesh, such as a part's nominal shape. Raises `ReadError`."""
    file = InputFile(Path(path).expanduser(), "")
    if suffix_of(file.path) not in (".stl", ".ply") or file.path.is_dir():
        raise file.error("is not an STL or PLY file. Export the shape as one.")
    if not file.path.exists():
        raise file.error("there is no such file.")
    mesh = read(file.path, options)[0].views[0]
    if not isinstance(mesh, Cloud) or mesh.faces is None:
        raise file.error("has points but no faces, so it is not a mesh. Export it with its faces.")
    return mesh


def split_glob(path: Path) -> tuple[Path, str]:
    """The folder before the first wildcard, and the pattern below it."""
    root = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
    if root == path:
        raise ReadError(f"{path}: there is no such file or folder.")
    if any("**" in part and part != "**" for part in path.parts):
        raise ReadError(f"{path}: in a glob, ** must stand alone, as in scans/**/*.csv.")
    return root, str(path.relative_to(root))


def part_id_of(path: Path, root: Path) -> str:
    return stem_of(path.relative_to(root))


def read_file(
    path: Path, root: Path, options: ReadOptions, original: Path | None = None
) -> Reading:
    reading = _read_view(path, root, options, original)
    if suffix_of(path) != VIEWS:
        refuse_unused_options(InputFile(path, ""), reading, options)
    return reading


@np.errstate(over="ignore", invalid="ignore")  # absurd numbers are masked, refused or flagged later
def _read_view(
    path: Path, root: Path, options: ReadOptions, original: Path | None = None
) -> Reading:
    """Any file. Among the views of one part, an option may be meant for another."""
    file = InputFile(path, part_id_of(path, root), original)
    if path.is_file() and path.stat().st_size == 0:
        raise file.error("is empty.")
    file.check_size(size=path.stat().st_size)
    if not suffix_of(path) and not _is_text_with_numbers(path, options):
        raise file.error(
            f"is not of a known type. It must be a table in text, or end in {', '.join(READER_OF)}."
        )
    reader = import_module(f"varisource.readers.formats.{reader_of(path)}")
    of_views = (_read_view,) if suffix_of(path) == VIEWS else ()
    reading: Reading = reader.read(file, options, *of_views)
    if options.channels and not reading[0].channels:
        raise file.error("is no table with a row per point, so it has no columns for --channels.")
    if reading[0].file == file.part_id:
        return reading
    return replace(reading, scans=[replace(scan, file=file.part_id) for scan in reading])


def _is_text_with_numbers(path: Path, options: ReadOptions) -> bool:
    from varisource.readers.tables.delimited import opening

    start = opening(InputFile(path, ""), options)
    return bool(re.search(r"\d", start) and not re.search(r"[\0-\x08]", start))


def _read_many(data: Path, root: Path, found: list[Path], options: ReadOptions) -> Reading:
    shown = [
        path
        for path in sorted({whole_part(each, root) for each in found}, key=natural_order)
        if (path.is_file() or is_views(path)) and not is_hidden(path.relative_to(root))
    ]
    paths = [*filter(holds_scans, shown)] or [
        path for path in shown if may_hold_scans(path) and _is_text_with_numbers(path, options)
    ]
    strays = sorted(set(shown) - set(paths), key=natural_order)
    if not paths:
        raise ReadError(f"{data}: no file here ends in {', '.join(READER_OF)}.")

    refuse_unused_formats(data, paths, options)
    if named := files_named(data, options.channels, (part_id_of(path, root) for path in paths)):
        return _read_channel_files(data, root, paths, named, replace(options, channels=()))

    way_out = "To leave a file out, move it or give a glob."
    readings: list[Reading] = []
    named_by: dict[str, Path] = {}
    for path in list(paths):
        try:
            reading = read_file(path, root, options)
        except NotAScanError:
            paths.remove(path)
            strays.append(path)
            if not paths:
                raise
            continue
        except ReadError as error:
            raise ReadError(f"{error} {way_out}") from error
        readings.append(reading)
        first, name = readings[0], paths[0].name
        if reading.kind != first.kind:
            cause = f"holds a {reading.kind}, but {name} holds a {first.kind}."
            raise ReadError(f"{path}: {cause} {way_out}")
        if reading.layout != first.layout:
            cause = f"has the layout {reading.layout}, but {name} has {first.layout}."
            raise ReadError(f"{path}: {cause} {way_out}")
        part_id = part_id_of(path, root)
        if reading[0].part_id == part_id and named_by.setdefault(part_id, path) != path:
            raise ReadError(f"{path}: gives the same part id as {named_by[part_id]}. {way_out}")

    readings = _with_one_type_per_tag(readings)
    files, notes = files_found(data, readings)
    if files:
        scans, notes = joined(data, files)
        notes.insert(0, "the files hold the same parts, so each is a channel")
    else:
        scans = [scan for reading in readings for scan in reading]
    return _of_files(root, paths, strays, readings, scans, notes)


def _read_channel_files(
    data: Path, root: Path, paths: list[Path], named: dict[str, str], options: ReadOptions
) -> Reading:
    place = {file: number for number, file in enumerate(named)}
    others = [path for path in paths if part_id_of(path, root) not in named]
    paths = sorted(set(paths) - set(others), key=lambda path: (place[part_id_of(path, root)], path))
    readings = _with_one_type_per_tag([read_file(path, root, options) for path in paths])
    files = [ChannelFile(named[reading[0].file], reading) for reading in readings]
    return _of_files(root, paths, others, readings, *joined(data, files))


def _of_files(
    root: Path,
    paths: list[Path],
    strays: list[Path],
    readings: list[Reading],
    scans: list[Scan],
    notes: list[str],
) -> Reading:
    notes = [f"{counted(len(paths), 'file')}, {counted(len(scans), 'scan')}", *notes]
    side_cars = frozenset(path for reading in readings for path in reading.side_cars)
    if left_out := [path.relative_to(root).as_posix() for path in strays if path not in side_cars]:
        notes.append(f"files left out: {listed(left_out)}")
    for path, reading in zip(paths[1:], readings[1:], strict=True):
        if reading.notes[-1].startswith(UNUSED_TIME):
            notes.append(f"{path.name}, and any file like it: {reading.notes[-1]}")
            break
    notes += [f"the first file, {paths[0].name}:", *(f"  {note}" for note in readings[0].notes)]
    return replace(readings[0], scans=scans, notes=notes, side_cars=side_cars)


def natural_order(path: Path) -> list[str | int]:
    """Put part2 before part10, since the order of files is the order on the charts."""
    pieces = re.split(r"(\d+)", path.as_posix())
    return [*(int(piece) if i % 2 else piece for i, piece in enumerate(pieces))]


def _with_one_type_per_tag(readings: list[Reading]) -> list[Reading]:
    types = defaultdict(set)
    for scan in chain.from_iterable(readings):
        for name, value in scan.tags.items():
            types[name].add(type(value))
    mixed = {name: str if str in seen else float for name, seen in types.items() if len(seen) > 1}
    if not mixed:
        return readings

    def retyped(scan: Scan) -> Scan:
        tags = {k: mixed[k](v) if k in mixed else v for k, v in scan.tags.items()}
        return replace(scan, tags=tags)

    return [replace(reading, scans=[*map(retyped, reading)]) for reading in readings]
