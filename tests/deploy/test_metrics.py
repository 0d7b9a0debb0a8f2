import shutil
from contextlib import closing
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from varisource_schemas.streams import StreamSettings
from varisource_services.alarms.silence import patience
from varisource_services.errors import ServiceError
from varisource_services.metrics import Metrics
from varisource_services.settings import Settings
from varisource_services.store import streams, tables
from varisource_services.store.database import Database


@pytest.fixture
def database(tmp_path):
    with closing(Database.from_settings(Settings(data_dir=tmp_path))) as opened:
        opened.migrate()
        yield opened


def scraped(database, name):
    """By the value of its one label."""
    families = text_string_to_metric_families(Metrics(database).render().decode())
    samples = [s for each in families for s in each.samples if s.name == f"varisource_{name}"]
    return {"".join(sample.labels.values()): sample.value for sample in samples}


def test_the_disks_of_sqlite_and_the_blobs_are_seen(database, tmp_path):
    usage = shutil.disk_usage(tmp_path)
    sizes = scraped(database, "storage_size_bytes")
    assert sizes == pytest.approx(
        dict.fromkeys(["blobs", "database"], usage.used + usage.free), 0.05
    )
    shutil.rmtree(tmp_path / "blobs")
    assert scraped(database, "storage_free_bytes").keys() == {"database"}


def test_postgresql_has_free_space_only_if_its_capacity_is_stated(postgres, monkeypatch):
    with closing(
        Database.from_settings(Settings(database_url=postgres.new_database()))
    ) as database:
        database.migrate()
        assert scraped(database, "storage_free_bytes") == {}
        monkeypatch.setenv("VARISOURCE_DATABASE_CAPACITY_GB", "2.5")
        used = scraped(database, "database_bytes")[""]
        assert used > 1e6
        free = scraped(database, "storage_free_bytes")
        assert free == pytest.approx({"database": 2.5e9 - used}, abs=1e6)


@pytest.mark.parametrize("stated", ["200GB", "0", "-1", "nan", "inf"])
def test_a_capacity_that_is_no_amount_is_refused(database, monkeypatch, stated):
    monkeypatch.setenv("VARISOURCE_DATABASE_CAPACITY_GB", stated)
    with pytest.raises(ServiceError, match="VARISOURCE_DATABASE_CAPACITY_GB"):
        Metrics(database)


def test_only_a_running_stream_that_has_had_scans_can_be_silent(database):
    long_ago = tables.now() - timedelta(days=1)
    with database.write() as connection:
        for name, scans in {"running": 1, "paused": 1, "archived": 1, "empty": 0}.items():
            streams.create(connection, name, StreamSettings(expected_pace=30))
            row = update(tables.streams).filter_by(name=name)
            state = name if scans else "running"
            connection.execute(row.values(heard_at=long_ago, last_sequence=scans, state=state))
    assert scraped(database, "silence_seconds") == pytest.approx({"running": 86_400}, rel=0.05)
    assert scraped(database, "silence_limit_seconds")["running"] == patience(30, 10_000)
    assert scraped(database, "job_failures_total") == {"running": 0, "paused": 0, "empty": 0}
