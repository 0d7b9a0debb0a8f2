import json
from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from tests.integration.harness import BASELINE, PATH, column, message, on_sqlite
from tests.integration.presses import CLOCK, channels, long_table, stroke
from varisource_schemas.client import Channel
from varisource_schemas.wire import decode, encode_binary, encode_json


def send(bead, *scans):
    return bead.send([json.loads(encode_json(scan)) for scan in scans])


def assert_stored(bead, sequence, sent):
    stored = decode(bead.http.get(f"{PATH}/scans/{sequence}/message").content).channels
    assert [*stored] == [*sent]
    for got, given in zip(stored.values(), sent.values(), strict=True):
        assert_array_equal(got.z, given.z)
        assert_array_equal(got.x, given.x)
        assert (got.unit, got.x_unit) == (given.unit, given.x_unit)


def test_channels_are_kept_bit_for_bit(bead):
    sent = channels(0) | {"no x": Channel([0.1, float("nan")]), "ü'\"": Channel(-CLOCK, CLOCK)}
    assert send(bead, stroke(0, sent))[0]["status"] == "waiting"
    assert_stored(bead, 1, sent)


@on_sqlite
def test_a_scan_is_the_same_in_any_order_case_form_or_file(bead):
    force, travel = channels(0).values()
    send(bead, stroke(0))
    again = stroke(0, {"Travel": travel, "FORCE": force})
    (outcome,) = bead.http.post(f"{PATH}/scans", content=encode_binary(again)).json()["items"]
    assert outcome["status"] == "duplicate"
    query = {"name": "press.csv", "channels": "travel,force"}
    imported = bead.http.post(f"{PATH}/imports", params=query, content=long_table([stroke(0)]))
    assert imported.json()["duplicate"] == 1

    others = [
        {"force": force},
        {"force": travel, "travel": force},
        {"force": replace(force, unit="N"), "travel": travel},
        {"force": replace(force, x=CLOCK + 1), "travel": travel},
    ]
    outcomes = send(bead, *(stroke(0, each) for each in others))
    assert [each["rejection"]["cause"] for each in outcomes] == ["conflict"] * 4


@on_sqlite
def test_a_stream_trains_on_channels_and_refuses_what_does_not_match(bead):
    send(bead, *map(stroke, range(BASELINE)))
    assert bead.train()
    force, travel = channels(62).values()
    outcomes = send(
        bead,
        stroke(60),
        stroke(61, {"force": channels(61)["force"]}),
        stroke(62, {"force": replace(force, z=force.z * 3), "travel": travel}),
        stroke(63, {"force": replace(force, unit="N"), "travel": travel}),
    ) + bead.send([message(64)])
    assert column(outcomes, "status") == ["scored"] * 3 + ["rejected"] * 2
    assert (outcomes[0]["score"]["flag"], outcomes[2]["score"]["flag"]) == (False, True)
    assert [each["rejection"]["cause"] for each in outcomes[3:]] == ["mismatch"] * 2


@on_sqlite
@pytest.mark.parametrize("encode", [encode_json, encode_binary])
def test_a_rejected_scan_is_replayed_whole(bead, encode):
    bead.http.post(f"{PATH}/archive").raise_for_status()
    body = encode(stroke(0))
    bead.http.post(
        f"{PATH}/scans", content=b'{"scans":[%b]}' % body if encode is encode_json else body
    )
    bead.http.post(f"{PATH}/resume").raise_for_status()
    bead.replay()
    assert_stored(bead, 1, channels(0))
