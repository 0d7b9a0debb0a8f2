import gc
import logging
import socket
import time
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest
from kafka.record.default_records import DefaultRecordBatchBuilder

from varisource_schemas.client import (
    DeliveryError,
    KafkaSender,
    KafkaSettings,
    OutgoingScan,
    TooLargeError,
)
from varisource_schemas.wire import decode, is_binary


def scan(number, points=50, **more):
    z = np.random.default_rng(number).normal(size=points)
    return OutgoingScan(f"p{number}", datetime(2025, 3, 1, tzinfo=UTC), z, **more)


def sender(kafka, topic, timeout=60, **settings):
    fields = {"bootstrap": kafka.bootstrap, "scans_topic": topic} | settings
    return KafkaSender(KafkaSettings(**fields), "bead", timeout)


def failure(line, scans):
    with pytest.raises(DeliveryError) as caught:
        line.send(scans)
    return caught.value


def stored_ids(kafka, topic):
    return [decode(record.value).part_id for record in kafka.records(topic)]


def test_a_stream_keeps_its_order_on_one_partition(kafka):
    topic = kafka.new_topic(partitions=4)
    with sender(kafka, topic) as line:
        line.send(scan(number) for number in range(1100))
    records = kafka.records(topic)
    assert {(record.key, record.partition) for record in records} == {
        (b"bead", records[0].partition)
    }
    assert stored_ids(kafka, topic) == [f"p{number}" for number in range(1100)]


def test_small_and_large_scans_arrive_unchanged_over_sasl_ssl(kafka):
    topic, scans = kafka.new_topic(), [scan(0), scan(1, 100_000, stream="rib")]
    with sender(kafka, topic, **kafka.secure_settings) as line:
        line.send(scans)
    records = kafka.records(topic)
    assert [(r.key, is_binary(r.value)) for r in records] == [(b"bead", False), (b"rib", True)]
    assert [decode(r.value).z.tobytes() for r in records] == [each.z.tobytes() for each in scans]


def test_a_scan_that_is_too_large_is_named_and_holds_up_no_other(kafka):
    topic = kafka.new_topic(max_message_bytes=10_000)
    with sender(kafka, topic) as line:
        error = failure(line, [scan(n, 5000 if n in (3, 20) else 50) for n in range(30)])
        line.send([scan(30)])
    assert isinstance(error, TooLargeError) and not error.temporary
    assert "max.message.bytes" in str(error) and "Not delivered: 'p3', 'p20'." in str(error)
    assert stored_ids(kafka, topic) == [f"p{n}" for n in range(31) if n not in (3, 20)]


def test_a_wrong_password_is_no_outage(kafka):
    with sender(kafka, "any", 10, **kafka.secure_settings | {"password": "hunter2"}) as line:
        error = failure(line, [scan(0)])
    assert "Authentication failed" in str(error) and "hunter2" not in str(error)
    assert not error.temporary


def test_a_certificate_for_another_name_or_from_a_stranger_is_refused(kafka):
    other_name = {"bootstrap": f"localhost:{kafka.secure_port}"}
    for change, cause in [(other_name, "mismatch"), ({"ca_file": None}, "self.signed")]:
        with (
            sender(kafka, "any", 2, **kafka.secure_settings | change) as line,
            pytest.raises(DeliveryError, match=f"certificate verify failed: .*{cause}"),
        ):
            line.send([scan(0)])


def test_a_missing_topic_is_named_with_every_scan(kafka):
    with sender(kafka, "misspelt", 2) as line:
        error = failure(line, [scan(number) for number in range(600)])
    assert "a topic misspelt" in str(error) and "'p4' and 595 more" in str(error)
    assert len(error.undelivered) == 600
    with kafka.admin() as admin:  # though the broker makes topics on demand
        assert "misspelt" not in admin.list_topics()


@pytest.mark.parametrize("days", [-400, 2])
def test_a_lines_wrong_clock_neither_loses_scans_nor_has_them_refused(kafka, days, monkeypatch):
    topic, append = kafka.new_topic(), DefaultRecordBatchBuilder.append

    def by_the_lines_clock(batch, offset, timestamp, *rest):
        wrong = int((time.time() + days * 86_400) * 1000)
        return append(batch, offset, wrong if timestamp is None else timestamp, *rest)

    monkeypatch.setattr(DefaultRecordBatchBuilder, "append", by_the_lines_clock)
    with sender(kafka, topic) as line:
        line.send([scan(0), scan(1)])
    kafka.wait_for_retention()
    assert stored_ids(kafka, topic) == ["p0", "p1"]


def test_scans_that_a_crashed_broker_missed_can_be_sent_again(kafka):
    topic = kafka.new_topic()
    with sender(kafka, topic, 3) as line:
        line.send([scan(0)])
        kafka.kill()
        try:
            error = failure(line, [scan(1), scan(2)])
        finally:
            kafka.start()
        assert error.temporary
        line.send(error.undelivered)
    assert stored_ids(kafka, topic) == ["p0", "p1", "p2"]


def test_a_long_outage_does_not_use_up_sockets(monkeypatch):
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", False)  # pytest keeps records
    open_files = []
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings = KafkaSettings(bootstrap=f"127.0.0.1:{not_listening.getsockname()[1]}")
        gc.disable()  # an idle process may not collect for hours
        try:
            for _ in range(5):
                assert "can't be reached" in str(
                    failure(KafkaSender(settings, "a", 0.1), [scan(0)])
                )
                open_files.append(psutil.Process().num_fds())
        finally:
            gc.enable()
    assert open_files[-1] <= open_files[1] + 2
