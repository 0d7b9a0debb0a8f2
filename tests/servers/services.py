"""The real commands, forked from a process that has done their imports: they start at once."""

import gc
import multiprocessing
import os
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import httpx

import varisource_services.runtime.application
import varisource_services.runtime.ingest_worker
import varisource_services.runtime.separate
import varisource_services.training.backlog
import varisource_services.training.fitting  # noqa: F401
from tests.servers import free_port
from varisource_services.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__])


@dataclass
class Running:
    process: multiprocessing.Process
    url: str

    def get(self, path):
        """None while nothing listens."""
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, timeout=60, trust_env=False)
        return None

    def status(self, path):
        response = self.get(path)
        return response and response.status_code

    def metric(self, name):
        """The sum over its labels, or None."""
        response = self.get("/metrics")
        values = re.findall(rf"^{name}\S* (\S+)$", response.text if response else "", re.MULTILINE)
        return sum(map(float, values)) if values else None

    def kill(self):
        self.process.kill()
        self.process.join()

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        self.process.join()
        return self.process.exitcode


def start(command, settings, fault=None):
    """`fault` is a module's function that plants one in the new process."""
    port = free_port()
    process = fork([command, "--port", port], environment(**settings), fault=fault, daemon=True)
    return Running(process, f"http://127.0.0.1:{port}")


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("VARISOURCE_")}
    return inherited | {f"VARISOURCE_{name.upper()}": str(v) for name, v in settings.items()}


def fork(arguments, variables, cwd=None, outputs=(), fault=None, daemon=False):
    """`outputs` are open files for its standard output and, if there are two, its errors."""
    handles = [Connection(os.dup(file.fileno()), readable=False) for file in outputs]
    given = list(map(str, arguments)), variables, cwd, handles, fault
    process = _FORKS.Process(target=_run, args=given, daemon=daemon)
    process.start()
    for handle in handles:
        handle.close()
    return process


def _run(arguments, variables, cwd, handles, fault):
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    if cwd:
        os.chdir(cwd)
    for number, handle in enumerate(handles, 1):
        os.dup2(handle.fileno(), number)
        handle.close()
    gc.freeze()  # or a collection would copy every page that the imports filled
    if fault:
        fault()
    sys.argv = ["varisource", *arguments]
    main()
