"""What Kafka and its other clients really do."""

import json
import time
import zlib
from contextlib import closing

from kafka import KafkaProducer
from kafka.partitioner.default import murmur2
from structlog.testing import capture_logs

from tests.e2e.kafka.faults import take_long_over_each_scan
from tests.e2e.processes import eventually
from tests.integration.harness import message, messages
from tests.plant import running_plant
from tests.servers.kafka import running_kafka
from varisource_schemas.kafka import KafkaSettings
from varisource_services.kafka import topics
from varisource_services.kafka.topic_settings import TopicSettings


class Latin1(str):
    def encode(self, _):
        return super().encode("latin-1")


def send(producer, plant, number, **more):
    return producer.send(plant.topic, json.dumps(message(number)).encode(), b"bead", **more)


def ready(worker):
    eventually(lambda: worker.status("/readyz") == 200)
    return worker


def test_a_header_whose_name_is_not_utf8_is_passed_over(plant):
    for first, codec in [(0, None), (3, "gzip")]:
        options = {"bootstrap_servers": plant.kafka.bootstrap, "compression_type": codec}
        with closing(KafkaProducer(**options, linger_ms=100)) as producer:
            for number, name in enumerate(["plain", Latin1("Prüfer"), "plain"], first):
                send(producer, plant, number, headers=[(name, b"x")])
    plant.start("ingest")
    plant.drain()
    assert plant.part_ids() == [f"p{n}" for n in range(6)]


def test_a_worker_mends_its_topics_so_that_no_clock_and_no_compaction_drops_scans(plant):
    names = plant.topic, plant.settings["kafka_results_topic"]
    plant.kafka.change(names[0], {"cleanup.policy": "compact,delete"})
    plant.kafka.change(names[1], {"cleanup.policy": "compact"})
    assert ready(plant.start("ingest")).stop() == 0
    assert [plant.kafka.setting(topic, "cleanup.policy") for topic in names] == ["delete"] * 2

    plant.produce([("bead", message(0))], timestamp_ms=86_400_000)
    plant.kafka.wait_for_retention()
    plant.produce([("bead", message(1))], timestamp_ms=int(time.time() + 86_400) * 1000)
    plant.start("ingest")
    plant.drain()
    assert (plant.part_ids(), plant.losses()) == (["p0", "p1"], [])


def test_without_the_right_to_mend_a_topic_only_compaction_fails_readiness(plant):
    plant.kafka.allow_only(plant.topic, "READ", "DESCRIBE_CONFIGS")
    plant.kafka.allow_only(plant.settings["kafka_results_topic"], "WRITE")
    worker = ready(plant.start("ingest", **plant.secure_settings))
    assert plant.kafka.setting(plant.topic, "message.timestamp.type") == "CreateTime"

    plant.kafka.change(plant.topic, {"cleanup.policy": "compact"})
    eventually(lambda: worker.status("/readyz") == 503)
    cause = worker.get("/readyz").json()["error"]["message"]
    assert f"{plant.topic} is compacted" in cause and "Set cleanup.policy=delete" in cause
    plant.produce([("bead", message(0))])
    plant.drain()  # or more would be lost
    plant.kafka.change(plant.topic, {"cleanup.policy": "delete"})
    ready(worker)


def test_a_new_topic_is_replicated_and_one_with_a_single_copy_is_warned_of(kafka):
    with running_kafka() as cluster, cluster.with_another_broker(2), cluster.admin() as admin:
        eventually(lambda: len(admin.describe_cluster()["brokers"]) == 2)
        settings = KafkaSettings(scans_topic=cluster.new_topic())
        topics.create_missing(admin, settings)
        [made] = admin.describe_topics([settings.results_topic])
        assert [len(each["replica_nodes"]) for each in made["partitions"]] == [2] * 6
        with capture_logs() as logs:
            for name in settings.scans_topic, settings.results_topic:
                TopicSettings().mend(admin, topics.describe(admin, name))
        [warning] = [each["event"] for each in logs if "one copy" in each["event"]]
        assert settings.scans_topic in warning


def test_transactions_leave_no_lag_and_their_markers_are_no_loss(plant):
    options = {"bootstrap_servers": plant.kafka.bootstrap, "transactional_id": plant.topic}
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        for number, end in enumerate([producer.commit_transaction, producer.abort_transaction]):
            producer.begin_transaction()
            send(producer, plant, number).get(60)
            end()
    worker = plant.start("ingest")
    eventually(lambda: plant.part_ids() and plant.lag() == 0)  # markers may come in a later poll
    assert (worker.stop(), plant.lag()) == (0, 0)

    plant.delete_before(4)
    worker = plant.start("ingest")
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        send(producer, plant, 2)
        producer.commit_transaction()
    eventually(lambda: len(plant.part_ids()) == 2)
    plant.drain()
    eventually(lambda: worker.metric("varisource_lag_messages") == 0)
    assert (plant.part_ids(), plant.losses()) == (["p0", "p2"], [])


def test_slow_scans_neither_outlast_a_poll_nor_hold_up_another_partition(kafka, postgres, model):
    with running_plant(kafka, postgres.new_database(), partitions=2) as plant:
        for name in "slow", "bead":
            plant.add_stream(name, model)
        plant.produce([("slow", each) for each in messages(0, 28)])
        worker = plant.start("ingest", take_long_over_each_scan)
        eventually(lambda: plant.part_ids("slow"))
        plant.produce([("bead", message(0), 1)])
        eventually(plant.part_ids)
        assert len(plant.part_ids("slow")) < 28
        plant.drain()
        assert plant.part_ids("slow") == [f"p{n}" for n in range(28)]
        assert worker.metric("varisource_scans_total") == 29  # none was read twice


def test_a_stream_from_java_and_from_librdkafka_keeps_its_order(kafka, postgres, model):
    places = (murmur2(b"bead") & 0x7FFFFFFF) % 6, zlib.crc32(b"bead") % 6
    assert places[0] != places[1]
    with running_plant(kafka, postgres.new_database(), partitions=6) as plant:
        plant.add_stream("bead", model)
        with closing(KafkaProducer(bootstrap_servers=kafka.bootstrap)) as producer:
            for number in range(20):
                send(producer, plant, number, partition=places[number % 2]).get(60)
                time.sleep(0.002)
        plant.start("ingest")
        plant.drain()
        assert plant.part_ids() == [f"p{n}" for n in range(20)]
