"""The guarantees of docs/explanations/architecture.md, under fire."""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

import httpx
import numpy as np
import pytest
from sqlalchemy import func, select

from tests.e2e.kafka.faults import commit_offsets_first
from tests.e2e.processes import eventually
from tests.integration.alarming import readings_of
from tests.integration.harness import START, column
from tests.plant import AUTHORIZATION, running_plant
from varisource import VariationModel
from varisource.scoring.readings import Readings
from varisource.simulate.shapes import SHAPES
from varisource.spc.watch.monitor import Monitor, MonitorState
from varisource_services.store import streams, tables

STREAMS = ("shared", "second", "third", "untrained")  # the first also gets scans over HTTP
GARBAGE = (b"", b"\xff\x00\x01", b'{"part_id": "cut", "z": [1,', b'{"part_id": "bare"}', None)


@dataclass
class Sent:
    heights: dict = field(default_factory=dict)  # by stream and part id
    garbage: list = field(default_factory=list)  # each one's partition and offset


class Storm:
    """Each round sends a share of the scans, and kills a worker while it works on them."""

    def __init__(self, plant, postgres, model, fault=None):
        self.plant, self.postgres, self.fault = plant, postgres, fault
        self.sent, self.random = Sent(), random.Random(0)
        for name in STREAMS[:-1]:
            plant.add_stream(name, model)
        plant.add_stream(STREAMS[-1], method="pca", n_sources=2, baseline_parts=500)
        self.workers = [plant.start("ingest", fault) for _ in range(2)]
        self.api = plant.start("api")
        plant.start("trainer")

    def blow(self, scans, rounds, broker_at, database_at):
        heights = SHAPES["gasket"].sample(scans, distribution="normal").scans.round(4)
        for start in range(scans // 6, scans, scans // 6):  # a fault as every other round begins
            shifted = heights[start : start + 100]  # shorter at the end
            shifted[:] = heights[heights.max(axis=1).argsort()[-100:]][: len(shifted)]
        with ThreadPoolExecutor(1) as line:
            posts = []
            for done, numbers in enumerate(np.array_split(np.arange(scans), rounds)):
                records, over_http = self._messages(numbers.tolist(), heights)
                before = self._stored()
                if done == database_at:
                    self.postgres.stop()
                posts.append(line.submit(self._post, over_http))
                if done == 0:
                    self._kill_both_between_reading_and_storing(records)
                    continue
                self._produce(records)
                if done == database_at:
                    time.sleep(2)
                    self.postgres.start()
                if done == broker_at:
                    self.plant.kafka.kill()
                    self.plant.kafka.start()
                self._kill_a_busy_worker(done % 2, before)
            for post in posts:
                post.result()
        self.plant.drain()

    def _messages(self, numbers, heights):
        records, over_http = [], []
        for number in numbers:
            partition = number % len(STREAMS)
            stream, part_id = STREAMS[partition], f"n{number}"
            self.sent.heights[stream, part_id] = heights[number]
            time_of = (START + timedelta(seconds=number)).isoformat()
            message = {"part_id": part_id, "measured_at": time_of, "z": heights[number].tolist()}
            copies = 1 + (self.random.random() < 0.05)
            for _ in range(copies):
                if partition == 0 and self.random.random() < 0.2:
                    over_http.append(message)
                else:
                    records.append((stream, message, partition))
            if number % 100 == 0:
                key = self.random.choice([stream, "no-such-stream"])
                records.append((key, self.random.choice(GARBAGE), self.random.randrange(4)))
        return records, over_http

    def _produce(self, records):
        for (_, value, _), place in zip(records, self.plant.produce(records), strict=True):
            if not isinstance(value, dict):
                self.sent.garbage.append((place.partition, place.offset))

    def _post(self, messages):
        url = f"{self.api.url}/v1/streams/{STREAMS[0]}/scans"

        def acknowledged(http, batch):
            with suppress(httpx.ConnectError):
                response = http.post(url, json={"scans": batch})
                assert response.status_code in (200, 503), response.text
                return response.is_success
            return False

        with httpx.Client(headers=AUTHORIZATION, timeout=60, trust_env=False) as http:
            for at in range(0, len(messages), 5):
                eventually(lambda at=at: acknowledged(http, messages[at : at + 5]))
                time.sleep(0.1)

    def _stored(self):
        """By the workers alone."""
        stream = tables.streams.c
        with self.plant.database.read() as connection:
            return connection.scalar(
                select(func.sum(stream.last_sequence)).where(stream.name != STREAMS[0])
            )

    def _kill_a_busy_worker(self, which, before):
        deadline = time.monotonic() + 20
        while self._stored() == before and time.monotonic() < deadline:
            time.sleep(0.02)
        time.sleep(self.random.random() / 20)
        self._replace(which)

    def _kill_both_between_reading_and_storing(self, records):
        """The other kills fall there only by chance."""
        with self.plant.holding_up(STREAMS[1]) as wait_for_a_worker:
            self._produce(records)
            wait_for_a_worker()
            for which in range(len(self.workers)):
                self._replace(which)

    def _replace(self, which):
        self.workers[which].kill()
        self.workers[which] = self.plant.start("ingest", self.fault)


def assert_nothing_lost_or_doubled(plant, sent):
    # Losses come first: a stream that has lost its baseline never gets its model.
    counts = Counter(name for name, _ in sent.heights)
    assert all(plant.get(f"streams/{n}")["scans"] >= counts[n] for n in STREAMS), "scans were lost"
    eventually(lambda: plant.get(f"streams/{STREAMS[-1]}")["active_model"])
    plant.drain()

    stored = {name: plant.items(f"streams/{name}/parts") for name in STREAMS}
    found = [(name, part["part_id"]) for name, parts in stored.items() for part in parts]
    assert sorted(found) == sorted(sent.heights)

    origins = [each["origin"].split(":") for each in plant.items("rejections")]
    assert sorted((int(origin[2]), int(origin[3])) for origin in origins) == sorted(sent.garbage)
    assert plant.items("losses") == []

    results = plant.results()
    ids = {(result.pop("id"), result["stream"], result["part_id"]) for result in results}
    assert len({each[0] for each in ids}) == len(ids) == len(found)
    published = {json.dumps(result, sort_keys=True) for result in results}
    no_station = {"station": None, "part_number": None}
    assert published == {
        json.dumps(part | {"version": 1, "stream": name} | no_station, sort_keys=True)
        for name, parts in stored.items()
        for part in parts
    }
    for name, parts in stored.items():
        assert column(parts, "sequence") == list(range(1, len(parts) + 1))
        heights = [sent.heights[name, part["part_id"]] for part in parts]
        assert_charts_equal_a_replay(plant, name, heights, parts)


def assert_charts_equal_a_replay(plant, name, heights, parts):
    """The scores are replayed from the heights that were sent, and the charts in one pass."""
    model_id = plant.get(f"streams/{name}")["active_model"]
    file = plant.http.get(f"/v1/streams/{name}/models/{model_id}/file").content
    model = VariationModel.from_bytes(file)
    assessed, stored = model.assess(np.array(heights)), readings_of(parts)
    np.testing.assert_allclose(stored.statistics, Readings.of(assessed).statistics, atol=1e-9)

    baseline_end = plant.get(f"streams/{name}/models/{model_id}")["last_sequence"] or 0
    monitor = Monitor(model.limits_, model.source_numbers_)
    state, changes = monitor.advance(MonitorState(), stored[baseline_end:])
    with plant.database.read() as connection:
        period = streams.get(connection, name).period
    assert MonitorState.model_validate(period.state) == state
    assert (period.parts, period.flagged) == (len(heights), assessed.flag.sum())

    # The latest change of each alarm is the one that stays.
    expected = {c.signal.raised: c.number if c.kind == "ended" else None for c in changes}
    alarms = plant.items(f"streams/{name}/alarms")
    found = [(alarm["raised_sequence"], alarm["ended_sequence"]) for alarm in alarms]
    assert found[::-1] == list(expected.items())
    assert alarms, "the shifted parts raised no alarm"


def test_nothing_is_lost_or_doubled_while_workers_and_servers_are_killed(kafka, postgres, model):
    with running_plant(kafka, postgres.new_database(), partitions=4) as plant:
        storm = Storm(plant, postgres, model)
        storm.blow(scans=24_000, rounds=12, broker_at=4, database_at=8)
        assert_nothing_lost_or_doubled(plant, storm.sent)


def test_that_check_fails_if_offsets_are_committed_first(kafka, postgres, model):
    with running_plant(kafka, postgres.new_database(), partitions=4) as plant:
        storm = Storm(plant, postgres, model, commit_offsets_first)
        storm.blow(scans=8_000, rounds=4, broker_at=None, database_at=3)
        with pytest.raises(AssertionError, match="scans were lost"):
            assert_nothing_lost_or_doubled(plant, storm.sent)
