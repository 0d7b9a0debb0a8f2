import gzip
import json
import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.unit.schemas.test_wire import FIELDS, TIME, anything, refusal
from varisource_schemas.view_arrays import digest
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, Intrinsics
from varisource_schemas.wire import (
    ByReferenceError,
    MalformedError,
    OutgoingScan,
    decode,
    encode,
    encode_binary,
    encode_json,
)

pytestmark = pytest.mark.filterwarnings("error")

CAMERA = Intrinsics(525.0, 525.0, 319.5, 239.5)
POSE = np.array([[0, -1, 0, 5], [1, 0, 0, 0.1], [0, 0, 1, 0], [0, 0, 0, 1.0]])
DEPTH = {"kind": "depth", "metres": 0.001, "intrinsics": vars(CAMERA)}
FOUR = struct.pack("<4H", 700, 0, 701, 702)


@st.composite
def views(draw):
    rows, columns = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    pose, metres = draw(st.sampled_from([None, POSE])), draw(st.sampled_from([None, 1e-6]))
    kind = draw(st.sampled_from([DepthFrame, Cloud, HeightMap]))
    grid = arrays(st.sampled_from(["u2", ">u2", "i4", "f4", "f8"]), (rows, columns))
    if kind is DepthFrame:
        return DepthFrame(draw(grid), CAMERA, 0.001, pose)
    if kind is HeightMap:
        x = draw(st.sampled_from([None, 0.1 * np.arange(columns)]))
        return HeightMap(
            draw(grid), x, draw(st.sampled_from([None, np.arange(rows)])), metres, pose
        )
    shape = draw(st.sampled_from([(rows, 3), (rows, columns, 3)]))
    xyz = draw(arrays(st.sampled_from(["f4", "f8"]), shape))
    xyz.flat[:3] = 1
    return Cloud(xyz, metres, pose, draw(st.sampled_from([None, np.array([[0, 0, rows - 1]])])))


scans = st.lists(views(), min_size=1, max_size=3).map(lambda v: OutgoingScan("p1", TIME, views=v))


def array(name="depth", shape=(2, 2), type="uint16"):
    return {"name": name, "type": type, "shape": shape}


def binary(data=FOUR, view=DEPTH, listed=None, **changes):
    """Built from the documented layout, without the encoder."""
    views = [{"arrays": listed or [array()]} | view]
    header = json.dumps(FIELDS | {"views": views} | changes).encode()
    return b"\x89VSB" + struct.pack("<I", len(header)) + header + data


def plain(**view):
    return json.dumps(FIELDS | {"views": [view]}).encode()


def check_surface_or_refusal(payload):
    try:
        scan = decode(payload)
    except MalformedError as error:
        assert b"\0" not in str(error).encode() and len(str(error)) < 2000
    else:
        assert digest(decode(scan.message).views) == digest(scan.views)


@given(scans)
def test_every_form_gives_the_same_measurement_with_no_reading_changed(scan):
    forms = encode_json(scan), encode_binary(scan), encode_binary(scan, compress=True)
    received = [decode(form) for form in forms]
    assert len({digest(each.views) for each in (*received, decode(received[0].message))}) == 1
    for sent, got in zip(scan.views, received[2].views, strict=True):
        before, after = (getattr(view, sent.array_names[0]) for view in (sent, got))
        valid = np.isfinite(before)
        if isinstance(sent, DepthFrame):
            valid, after = valid & (before > 0) & (before != 65535), np.where(after, after, np.nan)
        if isinstance(sent, Cloud):
            valid = valid.all(axis=-1, keepdims=True)
        np.testing.assert_array_equal(after, np.where(valid, before, np.nan))
        np.testing.assert_equal([got.metres, got.pose], [sent.metres, sent.pose])


def test_the_camera_the_unit_the_pose_and_the_shape_are_part_of_the_measurement():
    frame = DepthFrame(np.full((2, 3), 700), CAMERA, 0.001)
    changes = [{}, {"metres": 2e-4}, {"pose": POSE}, {"depth": frame.depth.T}]
    changes.append({"intrinsics": replace(CAMERA, fx=526)})
    sent = [OutgoingScan("p1", TIME, views=[replace(frame, **change)]) for change in changes]
    assert len({digest(decode(encode(scan)).views) for scan in sent}) == len(changes)


@given(scans, st.booleans())
@settings(max_examples=4)
def test_a_message_that_is_cut_anywhere_or_too_long_is_refused(scan, compress):
    payload = encode_binary(scan, compress)
    for end in range(len(payload)):
        refusal(payload[:end])
    assert refusal(payload + b"\0").part_id == "p1"


@given(scans, st.sampled_from([encode_json, encode_binary]), st.data())
@settings(max_examples=100)
def test_damaged_bytes_give_a_surface_or_a_storable_refusal(scan, encoder, data):
    payload = bytearray(encoder(scan))
    at = data.draw(st.integers(0, len(payload) - 1))
    payload[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    check_surface_or_refusal(bytes(payload))


@given(anything | st.lists(st.lists(st.floats() | st.integers(), max_size=3), max_size=3))
def test_any_value_in_any_field_gives_a_surface_or_a_storable_refusal(value):
    sound = [DEPTH | {"depth": [[1]]}, {"kind": "cloud", "xyz": [[1, 2, 3]]}]
    for name in (*DEPTH, "pose", "depth", "xyz", "faces", "z", "x", "arrays"):
        for view in (*sound, {"kind": "heights", "z": [[1]]}):
            check_surface_or_refusal(plain(**view | {name: value}))
        check_surface_or_refusal(binary(view=DEPTH | {name: value}))
    for name in array():
        check_surface_or_refusal(binary(listed=[array(**{name: value})]))


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (binary(view=DEPTH | {"metres": None}), "must state its unit"),
        (binary(view=DEPTH | {"intrinsics": None}), "must state its `intrinsics`"),
        (binary(listed=[array(shape=(2, 3))]), "lists 12 bytes of arrays, but 8 follow"),
        (binary(listed=[array(shape=(10**7, 10**7))]), "and the limit is"),
        (binary(listed=[array(shape=(8000, 8000))]), "64,000,000 points, and the limit is"),
        (binary(listed=[array(shape=(4,))]), "must be rows × columns"),
        (binary(listed=[array(), array()]), "named twice"),
        (binary(b"", {"kind": "cloud"}, [array("xyz", (0, 3))]), "xyz is empty"),
        (binary(view=DEPTH | {"pose": POSE.T.tolist()}), "the translation is the last column"),
        (binary(view=DEPTH | {"pose": np.diag([9, 9, 9, 1]).tolist()}), "only turn and move"),
        (binary(view=DEPTH | {"pose": np.diag([1, 1, -1, 1]).tolist()}), "must not mirror"),
        (plain(kind="cloud", xyz=[[1, 2, 3]], pose=POSE[[1, 0, 2, 3]].tolist()), "must not mirror"),
        (plain(kind="cloud", xyz=[]), "xyz is empty"),
        (plain(kind="cloud", xyz=[[None, 1, 2]]), "the cloud is empty"),
        (plain(kind="cloud", xyz=[[1, 2, 3]], faces=[[0, 0, 1]]), "from 0 to 0"),
        (plain(kind="cloud", z=[[1]]), "has the array xyz"),
        (plain(kind="heights", z=[[1, 2], [3]]), "rows of z differ in length"),
        (plain(kind="heights", z=[[1, 2]], x=[0]), "each of z's 2 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_its_part_and_its_stream(payload, cause):
    error = refusal(payload)
    assert cause in str(error)
    assert (error.part_id, error.stream) == ("p1", "bead")


def test_a_decompression_bomb_is_refused_without_being_expanded():
    payload = binary(gzip.compress(bytes(50_000_000), 1), compression="gzip")
    tracemalloc.start()
    try:
        assert "decompress to more" in str(refusal(payload))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_real_kinect_frames_take_under_a_quarter_of_a_brokers_limit_and_lose_nothing(shared_data):
    frames = [tifffile.imread(path) for path in (shared_data / "kinect").glob("*_depth.tiff")]
    assert [frame.shape for frame in frames] == [(480, 640)] * 3
    for depth in frames:
        payload = encode(OutgoingScan("p1", TIME, views=[DepthFrame(depth, CAMERA, 0.001)]))
        assert len(payload) < 250_000
        np.testing.assert_array_equal(decode(payload).views[0].depth, depth)


@pytest.mark.parametrize(
    "key",
    ["a/../b", "../b", "/a/b", "s3://a/b", "a//b", "a\\b", "a/b\n", "a/.b", "a", "a/*", "_store"],
)
def test_a_key_that_could_lead_out_of_the_store_is_malformed(key):
    error = refusal(
        json.dumps({"part_id": "p1", "blob": {"key": key, "sha256": "0" * 64}}).encode()
    )
    assert not isinstance(error, ByReferenceError) and "blob.key" in str(error)


def test_a_lens_travels_in_every_form_and_zeros_are_no_lens():
    def sent(distortion, encoder=encode_json):
        frame = DepthFrame(np.full((2, 3), 700), replace(CAMERA, distortion=distortion), 0.001)
        return encoder(OutgoingScan("p1", TIME, views=[frame]))

    for encoder in (encode_json, encode_binary):
        stored = decode(decode(sent((-0.2, 0, 0.001, 0, 0), encoder)).message)
        assert stored.views[0].intrinsics.distortion == (-0.2, 0, 0.001)
        assert digest(stored.views) != digest(decode(sent(())).views)
    assert b"distortion" not in sent((0, 0, 0, 0, 0))
    too_many = DEPTH | {"intrinsics": vars(CAMERA) | {"distortion": [0.1] * 9}}
    assert "distortion" in str(refusal(binary(view=too_many)))
