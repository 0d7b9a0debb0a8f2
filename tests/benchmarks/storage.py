"""Bytes that PostgreSQL and the blob store gain for each scan, and the dashboards at a million."""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import tifffile
from starlette.testclient import TestClient

from tests.conftest import SHARED_DATA
from tests.deploy.grafana import as_reader, expand, queries, set_up_reader
from tests.integration.harness import START, TOKEN
from tests.servers.postgres import running_postgres
from varisource import VariationModel
from varisource.simulate.kinect import KinectLine
from varisource_schemas.wire import OutgoingScan, encode
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store.database import Database

RANDOM = np.random.default_rng(0)
BASELINE = 40
MILLION = 1_000_000


def profiles(count, points):
    """Three sources, and noise in every bit, so that nothing compresses."""
    shapes = np.sin(np.outer([1, 2, 3], np.linspace(0, np.pi, points)))
    return RANDOM.normal(size=(count, 3)) @ shapes + RANDOM.normal(0, 0.01, (count, points))


def frames(count):
    camera = KinectLine()
    return [camera.scan(RANDOM.normal(0, 0.2, camera.n_sources), RANDOM) for _ in range(count)]


def identity(n):
    tags = {"cavity": n % 4, "lot": f"L{n // 500:05}"}
    return {"part_id": f"P{n:011}", "measured_at": START + timedelta(seconds=n), "tags": tags}


def send_profiles(http, path, scans):
    for first in range(0, len(scans), 250):
        some = enumerate(scans[first : first + 250].tolist(), first)
        body = [identity(n) | {"z": z} for n, z in some]
        body = [each | {"measured_at": each["measured_at"].isoformat()} for each in body]
        yield from http.post(path, json={"scans": body}).raise_for_status().json()["items"]


def send_frames(http, path, scans):
    for n, scan in enumerate(scans):
        message = OutgoingScan(z=scan.z, views=scan.views, **identity(n))
        yield from http.post(path, content=encode(message)).raise_for_status().json()["items"]


def real_frame_sizes():
    """A blob is the scan's message."""
    [view] = frames(1)[0].views
    for path in sorted(SHARED_DATA.glob("kinect/*_depth.tiff")):
        real = replace(view, depth=tifffile.imread(path).squeeze())
        yield len(encode(OutgoingScan(views=(real,), **identity(0))))


def stored(database, blobs):
    """Tables with their indexes, and the blocks of the blobs' files."""
    with database.read() as connection:
        tables = connection.exec_driver_sql(
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
            "WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
        ).scalar_one()
    return np.array([int(tables), sum(f.stat().st_blocks * 512 for f in blobs.rglob("*.vsb"))])


def grow_to_a_million(database, have):
    """Copies of the first stream's rows, of which one in 300 is flagged."""
    copies = f"generate_series({have + 1}, {MILLION}) n WHERE stream_id = 1 AND sequence = 1"
    with database.write() as connection:
        connection.exec_driver_sql(
            "INSERT INTO scans (stream_id, sequence, part_id, measured_at, digest, history, "
            "model_id) SELECT 1, n, n, measured_at + n * interval '1 s', digest, false, model_id "
            f"FROM scans, {copies};"
            "INSERT INTO scores (stream_id, sequence, model_id, coordinates, t2, residual, "
            "severity, flag, reason) SELECT 1, n, model_id, coordinates, t2, residual, severity, "
            f"mod(n, 300) = 0, '' FROM scores, {copies}; ANALYZE"
        )


def time_dashboards(postgres, url):
    assert set_up_reader(url).returncode == 0
    spans = {"all": (0, MILLION), "8 hours": (MILLION // 2, MILLION // 2 + 8 * 3600)}
    print("\n| query | range | rows | ms |\n| --- | --- | --- | --- |")
    with as_reader(postgres) as reader:
        for place, query in queries("rawSql").items():
            for name, seconds in spans.items():
                span = [START + timedelta(seconds=each) for each in seconds]
                began = time.perf_counter()
                rows = reader.execute(expand(query, span, stream="s1", source=1)).fetchall()
                took = 1000 * (time.perf_counter() - began)
                print(f"| {place} | {name} | {len(rows):,} | {took:,.0f} |")


def main(_):
    cases = [
        ("a profile of 200 points", "profile", profiles(10_000 + BASELINE, 200), send_profiles),
        ("a profile of 2,000 points", "profile", profiles(2_000 + BASELINE, 2000), send_profiles),
        ("a depth frame of 640 × 480", "surface", frames(200 + BASELINE), send_frames),
    ]
    print("| scan | scans | database, bytes each | blobs, bytes each |\n| --- | --- | --- | --- |")
    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        url = postgres.new_database()
        settings = Settings(database_url=url, blob_url=folder)
        with closing(Database.from_settings(settings)) as database:
            database.migrate()
            headers = {"Authorization": f"Bearer {TOKEN}"}
            http = TestClient(create_app(database, TOKEN), headers=headers)
            for number, (name, kind, scans, send) in enumerate(cases, 1):
                path, live = f"/v1/streams/s{number}", scans[BASELINE:]
                model = VariationModel(3, "pca").fit(scans[:BASELINE])
                http.put(path, json={"kind": kind}).raise_for_status()
                version = http.post(f"{path}/models", content=model.to_bytes()).json()["id"]
                http.post(f"{path}/models/{version}/promote").raise_for_status()
                before = stored(database, Path(folder))
                assert {each["status"] for each in send(http, f"{path}/scans", live)} == {"scored"}
                tables, blobs = (stored(database, Path(folder)) - before) / len(live)
                print(f"| {name} | {len(live):,} | {tables:,.0f} | {blobs:,.0f} |", flush=True)
            grow_to_a_million(database, len(cases[0][2]) - BASELINE)
        print(f"\nBytes of each real frame's blob: {list(real_frame_sizes())}")
        time_dashboards(postgres, url)
