"""What people who look cost the lines that send, and what a long stream costs those people."""

import json
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import median

import httpx
import psycopg
from sqlalchemy import func, select

from tests.benchmarks.harness import print_table, run_parts
from tests.e2e.processes import eventually
from tests.integration.alarming import GOOD, fitted
from tests.integration.bulk import fill
from tests.integration.harness import TOKEN
from tests.servers import services
from tests.servers.postgres import find_programs, running_postgres
from varisource_services.settings import Settings
from varisource_services.store import charts, tables
from varisource_services.store.database import Database

PARTS = int(os.environ.get("BENCH_PARTS", "1000000"))
STREAMS, PAGES, POLL_SECONDS = 200, 10, 3
SENDING_SECONDS, BATCH = 3, 20
ROUNDS = 5
PACKING_SECONDS = 180
BLOCK_END = tables.score_blocks.c.last_sequence
HEIGHTS = [json.dumps(z) for z in GOOD[-500:].tolist()]
SCAN = '{"part_id":"n%d","measured_at":null,"z":%s}'
FIRST_50_000 = {"until": "2026-01-01T13:53:20"}
PAGES_OPEN = f"scans stored with {PAGES} Plant pages open, over none"
FIRST_LOOK = "the first look at the whole chart, over the second"
ONE_EXPORT, THREE_EXPORTS = "scans stored during an export, over none", "during three"
EARLY = {
    "a series of the first 50,000": ("series", FIRST_50_000),
    "a series of an early lot": ("series", {"tag": "lot:L2"}),
    "a textbook chart of the first 50,000": ("charts/source_1", FIRST_50_000),
    "a capability study of them": ("capability", FIRST_50_000),
    "their drivers": ("sources/drivers", FIRST_50_000),
}
COPY = """COPY (
    SELECT part_id, measured_at, scans.sequence, history, cavity.value, lot.value, coordinates, t2,
        residual, severity, flag, missing, local, reason, scores.model_id, t2_limit, residual_limit,
        verdict, verdict_reasons, rules
    FROM scans JOIN scores USING (stream_id, sequence, model_id)
    LEFT JOIN tags cavity ON (cavity.stream_id, cavity.sequence, cavity.name)
        = (scans.stream_id, scans.sequence, 'cavity')
    LEFT JOIN tags lot ON (lot.stream_id, lot.sequence, lot.name)
        = (scans.stream_id, scans.sequence, 'lot')
    WHERE scans.stream_id = (SELECT id FROM streams WHERE name = 'long') ORDER BY scans.sequence
) TO STDOUT (FORMAT CSV)"""


@dataclass
class Service:
    http: httpx.Client
    database: Database
    url: str
    numbers: count = field(default_factory=count)

    def add(self, name, parts):
        self.http.put(f"/streams/{name}", json={}).raise_for_status()
        model = self.http.post(f"/streams/{name}/models", content=fitted().to_bytes()).json()["id"]
        self.http.post(f"/streams/{name}/models/{model}/promote").raise_for_status()
        self.grow(name, parts)

    def grow(self, name, parts):
        fill(self.database, name, parts, long_numbers=True)

    def analyze(self):
        """As PostgreSQL does by itself within a minute, and else in the midst of a timing."""
        if not self.database.on_sqlite:
            with psycopg.connect(self.url, autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")

    def await_packing(self):
        """The parts came in a moment, where a line would have taken days."""
        deadline, packed = time.monotonic() + PACKING_SECONDS, select(func.count(BLOCK_END))
        while time.monotonic() < deadline:
            with self.database.read() as connection:
                if connection.scalar(packed) >= PARTS // charts.BLOCK_SCANS:
                    return
            time.sleep(1)

    def seconds(self, path, query=None):
        began = time.perf_counter()
        self.download(path, query)
        return time.perf_counter() - began

    def download(self, path, query=None, stopping=None):
        with self.http.stream("GET", path, params=query) as reply:
            for _ in reply.raise_for_status().iter_raw():
                if stopping and stopping.is_set():
                    return

    def scans_a_second(self):
        """One line, which sends as fast as it is answered."""
        began, sent = time.perf_counter(), 0
        while (took := time.perf_counter() - began) < SENDING_SECONDS:
            some = (next(self.numbers) for _ in range(BATCH))
            scans = ",".join(SCAN % (n, HEIGHTS[n % len(HEIGHTS)]) for n in some)
            reply = self.http.post("/streams/line/scans", content=f'{{"scans":[{scans}]}}')
            assert reply.raise_for_status().text.count('"status":"scored"') == BATCH
            sent += BATCH
        return sent / took

    def sending_beside(self, look, people):
        """The rate while each calls `look(stopping)` again and again, over the rate alone."""
        pairs = [self._alone_and_beside(look, people) for _ in range(ROUNDS)]
        ratios = [beside / alone for alone, beside in pairs]
        return median(ratios), f"{min(ratios):.2f} to {max(ratios):.2f}"

    def _alone_and_beside(self, look, people):
        stopping = threading.Event()

        def keep_looking(person):
            stopping.wait(POLL_SECONDS * person / people)
            while not stopping.is_set():
                look(stopping)

        alone = self.scans_a_second()
        with ThreadPoolExecutor(people) as pool:
            lookers = [pool.submit(keep_looking, person) for person in range(people)]
            try:
                time.sleep(POLL_SECONDS)
                beside = self.scans_a_second()
            finally:
                stopping.set()
            for each in lookers:
                each.result()
        return alone, beside


def plant_pages(service):
    for number in range(STREAMS - 1):
        service.add(f"s{number}", 300)
    service.analyze()
    waits = []

    def poll(stopping):
        began, query = time.perf_counter(), {"limit": 100}
        while cursor := service.http.get("/plant", params=query).raise_for_status().json()["next"]:
            query["cursor"] = cursor
        waits.append(time.perf_counter() - began)
        stopping.wait(POLL_SECONDS)

    poll(threading.Event())
    alone = waits.pop()
    return {
        PAGES_OPEN: service.sending_beside(poll, PAGES),
        "a page's refresh then, over one alone": ratio(median(waits), alone),
    }


def long_stream(service):
    def early():
        service.analyze()
        return {
            name: min(service.seconds(f"/streams/long/{path}", query) for _ in range(ROUNDS))
            for name, (path, query) in EARLY.items()
        }

    def export(stopping):
        service.download("/streams/long/parts.csv", stopping=stopping)

    service.add("long", 100_000)
    short = early()
    service.grow("long", PARTS)
    service.await_packing()
    service.analyze()
    first, second = (service.seconds("/streams/long/series") for _ in range(2))
    found = {FIRST_LOOK: ratio(first, second)}
    found |= {f"{name}, over that at 100,000": ratio(s, short[name]) for name, s in early().items()}
    copy = None if service.database.on_sqlite else copy_seconds(service.url)
    for ending in ("csv", "parquet"):
        took = service.seconds(f"/streams/long/parts.{ending}")
        found[f"`parts.{ending}`, over COPY"] = (
            ratio(took, copy) if copy else (None, f"{took:.1f} s")
        )
    return found | {
        ONE_EXPORT: service.sending_beside(export, 1),
        THREE_EXPORTS: service.sending_beside(export, 3),
    }


def copy_seconds(url):
    """To a file, by `psql`, so that no Python loop slows the rival."""
    began = time.perf_counter()
    subprocess.run([find_programs() / "psql", "-c", COPY, "-o", os.devnull, url], check=True)
    return time.perf_counter() - began


def ratio(seconds, usual):
    return seconds / usual, f"{seconds:.2f} against {usual:.2f} s"


@contextmanager
def running(url):
    with closing(Database.from_settings(Settings(database_url=url))) as database:
        api = services.start("api", {"database_url": url, "admin_token": TOKEN})
        headers = {"Authorization": f"Bearer {TOKEN}"}
        try:
            eventually(lambda: api.status("/readyz") == 200)
            with httpx.Client(
                base_url=f"{api.url}/v1", headers=headers, timeout=600, trust_env=False
            ) as http:
                service = Service(http, database, url)
                service.add("line", 300)
                yield service
        finally:
            api.kill()


def compare(title, measure):
    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        columns = []
        for url in (postgres.new_database(), f"sqlite:///{Path(folder) / 'plant.db'}"):
            with running(url) as service:
                columns.append(measure(service))

    def cell(value, detail):
        return f"{value:.2f} ({detail})" if value else detail

    table = [[name, *(cell(*column[name]) for column in columns)] for name in columns[0]]
    print_table(title, ["", "PostgreSQL", "SQLite"], table)
    return {name: value for name, (value, _) in columns[0].items()}


def plant():
    return compare(f"A plant of {STREAMS} streams", plant_pages)


def long():
    return compare(f"A stream of {PARTS:,} parts", long_stream)


def main(parts):
    run_parts({"plant": plant, "long": long}, parts)
