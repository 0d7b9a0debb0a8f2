import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.integration.harness import BASELINE, HEIGHTS, PATH, column, message, messages
from varisource import VariationModel
from varisource_schemas.sizes import MAX_POINTS, MAX_TAGS
from varisource_services.store import raw, streams

MALFORMED = [
    (message(1, z=[1, "high"]), "z[1]"),
    (message(1, z=[]), "z"),
    (message(1, z=[0] * (MAX_POINTS + 1)), "z"),
    (message(1, x=[0, 1]), "x has 2 values but z has 50"),
    (message(1, z=[1, 2], x=[0, float("nan")]), "x[1]"),
    (message(1, x0=1), "dx"),
    (message(1, dx=1e308), "dx"),
    ({"part_id": "p1", "z": [1.0]}, "measured_at"),
    (message(1, measured_at="20250301"), "measured_at"),
    (message(1, measured_at="2025-02-30T08:00:00"), "measured_at"),
    (message(1, measured_at="0001-01-01T00:00:00+05:00"), "measured_at"),
    (message(1, part_id=""), "part_id"),
    (message(1, part_id="a\0b"), "part_id"),
    (message(1, part_id="\ud800"), "Invalid JSON"),
    (message(1, tags={"oven": float("inf")}), "tags.oven"),
    (message(1, tags={"oven": [1]}), "tags.oven"),
    (message(1, tags={f"t{n}": n for n in range(MAX_TAGS + 1)}), "tags"),
    (message(1, tag={}), "tag"),
    (42, "object"),
]


def post(stream, body):
    return stream.http.post(f"{PATH}/scans", content=body).raise_for_status().json()["items"]


def test_scans_wait_for_a_model_and_are_scored_once_there_is_one(bead):
    assert set(column(bead.send(messages(0, BASELINE)), "status")) == {"waiting"}
    bead.train()
    [outcome] = bead.send([message(BASELINE)])
    assert (outcome["status"], outcome["sequence"]) == ("scored", BASELINE + 1)
    assert bead.get(f"/parts/p{BASELINE}").items() >= outcome["score"].items()


def test_the_same_measurement_however_spelt_is_a_duplicate(bead):
    bead.set_up(time_zone="Europe/Berlin")
    first = message(0, measured_at="2025-07-01T12:00:00", z=[1, None, 0], x=[1, 1.5, 2])
    again = message(0, measured_at="2025-07-01T10:00:00Z", z=[1.0, None, -0.0], x0=1, dx=0.5)
    assert column(bead.send([first, again]), "status") == ["waiting", "duplicate"]
    assert column(bead.send([again]), "status") == ["duplicate"]
    assert column(bead.items("/parts"), "measured_at") == ["2025-07-01T10:00:00Z"]


def test_a_duplicate_gets_the_stored_score(trained):
    [first], [again] = trained.send([message(100)]), trained.send([message(100)])
    assert again == first | {"status": "duplicate"}
    assert trained.get()["scored"] == BASELINE + 1


def test_another_measurement_of_the_same_part_and_time_is_rejected(bead):
    outcomes = bead.send([message(0), message(0, z=[1, 2])]) + bead.send([message(0, z=[1, 3])])
    assert [outcome["rejection"]["cause"] for outcome in outcomes[1:]] == ["conflict"] * 2
    assert column(bead.items("/rejections"), "part_id") == ["p0", "p0"]
    assert bead.get()["scans"] == 1


def test_a_malformed_scan_is_rejected_alone_and_its_fault_is_named(bead):
    bad = [scan for scan, _ in MALFORMED]
    first, *rejected, last = post(bead, json.dumps({"scans": [message(0), *bad, message(2)]}))
    assert (first["sequence"], last["sequence"]) == (1, 2)
    for outcome, (_, place) in zip(rejected, MALFORMED, strict=True):
        assert outcome["rejection"]["cause"] == "malformed"
        assert place in outcome["rejection"]["message"]
    assert len(bead.items("/rejections")) == len(MALFORMED)


def test_a_rejection_keeps_its_bytes_and_is_stored_once(bead):
    bad = b'{ "part_id":"caf\xe9",  "z": [1.50, 2e0] }'
    for _ in range(2):
        post(bead, b'{"scans": [ ' + bad + b" ]}")
    [rejection] = bead.items("/rejections")
    assert rejection["size"] == len(bad)
    assert rejection["payload"] == bad.decode(errors="replace")
    assert bead.http.get(f"/v1/rejections/{rejection['id']}/payload").content == bad


def test_a_scan_of_another_layout_is_rejected(trained):
    [outcome] = trained.send([message(100, z=[0.5] * 80)])
    assert outcome["rejection"]["cause"] == "mismatch"
    assert "80 points" in outcome["rejection"]["message"]


@pytest.mark.parametrize("z", [[None] * 50, [0.1] * 3, [1e308, -1e308] * 25])
def test_a_scan_that_cannot_be_scored_is_stored_and_flagged(trained, z):
    trained.send([message(100, z=z)])
    part = trained.get("/parts/p100")
    assert (part["flag"], part["coordinates"], part["t2"]) == (True, None, None)
    assert part["severity"] > 1
    assert part["reason"].startswith("not scored")


def test_nan_and_infinity_in_z_are_dropouts(trained):
    rest = HEIGHTS[100, 2:].tolist()
    scans = [message(100, z=[np.nan, np.inf, *rest]), message(100, z=[None, None, *rest])]
    outcomes = post(trained, json.dumps({"scans": scans}))
    assert column(outcomes, "status") == ["scored", "duplicate"]
    assert outcomes[0]["score"]["missing"] == pytest.approx(2 / 50)


def test_a_scan_that_crashes_scoring_is_parked_alone_until_a_replay(trained, monkeypatch):
    assess = VariationModel.assessment

    def crash_on_short(model, scans):
        if any(len(scan.z) == 7 for scan in scans):
            raise ZeroDivisionError
        return assess(model, scans)

    monkeypatch.setattr(VariationModel, "assessment", crash_on_short)
    outcomes = trained.send([message(100), message(101, z=[1] * 7), message(102)])
    assert column(outcomes, "status") == ["scored", "rejected", "scored"]
    assert column(trained.items("/rejections"), "cause") == ["internal"]

    monkeypatch.setattr(VariationModel, "assessment", assess)
    assert trained.replay() == {"stored": 1, "duplicate": 0, "rejected": 0}
    assert not trained.get("/parts/p101")["history"]


def test_raw_scans_are_stored_bit_for_bit(bead):
    z, x = [0.1 + 0.2, None, -99.9999, 5e-324], [1 / 3, 2 / 3, 1, 1e300]
    bead.send([message(0, z=z, x=x)])
    with bead.database.read() as connection:
        scan = raw.load_one(bead.database, connection, streams.get(connection, "bead"), 1)
    np.testing.assert_array_equal(scan.z, np.array(z, dtype=float))
    np.testing.assert_array_equal(scan.x, x)


def test_senders_at_once_get_each_scan_stored_once_and_numbered_without_gaps(trained):
    batches = [messages(start, start + 20) for start in range(100, 200, 10)]
    with ThreadPoolExecutor(5) as pool:
        outcomes = [outcome for batch in pool.map(trained.send, batches) for outcome in batch]
    stored = [outcome["sequence"] for outcome in outcomes if outcome["status"] == "scored"]
    assert sorted(stored) == list(range(BASELINE + 1, BASELINE + 111))
    assert trained.get()["scored"] == BASELINE + 110
