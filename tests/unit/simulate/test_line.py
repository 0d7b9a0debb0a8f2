from itertools import pairwise

import numpy as np
import pytest

from varisource.simulate.line import GasketLine


def centre(scans):
    return np.mean([np.average(scan.x, weights=scan.z.clip(0) ** 2) for scan in scans])


def test_the_bead_moves_right_by_the_stated_drift_and_stays_there():
    line = GasketLine(steady_parts=1000, drifting_parts=100, drift_mm=0.4)
    steady, _, moved = line.make(1000), line.make(100), line.make(1000)
    assert centre(moved) - centre(steady) == pytest.approx(0.4, abs=0.02)


def test_numbers_and_times_run_on_from_batch_to_batch():
    line = GasketLine(steady_parts=10, drifting_parts=10)
    scans = line.make(2) + line.make(1)
    assert [scan.part_id for scan in scans] == ["G00001", "G00002", "G00003"]
    assert {b.measured_at - a.measured_at for a, b in pairwise(scans)} == {line.pace}
