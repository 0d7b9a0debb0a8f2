import subprocess
import sys


def test_the_layouts_that_instruments_write_are_read_right(shared_data):
    folder = shared_data / "layouts"
    done = subprocess.run(
        [sys.executable, folder / "check.py", folder], capture_output=True, text=True
    )
    verdicts = done.stdout.splitlines()
    assert [line for line in verdicts if not line.startswith("right")] == []
    assert (done.returncode, bool(verdicts)) == (0, True), done.stderr
