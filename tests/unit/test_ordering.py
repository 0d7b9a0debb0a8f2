"""However a file is sorted, its parts are judged in the order in which they were measured."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from varisource import Scan, VariationModel, find_alarms, read
from varisource.ordering import in_time_order, order_of_times
from varisource.simulate.shapes import SHAPES

BERLIN = ZoneInfo("Europe/Berlin")
MORNING = datetime(2025, 3, 14, 6)


def order(times, **known):
    return order_of_times(times, **known).tolist()


def minutes(*counts):
    return [None if count is None else MORNING + timedelta(minutes=count) for count in counts]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((), []),
        ((None, None, None), [0, 1, 2]),
        ((5, 5, 5), [0, 1, 2]),
        ((0, 0, 1, 1), [0, 1, 2, 3]),
        ((1, 1, 0, 0), [3, 2, 1, 0]),
        ((0, 2, 2, 1, 3), [0, 3, 1, 2, 4]),
        ((None, 0, 2, None, 1, 3), [0, 1, 4, 2, 3, 5]),
        ((None, 2, None, 1, 0, None), [5, 4, 3, 2, 1, 0]),
    ],
)
def test_the_rows_settle_what_the_times_leave_open(given, expected):
    assert order(minutes(*given)) == expected


@pytest.mark.parametrize("seconds", [20, 420, 1500])
@pytest.mark.parametrize(
    ("name", "change"),
    [("Europe/Berlin", "2025-10-26 01:00Z"), ("America/Chicago", "2024-11-03 07:00Z")],
)
def test_the_two_passes_of_the_repeated_hour_stay_apart(name, change, seconds):
    zone, start = ZoneInfo(name), datetime.fromisoformat(change) - timedelta(hours=2)
    moments = (start + timedelta(seconds=at) for at in range(0, 4 * 3600, seconds))
    zoned = [moment.astimezone(zone).replace(second=0) for moment in moments]
    rows = list(range(len(zoned)))
    for times in (zoned, [time.replace(tzinfo=None, fold=0) for time in zoned]):
        for known in (zone, None):
            assert order(times, zone=known) == rows
            assert order(times[::-1], zone=known) == rows[::-1]


def test_a_late_or_shuffled_row_is_no_change_of_the_clocks():
    assert order(minutes(0, 10, 50, 5, 55)) == [0, 3, 1, 2, 4]
    night = [datetime(2025, 10, 26, 2, minute) for minute in range(60)]
    assert order([*night[1:], night[0]], zone=ZoneInfo("Asia/Tokyo"))[0] == 59
    shuffled = np.random.default_rng(0).permutation(60)
    assert order([night[at] for at in shuffled], zone=BERLIN) == shuffled.argsort().tolist()


def test_times_of_different_zones_count_as_instants():
    east = MORNING.replace(hour=9, tzinfo=timezone(timedelta(hours=5)))
    times = [east, MORNING.replace(minute=30), MORNING.replace(tzinfo=UTC)]
    assert order(times, zone=BERLIN) == [0, 1, 2]
    assert order(times) == [0, 2, 1]


def test_each_file_of_a_folder_has_its_own_direction(tmp_path):
    for name, rows in {"today": ["e,3", "f,3"], "week": ["d,2", "c,2", "b,1", "a,1"]}.items():
        lines = (f"{row.replace(',', ',2025-03-0')},1.5,2.5\n" for row in rows)
        (tmp_path / f"{name}.csv").write_text("id,date,z1,z2\n" + "".join(lines))
    scans = read(tmp_path)
    assert "".join(scan.part_id for scan in scans) == "efdcba"
    assert "".join(scan.part_id for scan in in_time_order(scans)) == "abcdef"


def test_a_newest_first_table_gives_the_same_model_and_alarms():
    shape = SHAPES["gasket"]
    heights = shape.sample(700).scans
    heights[602::4] += 0.3 * shape.x
    scans = [
        Scan(z, None, f"p{row}", *minutes(row // 3), {"cavity": row % 4})
        for row, z in enumerate(heights)
    ]
    scans[500] = replace(scans[500], measured_at=None)
    model, other = (VariationModel(2, "pca").fit(scans[:300][::way]) for way in (1, -1))
    assert other.limits_ == model.limits_

    def alarms(parts):
        found = find_alarms(model, parts, model.assess(parts))
        return [(alarm.raised, alarm.finding.diagnosis.sentence) for alarm in found]

    assert "cavity 2" in alarms(scans[300:])[-1][1]
    assert alarms(scans[300:][::-1]) == alarms(scans[300:])
    np.testing.assert_allclose(model.transform(scans[::-1]), model.transform(scans)[::-1])
