"""The real commands, beside running services."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.e2e.processes import eventually, succeed
from tests.integration import housings
from tests.integration.alarming import Line
from tests.integration.harness import TOKEN, Bead, column
from tests.integration.housings import Housing, frames, packed
from tests.plant import AUTHORIZATION
from tests.servers import services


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
