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
from tests.repeats import as_csv
from varisource import Scan, VariationModel, load
from varisource_schemas.wire import encode_json
from varisource_services.backup.saving import back_up
from varisource_services.client import outgoing
from varisource_services.demo.stories import STORIES
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store.database import Database

BASELINE, GOOD, SHIFTED, LATER, UNSENT = 200, 40, 15, 40, 10
STREAM_ROUTES = ("", "/parts", "/scans/1", "/models", "/jobs", "/limits", "/sources", "/events")
STREAM_ROUTES += ("/alarms", "/alarms/1", "/specifications", "/rejections")
STREAM_ROUTES += ("/rules", "/decisions", "/held-parts", "/gauge-studies/1")
LINES = "mould", "press"  # cavities and wear; channels and settings that steer
SECRET_KEY = "release-key-8c41f07be2d9a653"
ROUTES = [PATH + route for route in STREAM_ROUTES]
ROUTES += [housings.PATH, f"{housings.PATH}/parts", "/v1/tokens"]
ROUTES += [f"/v1/streams/{name}/{route}" for name in LINES for route in ("parts", "sources")]


def heights():
    """A bead that moves sideways, which is a curved source, and grows."""
    random, count = np.random.default_rng(0), BASELINE + GOOD + SHIFTED + LATER + UNSENT
    place, size = random.normal(size=(2, count, 1))
    size[BASELINE + GOOD :][:SHIFTED] += 4
    bead = (1 + 0.05 * size) * np.exp(-(((np.linspace(-3, 3, 24) - 0.25 * place) / 0.9) ** 2))
    return (bead + random.normal(0, 0.002, bead.shape)).round(4)


def add_line(http, name):
    """One of the demo's, with a model and a few parts."""
    path, line = f"/v1/streams/{name}", STORIES[name].line(1000, 1)
    model = VariationModel(unit="mm").fit(line.make(400, 5))
    http.put(path, json={"unit": "mm"}).raise_for_status()
    version = http.post(f"{path}/models", content=model.to_bytes()).json()["id"]
    http.post(f"{path}/models/{version}/promote").raise_for_status()
    scans = [json.loads(encode_json(outgoing(scan))) for scan in line.make(5)]
    http.post(f"{path}/scans", json={"scans": scans}).raise_for_status()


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
    bead.send([message(len(sent) + n, z=z) for n, z in enumerate(sent[:3])])  # with verdicts
    post(bead, "/decisions", action="hold", alarm=1, reason="To be sorted.")
    random = np.random.default_rng(1)
    repeats = [
        Scan(random.normal(z, 0.002), part_id=f"g{n}") for n, z in [*enumerate(sent[:10])] * 3
    ]
    study = http.post(f"{PATH}/gauge-studies?name=repeats.csv", content=as_csv(repeats))
    study.raise_for_status()
    for name in LINES:
        add_line(http, name)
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
    settings = Settings(data_dir=data, database_url=None, blob_url=None, secret_key=SECRET_KEY)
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
