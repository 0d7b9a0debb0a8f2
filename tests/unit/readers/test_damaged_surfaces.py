"""Whatever is wrong with a file, the answer is a refusal or the whole surface."""

import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.unit.readers import surface_files as write
from tests.unit.readers.surface_files import CAMERA, DEPTH, XYZ
from varisource.errors import ReadError

FEW, FACES = XYZ[:4], [(0, 1, 2), (3, 2, 1, 0)]
COUNTED = {
    **{f"{form}.ply": write.ply(FEW, form) for form in write.PLY_FORMS},
    **{f"{form}-mesh.ply": write.ply(FEW, form, FACES) for form in write.PLY_FORMS},
    **{f"{form}.pcd": write.pcd(FEW, form) for form in write.PCD_FORMS},
    **{f"{text}.stl": write.stl(XYZ[:6].reshape(2, 3, 3), text) for text in (True, False)},
    "a.pts": b"4\n" + write.lines(FEW),
    "a.png": write.by_pillow(),
    "plain.tif": write.tiff(),
    "deflate.tif": write.tiff(compression="zlib"),
    "lzw.tif": write.by_pillow(form="TIFF", compression="tiff_lzw"),
    "a.x3p": write.x3p(FEW.tobytes(), 3, 4),
    "gocator.csv": write.gocator(FEW),
}
FILES = COUNTED | {
    "a.xyz": write.lines(FEW),
    "a.whl": b"MINIPROF\n" + write.lines(FEW[:, :2]),
    "dektak.csv": write.dektak(FEW[:, 0]),
    "gwyddion.txt": b"# Width: 1 mm\n# Height: 1 mm\n# Value units: m\n" + write.lines(FEW),
}


def camera(name):
    return CAMERA if name.endswith((".png", ".tif")) else {}


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", COUNTED)
def test_a_file_cut_anywhere_never_gives_part_of_a_surface(read_text, name):
    content = COUNTED[name]
    (whole,) = read_text(content, name, **camera(name))[0].views
    for size in range(len(content)):
        with suppress(ReadError):
            (view,) = read_text(content[:size], name, **camera(name))[0].views
            assert_array_equal(view.points(), whole.points())
            assert_array_equal(getattr(view, "faces", None), getattr(whole, "faces", None))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=500)
@given(
    st.sampled_from(sorted(FILES)),
    st.integers(0, 999),
    st.integers(0, 4),
    st.binary(max_size=3)
    | st.sampled_from([b"\n", b" ", b",", b"-1", b"nan", b"9" * 12, b"1e999"]),
)
def test_damage_never_crashes_a_reader(read_text, name, place, removed, added):
    at = place * len(FILES[name]) // 1000
    try:
        reading = read_text(
            FILES[name][:at] + added + FILES[name][at + removed :], name, **camera(name)
        )
    except ReadError as error:
        assert name in str(error)
    else:
        assert not any(np.isinf(view.points()).any() for view in reading[0].views)


def png(width, height, packed, interlaced=False):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIB3x?", width, height, 16, interlaced))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", packed) + chunk(b"IEND", b"")


@pytest.mark.parametrize("height", [5, 7])
def test_a_png_that_lies_about_its_height_is_refused(read_text, refusal, height):
    packed = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEPTH))
    assert_array_equal(read_text(png(8, 6, packed), "a.png", **CAMERA)[0].views[0].depth, DEPTH)
    assert "damaged" in refusal(png(8, height, packed), "a.png", **CAMERA)


def test_an_interlaced_png_is_read(read_text):
    passes = [DEPTH[::8, ::8], DEPTH[::8, 4::8], DEPTH[4::8, ::4], DEPTH[::4, 2::4]]
    passes += [DEPTH[2::4, ::2], DEPTH[::2, 1::2], DEPTH[1::2]]
    raw = b"".join(b"\0" + row.astype(">u2").tobytes() for rows in passes for row in rows)
    (frame,) = read_text(png(8, 6, zlib.compress(raw), True), "a.png", **CAMERA)[0].views
    assert_array_equal(frame.depth, DEPTH)


def gigabyte_of_zeros():
    """A zlib stream of one megabyte's block, over and over."""
    packer = zlib.compressobj(9)
    first, again = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + again * 1023 + b"\x03\x00" + struct.pack(">HH", 2**30 % 65521, 1)


def deflated_tiff(side, packed):
    tags = {256: side, 257: side, 258: 16, 259: 8, 262: 1, 273: 8, 278: side, 279: len(packed)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(packed)) + packed + b"\x08\0" + entries + bytes(4)


def zipped(name, packed, size, beside=b""):
    """A zip archive whose last member claims `size` bytes, whatever it holds."""
    stream = io.BytesIO(beside)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr(name, packed[2:-4])
        info = archive.getinfo(name)
        info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, size
    return stream.getvalue()


UNDER_A_CAP = """
import json, pathlib, resource, sys
import psutil
from varisource.errors import ReadError
from varisource.readers import ReadOptions, read
from varisource.readers.formats import images, pcd, ply, stl, x3p

cap = psutil.Process().memory_info().vms + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
said = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read(path, ReadOptions(intrinsics=(1, 1, 0, 0), depth_unit="mm"))
    except ReadError as error:
        assert not isinstance(error.__cause__, MemoryError), path
        said[path.name] = str(error)
print(json.dumps(said))
"""


def test_bombs_are_refused_within_a_quarter_of_a_gigabyte(tmp_path):
    zeros = gigabyte_of_zeros()
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    head = write.pcd(XYZ[:0], "binary_compressed", count=25_000_000)[:-8]
    wide = head.replace(b"COUNT 1 ", b"COUNT 50 ")
    linking = write.x3p(bytes(16), 2, 2, valid=b"\xff").replace(
        b"bindata/data.bin", b"bindata/none.bin"
    )
    bombs = {
        "huge.png": (png(23_000, 23_000, zeros), "over the limit"),
        "small.png": (png(8, 8, zeros), "damaged"),
        "huge.tif": (deflated_tiff(23_000, zeros), "over the limit"),
        "small.tif": (deflated_tiff(8, zeros), "damaged"),
        "xml.x3p": (zipped("main.xml", zeros, 2**30), "over the limit"),
        "hidden-xml.x3p": (zipped("main.xml", zeros, 100), "damaged"),
        "points.x3p": (zipped("bindata/data.bin", zeros, 2**30, linking), "not 16"),
        "hidden-points.x3p": (zipped("bindata/data.bin", zeros, 16, linking), "damaged"),
        "count.x3p": (write.x3p(bytes(16), 10**5, 10**5), "over the limit"),
        "entities.x3p": (
            write.x3p(["&e10;"], 1, 1, prolog=f'<!DOCTYPE a [<!ENTITY e0 "1">{laughs}]>'),
            "DOCTYPE",
        ),
        "claim.pcd": (head + struct.pack("<II", 4, 350_000_000) + bytes(4), "does not fit"),
        "wide.pcd": (wide + struct.pack("<II", 2**25, 2_800_000_000) + bytes(2**25), "the limit"),
        "count.ply": (write.ply(form="binary_big_endian", count=25_000_000), "cut off"),
        "count.stl": (bytes(80) + b"\xff" * 54, "cut off"),
    }
    for name, (content, _) in bombs.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, tmp_path], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    said = json.loads(done.stdout)
    assert {
        name: said.get(name)
        for name, (_, words) in bombs.items()
        if words not in said.get(name, "")
    } == {}
