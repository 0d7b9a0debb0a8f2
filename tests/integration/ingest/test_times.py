"""Scans with no time, and the hour that comes twice."""

import csv
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.integration import housings
from tests.integration.alarming import GOOD, Line
from tests.integration.harness import HEIGHTS, PATH, column, message, messages, on_sqlite
from tests.integration.trainers import post, retrain

CHANGE = datetime(2025, 10, 26, 1, tzinfo=UTC)  # in Berlin, 03:00 becomes 02:00


def import_undated(bead, heights):
    lines = [",".join([f"p{n}", *map(str, z)]) for n, z in enumerate(heights, 1)]
    file = "\n".join([",".join(["part_id", *map(str, range(len(heights[0])))]), *lines])
    reply = bead.http.post(f"{PATH}/imports", params={"name": "parts.csv"}, content=file)
    return reply.raise_for_status().json()


def test_an_undated_file_keeps_its_order_and_no_time_is_shown(bead):
    bead.set_up(baseline_parts=300)
    heights = GOOD[:300].copy()
    heights[200:] += Line(bead).step(3)
    assert import_undated(bead, heights)["waiting"] == 300
    assert bead.train()

    review = bead.get("/models/1")["review"]
    assert not review["stable"]
    [span] = review["exclude"]["ranges"]
    assert abs(span["first_sequence"] - 201) <= 3 and span["last_sequence"] == 300
    assert set(column(bead.items("/parts", limit=300), "measured_at")) == {None}
    series = bead.get("/series")
    assert series["scans"] == 300 and set(series["points"]["measured_at"]) == {None}
    [glance] = bead.http.get("/v1/plant").json()["items"]
    assert glance["last_scan_at"] is glance["rate"] is None
    exported = list(csv.DictReader(io.StringIO(bead.http.get(f"{PATH}/parts.csv").text)))
    assert set(column(exported, "measured_at")) == {""}
    for route in (
        "/models/1",
        "/models/1/baseline",
        "/charts",
        "/charts/source_1",
        "/sources/drivers",
    ):
        assert "1970-" not in str(bead.get(route)), route
    assert import_undated(bead, heights)["duplicate"] == 300


def test_an_undated_part_is_told_by_its_readings_and_its_latest_scan_came_last(bead):
    scans = [message(n, part_id="p", measured_at=None) for n in (0, 1, 0, 2)]
    assert column(bead.send(scans), "sequence") == [1, 2, 1, 3]
    assert column(bead.send(scans), "status") == ["duplicate"] * 4
    part = bead.get("/parts/p")
    assert [part["sequence"], *column(part["other_scans"], "sequence")] == [3, 2, 1]
    again = bead.http.get(f"{PATH}/scans/2/message").content
    assert bead.http.post(f"{PATH}/scans", content=again).json()["items"][0]["sequence"] == 2


def test_leaving_out_a_span_of_time_keeps_the_undated_scans(bead):
    bead.send(messages(0, 30) + messages(30, 70, measured_at=None))
    assert bead.train()
    exclude = {"ranges": [{"until": message(10)["measured_at"]}]}
    model = retrain(bead, baseline={"exclude": exclude}, exclusion_reason="warming up")
    assert bead.get(f"/models/{model}")["baseline_parts"] == 60


def test_an_event_lies_before_the_next_undated_scan_to_arrive(bead):
    bead.send(messages(0, 3, measured_at=None))
    post(bead, "/events", kind="tool_change")
    bead.send(messages(3, 6, measured_at=None))
    assert column(bead.items("/events"), "sequence") == [4]


def on_the_wall_clock(minutes):
    """Scans so many minutes after the change, and their true times."""
    times = [CHANGE + timedelta(minutes=each) for each in minutes]
    shown = [time.astimezone(ZoneInfo("Europe/Berlin")).replace(tzinfo=None) for time in times]
    scans = [
        {"part_id": "same", "measured_at": time.isoformat(), "z": HEIGHTS[minute].tolist()}
        for time, minute in zip(shown, minutes, strict=True)
    ]
    return scans, times


def stored_times(bead):
    return list(map(datetime.fromisoformat, column(bead.items("/parts"), "measured_at")))


@pytest.mark.parametrize("at_once", [1, 4, 100])
@pytest.mark.parametrize(
    "minutes",
    [range(-80, 80, 10), range(-95, 100, 45), [-3, -1, -2, 1, 0, 30, 58, 61, 59]],
    ids=["steady", "slow", "overtaken"],
)
def test_the_order_of_scans_settles_the_repeated_hour(bead, minutes, at_once):
    bead.set_up(time_zone="Europe/Berlin")
    scans, times = on_the_wall_clock(minutes)
    for start in range(0, len(scans), at_once):
        bead.send(scans[start : start + at_once])
    assert stored_times(bead) == times
    assert set(column(bead.send(scans[::-1]), "status")) == {"duplicate"}


@on_sqlite
def test_other_days_scans_in_between_do_not_unsettle_it(bead):
    bead.set_up(time_zone="Europe/Berlin")
    scans, times = on_the_wall_clock(range(-80, 80, 20))
    for n, scan in enumerate(scans):
        bead.send([scan], history=True)
        bead.send([message(n, measured_at=f"2025-12-01T10:0{n}:00")])
    assert stored_times(bead)[::2] == times


@on_sqlite
def test_a_surface_of_the_second_pass_is_kept_beside_that_of_the_first(http):
    http.put(housings.PATH, json=housings.SETTINGS | {"time_zone": "Europe/Berlin"})
    stream = housings.Housing(http)
    for height, time in enumerate(["02:10", "02:50", "02:10"]):
        view = {"kind": "heights", "z": np.full((2, 2), height).tolist()}
        scan = {"part_id": "same", "measured_at": f"2025-10-26T{time}:00", "views": [view]}
        assert stream.send(scan)["status"] == "waiting"
    assert stream.get("/scans/3")["measured_at"] == "2025-10-26T01:10:00Z"


@on_sqlite
def test_a_partly_dated_baseline_is_reviewed(bead):
    bead.set_up(baseline_parts=300)
    line = Line(bead)
    line.send(200)
    line.send(100, shift=3, measured_at=None)
    assert bead.train()
    [span] = bead.get("/models/1")["review"]["exclude"]["ranges"]
    assert abs(span["first_sequence"] - 201) <= 3 and span["last_sequence"] == 300


@on_sqlite
def test_a_file_with_both_passes_is_filled_in_behind_later_scans(bead):
    bead.set_up(time_zone="Europe/Berlin")
    (later, *scans), times = on_the_wall_clock([70, *range(-50, 60, 20)])
    bead.send([later])
    bead.send(scans)
    assert stored_times(bead) == times
