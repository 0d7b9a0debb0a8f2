from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from varisource.simulate.gasket_line import GasketLine
from varisource.simulate.press_line import PRESSURE, PressLine


def centre(scans, nozzle):
    own = [scan for scan in scans if scan.tags["nozzle"] == nozzle]
    return np.mean([np.average(scan.x, weights=scan.z.clip(0) ** 2) for scan in own])


def test_one_nozzle_moves_right_by_the_stated_drift_and_stays_there():
    line = GasketLine(steady_parts=4000, drifting_parts=100)
    steady, _, moved = line.make(4000), line.make(100), line.make(4000)
    moves = [centre(moved, nozzle) - centre(steady, nozzle) for nozzle in (1, 2, 3, 4)]
    assert moves == pytest.approx([0, 0, line.drift, 0], abs=0.02)


def test_numbers_and_times_run_on_from_batch_to_batch():
    line = GasketLine(steady_parts=10, drifting_parts=10, made=5)
    scans = line.make(2, still_to_come=1) + line.make(1)
    assert [scan.part_id for scan in scans] == ["G00006", "G00007", "G00008"]
    assert all(b.measured_at - a.measured_at >= line.pace for a, b in pairwise(scans))
    assert scans[-1].measured_at <= datetime.now(UTC)


@pytest.mark.parametrize(("valve_fails", "logged"), [(False, 12), (True, 0)])
def test_the_press_holds_harder_until_its_pressure_is_turned_down(valve_fails, logged):
    def means():
        held = [(each.channels["force"].z[75], each.tags[PRESSURE]) for each in line.make(2000)]
        return np.mean(held, axis=0) * [10, 1]  # both in bar

    line = PressLine(steady_parts=2000, drifting_parts=1, valve_fails=valve_fails)
    steady, drifted = means(), means()
    line.settings[PRESSURE] -= line.drift
    assert drifted - steady == pytest.approx([12, logged], abs=0.6)
    assert means() - steady == pytest.approx([0, logged - 12], abs=0.6)
