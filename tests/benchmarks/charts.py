"""A chart over a million parts, beside fetching the same points unthinned."""

import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path
from statistics import median

from sqlalchemy import update
from starlette.testclient import TestClient

from tests.benchmarks.harness import print_table, run_parts
from tests.integration.alarming import Line
from tests.integration.bulk import fill
from tests.integration.harness import PATH, TOKEN, Bead
from tests.servers.postgres import running_postgres
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store.database import Database
from varisource_services.store.tables import scores

PARTS = 1_000_000
SPIKE = 654_322  # not flagged, so that only its height can save it
PAGE = 10_000
ROUNDS = 5


def measure(url):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database.from_settings(Settings(data_dir=Path(folder), database_url=url))) as store,
    ):
        store.migrate()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with TestClient(create_app(store, TOKEN), headers=headers) as http:
            bead = Bead(http, store)
            bead.set_up().raise_for_status()
            line = Line.on(bead)
            fill(store, "bead", PARTS // 2)
            line.send(30, shift=8)
            line.send(400)
            fill(store, "bead", PARTS)
            with store.write() as connection:
                spike = update(scores).where(scores.c.sequence == SPIKE)
                connection.execute(spike.values(coordinates=[500, 9.5]))
            return timings(line)


def timings(line):
    def seconds(**query):
        began = time.perf_counter()
        line.bead.http.get(f"{PATH}/series", params=query).raise_for_status()
        return time.perf_counter() - began

    def warm(**query):
        """New parts come before each request."""
        return median(line.send(20) and seconds(**query) for _ in range(ROUNDS))

    def peak(last):
        tracemalloc.start()
        seconds(last=last)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{most / 2**20:.0f}"

    times = {"first request, which packs the blocks": seconds(), "thinned": warm()}
    times["by time, and coloured by a tag"] = warm(since="2025-01-01T00:00", colour="cavity")
    times["by a tag on a quarter of the parts"] = warm(tag="cavity:3")
    times["by a tag on 500 parts"] = warm(tag="lot:L1500")
    pages = range(1, PARTS, PAGE)
    whole = sum(seconds(first=first, last=first + PAGE - 1, points=PAGE) for first in pages)
    times[f"unthinned, in {len(pages)} requests"] = whole

    series = line.bead.get("/series")
    sequences, raised = series["points"]["sequence"], line.alarms()
    heights = dict(zip(sequences, series["statistics"][1]["values"], strict=True))
    return {name: f"{each:.2f} s ({each / whole:.3f})" for name, each in times.items()} | {
        "points": f"{len(sequences):,}",
        "the planted spike is among them": "yes" if heights.get(SPIKE) == 9.5 else "NO",
        "alarms shown": f"{len(series['alarms'])} of {len(raised)}",
        "peak MiB, at 100,000 and at a million": f"{peak(PARTS // 10)} and {peak(PARTS)}",
    }


def million():
    with running_postgres() as postgres:
        columns = [measure(url) for url in (None, postgres.new_database())]
    print_table(
        f"A series over {PARTS:,} parts, and in brackets its time over the unthinned",
        ["", "SQLite", "PostgreSQL"],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )


def main(parts):
    run_parts({"million": million}, parts)
