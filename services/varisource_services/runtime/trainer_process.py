"""Keeps a trainer process running beside the API."""

import os
import subprocess
import sys
import threading
from typing import Self

import structlog

from varisource_services.store.database import Database

_MODULE = "varisource_services.runtime.embedded_trainer"
WATCH_SECONDS = 2.0
STOP_SECONDS = 5.0

log = structlog.get_logger()


class TrainerProcess:
    def __init__(self, database: Database, log_level: int) -> None:
        # -P keeps a stray numpy.py or the like in the working folder from being imported.
        self._command = [sys.executable, "-P", "-m", _MODULE, str(log_level)]
        self._environment = {
            "OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) - 1)),  # one core is the API's
            **os.environ,
            **database.as_environment(),
        }
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._keep_running, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()

    def _keep_running(self) -> None:
        while not self._stopping.is_set():
            # In a session of its own, so that Ctrl-C reaches only the parent, which stops it.
            process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, env=self._environment, start_new_session=True
            )
            while process.poll() is None and not self._stopping.wait(WATCH_SECONDS):
                pass
            if not self._stopping.is_set():
                log.warning("the trainer died; starting another", status=process.returncode)
            try:
                process.communicate(timeout=STOP_SECONDS)  # closes its standard input
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
