"""A whole plant's writing: many slow streams, and one large request among them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import count
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from urllib.parse import urlsplit

import httpx
import psutil
from kafka import KafkaProducer
from sqlalchemy import func, select

from tests.benchmarks.harness import print_table, run_parts
from tests.benchmarks.ingest import RIB, message, model
from tests.benchmarks.latency import RULES, milliseconds
from tests.e2e.processes import eventually
from tests.integration.harness import TOKEN
from tests.plant import AUTHORIZATION, running_plant
from tests.servers import services
from tests.servers.kafka import running_kafka
from tests.servers.postgres import running_postgres
from varisource.scans import Scan
from varisource.spc.verdicts import Inspector
from varisource_schemas.rules import Rules
from varisource_schemas.sizes import MAX_BATCH_SCANS
from varisource_services.kafka.topics import NEW_TOPIC_PARTITIONS as PARTITIONS
from varisource_services.store import tables

STREAMS = 200
BACKLOG, ROUNDS = 30_000, 3
PACE, LIVE_SECONDS = 200, 15


def stored(plant):
    with plant.database.read() as connection:
        return int(connection.scalar(select(func.sum(tables.streams.c.last_sequence))))


def await_published(plant, total, pause=0.1):
    while stored(plant) < total or plant.unsent():
        time.sleep(pause)


def cpu_seconds(worker):
    """With its relay's."""
    return sum(sum(each.cpu_times()[:2]) for each in (worker, *worker.children()))


@contextmanager
def warm_plant(kafka, postgres, partitions):
    """Yield it with its worker, which has loaded each stream's model and stored a scan."""
    patient = {"kafka_session_seconds": 60}  # it stays in the group while it is suspended
    with running_plant(kafka, postgres.new_database(), partitions, **patient) as plant:
        for n in range(STREAMS):
            plant.add_stream(f"s{n}", model())
        worker = psutil.Process(plant.start("ingest").process.pid)
        plant.produce((f"s{n}", message(n), None) for n in range(STREAMS))
        plant.drain()
        yield plant, worker


def backlog(kafka, postgres):
    """One partition is the worst case, since every poll then holds every stream."""
    rates = {each: backlog_rates(kafka, postgres, each) for each in (PARTITIONS, 1)}
    print_table(
        f"A backlog of {BACKLOG:,} scans to published results, median of {ROUNDS} runs",
        ["partitions", "streams", "scans a second", "scans a second of the worker's CPU"],
        [
            [
                partitions,
                streams,
                *(f"{a:,.0f} ({a / b:.2f})" for a, b in zip(own, found[1], strict=True)),
            ]
            for partitions, found in rates.items()
            for streams, own in found.items()
        ],
    )
    return [found[STREAMS][0] / found[1][0] for found in rates.values()]


def backlog_rates(kafka, postgres, partitions):
    runs, total = {1: [], STREAMS: []}, STREAMS
    with warm_plant(kafka, postgres, partitions) as (plant, worker):
        for streams in [*runs] * ROUNDS:
            numbers = range(total, total := total + BACKLOG)
            worker.suspend()
            plant.produce((f"s{n % streams}", message(n), None) for n in numbers)
            start, used = time.perf_counter(), cpu_seconds(worker)
            worker.resume()
            await_published(plant, total)
            spent = time.perf_counter() - start, cpu_seconds(worker) - used
            runs[streams].append([BACKLOG / each for each in spent])
    return {streams: [*map(median, zip(*each, strict=True))] for streams, each in runs.items()}


def live(kafka, postgres):
    with (
        warm_plant(kafka, postgres, PARTITIONS) as (plant, worker),
        closing(KafkaProducer(bootstrap_servers=kafka.bootstrap)) as producer,
    ):
        producer.partitions_for(plant.topic)
        start, used, sent = time.perf_counter(), cpu_seconds(worker), {}
        for n in range(STREAMS, STREAMS + PACE * LIVE_SECONDS):
            time.sleep(max(start + (n - STREAMS) / PACE - time.perf_counter(), 0))
            sent[f"n{n}".encode()] = time.time()
            producer.send(plant.topic, message(n), f"s{n % STREAMS}".encode())
        await_published(plant, STREAMS + len(sent))
        cores = (cpu_seconds(worker) - used) / LIVE_SECONDS
        delays = [
            record.timestamp / 1000 - sent[part]
            for record in kafka.records(plant.settings["kafka_results_topic"])
            if (part := record.value.partition(b'"part_id":"')[2].partition(b'"')[0]) in sent
        ]
    assert len(delays) >= len(sent)
    print_table(
        f"{PACE} live scans a second over {STREAMS} streams, on {PARTITIONS} partitions",
        ["cores of the worker and its relay", "from scan to result: median", "longest"],
        [[f"{cores:.2f}", f"{median(delays):.2f} s", f"{max(delays):.2f} s"]],
    )
    return cores, max(delays)


@contextmanager
def api_with(database_url, streams):
    """Yield its address, and a function that times one new scan to the n-th stream."""
    with ExitStack() as stack:
        api = services.start("api", {"database_url": database_url, "admin_token": TOKEN})
        stack.callback(api.kill)
        eventually(lambda: api.status("/readyz") == 200)
        with httpx.Client(base_url=api.url, headers=AUTHORIZATION, trust_env=False) as http:
            for path in (f"/v1/streams/s{n}" for n in range(streams)):
                http.put(path, json={}).raise_for_status()
                version = http.post(f"{path}/models", content=model().to_bytes()).json()["id"]
                http.post(f"{path}/models/{version}/promote").raise_for_status()
        address, numbers = urlsplit(api.url).netloc, count()
        yield address, partial(send, stack.enter_context(closing(HTTPConnection(address))), numbers)


def send(server, numbers, stream, scans=1):
    body = b'{"scans":[%s]}' % b",".join(message(next(numbers)) for _ in range(scans))
    return milliseconds(server, f"/v1/streams/s{stream}/scans", body, AUTHORIZATION, b"scored")


def http(_, postgres):
    """Each stream in turn, which is the worst order for a cache."""
    times = {60: [], 70: [], STREAMS: []}
    with api_with(postgres.new_database(), STREAMS) as (_, one_scan):
        for streams in [*times] * ROUNDS:
            times[streams] += [one_scan(n % streams) for n in range(3 * streams)][streams:]
    print_table(
        "One scan a request, to each stream in turn",
        ["streams", "median", "rate over that of the first row"],
        [
            [streams, f"{median(each):.1f} ms", f"{median(times[60]) / median(each):.2f}"]
            for streams, each in times.items()
        ],
    )
    return median(times[60]) / median(times[70])


def large(_, postgres):
    rows = []
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as other:
        urls = {"PostgreSQL": postgres.new_database(), "SQLite": f"sqlite:///{folder}/plant.db"}
        for name, url in urls.items():
            with api_with(url, 2) as (address, one_scan), closing(HTTPConnection(address)) as own:
                alone, beside = [one_scan(n % 2) for n in range(100)], []
                request = other.submit(send, own, count(1000), 1, MAX_BATCH_SCANS)
                while not request.done():
                    beside.append(one_scan(0))
                    time.sleep(0.02)
            whole, longest = request.result(), max(beside)
            times = (f"{each:,.0f} ms" for each in (whole, median(alone), median(beside), longest))
            rows.append([name, *times, f"{longest / whole:.2f}"])
    print_table(
        f"A scan to one stream, during a request of {MAX_BATCH_SCANS:,} to another",
        ["", "that request", "a scan alone", "during it", "longest", "longest over the request"],
        rows,
    )


def rules(*_):
    scan = Scan(RIB.sample(1, 1, "normal").scans[0])
    inspector = Inspector(model(), Rules(specifications=RULES))
    steps = partial(model().assessment, [scan]), partial(inspector.judge, scan, {}, "")
    scoring, judging = (min(repeat(each, number=10, repeat=200)) * 100 for each in steps)
    print_table(
        "Judging one scan by a peak and a window",
        ["scoring", "judging", "ratio"],
        [[f"{scoring:.2f} ms", f"{judging:.2f} ms", f"{judging / scoring:.2f}"]],
    )


def main(parts):
    with running_kafka() as kafka, running_postgres() as postgres:
        benchmarks = (backlog, live, http, large, rules)
        run_parts({each.__name__: partial(each, kafka, postgres) for each in benchmarks}, parts)
