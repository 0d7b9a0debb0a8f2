"""The Point Cloud Library's PCD: text, binary or compressed, organised or not."""

import re
from dataclasses import dataclass

import lzf  # type: ignore[import-not-found]
import numpy as np

from varisource.readers.ascii_rows import CUT_OFF, check_ending, rows_of
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import cloud_reading, compact, coordinates
from varisource.scans import LARGEST_READING, Array

_TYPES = {"f4", "f8", *(kind + size for kind in "iu" for size in "1248")}
_LONGEST_HEADER = 2**16
_PAGE = 4096
_LZF_BEST_RATIO = 88  # three bytes stand for 264 at most
_MOST_UNPACKED = 2**29


@dataclass(frozen=True)
class _Field:
    name: str
    type: np.dtype[np.generic]
    count: int

    @property
    def size(self) -> int:
        return self.type.itemsize * self.count


def read(file: InputFile, options: ReadOptions) -> Reading:
    data = file.path.read_bytes()
    end = re.search(
        rb"(?im)^DATA[ \t]+(ascii|binary|binary_compressed)[ \t\r]*\n", data[:_LONGEST_HEADER]
    )
    if not end:
        raise file.error("has no whole PCD header: it is cut off or not a PCD file. Copy it again.")
    lines = data[: end.start()].decode("utf-8-sig", "replace").splitlines()
    said = {words[0].upper(): words[1:] for words in map(str.split, lines) if words}
    fields, rows, columns = _header(file, said)
    pose = _viewpoint(file, said["VIEWPOINT"]) if "VIEWPOINT" in said else None
    form = end[1].decode().lower()
    parse = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}[form]
    xyz = parse(file, data, end.end(), fields, rows * columns)
    if min(rows, columns) > 1:
        xyz = xyz.reshape(rows, columns, 3)
    form += "" if pose is None else ", placed by its VIEWPOINT"
    return cloud_reading(file, options, xyz, f"PCD, {form}", pose=pose)


def _viewpoint(file: InputFile, words: list[str]) -> Array | None:
    """The sensor's pose, as tx ty tz qw qx qy qz; None if it is at rest at the origin.

    PCL's viewer and its transform_from_viewpoint turn the points by it, and then shift them.
    """
    from scipy.spatial.transform import Rotation

    pose = np.eye(4)
    try:
        tx, ty, tz, qw, qx, qy, qz = map(float, words)
        pose[:3, 3], pose[:3, :3] = (tx, ty, tz), Rotation.from_quat([qx, qy, qz, qw]).as_matrix()
    except ValueError:
        pose[:] = np.nan
    if not (np.abs(pose) < LARGEST_READING).all():
        raise file.error(
            "the header's VIEWPOINT is no shift and turn, such as 0 0 0 1 0 0 0. Export it again."
        )
    return None if np.array_equal(pose, np.eye(4)) else pose


def _header(file: InputFile, said: dict[str, list[str]]) -> tuple[list[_Field], int, int]:
    def whole(key: str, count: int, default: int | None = None) -> list[int]:
        words = said.get(key, [str(default)] * count)
        if len(words) != count or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
            raise file.error(f"the header's {key} is missing or damaged. Export it again.")
        return [*map(int, words)]

    names = [name.lower() for name in said.get("FIELDS", [])]
    sizes, counts = whole("SIZE", len(names)), whole("COUNT", len(names), 1)
    types = [
        f"{kind.lower()}{size}" for kind, size in zip(said.get("TYPE", []), sizes, strict=False)
    ]
    if len(types) != len(names) or not _TYPES.issuperset(types):
        raise file.error("the header's TYPE does not fit its FIELDS and SIZE. Export it again.")
    fields = [
        _Field(name, np.dtype(f"<{kind}"), count)
        for name, kind, count in zip(names, types, counts, strict=True)
    ]
    if any([each.count for each in fields if each.name == axis] != [1] for axis in "xyz"):
        raise file.error("must have the fields x, y and z, once each. Export it again.")
    (rows,) = whole("HEIGHT", 1, 1)
    (columns,) = whole("WIDTH" if "WIDTH" in said else "POINTS", 1)
    (points,) = whole("POINTS", 1, rows * columns)
    if points != rows * columns:
        raise file.error(
            f"its header counts {points:,} points, but {columns:,} × {rows:,} too. Export it again."
        )
    if not points:
        raise file.error("is an empty cloud: it has no points. Scan or export it again.")
    file.check_surface(points)
    return fields, rows, columns


def _axes(fields: list[_Field]) -> list[tuple[_Field, list[_Field]]]:
    """x, y and z, each with the fields before it."""
    names = [each.name for each in fields]
    return [(fields[at], fields[:at]) for at in map(names.index, "xyz")]


def _unpadded(fields: list[_Field]) -> list[_Field]:
    return [each for each in fields if each.name != "_"]


def _text(file: InputFile, data: bytes, start: int, fields: list[_Field], points: int) -> Array:
    values, widths = rows_of(file, data, start)
    if len(widths) != points:
        raise file.error(f"has {len(widths):,} rows of data, not {points:,}. {CUT_OFF}")
    if widths[0] != sum(each.count for each in fields):
        fields = _unpadded(fields)  # PCL writes no values for padding; other programs do
    if len(odd := np.flatnonzero(widths != (width := sum(each.count for each in fields)))):
        cause = f"needs {width} values and has {widths[odd[0]]}. {CUT_OFF}"
        raise file.error(cause, f"point {odd[0] + 1:,}")
    if fields[-1].name in ("x", "y", "z"):
        check_ending(file, data, points)
    columns = [sum(each.count for each in before) for _, before in _axes(fields)]
    return compact(values.reshape(points, width)[:, columns])


def _binary(file: InputFile, data: bytes, start: int, fields: list[_Field], points: int) -> Array:
    stride = sum(each.size for each in fields)
    spare = len(data) - start - stride * points
    rest = data[start + stride * points :]
    # PCL may fill the header or the file up to whole pages of memory, with zeros at the end.
    padded = not rest.strip(b"\0") and 0 in ((start + spare) % _PAGE, len(data) % _PAGE)
    if spare < 0 or not (padded or rest in (b"", b"\n", b"\r\n")):
        raise file.error(
            f"has {len(data) - start:,} bytes of data, where its {points:,} points take "
            f"{stride * points:,}. {CUT_OFF}"
        )
    return coordinates(
        [
            np.ndarray(points, axis.type, data, start + sum(f.size for f in before), (stride,))
            for axis, before in _axes(fields)
        ]
    )


def _compressed(
    file: InputFile, data: bytes, start: int, fields: list[_Field], points: int
) -> Array:
    """Each field is stored for all points, one field after the other."""
    packed, size = (int.from_bytes(data[at : at + 4], "little") for at in (start, start + 4))
    end = start + 8 + packed
    if size != points * sum(each.size for each in fields):
        fields = _unpadded(fields)
    if (
        size != points * sum(each.size for each in fields)
        or size > packed * _LZF_BEST_RATIO
        or end > len(data)
        or data[end:].strip(b"\0\r\n")
    ):
        raise file.error(f"its compressed data does not fit its {points:,} points. {CUT_OFF}")
    if size > _MOST_UNPACKED:
        raise file.error(
            f"is over the limit of {_MOST_UNPACKED:,} bytes unpacked. Save it with fewer fields."
        )
    try:
        raw = lzf.decompress(data[start + 8 : end], size)
    except ValueError:
        raw = None
    if raw is None or len(raw) != size:
        raise file.error("its compressed data is damaged. Copy or export it again.")
    return coordinates(
        [
            np.frombuffer(raw, axis.type, points, points * sum(f.size for f in before))
            for axis, before in _axes(fields)
        ]
    )
