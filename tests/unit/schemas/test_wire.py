import codecs
import gzip
import json
import struct
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from varisource_schemas.sizes import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES, MAX_POINTS
from varisource_schemas.wire import (
    MalformedError,
    OutgoingScan,
    decode,
    encode,
    encode_binary,
    encode_json,
    is_binary,
)

pytestmark = pytest.mark.filterwarnings("error")

EXAMPLES = Path(__file__).parents[3] / "schemas" / "examples"
TIME = datetime(2025, 3, 14, 9, 26, 53, tzinfo=UTC)
FIELDS = {"stream": "bead", "part_id": "p1", "measured_at": TIME.isoformat()}
THREE = struct.pack("<3f", 1, 2, 3)

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=20)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@st.composite
def scans(draw):
    kind, points = draw(st.sampled_from(["f4", "f8"])), draw(st.integers(1, 20))
    finite = {"allow_nan": False, "allow_infinity": False}
    positions = draw(
        st.just({})
        | st.fixed_dictionaries({"x": arrays(kind, points, elements=finite)})
        | st.fixed_dictionaries({"x0": st.floats(-9, 9), "dx": st.floats(0.01, 9)})
    )
    return OutgoingScan(
        draw(texts),
        draw(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1))),
        draw(arrays(kind, points)),
        tags=draw(st.dictionaries(texts, texts | st.booleans() | st.integers(-9, 9), max_size=3)),
        history=draw(st.booleans()),
        stream=draw(st.sampled_from([None, "bead"])),
        **positions,
    )


def layout(name="z", points=3, type="float32"):
    return {"name": name, "type": type, "shape": [points]}


def binary(data=THREE, **changes):
    """Built from the documented layout, without the encoder."""
    header = json.dumps(FIELDS | {"arrays": [layout()]} | changes).encode()
    return b"\x89VSB" + struct.pack("<I", len(header)) + header + data


def plain(**changes):
    return json.dumps(FIELDS | {"z": [1, 2, 3]} | changes).encode()


def bits(scan):
    fields = scan.stream, scan.part_id, scan.measured_at, scan.tags, scan.history
    return *fields, scan.z.tobytes(), None if scan.x is None else scan.x.tobytes()


def refusal(payload):
    with pytest.raises(MalformedError) as caught:
        decode(payload)
    return caught.value


def check_scan_or_refusal(payload):
    try:
        scan = decode(payload)
    except MalformedError as error:
        for text in (str(error), error.part_id or "", error.stream or ""):
            assert b"\0" not in text.encode() and len(text) < 2000
    else:
        assert scan.z.dtype == np.float64 and scan.z.ndim == 1 and not np.isinf(scan.z).any()
        assert scan.x is None or (scan.x.shape == scan.z.shape and np.isfinite(scan.x).all())


@given(scans())
def test_every_form_gives_the_same_bits(scan):
    received = decode(encode_json(scan))
    assert bits(decode(encode_binary(scan))) == bits(received)
    assert bits(decode(encode_binary(scan, compress=True))) == bits(received)
    sent = scan.stream, scan.part_id, scan.measured_at, scan.tags, scan.history
    assert bits(received)[:5] == sent
    np.testing.assert_array_equal(received.z, np.where(np.isfinite(scan.z), scan.z, np.nan))


def test_zeros_and_dropouts_have_one_bit_pattern_however_they_were_written():
    signalling_nan, negative_nan = bytes.fromhex("0100807f"), bytes.fromhex("0000c0ff")
    data = struct.pack("<2f", -0.0, np.inf) + signalling_nan + negative_nan
    text = plain(z="Z").replace(b'"Z"', b"[-0, 1e999, NaN, null]")
    assert bits(decode(binary(data, arrays=[layout(points=4)]))) == bits(decode(text))


def test_arrays_may_differ_in_type_and_come_in_any_order():
    data = THREE + struct.pack("<3d", 0.1, 0.2, 0.3)
    scan = decode(binary(data, arrays=[layout("x"), layout("z", type="float64")]))
    assert (scan.x.tolist(), scan.z.tolist()) == ([1, 2, 3], [0.1, 0.2, 0.3])


@given(scans(), st.booleans(), st.binary(min_size=1, max_size=9))
@settings(max_examples=15)
def test_a_binary_message_that_is_cut_anywhere_or_too_long_is_refused(scan, compress, more):
    payload = encode_binary(scan, compress)
    for end in range(len(payload)):
        refusal(payload[:end])
    assert refusal(payload + more).part_id == scan.part_id


@given(scans(), st.sampled_from([encode_json, encode_binary]), st.booleans(), st.data())
@settings(max_examples=200)
def test_damaged_bytes_give_a_scan_or_a_storable_refusal(scan, encoder, compress, data):
    payload = bytearray(encode_binary(scan, True) if compress else encoder(scan))
    at = data.draw(st.integers(0, len(payload) - 1))
    payload[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    check_scan_or_refusal(bytes(payload))


@given(
    st.sampled_from([*FIELDS, "version", "tags", "history", "x0", "dx", "x", "z", "compression"])
    | st.text(st.characters()).filter(lambda name: name != "data"),
    anything,
)
@settings(max_examples=200)
def test_any_value_in_any_field_gives_a_scan_or_a_storable_refusal(name, value):
    for payload in (plain(**{name: value}), binary(**{name: value}), binary(arrays=value)):
        check_scan_or_refusal(payload)
    for key in layout():
        check_scan_or_refusal(binary(arrays=[layout() | {key: value}]))


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (binary(arrays=[layout(points=4)]), "lists 16 bytes of arrays, but 12 follow"),
        (binary(arrays=[layout(points=2**62)]), "less than or equal to 100000"),
        (binary(b"", arrays=[layout(points=0)]), "greater than or equal to 1"),
        (binary(arrays=[layout("x")]), "must name z once"),
        (binary(THREE * 2, arrays=[layout(), layout()]), "must name z once"),
        (binary(arrays=[layout(points=2), layout("x", 1)]), "x has 1 values but z has 2"),
        (binary(THREE * 2, arrays=[layout(), layout("x")], dx=1), "either x, or x0 and dx"),
        (binary(THREE + b"\xff" * 12, arrays=[layout(), layout("x")]), "a finite number"),
        (binary(arrays=[layout(type="float16")]), "'float32' or 'float64'"),
        (binary(compression="gzip"), "not valid gzip"),
        (binary(gzip.compress(THREE)[:-4], compression="gzip"), "is cut off"),
        (binary(gzip.compress(THREE) + b"ab", compression="gzip"), "2 bytes follow the end"),
        (binary(gzip.compress(THREE[:8]), compression="gzip"), "but 8 follow"),
        (binary(gzip.compress(THREE)[:-8] + bytes(8), compression="gzip"), "not valid gzip"),
        (binary(z=[1, 2, 3]), "z: Extra inputs"),
        (plain(z=[0] * (MAX_POINTS + 1)), "at most 100000"),
        (plain(history="yes"), "history:"),
        (plain(version=True), "version:"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_its_part_and_its_stream(payload, cause):
    error = refusal(payload)
    assert cause in str(error)
    assert (error.part_id, error.stream) == ("p1", "bead")


def test_the_part_and_the_stream_are_read_apart():
    for payload, named in [
        (plain(stream="a/b"), ("p1", None)),
        (plain(part_id="a\0"), (None, "bead")),
        (b"", (None, None)),
        (b"[" * 100_000, (None, None)),
    ]:
        error = refusal(payload)
        assert (error.part_id, error.stream) == named


@pytest.mark.parametrize("form", [plain, binary])
def test_a_later_version_says_to_upgrade_and_nothing_else(form):
    error = refusal(form(version=2, depth=[], cloud=[], colour=[], normals=[]))
    assert "Upgrade" in str(error) and "Extra" not in str(error)


def test_a_decompression_bomb_is_refused_without_being_expanded():
    payload = binary(gzip.compress(bytes(50_000_000), 1), compression="gzip")
    tracemalloc.start()
    try:
        assert "decompress to more" in str(refusal(payload))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_message_or_a_header_over_its_limit_is_refused():
    assert "limit is" in str(refusal(plain() + b" " * MAX_MESSAGE_BYTES))
    assert "limit is" in str(refusal(b"\x89VSB" + struct.pack("<I", MAX_HEADER_BYTES + 1)))


def test_the_largest_scan_fits_in_both_forms():
    z, x = np.random.default_rng(0).normal(0, 1e-9, (2, MAX_POINTS))
    scan = OutgoingScan("p1", TIME, z, x)
    assert bits(decode(encode_json(scan))) == bits(decode(encode(scan)))


def test_a_byte_order_mark_and_a_version_with_a_point_change_nothing():
    assert bits(decode(codecs.BOM_UTF8 + plain(version=1.0))) == bits(decode(plain()))


def test_the_form_follows_the_size():
    scan = OutgoingScan("p1", TIME, np.ones(200))
    assert not is_binary(encode(scan))
    assert 8000 < len(encode(replace(scan, z=np.ones(2000)))) < 8200
    assert len(encode(replace(scan, z=np.full(MAX_POINTS, 0.1), x=np.arange(MAX_POINTS)))) < 500_000


@pytest.mark.parametrize("encoder", [encode_json, encode_binary])
def test_numpy_values_none_and_masks_are_understood(encoder):
    tags = {"cavity": np.int64(3), "ok": np.True_, "lab": None}
    for z in ([1, None], np.ma.masked_equal([1, -32768], -32768)):
        scan = decode(encoder(OutgoingScan(np.int32(7), TIME, z, dx=np.float32(0.5), tags=tags)))
        assert (scan.part_id, scan.tags) == ("7", {"cavity": 3, "ok": True})
        np.testing.assert_array_equal([scan.x, scan.z], [[0, 0.5], [1, np.nan]])


def test_the_examples_are_one_measurement():
    found = {
        path.name: decode(path.read_bytes())
        for path in EXAMPLES.iterdir()
        if path.suffix in (".json", ".bin")
    }
    full, minimal = found["scan.json"], found.pop("scan-minimal.json")
    np.testing.assert_array_equal(full.z, [0.125, 0.625, np.nan, 0.5, 0.0625])
    assert (minimal.z.tobytes(), minimal.x, minimal.stream) == (full.z.tobytes(), None, None)
    assert [bits(scan) for scan in found.values()] == [bits(full)] * 3


def test_the_client_needs_nothing_of_the_service():
    heavy = "'varisource', 'varisource_services', 'torch', 'pandas', 'scipy'"
    code = f"import sys, varisource_schemas.client; assert not {{{heavy}}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
