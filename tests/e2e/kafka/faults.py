"""Faults to plant in a worker's process."""

import os
import signal
import time
from functools import partial

from varisource_schemas import wire
from varisource_services.ingest import arrivals
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.kafka import consumer
from varisource_services.kafka.reader import Reader

FATAL_PART = b"kills-the-worker"


def die_on_one_part():
    decode = wire.decode

    def fatal(payload):
        if FATAL_PART in payload:
            os.kill(os.getpid(), signal.SIGKILL)
        return decode(payload)

    wire.decode = fatal


def take_long_over_each_scan():
    """As over large ones, with Kafka's five minutes between polls cut to four seconds."""
    prepare = Ingestor._prepare

    def slowly(ingestor, stream, batch):
        time.sleep(0.25 * len(batch) * (stream.name == "slow"))
        return prepare(ingestor, stream, batch)

    Ingestor._prepare, arrivals.BATCH_POINTS = slowly, 1
    consumer.consumer_of = partial(consumer.consumer_of, max_poll_interval_ms=4000)


def commit_offsets_first():
    poll = Reader.poll

    def hasty(reader, wait_ms):
        batches = poll(reader, wait_ms)
        reader.commit({each: records[-1].offset + 1 for each, records in batches.items()})
        return batches

    Reader.poll = hasty
