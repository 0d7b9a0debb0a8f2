import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

from tests.integration.harness import PATH, message, on_sqlite
from varisource_services.errors import ServiceError
from varisource_services.settings import Settings
from varisource_services.store import database as database_module
from varisource_services.store.database import Database
from varisource_services.store.revisions import MIGRATIONS
from varisource_services.store.tables import metadata


def test_the_migrations_give_the_tables(database):
    with database.read() as connection:
        dialect = connection.dialect.name
        wanted = {"include_object": lambda item, *_: item.info.get("only_on", dialect) == dialect}
        assert compare_metadata(MigrationContext.configure(connection, opts=wanted), metadata) == []


def test_the_migrations_compile_for_postgresql(capsys):
    context = MigrationContext.configure(dialect_name="postgresql", opts={"as_sql": True})
    with Operations.context(context):
        for revision in reversed(list(ScriptDirectory(MIGRATIONS).walk_revisions())):
            revision.module.upgrade()
    sql = capsys.readouterr().out
    assert [name for name in metadata.tables if f"CREATE TABLE {name} " not in sql] == []


@on_sqlite
def test_commits_are_durable(database):
    with database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_database_from_a_newer_release_is_left_alone(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ServiceError, match="newer release"):
        database.migrate()


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "varisource.db").write_text("part_id,z\n" * 100)
    with pytest.raises(ServiceError, match=r"varisource\.db can't be opened: file is not a data"):
        Database.from_settings(Settings(data_dir=tmp_path, database_url=None)).migrate()


@pytest.mark.parametrize(
    "url",
    [
        "plant.db",
        "sqlite://",
        "nosuch://user:hunter2@/plant",
        "postgresql://u:a@hunter2@127.0.0.1/x",
    ],
)
def test_an_unusable_url_is_refused_without_being_shown(url):
    with pytest.raises(ServiceError, match="VARISOURCE_DATABASE_URL can't be used") as refusal:
        Database.from_settings(Settings(database_url=url))
    assert "hunter2" not in str(refusal.value)


@on_sqlite
def test_a_locked_database_gives_503_and_stores_nothing(bead, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_WAIT_SECONDS", 0)
    bead.database.close()
    with bead.database.write():
        response = bead.http.post(f"{PATH}/scans", json={"scans": [message(0)]})
    assert (response.status_code, response.json()["error"]["code"]) == (503, "unavailable")
    assert bead.get()["scans"] == 0
