import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from varisource_schemas.client import Channel, OutgoingScan
from varisource_schemas.sizes import MAX_CHANNELS, MAX_POINTS
from varisource_schemas.wire import MalformedError, decode, encode_binary, encode_json
from varisource_schemas.wire.framing import framed

PART = {"part_id": "p1", "measured_at": None}
ONE = {"z": [1, 2]}


@st.composite
def channels(draw):
    kind, points = draw(st.sampled_from(["f4", "f8"])), draw(st.integers(1, 6))
    x = draw(st.none() | arrays(kind, points, elements=st.integers(-9, 9)))
    z = draw(arrays(kind, points, elements={"allow_infinity": False}))
    return Channel(z, x, draw(st.sampled_from(["", "µm"])), draw(st.sampled_from(["", "s"])))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["z", "RF Load", '<b>"ü']), channels(), min_size=1))
def test_every_form_gives_the_channels_back_in_order(sent):
    scan = OutgoingScan("p1", None, channels=sent)
    for payload in (encode_json(scan), encode_binary(scan), encode_binary(scan, compress=True)):
        received = decode(payload)
        assert (len(received.z), received.x, [*received.channels]) == (0, None, [*sent])
        for got, given_ in zip(received.channels.values(), sent.values(), strict=True):
            assert_array_equal(got.z, given_.z)
            assert_array_equal(got.x, given_.x)
            assert (got.unit, got.x_unit) == (given_.unit, given_.x_unit)


def test_positions_are_a_channels_own_or_else_the_scans_and_empty_channels_are_missing():
    given_ = {"a": ONE, "b": ONE | {"dx": 2}, "c": ONE | {"x": [5, 7]}, "d": None, "e": {"z": []}}
    scan = decode(json.dumps(PART | {"x0": 1, "dx": 0.5, "channels": given_}).encode())
    positions = {name: each.x.tolist() for name, each in scan.channels.items()}
    assert positions == {"a": [1, 1.5], "b": [0, 2], "c": [5, 7]}


def test_the_client_takes_lists():
    given_ = {"a": Channel([1, None]), "b": Channel([])}
    (each,) = decode(
        encode_binary(OutgoingScan("p1", None, dx=2, channels=given_))
    ).channels.values()
    assert_array_equal([each.z, each.x], [[1, np.nan], [0, 2]])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "z: Field required, unless the scan has channels"),
        (ONE | {"channels": {"a": ONE}}, "give either z or channels"),
        ({"x": [0, 1], "channels": {"a": ONE}}, "Each channel has its own x"),
        ({"channels": {}}, "at least one must have readings"),
        ({"channels": [ONE]}, "channels: Input should be an object"),
        ({"channels": {"": ONE}}, "at least 1 character"),
        ({"channels": {"a ": ONE}}, "must not start or end with a space"),
        ({"channels": {"a\0b": ONE}}, "control character"),
        ({"channels": {"a" * 129: ONE}}, "at most 128 characters"),
        ({"channels": {"force": ONE, "Force": ONE}}, "'force' and 'Force' differ only in case"),
        ({"channels": {"a": ONE | {"x": [0]}}}, "channels.a: x has 1 values but z has 2"),
        ({"channels": {"a": {"z": [1, "2"]}}}, "channels.a.z[1]"),
        ({"channels": {"a": ONE | {"units": "N"}}}, "channels.a.units"),
        ({"channels": dict.fromkeys(range(MAX_CHANNELS + 1), ONE)}, "at most 64"),
        ({"channels": {"a": {"z": [0] * MAX_POINTS}, "b": ONE}}, "100,002 points together"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause_and_part(fields, cause):
    with pytest.raises(MalformedError) as raised:
        decode(json.dumps(PART | fields).encode())
    assert cause in str(raised.value)
    assert raised.value.part_id == "p1"


def layout(points, *names):
    return {"arrays": [{"name": name, "type": "float32", "shape": [points]} for name in names]}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (layout(1, "z") | {"channels": {"a": layout(1, "z")}}, "give either arrays or channels"),
        ({"channels": {"a": layout(2, "x")}}, "channels.a: arrays must name z once"),
        ({"channels": {"a": layout(1, "z", "x")}}, "channels.a.x: every position"),
        ({"channels": {"a": layout(2, "z"), "b": layout(1, "z")}}, "lists 12 bytes"),
        ({"channels": {name: layout(MAX_POINTS, "z") for name in "ab"}}, "points together"),
    ],
)
def test_a_bad_binary_message_is_refused(fields, cause):
    with pytest.raises(MalformedError, match=cause):
        decode(framed(json.dumps(PART | fields).encode(), struct.pack("<2f", 1, np.nan)))
