from contextlib import closing, suppress
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from sqlalchemy import make_url

from tests.integration.harness import PATH, column, message, on_sqlite
from tests.integration.trainers import rows
from varisource_services.backup import restoring
from varisource_services.backup.saving import back_up
from varisource_services.errors import ServiceError, UnavailableError
from varisource_services.settings import Settings
from varisource_services.store import backups, revisions, tables
from varisource_services.store import database as database_module
from varisource_services.store.database import Database
from varisource_services.store.queries import clock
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


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_no_other_writer_begins_until_a_commit_and_its_checkpoint_are_over(database, monkeypatch):
    """That is what SQLite's WAL-reset bug needs. Its own lock ends before the checkpoint."""
    monkeypatch.setattr(database_module, "LOCK_WAIT_SECONDS", 0.05)
    met = []

    def commit_and_let_another_try(driver):
        driver.commit()
        with closing(Database(database.url)) as other, suppress(UnavailableError), other.write():
            met.append("began")
        met.append("tried")

    with monkeypatch.context() as patch, database.write() as connection:
        patch.setattr(connection.dialect, "do_commit", commit_and_let_another_try)
    assert met == ["tried"]


def test_the_clock_ignores_the_daylight_saving_of_the_session(postgres):
    url = make_url(postgres.url() + "?options=-ctimezone%3DEurope/Berlin")
    with closing(Database(url)) as database, database.read() as connection:
        now = clock(connection)
    for days in 90, 180, 270:
        assert (now + timedelta(days)).timestamp() - now.timestamp() == pytest.approx(days * 86_400)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_nothing_rests_on_a_session_which_a_pooler_would_hand_to_others(database):
    held = (
        "SELECT state FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory'"
    )
    with backups.under_way(database), database.read() as connection:
        assert connection.exec_driver_sql(held).scalars().all() == ["idle in transaction"]
        assert backups.is_under_way(database)
    with database.write() as connection:
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "30s"
        connection.commit()
        cursor = connection.connection.cursor()
        assert cursor.execute("SELECT name FROM pg_settings WHERE source = 'session'").rowcount == 0


def test_a_latin1_database_is_refused_and_its_data_can_be_moved(postgres, tmp_path, monkeypatch):
    postgres.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with closing(Database(make_url(postgres.url()).set(database="latin"))) as old:
        with monkeypatch.context() as as_before, old.write() as connection:
            as_before.setattr(revisions, "_check_encoding", lambda _: None)
            revisions.upgrade(connection, "0007")
            connection.exec_driver_sql(
                "INSERT INTO audit (at, actor, action, detail) VALUES (now(), 'Müller', 'a', '{}')"
            )
        with pytest.raises(ServiceError, match=r"encoding is LATIN1.*varisource backup"):
            old.migrate()
        back_up(old, tmp_path / "move.tar")
    with closing(Database(make_url(postgres.new_database()))) as new:
        restoring.restore(new, restoring.examine(tmp_path / "move.tar"), "tester")
        assert "Müller" in column(rows(new, tables.audit), "actor")
