"""STL meshes, as text or binary."""

import re

import numpy as np

from varisource.readers.ascii_rows import CUT_OFF, rows_of
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import cloud_reading, compact
from varisource.scans import Array

_HEADER = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = rb"vertex[ \t]+(\S[^\r\n]*)[\r\n]\s*"
_FACET = re.compile(rb"outer\s+loop\s+" + 3 * _VERTEX + rb"endloop\s+endfacet")


def read(file: InputFile, options: ReadOptions) -> Reading:
    data = file.path.read_bytes()
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    # A binary file's title may start with "solid" too, so its size decides.
    if len(data) == _HEADER + count * _TRIANGLE.itemsize:
        file.check_surface(count)
        corners, form = np.frombuffer(data, _TRIANGLE, offset=_HEADER)["corners"], "binary STL"
    elif re.match(rb"(?i)(\xef\xbb\xbf)?\s*solid", data) and b"\0" not in data:
        corners, form = _text(file, data.lower()), "ASCII STL"
    else:
        raise file.error(f"its size does not fit the {count:,} triangles it counts. {CUT_OFF}")
    if not len(corners) or not np.isfinite(corners).all():
        raise file.error("has no triangles, or a corner that is not a number. Export it again.")
    xyz, faces = np.unique(corners.reshape(-1, 3) + 0.0, axis=0, return_inverse=True)
    faces = faces.reshape(-1, 3).astype(np.int32)
    return cloud_reading(file, options, xyz, form, faces, layout="mesh")


def _text(file: InputFile, text: bytes) -> Array:
    lines = [line for facet in _FACET.findall(text) for line in facet]
    last = text.rstrip()[-1000:].splitlines()[-1]
    facets = len(re.findall(rb"facet\s+normal", text))
    if not re.match(rb"\s*end ?solid", last) or len(lines) != 3 * facets:
        raise file.error("has a broken facet or no endsolid, so it seems cut off. Copy it again.")
    values, widths = rows_of(file, b"\n".join(lines), 0, "vertex")
    if (widths != 3).any():
        raise file.error(f"needs x, y and z. {CUT_OFF}", f"vertex {np.argmax(widths != 3) + 1:,}")
    return compact(values.reshape(-1, 3))
