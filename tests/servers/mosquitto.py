"""Debian's Mosquitto on loopback, set up as docs/guide/connecting-a-line.md advises."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.deploy.tools import ROOT, program
from tests.e2e.processes import eventually
from tests.servers import free_port

DURABLE = """
persistence true
autosave_on_changes true
autosave_interval 1
max_queued_messages 0
max_inflight_messages 0
set_tcp_nodelay true
"""


def _start(name, *arguments):
    unpacked = {"LD_LIBRARY_PATH": str(ROOT / ".venv" / "tools" / "lib")}
    return subprocess.Popen([program(name), *arguments], env=os.environ | unpacked)


class Mosquitto:
    def __init__(self, folder, settings):
        self.port, self._config = free_port(), folder / "mosquitto.conf"
        self._config.write_text(
            f"user {getpass.getuser()}\nlog_type error\npersistence_location {folder}/\n{DURABLE}"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        self._process = _start("mosquitto", "-c", self._config)
        eventually(self._listens)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, "Mosquitto has stopped"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def password_file(path, passwords):
    path.write_text("".join(f"{user}:{password}\n" for user, password in passwords.items()))
    path.chmod(0o600)
    assert _start("mosquitto_passwd", "-U", path).wait() == 0
    return path


@contextmanager
def running_mosquitto(folder, settings="allow_anonymous true"):
    broker = Mosquitto(folder, settings)
    broker.start()
    try:
        yield broker
    finally:
        broker.kill()
