import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.servers import free_port

# PostgreSQL refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None


def find_programs():
    """The folder that holds `initdb`, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


@dataclass
class Postgres:
    folder: Path
    port: int
    fsync: bool

    def url(self):
        return f"postgresql://varisource@127.0.0.1:{self.port}/postgres"

    def new_database(self):
        """Return its URL. It is a schema, since a database is a thousand files to make and drop."""
        name = f"test_{uuid4().hex}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self.fsync}"
        self.run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")

    def stop(self):
        """As a crash does: the next start recovers from the write-ahead log."""
        self.run("pg_ctl", "stop", "-m", "immediate")

    def run(self, program, *arguments):
        command = [find_programs() / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=USER, cwd="/", check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres(fsync=True):
    """Without `fsync` it survives its own crash, though not the machine's."""
    with tempfile.TemporaryDirectory(prefix="varisource-postgres-") as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(Path(folder), free_port(), fsync)
        server.run("initdb", "-U", "varisource", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            if (server.folder / "postmaster.pid").exists():
                server.stop()
