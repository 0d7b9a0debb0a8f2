"""The values in a PNG or TIFF. Its size is checked before anything is unpacked."""

import io
import logging
import math
import struct
import zlib
from collections.abc import Iterator

import numpy as np
import tifffile
from PIL import PngImagePlugin, TiffImagePlugin

from varisource.readers.input_file import InputFile, NotAScanError
from varisource.scans import Array

_DEFLATE = (tifffile.COMPRESSION.ADOBE_DEFLATE, tifffile.COMPRESSION.DEFLATE)
_GDAL_NO_DATA = 42113
_PNG_END = b"IEND\xaeB`\x82"
_ADAM7 = (
    *((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4)),
    *((2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)),
)
_LARGEST_SPARE_TILE = 2**22
_ROWS_TRIED = 64
_LEAST_LEAD = 0.3  # of the steps one way over those the other, as a share of all

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # a refusal says it in one line


def read_pixels(file: InputFile) -> tuple[Array, str]:
    """Return the values (rows, columns), or points (rows, columns, 3), and the format's name."""
    data = file.path.read_bytes()
    form = "PNG" if file.path.suffix.lower() == ".png" else "TIFF"
    cause = f"is cut off, damaged, or not a {form} that can be decoded. Copy or export it again."
    with file.refusing(Exception, cause):  # the decoders raise a dozen types
        return (_png if form == "PNG" else _tiff)(file, data), form


def _picture(file: InputFile) -> NotAScanError:
    return NotAScanError(
        f"{file.path}: is a picture in colour or 8 bits, not a measurement. Export depths or "
        "heights as one channel of 16 bits or of floats, or x, y and z as three of floats."
    )


def _png(file: InputFile, data: bytes) -> Array:
    image = PngImagePlugin.PngImageFile(io.BytesIO(data))
    if image.mode != "I;16":
        raise _picture(file)
    width, height = image.size
    file.check_surface(width * height)
    image.verify()
    if _PNG_END not in data[-1024:] or image.n_frames > 1:
        raise ValueError
    # Pillow fills with zeros where the data ends before the last row, and ignores extra rows.
    size = _unpacked_size(b"".join(_png_chunks(data, b"IDAT")), 2 * height * (width + 2) + 16)
    if size != sum(rows * (1 + 2 * columns) for rows, columns in _passes(image) if columns):
        raise ValueError
    return np.asarray(PngImagePlugin.PngImageFile(io.BytesIO(data)))


def _png_chunks(data: bytes, wanted: bytes) -> Iterator[bytes]:
    at, kind = 8, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == wanted:
            yield data[at + 8 : at + 8 + length]
        at += length + 12


def _passes(image: PngImagePlugin.PngImageFile) -> list[tuple[int, int]]:
    """The rows and columns of each pass: seven if the image is interlaced."""
    width, height = image.size
    if not image.info.get("interlace"):
        return [(height, width)]
    return [
        (len(range(top, height, down)), len(range(left, width, across)))
        for top, left, down, across in _ADAM7
    ]


def _unpacked_size(packed: bytes, most: int) -> int:
    """Raises ValueError for a zlib stream that doesn't end within `most` bytes."""
    stream = zlib.decompressobj()
    size = len(stream.decompress(packed, most + 1))
    if size > most or not stream.eof:
        raise ValueError
    return size


def _tiff(file: InputFile, data: bytes) -> Array:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        is_xyz = page.samplesperpixel == 3 and page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP
        if (page.samplesperpixel != 1 and not is_xyz) or page.bitspersample <= 8:
            raise _picture(file)
        file.check_surface(math.prod(page.shape) // page.samplesperpixel)
        if page.dtype is None or page.dtype.kind not in "fiu" or len(page.shape) != 2 + is_xyz:
            raise ValueError
        if any(not getattr(other, "is_reduced", False) for other in tiff.pages[1:3]):
            raise file.error("holds several images. Save each scan as a file of its own.")
        chunk = math.prod(page.chunks)
        spans = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if (
            len(spans) != math.prod(page.chunked)
            or chunk * len(spans) > 4 * page.size + _LARGEST_SPARE_TILE
            or any(not start or not size or start + size > len(data) for start, size in spans)
        ):
            raise ValueError
        stored = sum(page.databytecounts)
        if page.compression == tifffile.COMPRESSION.NONE:
            if not page.nbytes <= stored <= chunk * len(spans) * page.dtype.itemsize:
                raise ValueError
            values = page.asarray(maxworkers=1)
        elif page.compression in _DEFLATE and page.predictor != tifffile.PREDICTOR.FLOATINGPOINT:
            for start, size in spans:
                _unpacked_size(data[start : start + size], chunk * page.dtype.itemsize)
            values = page.asarray(maxworkers=1)
        elif is_xyz or (
            page.dtype.kind == "f" and (page.dtype.itemsize != 4 or tiff.byteorder == ">")
        ):
            raise file.error("its compression is not read for such floats. Save it with none.")
        else:  # tifffile has no decoder of its own for LZW, and Pillow's keeps to the image's size
            values = np.asarray(TiffImagePlugin.TiffImageFile(io.BytesIO(data))).astype(page.dtype)
        if _GDAL_NO_DATA in page.tags:
            no_data = values == values.dtype.type(float(page.tags[_GDAL_NO_DATA].value))
            values = np.where(no_data, np.nan if values.dtype.kind == "f" else 0, values)
        if is_xyz:
            values = np.moveaxis(values, page.axes.index("S"), 2)
            if not _follows_its_grid(values):
                raise _picture(file)
    return values


@np.errstate(all="ignore")
def _follows_its_grid(points: Array) -> bool:
    """Along a row, points mostly advance one way. Colours and normals go back and forth."""
    rows = points[:: len(points) // _ROWS_TRIED + 1].astype(np.float64)
    rows[~rows.any(axis=2)] = np.nan
    steps = np.diff(rows, axis=1).reshape(-1, 3)
    steps = steps[np.isfinite(steps).all(axis=1)]
    return not len(steps) or bool(np.abs(np.sign(steps).mean(axis=0)).max() > _LEAST_LEAD)
