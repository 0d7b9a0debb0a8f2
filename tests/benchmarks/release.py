"""Running a benchmark's function on release 0.1.0, which is taken from the repository's history."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.harness import run_all

COMMIT = "ad68c15"
ROOT = Path(__file__).parents[2]
FAMILY = "pipelines/varisource/simulate/family.py"  # which that release doesn't have


def run_all_on_release(function, cases):
    """As `run_all`, in another process whose `varisource` is the release's."""
    with tempfile.TemporaryDirectory() as folder:
        archive = ["git", "archive", f"--output={folder}/tar", COMMIT, "pipelines", "schemas"]
        subprocess.run(archive, cwd=ROOT, check=True)
        shutil.unpack_archive(f"{folder}/tar", folder, "tar", filter="data")
        shutil.copy(ROOT / FAMILY, f"{folder}/{FAMILY}")
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps((function, list(cases))))
        paths = {"PYTHONPATH": os.pathsep.join([f"{folder}/pipelines", f"{folder}/schemas"])}
        command = [sys.executable, "-m", __name__, exchange]
        subprocess.run(command, cwd=ROOT, env=os.environ | paths, check=True)
        return pickle.loads(exchange.read_bytes())


if __name__ == "__main__":
    import varisource

    exchange = Path(sys.argv[1])
    assert Path(varisource.__file__).is_relative_to(exchange.parent)
    exchange.write_bytes(pickle.dumps(run_all(*pickle.loads(exchange.read_bytes()))))
