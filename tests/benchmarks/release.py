"""Running a benchmark's function on release 0.1.0, which is taken from the repository's history."""

import compileall
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.harness import run_all

COMMIT = "ad68c15"
PACKAGES = "pipelines", "schemas", "services"
ROOT = Path(__file__).parents[2]


@contextmanager
def release_sources():
    """Yield the folders that make a process import the release, for its PYTHONPATH."""
    with tempfile.TemporaryDirectory() as folder:
        archive = ["git", "archive", f"--output={folder}/tar", COMMIT, *PACKAGES]
        subprocess.run(archive, cwd=ROOT, check=True)
        shutil.unpack_archive(f"{folder}/tar", folder, "tar", filter="data")
        compileall.compile_dir(folder, quiet=1)  # as an installation has done
        yield [f"{folder}/{each}" for each in PACKAGES]


def run_all_on_release(function, cases):
    """As `run_all`, in another process whose `varisource` is the release's."""
    with release_sources() as sources:
        exchange = Path(sources[0]).with_name("exchange")
        exchange.write_bytes(pickle.dumps((function, list(cases))))
        paths = {"PYTHONPATH": os.pathsep.join(sources)}
        command = [sys.executable, "-m", __name__, exchange]
        subprocess.run(command, cwd=ROOT, env=os.environ | paths, check=True)
        return pickle.loads(exchange.read_bytes())


if __name__ == "__main__":
    import varisource

    exchange = Path(sys.argv[1])
    assert Path(varisource.__file__).is_relative_to(exchange.parent)
    exchange.write_bytes(pickle.dumps(run_all(*pickle.loads(exchange.read_bytes()))))
