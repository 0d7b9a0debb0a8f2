"""From Kafka to stored scores, beside a bare loop; a burst; and a million parts."""

import json
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import cache, partial
from statistics import median
from uuid import uuid4

import httpx
import numpy as np
import psutil
import psycopg
from kafka import KafkaConsumer
from sqlalchemy import select

from tests.benchmarks.harness import print_table, run_parts
from tests.e2e.processes import eventually
from tests.integration.harness import START
from tests.plant import AUTHORIZATION, running_plant
from tests.servers.kafka import running_kafka
from tests.servers.postgres import running_postgres
from varisource import VariationModel
from varisource.simulate.shapes import SHAPES
from varisource_schemas import wire
from varisource_services.kafka.consumer import BATCH_BYTES, BATCH_RECORDS
from varisource_services.store import tables

RIB = SHAPES["rib"]
SCANS = 100_000
ROUNDS = 3
WARM_UP = 10_000  # joining the group and loading the model are not what is measured


@cache
def model():
    return VariationModel().fit(RIB.sample(3000, distribution="normal").scans)


@cache
def heights():
    """As JSON, to a tenth of a micrometre. Parts share them, which saves the service nothing."""
    scans = RIB.sample(5000, 1, "normal").scans.round(4)
    return [json.dumps(z, separators=(",", ":")) for z in scans.tolist()]


def message(number):
    fields = {
        "part_id": f"n{number}",
        "measured_at": (START + timedelta(seconds=number)).isoformat(),
        "tags": {"cavity": number % 4, "lot": f"L{number // 5000}"},
    }
    return f'{json.dumps(fields)[:-1]},"z":{heights()[number % len(heights())]}}}'.encode()


def produce(plant, first, stop):
    for start in range(first, stop, 50_000):
        plant.produce(("rib", message(n)) for n in range(start, min(start + 50_000, stop)))


@contextmanager
def rib_plant(kafka, postgres):
    with running_plant(kafka, postgres.new_database()) as plant:
        plant.add_stream("rib", model())
        yield plant


def stored(plant):
    with plant.database.read() as connection:
        return connection.scalar(select(tables.streams.c.last_sequence))


def bare_rate(plant):
    """The same client, fetch sizes and decoder, and a COPY per batch into an unindexed table."""
    options = {"group_id": uuid4().hex, "enable_auto_commit": False, "metrics_enabled": False}
    options |= {"max_poll_records": BATCH_RECORDS, "max_partition_fetch_bytes": BATCH_BYTES}
    options |= {"bootstrap_servers": plant.kafka.bootstrap, "auto_offset_reset": "earliest"}
    count, warm = 0, None
    with (
        closing(KafkaConsumer(plant.topic, **options)) as consumer,
        psycopg.connect(plant.settings["database_url"]) as database,
    ):
        database.execute("CREATE TABLE bare (id text, time timestamptz, tags text, z bytea)")
        while count < SCANS:
            for records in consumer.poll(1000).values():
                with database.cursor().copy("COPY bare FROM STDIN (FORMAT BINARY)") as copy:
                    copy.set_types(["text", "timestamptz", "text", "bytea"])
                    for record in records:
                        scan = wire.decode(record.value)
                        tags = json.dumps(scan.tags)
                        copy.write_row((scan.part_id, scan.measured_at, tags, scan.z.tobytes()))
                database.commit()
                consumer.commit()
                count += len(records)
            if count >= WARM_UP and not warm:
                warm = count, time.perf_counter()
    return (count - warm[0]) / (time.perf_counter() - warm[1])


def worker_rates(plant):
    """Until the last score is stored, and until it is on the results topic too."""

    def await_stored(least):
        while (count := stored(plant)) < least:
            time.sleep(0.05)
        return count, time.perf_counter()

    plant.start("ingest")
    (warm, start), (_, end) = await_stored(WARM_UP), await_stored(SCANS)
    while plant.unsent():
        time.sleep(0.05)
    return (SCANS - warm) / (end - start), (SCANS - warm) / (time.perf_counter() - start)


def rate(kafka, postgres):
    runs = []
    for _ in range(ROUNDS):
        with rib_plant(kafka, postgres) as plant:
            produce(plant, 0, SCANS)
            runs.append((bare_rate(plant), *worker_rates(plant)))
    bare = np.array(runs)[:, 0]
    names = ("bare loop", "worker, to stored scores", "worker, to published results")
    print_table(
        f"{SCANS:,} profiles of 200 points from Kafka, median of {ROUNDS} runs",
        ["", "scans a second", "over the bare loop"],
        [
            [name, f"{median(rates):,.0f}", f"{median(rates / bare):.2f}"]
            for name, rates in zip(names, np.transpose(runs), strict=True)
        ],
    )
    return median(np.array(runs)[:, 1] / bare)


@contextmanager
def over_http(plant):
    api = plant.start("api")
    eventually(lambda: api.status("/readyz") == 200)
    with httpx.Client(base_url=api.url, headers=AUTHORIZATION, timeout=60) as http:
        yield http


def milliseconds(requests):
    """The first tenth only warm up."""
    times = []
    for request in requests:
        start = time.perf_counter()
        request().raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return times[len(times) // 10 :]


def million(kafka, postgres):
    columns = []
    with rib_plant(kafka, postgres) as plant, over_http(plant) as http:
        worker = psutil.Process(plant.start("ingest").process.pid)
        for first, total in ((0, 100_000), (100_000, 1_000_000)):
            worker.suspend()  # so that it always has full batches
            produce(plant, first, total)
            worker.resume()
            peak = 0
            while stored(plant) < total or plant.unsent():
                both = (worker, *worker.children())
                peak = max(peak, sum(process.memory_info().rss for process in both))
                time.sleep(0.2)
            postgres.execute("CHECKPOINT")
            ids = np.random.default_rng(0).integers(total, size=200)
            paths = (["parts?order=newest"] * 200, [f"parts/n{n}" for n in ids], ["charts"] * 200)
            requests = ([partial(http.get, f"/v1/streams/rib/{p}") for p in each] for each in paths)
            columns.append([*(median(milliseconds(each)) for each in requests), peak / 2**20])
    names = ("the latest page, ms", "one part, ms", "the charts' last 1,000 points, ms")
    print_table(
        "A stream that grows to a million parts through one worker",
        ["", "at 100,000", "at 1,000,000", "ratio"],
        [
            [name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}"]
            for name, small, large in zip((*names, "the worker's peak, MiB"), *columns, strict=True)
        ],
    )


def flood(kafka, postgres):
    """How long a good stream's scan waits behind a burst, and what mending the burst takes."""
    rows = []
    for name, key in ("sound scans", lambda _: "rib"), ("scans keyed by part id", "n{}".format):
        with rib_plant(kafka, postgres) as plant, over_http(plant) as http:
            worker = psutil.Process(plant.start("ingest").process.pid)
            produce(plant, 0, WARM_UP)
            plant.drain()
            worker.suspend()
            plant.produce((key(n), message(n)) for n in range(WARM_UP, WARM_UP + SCANS))
            produce(plant, last := WARM_UP + SCANS, last + 1)
            start = time.perf_counter()
            worker.resume()
            eventually(lambda n=last, http=http: http.get(f"/v1/streams/rib/parts/n{n}").is_success)
            rows.append((f"a scan's wait behind {name}", time.perf_counter() - start))
            if stored(plant) <= SCANS:
                start, strays = time.perf_counter(), {"filed_under": "*"}
                http.post("/v1/streams/rib/rejections/replay", json=strays, timeout=600)
                assert stored(plant) == last + 1
                rows.append(("replaying those into their stream", time.perf_counter() - start))
    print_table(
        f"A burst of {SCANS:,} messages",
        ["", "time", "over the first row"],
        [[name, f"{seconds:.0f} s", f"{seconds / rows[0][1]:.2f}"] for name, seconds in rows],
    )


def main(parts):
    with running_kafka() as kafka, running_postgres() as postgres:
        benchmarks = (rate, flood, million)
        run_parts({each.__name__: partial(each, kafka, postgres) for each in benchmarks}, parts)
