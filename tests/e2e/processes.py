"""The real commands, in processes of their own."""

import multiprocessing
import os
import re
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryFile

import httpx
import pytest

from tests.servers.services import environment, fork

COMMAND = Path(sys.executable).with_name("varisource")


def run(*arguments, cwd=None, **settings):
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = fork(arguments, environment(**settings), cwd, [stdout, stderr])
        try:
            process.join(600)
            assert not process.is_alive(), f"{arguments} did not end"
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return CompletedProcess(arguments, process.exitcode, stdout.read(), stderr.read())


def succeed(*arguments, **settings):
    result = run(*arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def eventually(condition):
    """The first true value of `condition`. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def running_processes():
    """Each process's id, and its parent's."""
    if not Path("/proc").is_dir():
        pytest.skip("there is no /proc to find processes in")
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it ended meanwhile
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(folder.name)] = int(parent)
    return parents


@dataclass
class Service:
    process: multiprocessing.Process
    banner: str
    url: str
    token: str | None
    http: httpx.Client

    def get(self, path, **query):
        return self.http.get(f"/v1/streams/{path}", params=query).raise_for_status().json()

    def send(self, data, stream, *options):
        return run("send", data, "--stream", stream, "--url", self.url, *options, token=self.token)

    def await_model(self, stream):
        def active():
            state = self.get(stream)
            assert not (state["training"] or {}).get("error"), state
            return state["active_model"]

        return eventually(active)

    def trainer(self):
        """The id of the one child process."""
        [child] = eventually(
            lambda: [pid for pid, of in running_processes().items() if of == self.process.pid]
        )
        return child


@contextmanager
def started(*arguments, known_token=None, **settings):
    """Run `serve` or `demo`, from the moment that it says how to stop it."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as printed:
        with os.fdopen(writing, "w") as stdout:
            process = fork(arguments, environment(**settings), outputs=[stdout])
        try:
            banner = ""
            while "Ctrl-C" not in banner:
                banner += (line := printed.readline())
                assert line, f"it ended after printing: {banner}"
            url = re.search(r"http://127\.0\.0\.1:\d+", banner)[0]
            shown = re.search(r"Token +(\S{32,})", banner)
            token = shown[1] if shown else known_token or settings.get("admin_token")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60) as http:
                yield Service(process, banner, url, token, http)
        finally:
            process.terminate()
            process.join()


def serve(folder, *options, **settings):
    return started("serve", "--data-dir", folder, "--port", 0, *options, **settings)
