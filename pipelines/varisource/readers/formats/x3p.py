"""X3P (ISO 25178-72): a zip archive of XML and points, in metres."""

import math
import posixpath
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from varisource.paths import point_order
from varisource.readers.ascii_rows import CUT_OFF
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, profile_reading
from varisource.readers.surfaces import cloud_reading, grid_reading, masked
from varisource.scans import Array, Scan

_TYPES = {"I": "<i2", "L": "<i4", "F": "<f4", "D": "<f8"}
_LARGEST_XML = 2**25
_MOST_ELEMENTS = 1_100_000
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
    *(ElementTree.ParseError, LookupError, ValueError),
)


@dataclass(frozen=True)
class _Axis:
    """An incremental axis stores no values, so it has no `type`."""

    name: str
    type: str
    increment: float
    offset: float

    def scaled(self, values: Array) -> Array:
        if self.offset:
            values = values.astype(float)
        return values * self.increment + self.offset


def read(file: InputFile, options: ReadOptions) -> Reading:
    with (
        file.path.open("rb") as stream,
        file.refusing(_DAMAGED, "is cut off, damaged or not an X3P file. Copy it again."),
        zipfile.ZipFile(stream) as archive,
    ):
        file.check_archive(archive)
        main = min((n for n in archive.namelist() if posixpath.basename(n) == "main.xml"), key=len)
        root = _xml(file, archive, main)
        reading = _read(file, options, archive, posixpath.dirname(main), root)
    with suppress(ValueError):  # some programs leave a word there
        return reading.at(datetime.fromisoformat(_text(root, "Record2/Date")))
    return reading


def _read(
    file: InputFile, options: ReadOptions, archive: zipfile.ZipFile, folder: str, root: Element
) -> Reading:
    axes = [_axis(root, name) for name in ("CX", "CY", "CZ")]
    if listed := _text(root, "Record3/ListDimension"):
        columns, rows, layers = int(listed), 1, 1
    else:
        columns, rows, layers = (
            int(_text(root, f"Record3/MatrixDimension/Size{a}")) for a in "XYZ"
        )
    if layers > 1:
        raise file.error(f"has {layers} layers. Export each as a file of its own.")
    if min(columns, rows, layers) < 1:
        raise file.error("is empty: it counts no points. Scan or export it again.")
    file.check_surface(columns * rows)

    stored = [axis for axis in axes if axis.type]
    if _text(root, "Record3/DataLink/PointDataLink"):
        values = _linked(file, archive, folder, root, stored, rows * columns)
    else:
        values = _inline(file, root, stored, rows * columns)
    z = axes[2].scaled(masked(values["CZ"], options.builtin_codes)).reshape(rows, columns)
    x, y = (
        axis.scaled(values[axis.name].reshape(z.shape) if axis.type else counts)
        for axis, counts in zip(axes, (np.arange(columns), np.arange(rows)[:, None]), strict=False)
    )
    if _text(root, "Record1/FeatureType") == "PRF" and 1 in z.shape:
        return _profile(file, *(each.ravel() for each in np.broadcast_arrays(x, y, z)))
    rotation = _rotation(root)
    if len(stored) == 1 and rotation is None:
        return grid_reading(file, options, z, "X3P", x, y.ravel(), metres=1.0)
    xyz = np.stack(np.broadcast_arrays(x, y, z), axis=2)
    if rotation is not None:
        offset = np.array([axis.offset for axis in axes])
        xyz = (xyz - offset) @ rotation.T + offset
    return cloud_reading(file, options, xyz if rows > 1 else xyz[0], "X3P", metres=1.0)


def _xml(file: InputFile, archive: zipfile.ZipFile, name: str) -> Element:
    size = archive.getinfo(name).file_size
    text = _member(file, archive, name, size) if size <= _LARGEST_XML else None
    if text is None or text.count(b"<") > 2 * _MOST_ELEMENTS:
        raise file.error("its XML is over the limit. Export it with the points in binary.")
    if b"<!DOCTYPE" in text.replace(b"\0", b""):  # its entities could expand without end
        raise file.error("its XML has a DOCTYPE, which X3P does not allow. Export it again.")
    return ElementTree.fromstring(text)


def _member(file: InputFile, archive: zipfile.ZipFile, name: str, size: int) -> bytes:
    """No more than `size` is unpacked, whatever the archive says."""
    info = archive.getinfo(name)
    if info.file_size != size:
        raise file.error(f"has {info.file_size:,} bytes in {name!r}, not {size:,}. {CUT_OFF}")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise file.error("is not packed with deflate, as an X3P must be. Export it again.")
    with archive.open(info) as member:
        data = member.read(size)
    if len(data) != size:
        raise EOFError
    return data


def _text(root: Element, path: str) -> str:
    return (root.findtext("/".join(f"{{*}}{name}" for name in path.split("/"))) or "").strip()


def _axis(root: Element, name: str) -> _Axis:
    def said(key: str) -> str:
        return _text(root, f"Record1/Axes/{name}/{key}")

    absolute = name == "CZ" or said("AxisType") == "A"
    increment = float(said("Increment") or (1 if absolute else "nan"))
    offset = float(said("Offset") or 0)
    if not increment or not math.isfinite(increment + offset):
        raise ValueError
    return _Axis(name, _TYPES[said("DataType") or "D"] if absolute else "", increment, offset)


def _rotation(root: Element) -> Array | None:
    if not _text(root, "Record1/Axes/Rotation/r11"):
        return None
    cells = [[float(_text(root, f"Record1/Axes/Rotation/r{i}{j}")) for j in "123"] for i in "123"]
    return None if np.array_equal(cells, np.eye(3)) else np.array(cells)


def _linked(
    file: InputFile,
    archive: zipfile.ZipFile,
    folder: str,
    root: Element,
    stored: list[_Axis],
    points: int,
) -> dict[str, Array]:
    def member(key: str, size: int) -> bytes:
        link = _text(root, f"Record3/DataLink/{key}").replace("\\", "/")
        return _member(file, archive, posixpath.normpath(posixpath.join(folder, link)), size)

    record = np.dtype([(axis.name, axis.type) for axis in stored])
    data = member("PointDataLink", points * record.itemsize)
    records = np.frombuffer(data, record)
    values = {axis.name: records[axis.name] for axis in stored}
    if _text(root, "Record3/DataLink/ValidPointsLink"):
        bits = np.frombuffer(member("ValidPointsLink", (points + 7) // 8), np.uint8)
        values["CZ"] = masked(values["CZ"], builtin_codes=False)
        values["CZ"][np.unpackbits(bits, count=points, bitorder="little") == 0] = np.nan
    return values


def _inline(file: InputFile, root: Element, stored: list[_Axis], points: int) -> dict[str, Array]:
    data = root.findall("{*}Record3/{*}DataList/{*}Datum")
    if len(data) != points:
        raise file.error(f"lists {len(data):,} points, not {points:,}. {CUT_OFF}")
    values = np.full((points, len(stored)), np.nan)
    for row, datum in zip(values, data, strict=True):
        if text := (datum.text or "").strip(" \t\r\n;"):
            row[:] = np.array(text.split(";"), float).reshape(len(stored))
    return {axis.name: values[:, i] for i, axis in enumerate(stored)}


def _profile(file: InputFile, x: Array, y: Array, z: Array) -> Reading:
    """In mm, as a surface is by default. Unless it runs along x, x is the distance along it."""
    file.check_size(points=len(z))
    x, y, z = 1000 * np.array([x, y, z], float)[:, np.isfinite(x) & np.isfinite(y)]
    notes = ["format: X3P", "unit: mm, converted from m"]
    if np.ptp(y) > np.ptp(x) / 10:
        x = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
        notes.append("x: the distance along the trace")
    order = point_order(x, z)
    return profile_reading(Scan(z[order], x[order], file.part_id), notes, "mm")
