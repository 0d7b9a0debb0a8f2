"""PLY clouds and meshes, as text or binary. Every byte must be what the header promises."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from varisource.readers.ascii_rows import CUT_OFF, check_ending, rows_of
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import cloud_reading, compact, coordinates
from varisource.scans import Array

_TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float": "f", "float32": "f", "double": "d", "float64": "d",
}  # fmt: skip
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}
_AXES = ("x", "y", "z")
_CORNERS = ("vertex_indices", "vertex_index")
_LONGEST_HEADER = 2**20


@dataclass(frozen=True)
class _Property:
    """Types are `struct` codes with their byte order. A list has the type of its `length` too."""

    name: str
    type: str
    length: str = ""


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


def read(file: InputFile, options: ReadOptions) -> Reading:
    """Text is turned into doubles, and then read as binary records are."""
    content = file.path.read_bytes()
    (is_text, elements, at), data = _header(file, content), memoryview(content)
    if is_text:
        values, widths = rows_of(file, content, at)
        data, at = values.data.cast("B"), 0
        ends_line = np.zeros(len(values) + 1, bool)
        ends_line[np.cumsum(widths)] = True
    faces = None
    for element in elements:
        try:
            bounds = _bounds(data, at, element)
        except (struct.error, ValueError):
            cause = f"ends before the last of its {element.count:,} {element.name} records."
            raise file.error(f"{cause} {CUT_OFF}") from None
        # A record may take several lines, as a RealSense's does, but shares none with the next.
        if is_text and not (whole := ends_line[bounds[1:] // 8]).all():
            place = f"{element.name} {np.argmin(whole) + 1:,}"
            raise file.error(f"has the wrong number of values. {CUT_OFF}", place)
        at, places = bounds[-1], _places(data, bounds[:-1], element)
        if element.name == "vertex":
            axes = {p.name: _at(data, p.type, first) for p, first, _ in places if p.name in _AXES}
            xyz = coordinates([axes[name] for name in _AXES])
        elif element.name == "face":
            faces = next(
                (_fans(file, data, *each) for each in places if each[0].name in _CORNERS), None
            )
    if bytes(data[at : at + 3]) not in (b"", b"\n", b"\r\n"):
        raise file.error("has more data than its header counts. Export it again.")
    if faces is not None and not ((faces >= 0) & (faces < len(xyz))).all():
        raise file.error(f"a face names a vertex that is not there. {CUT_OFF}")
    last = elements[-1].properties[-1].name
    # The last index of a face is whole if another digit would not fit.
    if is_text and (last in _AXES or (last in _CORNERS and 0 < values[-1] < len(xyz) / 10)):
        check_ending(file, content, elements[-1].count)
    faces = faces.astype(np.int32) if faces is not None and len(faces) else None
    form = "ASCII PLY" if is_text else "binary PLY"
    return cloud_reading(file, options, compact(xyz) if is_text else xyz, form, faces)


def _header(file: InputFile, data: bytes) -> tuple[bool, list[_Element], int]:
    """Return whether it is text, the elements that have records, and where they start."""
    first = re.match(rb"(?:\xef\xbb\xbf)?ply[ \t]*(\r\n|\n|\r)", data)
    ending = b"\r" if first and first[1] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n]end_header[ \t]*" + ending, data[:_LONGEST_HEADER])
    if not first or not end:
        raise file.error("has no whole PLY header: it is cut off or not a PLY file. Copy it again.")
    form = ""
    codes: dict[str, str] = {}
    elements: list[_Element] = []
    for number, line in enumerate(data[first.end() : end.start()].splitlines(), 2):
        match line.decode("latin-1").lower().split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", "ascii" as form, _] if not codes:
                codes = dict.fromkeys(_TYPES, "=d")
            case ["format", form, _] if form in _BYTE_ORDERS and not codes:
                codes = {name: _BYTE_ORDERS[form] + code for name, code in _TYPES.items()}
            case ["element", name, count] if codes and re.fullmatch(r"[0-9]{1,18}", count):
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in codes:
                elements[-1].properties.append(_Property(name, codes[kind]))
            case ["property", "list", length, kind, name] if (
                elements and kind in codes and _TYPES.get(length, "f") not in "fd"
            ):
                elements[-1].properties.append(_Property(name, codes[kind], codes[length]))
            case _:
                raise file.error("is not a line of a PLY header. Correct it.", f"line {number}")
    elements = [each for each in elements if each.count and each.properties]
    vertex = next((each for each in elements if each.name == "vertex"), None)
    if vertex is None:
        raise file.error("is an empty cloud: it has no vertices. Scan or export it again.")
    names = [[each.name for each in element.properties] for element in elements]
    names.append([element.name for element in elements])
    if any(len(set(group)) < len(group) for group in names):
        raise file.error("its header repeats a name. Export it again.")
    if not {each.name for each in vertex.properties if not each.length} >= set(_AXES):
        raise file.error("its vertices must have x, y and z. Export it again.")
    file.check_surface(vertex.count)
    return form == "ascii", elements, end.end()


def _bounds(data: memoryview, start: int, element: _Element) -> Array:
    """(records + 1,): where each record starts, and where the last ends."""
    if element.count * len(element.properties) > len(data):
        raise ValueError
    size = _end_of_record(data, start, element) - start
    if start + size * element.count <= len(data):  # in most files, all have the first one's size
        bounds = start + size * np.arange(element.count + 1)
        lists = (n for each, _, n in _places(data, bounds[:-1], element) if each.length)
        if all((lengths == lengths[0]).all() for lengths in lists):
            return bounds
    ends = accumulate(
        range(element.count), lambda at, _: _end_of_record(data, at, element), initial=start
    )
    return np.fromiter(ends, np.int64)


def _end_of_record(data: memoryview, at: int, element: _Element) -> int:
    for each in element.properties:
        length = 1
        if each.length:
            (length,) = struct.unpack_from(each.length, data, at)
            at += struct.calcsize(each.length)
        end = at + length * struct.calcsize(each.type)
        if length % 1 or not at <= end <= len(data):
            raise ValueError
        at = int(end)
    return at


def _places(
    data: memoryview, at: Array, element: _Element
) -> Iterator[tuple[_Property, Array, Array]]:
    """Each property, where its values start in the records that start `at`, and their number."""
    for each in element.properties:
        lengths = np.ones(1, int)
        if each.length:
            lengths, at = _at(data, each.length, at), at + struct.calcsize(each.length)
        yield each, at, lengths
        at = at + lengths.astype(int) * struct.calcsize(each.type)


def _at(data: memoryview, code: str, offsets: Array) -> Array:
    starts = len(data) - struct.calcsize(code) + 1
    return np.asarray(np.ndarray(starts, np.dtype(code), data, strides=(1,))[offsets])


def _fans(
    file: InputFile, data: memoryview, corners: _Property, first: Array, lengths: Array
) -> Array:
    """(triangles, 3). A face with more corners becomes a fan of triangles."""
    counts = np.maximum(lengths.astype(int) - 2, 0)
    file.check_surface(counts.sum() // 2)  # a mesh has about two triangles for each point
    second = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    picks = np.column_stack([0 * second, second, second + 1]) * struct.calcsize(corners.type)
    return _at(data, corners.type, np.repeat(first, counts)[:, None] + picks)
