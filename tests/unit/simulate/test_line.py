from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from varisource.simulate.gasket_line import GasketLine


def centre(scans, nozzle):
    own = [scan for scan in scans if scan.tags["nozzle"] == nozzle]
    return np.mean([np.average(scan.x, weights=scan.z.clip(0) ** 2) for scan in own])


def test_one_nozzle_moves_right_by_the_stated_drift_and_stays_there():
    line = GasketLine(steady_parts=4000, drifting_parts=100)
    steady, _, moved = line.make(4000), line.make(100), line.make(4000)
    moves = [centre(moved, nozzle) - centre(steady, nozzle) for nozzle in (1, 2, 3, 4)]
    assert moves == pytest.approx([0, 0, line.drift_mm, 0], abs=0.02)


def test_numbers_and_times_run_on_from_batch_to_batch():
    line = GasketLine(steady_parts=10, drifting_parts=10, made=5)
    scans = line.make(2, still_to_come=1) + line.make(1)
    assert [scan.part_id for scan in scans] == ["G00006", "G00007", "G00008"]
    assert all(b.measured_at - a.measured_at >= line.pace for a, b in pairwise(scans))
    assert scans[-1].measured_at <= datetime.now(UTC)
