from datetime import datetime
from uuid import uuid4

import numpy as np

from tests.e2e.kafka.faults import FATAL_PART, die_on_one_part
from tests.e2e.processes import eventually
from tests.integration.harness import HEIGHTS, column, message, messages
from tests.integration.presses import channels, stroke
from varisource import Scan, VariationModel
from varisource_schemas.client import KafkaSender, KafkaSettings
from varisource_schemas.results import Result
from varisource_schemas.wire import OutgoingScan, encode_binary
from varisource_services.training.trainer import Trainer


def keyed(scans, stream="bead"):
    return [(stream, scan) for scan in scans]


def test_both_forms_get_the_numbers_that_http_gives_and_reach_the_results_topic(plant):
    time = datetime.fromisoformat(message(1)["measured_at"])
    binary = encode_binary(OutgoingScan("p1", time, HEIGHTS[1], tags={"cavity": 3}), compress=True)
    named, old = message(2, stream="bead"), message(3, history=True)
    peaks = sorted(HEIGHTS[:3].max(axis=1))
    peak = {"quantity": "peak_height", "high": (peaks[1] + peaks[2]) / 2}
    plant.http.put("/v1/streams/bead/specifications/peak", json=peak).raise_for_status()
    plant.produce([*keyed([message(0), binary, old]), (None, named)], compression_type="zstd")
    worker = plant.start("ingest", **plant.secure_settings)
    plant.http.post("/v1/streams/bead/scans", content=binary.replace(b"p1", b"p9"))
    plant.drain()

    results = {each["part_id"]: Result(**each) for each in plant.results()}
    assert results.keys() == {"p0", "p1", "p2", "p9"}
    assert results["p1"].tags == {"cavity": 3}
    tried = plant.http.post("/v1/streams/bead/score", json={"scans": messages(0, 3)}).json()
    for outcome in tried["items"]:
        stored = results[outcome["part_id"]].coordinates
        np.testing.assert_allclose(outcome["score"]["coordinates"], stored, atol=1e-12)
        assert results[outcome["part_id"]].verdict == outcome["verdict"]
    assert sorted(outcome["verdict"] for outcome in tried["items"]) == ["fail", "pass", "pass"]
    assert plant.get("streams/bead")["scans"] == 5

    eventually(lambda: worker.status("/readyz") == 200)
    eventually(lambda: worker.metric("varisource_lag_messages") == 0)
    assert worker.metric("varisource_scans_total") == 4
    assert worker.metric("varisource_score_delay_seconds_count") == 4
    assert worker.stop() == 0


def test_channels_from_the_client_train_a_stream_and_get_the_librarys_numbers(plant):
    plant.add_stream("press", baseline_parts=40, method="pca", n_sources=2)
    settings = KafkaSettings(bootstrap=plant.kafka.bootstrap, scans_topic=plant.topic)
    with KafkaSender(settings, "press") as line:
        line.send(map(stroke, range(40)))
    plant.produce(keyed([encode_binary(stroke(39)), encode_binary(stroke(40))], "press"))
    plant.start("ingest")
    plant.drain()
    assert Trainer(plant.database).run_one()
    scans = [Scan(channels=channels(number)) for number in range(41)]
    expected = VariationModel(2, "pca").fit(scans[:40]).transform(scans)
    stored = column(plant.items("streams/press/parts"), "coordinates")
    np.testing.assert_allclose(stored, expected, atol=1e-9)


def test_a_station_passes_each_scan_to_its_part_number_and_results_name_it(plant, model):
    plant.add_stream("press", part_number_tag="part")
    first = {"scans": [message(0, tags={"part": "A"})]}
    plant.http.post("/v1/streams/press/scans", json=first).raise_for_status()
    plant.promote("press.A", model)
    assert Trainer(plant.database).run_one()
    scans = [message(n, tags={"part": "AB"[n % 2]}) for n in range(1, 7)]
    plant.produce(keyed([*scans, message(1, tags={"part": "A"}), message(7)], "press"))
    plant.start("ingest")
    plant.drain()
    assert plant.part_ids("press.B") == ["p1", "p3", "p5"]
    told = {(r["stream"], r["station"], r["part_number"], r["part_id"]) for r in plant.results()}
    assert told == {("press.A", "press", "A", part) for part in ("p0", "p2", "p4", "p6")}
    assert column(plant.items("streams/press/rejections"), "part_id") == ["p7"]


def test_scans_for_a_missing_or_misspelt_stream_are_kept_and_can_be_replayed(plant, model):
    strays = [(None, message(5)), ("Line 1", message(6)), ("baed", message(7))]
    plant.produce([*keyed(messages(0, 3), "new"), *strays, ("new", b"junk")])
    plant.start("ingest")
    plant.drain()
    assert column(plant.items("rejections", cause="unknown_stream"), "stream").count("") == 2
    assert len(plant.items("streams/new/rejections")) == 4

    def replay(stream, **request):
        return plant.http.post(f"/v1/streams/{stream}/rejections/replay", json=request).json()

    plant.add_stream("new", model)
    assert replay("bead", filed_under="new")["error"]["code"] == "conflict"
    assert replay("new") == {"stored": 3, "duplicate": 0, "rejected": 1}
    assert replay("bead", filed_under="")["stored"] == 2
    assert replay("bead", filed_under="baed")["stored"] == 1
    assert column(plant.items("rejections"), "payload") == ["junk"]
    assert column(plant.items("streams/new/rejections", open=False), "sequence") == [1, 2, 3]
    assert plant.get("streams/new/charts")["items"][0]["parts"] == 3
    plant.drain()
    assert sorted(column(plant.results(), "part_id")) == ["p0", "p1", "p2", "p5", "p6", "p7"]


def test_a_promotion_is_picked_up_without_a_restart(plant):
    plant.start("ingest")
    plant.produce(keyed([message(0)]))
    plant.drain()
    second = plant.promote("bead", VariationModel(2, "pca").fit(HEIGHTS[300:600]))
    plant.produce(keyed([message(1)]))
    plant.drain()
    assert column(plant.results(), "model") == [second - 1, second]


def test_a_scan_that_kills_workers_is_parked_and_its_partition_moves_on(plant):
    fatal = message(2, part_id=FATAL_PART.decode())
    plant.produce(keyed([*messages(0, 2), fatal, *messages(3, 5)]))
    workers = [plant.start("ingest", die_on_one_part)]

    def supervise():
        if not workers[-1].process.is_alive():
            workers.append(plant.start("ingest", die_on_one_part))
        return plant.get("streams/bead")["scans"] == 4

    eventually(supervise)
    plant.drain()
    [parked] = plant.items("rejections")
    assert (parked["cause"], len(workers)) == ("internal", 5)
    assert plant.http.post("/v1/streams/bead/rejections/replay").json()["stored"] == 1


def test_while_the_disk_is_full_nothing_is_committed_or_parked(plant):
    def run(statement):
        with plant.database.write() as connection:
            connection.exec_driver_sql(statement)

    run("CREATE SEQUENCE tries")
    run(
        "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN PERFORM nextval('tries'); RAISE disk_full; END $$"
    )
    run("CREATE TRIGGER no_space BEFORE INSERT ON measurements EXECUTE FUNCTION no_space()")
    plant.produce(keyed(messages(0, 3)))
    worker = plant.start("ingest")
    with plant.database.read() as connection:
        eventually(lambda: connection.exec_driver_sql("SELECT last_value FROM tries").scalar() > 2)
    assert (
        plant.http.post("/v1/streams/bead/scans", json={"scans": [message(9)]}).status_code == 503
    )
    assert plant.lag() == 3
    eventually(lambda: worker.metric("varisource_lag_messages") == 3)

    run("DROP TRIGGER no_space ON measurements")
    plant.drain()
    assert column(plant.results(), "part_id") == ["p0", "p1", "p2"]
    assert plant.items("rejections") == []


def test_offsets_lost_to_retention_are_reported(plant):
    for first in (0, 10):  # before the group has ever committed, and after
        plant.produce(keyed(messages(first, first + 10)))
        plant.delete_before(first + 4)
        worker = plant.start("ingest")
        plant.drain()
        lost = eventually(lambda worker=worker: worker.metric("varisource_lost_offsets_total"))
        assert worker.stop() == 0
    assert plant.losses() == [(0, 4), (10, 14)]
    assert (lost, plant.get("streams/bead")["scans"]) == (8, 12)


def test_a_topic_made_anew_under_a_busy_worker_is_read_from_its_start(plant):
    plant.start("ingest")
    plant.produce(keyed(messages(0, 30)))
    plant.drain()
    with plant.kafka.admin() as admin:
        with plant.holding_up("bead") as wait_for_a_worker:
            plant.produce(keyed([message(30)]))
            wait_for_a_worker()
            admin.delete_topics([plant.topic])
            eventually(lambda: plant.topic not in admin.list_topics())
            admin.create_topics({plant.topic: {"num_partitions": 1}}, wait_for_metadata=True)
            plant.produce(keyed(messages(100, 160)))
        eventually(lambda: plant.get("streams/bead")["scans"] == 91)
        assert set(column(plant.items("losses"), "resumed_offset")) == {0}

        admin.create_partitions({plant.topic: 2})
        eventually(lambda: len(admin.describe_topics([plant.topic])[0]["partitions"]) == 2)
    plant.produce([("bead", message(200), 1)])
    eventually(lambda: plant.get("streams/bead")["scans"] == 92)


def test_a_worker_is_not_ready_while_a_topic_is_missing(plant):
    worker = plant.start("ingest")
    eventually(lambda: worker.status("/readyz") == 200)
    with plant.kafka.admin() as admin:
        admin.delete_topics([plant.settings["kafka_results_topic"]])
    eventually(lambda: worker.status("/readyz") == 503)


def test_two_workers_make_their_topics_and_share_the_partitions(plant):
    topics = {"kafka_scans_topic": uuid4().hex, "kafka_results_topic": uuid4().hex}
    plant.settings |= topics
    plant.partitions = 6
    workers = [plant.start("ingest") for _ in range(2)]
    eventually(lambda: all(worker.status("/readyz") == 200 for worker in workers))
    for topic in topics.values():
        assert plant.kafka.setting(topic, "message.timestamp.type") == "LogAppendTime"
    numbers = iter(range(1000))

    def both_work():
        plant.produce([("bead", message(next(numbers)), partition) for partition in range(6)])
        return all(worker.metric("varisource_scans_total") for worker in workers)

    eventually(both_work)
    plant.drain()
    assert set(column(plant.results(), "sequence")) == set(range(1, next(numbers) + 1))


def test_services_wait_for_the_database_and_say_so(plant, postgres):
    running = [plant.start(name) for name in ("api", "ingest", "trainer")]
    eventually(lambda: all(service.status("/readyz") == 200 for service in running))
    postgres.stop()
    try:
        late = plant.start("trainer")
        for service in running:
            assert (service.status("/healthz"), service.status("/readyz")) == (200, 503)
            assert service.metric("varisource_database_up") == 0
    finally:
        postgres.start()
    for service in (*running, late):
        eventually(lambda service=service: service.status("/readyz") == 200)
        assert service.metric("varisource_active_model") == 1
        assert service.stop() == 0
