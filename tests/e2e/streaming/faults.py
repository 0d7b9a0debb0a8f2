"""Faults to plant in a worker's process."""

import os
import signal

from varisource_schemas import wire
from varisource_services.streaming import consumer

FATAL_PART = b"kills-the-worker"


def die_on_one_part():
    decode = wire.decode

    def fatal(payload):
        if FATAL_PART in payload:
            os.kill(os.getpid(), signal.SIGKILL)
        return decode(payload)

    wire.decode = fatal


def commit_offsets_first():
    poll = consumer.Consumer._poll

    def hasty(self, client, wait_ms):
        batches = poll(self, client, wait_ms)
        consumer._commit(
            client, {each: records[-1].offset + 1 for each, records in batches.items()}
        )
        return batches

    consumer.Consumer._poll = hasty
