"""New databases that have their tables already: the migrations run once for each kind."""

import re
import subprocess
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from sqlalchemy import URL, make_url

from tests.servers.postgres import find_programs
from varisource_services.store.database import Database

_dumps = {}


def put_sqlite_in(data_dir):
    (data_dir / "varisource.db").write_bytes(_sqlite_file())


@cache
def _sqlite_file():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "template.db")
        _migrate(URL.create("sqlite", database=str(file)))
        return file.read_bytes()


def new_on(postgres):
    """Return its URL."""
    if postgres.folder not in _dumps:
        _dumps[postgres.folder] = _dump(postgres)
    url = postgres.new_database()
    postgres.execute(_dumps[postgres.folder].replace("<schema>", _schema_of(url)))
    return url


def _dump(postgres):
    _migrate(make_url(url := postgres.new_database()))
    command = [find_programs() / "pg_dump", "--inserts", "--schema", _schema_of(url), url]
    dump = subprocess.check_output(command, text=True).replace(_schema_of(url), "<schema>")
    return re.sub(r"^(\\|CREATE SCHEMA ).*", "", dump, flags=re.MULTILINE)  # \ is for psql


def _schema_of(url):
    return make_url(url).query["options"].partition("=")[2]


def _migrate(url):
    with closing(Database(url)) as database:
        database.migrate()
