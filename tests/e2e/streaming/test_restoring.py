"""The real commands, beside running services."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.e2e.service.processes import eventually, run
from tests.integration import housings
from tests.integration.alarming import Line
from tests.integration.harness import TOKEN, Bead, column, messages
from tests.integration.housings import Housing, frames, packed
from tests.integration.trainers import rows
from tests.plant import AUTHORIZATION
from tests.servers import services
from varisource_schemas.kafka import KafkaSettings
from varisource_services.care import archive, offsets, restoring
from varisource_services.errors import ConflictError
from varisource_services.settings import Settings
from varisource_services.store import tables
from varisource_services.store.database import Database


def succeed(*arguments, **settings):
    result = run(*arguments, **{name: str(value) for name, value in settings.items()})
    assert result.returncode == 0, result.stderr
    return result.stdout


@contextmanager
def serving(settings):
    command = "api" if "database_url" in settings else "serve"
    running = services.start(command, settings | {"admin_token": TOKEN})
    try:
        eventually(lambda: running.status("/readyz") == 200)
        with httpx.Client(
            base_url=running.url, headers=AUTHORIZATION, timeout=120, trust_env=False
        ) as http:
            yield Bead(http, None)
    finally:
        running.stop()


def keep_busy(line, stopping):
    """Each round raises an alarm, on charts that a new model has started afresh."""
    while not stopping.is_set() or line.sent < 20:
        round_ = line.sent // 10
        line.send(10, shift=9)
        line.promote_a_model()
        Housing(line.bead.http).send(packed(frames()[round_ % len(frames())]))
        stopping.wait(0.2 + round_ / 20)


def shown(bead):
    alarms = bead.items("/alarms", limit=1000, order="oldest")
    return {
        "parts": bead.items("/parts", limit=1000),
        "models": [(each["id"], each["limits"]) for each in bead.items("/models", limit=1000)],
        "alarms": [(each["id"], each["raised_at"], each["period"]) for each in alarms],
        "surfaces": [
            bead.http.get(f"{housings.PATH}/scans/{n + 1}/message").raise_for_status().content
            for n in range(Housing(bead.http).get()["scans"])
        ],
    }


@pytest.mark.parametrize("kind", ["embedded", "postgresql"])
def test_a_backup_under_load_restores_to_a_service_that_goes_on(kind, postgres, tmp_path):
    def place(name):
        if kind == "embedded":
            return {"data_dir": tmp_path / name}
        return {"database_url": postgres.new_database(), "blob_url": tmp_path / name}

    original, copy, stopping = place("original"), place("copy"), threading.Event()
    with serving(original) as bead, ThreadPoolExecutor(1) as pool:
        bead.set_up().raise_for_status()
        bead.http.put(housings.PATH, json=housings.SETTINGS | {"baseline_parts": 999})
        load = pool.submit(keep_busy, Line.on(bead), stopping)
        try:
            eventually(lambda: Housing(bead.http).get()["scans"] or load.done())
            succeed("backup", tmp_path, **original)
        finally:
            stopping.set()
        load.result()
        at_the_end = shown(bead)
    (file,) = tmp_path.glob("varisource-*.tar")
    assert "Restored" in succeed("restore", file, **copy)

    with serving(copy) as bead:
        restored = shown(bead)
        for name, items in restored.items():
            assert items and items == at_the_end[name][: len(items)], name
        count = len(restored["parts"])
        assert len(restored["alarms"]) == count // 10
        line = Line(bead, count)
        line.promote_a_model()
        assert column(line.send(10, shift=9), "sequence") == [*range(count + 1, count + 11)]
        assert len(line.alarms(limit=1000)) == count // 10 + 1


def test_a_rewind_brings_back_all_that_came_by_kafka_since_the_backup(plant, postgres, tmp_path):
    def produce(start, stop):
        plant.produce([("bead", each) for each in messages(start, stop)], linger_ms=0)

    file, kafka = (
        tmp_path / "plant.tar",
        KafkaSettings(
            bootstrap=plant.kafka.bootstrap,
            scans_topic=plant.topic,
            group=plant.settings["kafka_group"],
        ),
    )
    produce(0, 20)
    worker = plant.start("ingest")
    plant.drain()
    worker.stop()
    produce(20, 30)  # older than the backup, and not in it: a rewind to its time would miss them
    succeed("backup", file, **plant.settings)
    produce(30, 45)
    worker = plant.start("ingest")
    plant.drain()
    with pytest.raises(ConflictError, match="Stop them all"):
        offsets.rewind(kafka, archive.read_header(file).offsets)
    worker.stop()

    url = postgres.new_database()
    with closing(Database.from_settings(Settings(database_url=url))) as copy:
        restoring.restore(copy, restoring.examine(file), "tester")
        assert "Messages to read: 25." in succeed("rewind", file, **plant.settings)
        worker = plant.start("ingest", database_url=url)
        eventually(lambda: plant.lag() == 0)
        worker.stop()
        assert column(rows(copy, tables.scans), "part_id") == [f"p{n}" for n in range(45)]
    assert offsets.rewind(kafka, None) == (45, False)
