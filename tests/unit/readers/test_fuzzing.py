"""For a longer search, run `fuzzing.py` by itself."""

import json
import subprocess
import sys
from pathlib import Path

CASES = 1500


def test_no_damage_crashes_or_hangs_a_reader(tmp_path):
    command = [sys.executable, "-m", "tests.unit.readers.fuzzing", tmp_path, str(CASES), "0"]
    done = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[3])
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    found = json.loads(done.stdout)
    assert found["faults"] == {}
    assert CASES / 10 < found["read"] < CASES * 9 / 10, "the damage must test both ends"
