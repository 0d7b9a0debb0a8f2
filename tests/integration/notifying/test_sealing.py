"""Webhooks' URLs and secrets are in no file of the database and in no backup."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import delete, insert
from typer.testing import CliRunner

from tests.integration.backup.test_backup import KEPT_BACKUP, served
from tests.integration.harness import column, on_sqlite
from tests.integration.trainers import Killed, kill, rows
from varisource_services.backup import archive, restoring
from varisource_services.backup.saving import back_up
from varisource_services.cli import stopping
from varisource_services.cli.main import app
from varisource_services.notifying import signing
from varisource_services.settings import Settings
from varisource_services.store import audit, revisions, tables, webhooks
from varisource_services.store.database import Database
from varisource_services.store.sealing import SealingKey

KEY = "5f2c9e71b04d8a36c1e7"


def backed_up(file):
    """The tables, unpacked."""
    found = [each for each in archive.contents(file) if not isinstance(each, archive.Blob)]
    return str([each.rows.to_pylist() for each in found]).encode()


def on_disk(database, request):
    if database.on_sqlite:
        file = Path(str(database))
        return b"".join(each.read_bytes() for each in file.parent.glob(f"{file.name}*"))
    with database.write() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        path = connection.exec_driver_sql("SELECT pg_relation_filepath('webhooks')").scalar()
    return (request.getfixturevalue("postgres").folder / path).read_bytes()


def store_in_clear(database, url):
    """As 0.1.0 did, and with many deleted since. Return the secret."""
    secret = signing.new_secret()
    with database.write() as connection:
        if database.on_sqlite:  # the default, except in some systems' builds
            connection.exec_driver_sql("PRAGMA secure_delete = OFF")
        for name in ["andon", *map(str, range(80))]:
            connection.execute(insert(tables.webhooks).values(name=name, url=url, secret=secret))
        connection.execute(delete(tables.webhooks).where(tables.webhooks.c.name != "andon"))
        audit.record(connection, "admin", "webhook.created", None, name="andon")
    return secret


@pytest.mark.parametrize("by_release", ["this", "0.1.0"])
def test_a_webhook_signs_and_is_nowhere_in_clear(plant, database, by_release, tmp_path, request):
    if by_release == "this":
        secret = plant.set(path="/hush")["secret"]
    else:
        secret = store_in_clear(database, f"{plant.receiver.url}/hush")
        assert b"/hush" in on_disk(database, request)
        database.migrate()
    plant.alarm()
    plant.deliver()
    [got] = plant.receiver.got
    assert got.is_signed_with(secret) and got.path == "/hush"
    assert (plant.webhook()["receiver"], plant.webhook()["problem"]) == (plant.receiver.url, None)

    back_up(database, tmp_path / "plant.tar")
    everything = on_disk(database, request) + backed_up(tmp_path / "plant.tar")
    key = tmp_path / "secret.key"
    assert [
        w for w in ("/hush", secret[6:], key.read_text().strip()) if w.encode() in everything
    ] == []
    assert key.stat().st_mode & 0o777 == 0o600


@on_sqlite
def test_an_upgrade_that_was_killed_after_sealing_is_finished_by_the_next(
    database, monkeypatch, request
):
    store_in_clear(database, "https://andon.example/hush")
    monkeypatch.setattr(revisions, "_rewrite_file", lambda _: kill())
    with pytest.raises(Killed):
        database.migrate()
    monkeypatch.undo()
    database.migrate()
    assert b"/hush" not in on_disk(database, request)


def test_a_backup_of_0_1_0_is_sealed_as_it_is_restored(database, request):
    parts = [each for each in archive.contents(KEPT_BACKUP) if not isinstance(each, archive.Blob)]
    [[old]] = (each.rows.to_pylist() for each in parts if each.table == "webhooks")
    blobs = str(database.key.file.with_name("blobs"))
    with closing(Database(database.url, blobs, database.key)) as target:
        restoring.restore(target, restoring.examine(KEPT_BACKUP), "tester")
    [new] = rows(database, tables.webhooks)
    kept = webhooks.unseal(database.key, new["url"], new["secret"])
    assert kept == (old["url"], old["secret"])
    assert not any(each.encode() in on_disk(database, request) for each in kept)


@pytest.mark.parametrize("way_out", ["the key's file", "the variable", "a new secret"])
@on_sqlite
def test_a_restore_without_the_key_says_what_is_needed_and_loses_no_message(
    plant, database, way_out, tmp_path, monkeypatch
):
    secret, http, folder = plant.set()["secret"], plant.bead.http, tmp_path / "new"
    back_up(database, tmp_path / "plant.tar")
    monkeypatch.setattr(stopping, "SIGNALS", ())
    words = ["restore", str(tmp_path / "plant.tar"), "--data-dir", str(folder)]
    restored = CliRunner().invoke(app, words, catch_exceptions=False)
    assert restored.exit_code == 0 and f"andon: {webhooks.LOCKED}" in restored.stderr

    with closing(Database.from_settings(Settings(data_dir=folder, database_url=None))) as copy:
        plant.bead = served(http, copy)
        plant.alarm()
        plant.deliver()
        assert plant.webhook()["problem"] == webhooks.LOCKED
        assert column(plant.deliveries(state="pending"), "tries") == [0]
        again = http.put("/v1/webhooks/andon", json={"url": plant.receiver.url})
        for refusal in again, http.post("/v1/webhooks/andon/trial"):
            assert refusal.json()["error"]["code"] == "no_key"
        if way_out == "the key's file":
            shutil.copy(database.key.file, folder)
        elif way_out == "the variable":
            given = Settings(secret_key=database.key.file.read_text().strip())
            copy.key = SealingKey.of(given, copy.url)
        else:
            secret = plant.set(new_secret=True)["secret"]
        plant.deliver()
        assert [each.is_signed_with(secret) for each in plant.receiver.got] == [True]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_no_key_is_made_where_it_would_be_lost(plant, database, tmp_path):
    secret = store_in_clear(database, plant.receiver.url)
    for settings in (
        {"data_dir": tmp_path / "none"},
        {"data_dir": tmp_path, "data_dir_lasts": False},
    ):
        database.key = SealingKey.of(Settings(**settings), database.url)
        database.migrate()
        assert plant.webhook()["problem"] == webhooks.IN_CLEAR
        refusal = plant.bead.http.put("/v1/webhooks/new", json={"url": plant.receiver.url})
        assert "VARISOURCE_SECRET_KEY" in refusal.json()["error"]["message"]
    plant.alarm()
    plant.deliver()
    assert plant.receiver.got[0].is_signed_with(secret)
    database.key = SealingKey.of(Settings(secret_key=KEY, data_dir=tmp_path), database.url)
    database.migrate()
    assert plant.webhook()["problem"] is None and list(tmp_path.rglob("secret.key")) == []


def test_processes_that_start_together_make_one_key(tmp_path):
    key = SealingKey(file=tmp_path / "secret.key")
    with ThreadPoolExecutor(4) as starting:
        assert list(map(key.unseal, starting.map(key.seal, "abcd"))) == list("abcd")
