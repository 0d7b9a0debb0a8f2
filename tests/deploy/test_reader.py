"""Grafana's role, on a server that asks for passwords, and whose owner is no superuser."""

from contextlib import closing

import psycopg
import pytest
from psycopg import errors, sql
from typer.testing import CliRunner

from tests.deploy.grafana import as_reader, expand, queries, set_up_reader
from tests.deploy.tools import ODD_PASSWORD
from tests.servers.postgres import find_programs, running_postgres
from varisource_schemas.streams import StreamSettings
from varisource_services.cli.main import app
from varisource_services.settings import Settings
from varisource_services.store import streams, tables
from varisource_services.store.database import Database

OPEN = {"streams", "scans", "scores", "tags", "models", "limits", "chart_periods", "alarms"}
OPEN |= {"source_names", "rejections"}


@pytest.fixture(scope="module")
def server():
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with running_postgres() as server:
        owner = sql.SQL("CREATE ROLE owner LOGIN CREATEROLE PASSWORD {}").format(ODD_PASSWORD)
        server.execute(owner)
        for name in ("plant", "restored"):
            server.execute(f"CREATE DATABASE {name} OWNER owner")
        rules = "host all varisource 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (server.folder / "pg_hba.conf").write_text(rules)
        server.stop()
        server.start()
        start_up(server, "plant")
        yield server


def url(server, name):
    return f"postgresql://owner@127.0.0.1:{server.port}/{name}"


def varisource(server, name, *arguments):
    variables = {"VARISOURCE_DATABASE_URL": url(server, name), "PGPASSWORD": ODD_PASSWORD}
    result = CliRunner().invoke(app, list(map(str, arguments)), env=variables)
    assert result.exit_code == 0, result.output or result.exception


def start_up(server, name):
    """As compose and the chart do."""
    varisource(server, name, "migrate")
    result = set_up_reader(url(server, name), PGPASSWORD=ODD_PASSWORD)
    assert result.returncode == 0, result.stderr


def test_it_can_read_no_secret_no_raw_scan_and_no_payload(server):
    with as_reader(server, "plant") as reader:
        readable = reader.execute(
            "SELECT table_name, column_name, data_type FROM information_schema.columns "
            "WHERE table_schema = 'public'"
        ).fetchall()
        assert {each["table_name"] for each in readable} == OPEN
        assert "bytea" not in {each["data_type"] for each in readable}
        closed = [f"SELECT 1 FROM {name}" for name in tables.metadata.tables.keys() - OPEN]
        for query in [*closed, "SELECT payload FROM rejections", "SELECT message FROM rejections"]:
            with pytest.raises(errors.InsufficientPrivilege):
                reader.execute(query)


def test_it_cannot_write_and_its_queries_are_timed(server):
    with as_reader(server, "plant") as reader:
        assert reader.execute("SHOW statement_timeout").fetchone() == {"statement_timeout": "15s"}
        with pytest.raises(errors.ReadOnlySqlTransaction):
            reader.execute("DELETE FROM alarms")
        reader.execute("SET default_transaction_read_only = off")
        with pytest.raises(errors.InsufficientPrivilege):
            reader.execute("DELETE FROM alarms")


def test_it_needs_a_password_and_takes_a_new_one(server):
    def set_to(password):
        return set_up_reader(url(server, "plant"), password, PGPASSWORD=ODD_PASSWORD)

    refused = set_to("")
    assert refused.returncode and "Set READER_PASSWORD" in refused.stderr
    assert set_to("another").returncode == 0
    with pytest.raises(psycopg.OperationalError, match="password"):
        as_reader(server, "plant")
    as_reader(server, "plant", "another").close()
    assert set_to(ODD_PASSWORD).returncode == 0


def test_its_rights_outlast_a_restore_and_come_back_to_a_rebuilt_table(
    server, tmp_path, monkeypatch
):
    def streams_shown():
        with as_reader(server, "restored") as reader:
            found = {
                place: reader.execute(expand(query, stream="bead", source=1)).fetchall()
                for place, query in queries("rawSql").items()
            }
        return found["variable: stream"]

    def opened(name):
        return closing(Database.from_settings(Settings(database_url=url(server, name))))

    monkeypatch.setenv("PGPASSWORD", ODD_PASSWORD)
    with opened("plant") as database, database.write() as connection:
        streams.create(connection, "bead", StreamSettings())
    varisource(server, "plant", "backup", tmp_path / "plant.tar")
    start_up(server, "restored")
    varisource(server, "restored", "restore", tmp_path / "plant.tar")
    assert streams_shown() == [{"name": "bead"}]

    with opened("restored") as database, database.write() as connection:
        tables.source_names.drop(connection)
        tables.source_names.create(connection)
    start_up(server, "restored")
    assert streams_shown() == [{"name": "bead"}]
