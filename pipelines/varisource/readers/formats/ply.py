"""PLY clouds and meshes, as text or binary. Every byte must be what the header promises."""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from varisource.readers.ascii_rows import CUT_OFF, check_ending, filled_lines, numbers_of
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import cloud_reading, compact, coordinates
from varisource.scans import Array

_TYPES = {
    name: code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "q": "int64",
        "Q": "uint64",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNERS = ("vertex_indices", "vertex_index")
_LONGEST_HEADER = 2**20

# Records whose lists have the same lengths, by property: (records,) or (records, length).
Block = dict[str, Array]


@dataclass(frozen=True)
class _Property:
    """Types are `struct` codes. A list has the type of its `length` too."""

    name: str
    type: str
    length: str = ""


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(each.length for each in self.properties)


def read(file: InputFile, options: ReadOptions) -> Reading:
    data = file.path.read_bytes()
    order, elements, start = _header(file, data)
    if order:
        blocks = _binary(file, data, start, elements, order)
    else:
        blocks = _text(file, data[start:], elements)
    (vertices,) = blocks["vertex"]
    xyz = coordinates([vertices[axis] for axis in "xyz"])
    faces = _triangles(file, blocks.get("face", []), len(xyz))
    form = "binary PLY" if order else "ASCII PLY"
    return cloud_reading(file, options, xyz if order else compact(xyz), form, faces)


def _header(file: InputFile, data: bytes) -> tuple[str, list[_Element], int]:
    """Return the byte order ("" for text), the elements that have records, and where they start."""
    first = re.match(rb"(?:\xef\xbb\xbf)?ply[ \t]*(\r\n|\n|\r)", data)
    ending = b"\r" if first and first[1] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n]end_header[ \t]*" + ending, data[:_LONGEST_HEADER])
    if not first or not end:
        raise file.error("has no whole PLY header: it is cut off or not a PLY file. Copy it again.")
    order = None
    elements: list[_Element] = []
    for number, line in enumerate(data[first.end() : end.start()].splitlines(), 2):
        match line.decode("latin-1").split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", form, _] if form in _BYTE_ORDERS:
                order = _BYTE_ORDERS[form]
            case ["element", name, count] if re.fullmatch(r"[0-9]{1,18}", count):
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f") not in "fd"
            ):
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[length]))
            case _:
                raise file.error("is not a line of a PLY header. Correct it.", f"line {number}")
    elements = [each for each in elements if each.count and each.properties]
    vertex = next((each for each in elements if each.name == "vertex"), None)
    if vertex is None:
        raise file.error("is an empty cloud: it has no vertices. Scan or export it again.")
    names = [[each.name for each in element.properties] for element in elements]
    names.append([element.name for element in elements])
    if order is None or any(len(set(group)) < len(group) for group in names):
        raise file.error("its header has no format, or repeats a name. Export it again.")
    if vertex.has_lists or not {each.name for each in vertex.properties} >= set("xyz"):
        raise file.error("its vertices must have x, y and z, and no lists. Export it again.")
    file.check_surface(vertex.count)
    return order, elements, end.end()


def _text(file: InputFile, body: bytes, elements: list[_Element]) -> dict[str, list[Block]]:
    lines = filled_lines(file, body, sum(each.count for each in elements))
    blocks, start = {}, 0
    for element in elements:
        own, start = lines[start : start + element.count], start + element.count
        groups = {len(element.properties): own}
        if element.has_lists:
            groups = defaultdict(list)
            for line in own:
                groups[len(line.split())].append(line)
        blocks[element.name] = [
            _text_block(file, numbers_of(file, rows, width, element.name), element)
            for width, rows in groups.items()
        ]
    last, name = elements[-1], elements[-1].properties[-1].name
    if last.name == "vertex" and name in ("x", "y", "z"):
        check_ending(file, body, own)
    elif last.name == "face" and name in _CORNERS:
        vertices = len(blocks["vertex"][0]["x"])
        if 0 < 10 * float(own[-1].split()[-1]) < vertices:  # another digit would fit
            check_ending(file, body, own)
    return blocks


def _text_block(file: InputFile, values: Array, element: _Element) -> Block:
    block, at, width = {}, 0, values.shape[1]
    for each in element.properties:
        if at >= width:
            break
        if each.length:
            length = values[0, at]
            if not 0 <= length < width or length % 1 or (values[:, at] != length).any():
                break
            block[each.name] = values[:, at + 1 : at + 1 + int(length)]
            at += int(length)
        else:
            block[each.name] = values[:, at]
        at += 1
    if at != width or len(block) < len(element.properties):
        raise file.error(f"a {element.name} has the wrong number of values. {CUT_OFF}")
    return block


def _binary(
    file: InputFile, data: bytes, at: int, elements: list[_Element], order: str
) -> dict[str, list[Block]]:
    blocks = {}
    for element in elements:
        try:
            blocks[element.name], at = _records(data, at, element, order)
        except (struct.error, ValueError):
            raise file.error(
                f"ends before the last of its {element.count:,} {element.name} records. {CUT_OFF}"
            ) from None
    if data[at : at + 3] not in (b"", b"\n", b"\r\n"):
        raise file.error(
            f"has {len(data) - at:,} bytes more than its header counts. Export it again."
        )
    return blocks


def _records(data: bytes, at: int, element: _Element, order: str) -> tuple[list[Block], int]:
    """Return the element's blocks and where they end. Most files need only one."""
    lengths, size = _measure(data, at, element, order)
    if at + size * element.count <= len(data):
        end = at + size * element.count
        block = _unpack(memoryview(data)[at:end], element, lengths, order)
        pairs = zip(element.properties, lengths, strict=True)
        if all((block[f"{each.name} length"] == n).all() for each, n in pairs if each.length):
            return [block], end
    if not element.has_lists or element.count > len(data) - at:
        raise ValueError
    groups: dict[tuple[int, ...], bytearray] = defaultdict(bytearray)
    for _ in range(element.count):
        lengths, size = _measure(data, at, element, order)
        groups[lengths] += data[at : at + size]
        at += size
    return [_unpack(memoryview(raw), element, key, order) for key, raw in groups.items()], at


def _measure(data: bytes, start: int, element: _Element, order: str) -> tuple[tuple[int, ...], int]:
    """The length of each property of the record at `start`, and the record's size."""
    lengths, at = [], start
    for each in element.properties:
        length = 1
        if each.length:
            (length,) = struct.unpack_from(order + each.length, data, at)
            at += struct.calcsize(order + each.length)
        at += length * struct.calcsize(order + each.type)
        if length < 0 or at > len(data):
            raise ValueError
        lengths.append(length)
    return tuple(lengths), at - start


def _unpack(raw: memoryview, element: _Element, lengths: tuple[int, ...], order: str) -> Block:
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for each, length in zip(element.properties, lengths, strict=True):
        if each.length:
            fields.append((f"{each.name} length", order + each.length, ()))
        fields.append((each.name, order + each.type, (length,) if each.length else ()))
    records = np.frombuffer(raw, np.dtype(fields))
    return {name: records[name] for name, _, _ in fields}


def _triangles(file: InputFile, blocks: list[Block], vertices: int) -> Array | None:
    """A face with more corners becomes a fan of triangles."""
    fans = []
    for corners in (block[name] for block in blocks for name in _CORNERS if name in block):
        if corners.ndim != 2 or not ((corners >= 0) & (corners < vertices)).all():
            raise file.error(f"a face names a vertex that is not there. {CUT_OFF}")
        if corners.shape[1] > 2:
            fan = np.broadcast_arrays(corners[:, :1], corners[:, 1:-1], corners[:, 2:])
            fans.append(np.stack(fan, axis=2).astype(np.int32).reshape(-1, 3))
    return np.concatenate(fans) if fans else None
