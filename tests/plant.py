"""The separate services, on a real broker and database, with topics of their own."""

import json
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from uuid import uuid4

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from starlette.testclient import TestClient

from tests.e2e.processes import eventually
from tests.integration.harness import TOKEN
from tests.servers import services
from tests.servers.kafka import Kafka
from varisource_services.errors import UnavailableError
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store import messaging, streams
from varisource_services.store.database import Database

AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


@dataclass
class Plant:
    kafka: Kafka
    database: Database
    http: TestClient
    settings: dict
    partitions: int
    cleanup: ExitStack = field(repr=False)

    @property
    def topic(self):
        return self.settings["kafka_scans_topic"]

    @property
    def secure_settings(self):
        return {f"kafka_{name}": value for name, value in self.kafka.secure_settings.items()}

    def start(self, command, fault=None, **settings):
        running = services.start(command, self.settings | settings, fault)
        self.cleanup.callback(running.kill)
        return running

    def add_stream(self, name, model=None, **settings):
        """With a `model`, that is uploaded and promoted."""
        self.http.put(f"/v1/streams/{name}", json=settings).raise_for_status()
        return model and self.promote(name, model)

    def promote(self, name, model):
        path = f"/v1/streams/{name}/models"
        version = self.http.post(path, content=model.to_bytes()).raise_for_status().json()["id"]
        self.http.post(f"{path}/{version}/promote").raise_for_status()
        return version

    def get(self, path, **query):
        return self.http.get(f"/v1/{path}", params=query).raise_for_status().json()

    def items(self, path, **query):
        """Of all the pages."""
        page = self.get(path, limit=1000, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(path, limit=1000, cursor=page["next"], **query)
            items += page["items"]
        return items

    def produce(self, records, timestamp_ms=None, **options):
        """Each is (key, value) or (key, value, partition). A dict goes as JSON."""
        options = {"batch_size": 2**19, "linger_ms": 20} | options
        with closing(KafkaProducer(bootstrap_servers=self.kafka.bootstrap, **options)) as producer:
            sent = [
                producer.send(
                    self.topic,
                    json.dumps(value).encode() if isinstance(value, dict) else value,
                    key and key.encode(),
                    partition=partition[0] if partition else 0,
                    timestamp_ms=timestamp_ms,
                )
                for key, value, *partition in records
            ]
            return [delivery.get(60) for delivery in sent]

    def delete_before(self, offset):
        """As retention does."""
        with self.kafka.admin() as admin:
            admin.delete_records({TopicPartition(self.topic, 0): offset})

    def set_commit(self, offset, metadata=""):
        """As an operator does while no worker runs. None deletes it, as its expiry does."""
        group, partition = self.settings["kafka_group"], TopicPartition(self.topic, 0)
        with self.kafka.admin() as admin:
            if offset is None:
                answers = admin.delete_group_offsets(group, [partition])
            else:
                commit = OffsetAndMetadata(offset, metadata, -1)
                answers = admin.alter_group_offsets(group, {partition: commit})
        assert answers[partition].errno == 0

    @contextmanager
    def holding_up(self, stream):
        """Lock the stream. Yield a function that returns once something waits to store in it."""
        with self.database.write() as holding:
            streams.get(holding, stream, lock=True)
            waiting = (
                "SELECT 1 FROM pg_locks "
                "WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            )
            yield lambda: eventually(lambda: holding.exec_driver_sql(waiting).first())

    @contextmanager
    def watching(self):
        """Yield a function that gives the number of records that the group has not committed."""
        options = {"group_id": self.settings["kafka_group"], "enable_auto_commit": False}
        partitions = [TopicPartition(self.topic, n) for n in range(self.partitions)]
        with closing(KafkaConsumer(bootstrap_servers=self.kafka.bootstrap, **options)) as group:
            yield lambda: sum(
                end - (group.committed(each) or 0)
                for each, end in group.end_offsets(partitions).items()
            )

    def lag(self):
        with self.watching() as lag:
            return lag()

    def unsent(self):
        try:
            with self.database.read() as connection:
                return sum(messaging.count_results(connection).values())
        except UnavailableError:
            return None

    def drain(self):
        with self.watching() as lag:
            eventually(lambda: lag() == 0 and self.unsent() == 0)

    def part_ids(self, stream="bead"):
        return [part["part_id"] for part in self.items(f"streams/{stream}/parts")]

    def losses(self):
        return [(each["expected_offset"], each["resumed_offset"]) for each in self.items("losses")]

    def results(self):
        records = self.kafka.records(self.settings["kafka_results_topic"])
        return [json.loads(record.value) for record in records]


@contextmanager
def running_plant(kafka, database_url, partitions=1, app_on=None, **given):
    """`app_on` gives the app for a database, in place of a new one."""
    settings = {
        "database_url": database_url,
        "admin_token": TOKEN,
        "kafka_bootstrap": kafka.bootstrap,
        "kafka_scans_topic": kafka.new_topic(partitions),
        "kafka_results_topic": kafka.new_topic(partitions),
        "kafka_group": uuid4().hex,
        "kafka_session_seconds": 2,
    } | given
    with ExitStack() as stack:
        database = Database.from_settings(Settings(database_url=database_url))
        stack.enter_context(closing(database)).migrate()
        app = app_on(database) if app_on else create_app(database, TOKEN)
        http = stack.enter_context(TestClient(app, headers=AUTHORIZATION))
        yield Plant(kafka, database, http, settings, partitions, stack)
