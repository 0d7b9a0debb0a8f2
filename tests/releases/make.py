"""Makes the files that every later release must open: python -m tests.releases.make

Run it once for each release, and never change the files of an earlier one.
"""

import gzip
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib import metadata
from pathlib import Path

import numpy as np
from starlette.testclient import TestClient

from tests.integration import housings
from tests.integration.harness import PATH, TOKEN, Bead, message
from tests.integration.housings import Housing, frames, packed
from tests.integration.trainers import post
from varisource import load
from varisource_services.backup.saving import back_up
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store.database import Database

BASELINE, GOOD, SHIFTED, LATER, UNSENT = 200, 40, 15, 40, 10
STREAM_ROUTES = ("", "/parts", "/scans/1", "/models", "/jobs", "/limits", "/sources", "/events")
STREAM_ROUTES += ("/alarms", "/alarms/1", "/specifications", "/rejections")
ROUTES = [PATH + route for route in STREAM_ROUTES]
ROUTES += [housings.PATH, f"{housings.PATH}/parts", "/v1/tokens"]


def heights():
    """A bead that moves sideways, which is a curved source, and grows."""
    random, count = np.random.default_rng(0), BASELINE + GOOD + SHIFTED + LATER + UNSENT
    place, size = random.normal(size=(2, count, 1))
    size[BASELINE + GOOD :][:SHIFTED] += 4
    bead = (1 + 0.05 * size) * np.exp(-(((np.linspace(-3, 3, 24) - 0.25 * place) / 0.9) ** 2))
    return (bead + random.normal(0, 0.002, bead.shape)).round(4)


def live_on(bead, sent):
    """Return a token for a viewer, and one that is revoked."""
    http, scans = bead.http, [message(n, z=z, tags={"cavity": n % 4}) for n, z in enumerate(sent)]
    bead.set_up(method="auto", baseline_parts=BASELINE).raise_for_status()
    http.put("/v1/webhooks/andon", json={"url": "https://andon.example/in"}).raise_for_status()
    bead.send(scans[:BASELINE])
    assert bead.train()
    bead.send([*scans[BASELINE:], 42])
    post(bead, "/events", kind="tool_change", note="Düse 3", at=scans[-LATER]["measured_at"])
    post(bead, "/alarms/1/close", cause="The nozzle was worn.", action="Replaced it.")
    post(bead, "/limits", baseline={"latest": LATER}, reason="New nozzle.")
    http.put(f"{PATH}/sources/1/name", json={"name": "Nozzle"}).raise_for_status()
    specification = {"quantity": "height_at", "x": 12, "low": 0.5, "high": 1.3}
    http.put(f"{PATH}/specifications/peak", json=specification).raise_for_status()
    http.put(housings.PATH, json=housings.SETTINGS).raise_for_status()
    for frame in frames()[:2]:
        Housing(http).send(packed(frame))
    viewer, revoked = (
        http.post("/v1/tokens", json={"name": name, "role": "viewer"}).json()["token"]
        for name in ("wall", "old-wall")
    )
    http.delete("/v1/tokens/old-wall").raise_for_status()
    return {"viewer": viewer, "revoked": revoked}


def make(folder, data):
    settings = Settings(data_dir=data, database_url=None, blob_url=None)
    sent, unsent = np.split(heights(), [-UNSENT])
    with closing(Database.from_settings(settings)) as database:
        database.migrate()
        http = TestClient(create_app(database, TOKEN), headers={"Authorization": f"Bearer {TOKEN}"})
        tokens = live_on(Bead(http, database), sent.tolist())
        http.get(f"{PATH}/alarms").raise_for_status()  # brings the diagnoses up to date
        replies = {route: http.get(route).raise_for_status().json() for route in ROUTES}
        for route in (route for route in ROUTES if "items" in replies[route]):
            replies[route] = http.get(route, params={"limit": 1000}).raise_for_status().json()
        (folder / "bead.model").write_bytes(http.get(f"{PATH}/models/1/file").content)
        back_up(database, folder / "backup.tar")
    with closing(sqlite3.connect(str(database))) as connection:
        connection.execute("VACUUM")
    (folder / "varisource.db.gz").write_bytes(
        gzip.compress(Path(str(database)).read_bytes(), mtime=0)
    )
    shutil.copytree(data / "blobs", folder / "blobs")
    model = load(folder / "bead.model")
    expected = {
        "tokens": tokens,
        "replies": replies,
        "unsent": unsent.tolist(),
        "scores": model.assess(unsent).to_dict("list"),
    }
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    release = Path(__file__).with_name(metadata.version("varisource"))
    release.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        make(release, Path(scratch))
