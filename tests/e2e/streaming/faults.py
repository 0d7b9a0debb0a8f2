"""Faults to plant in a worker's process."""

import os
import signal

from varisource_schemas import wire
from varisource_services.streaming.reader import Reader

FATAL_PART = b"kills-the-worker"


def die_on_one_part():
    decode = wire.decode

    def fatal(payload):
        if FATAL_PART in payload:
            os.kill(os.getpid(), signal.SIGKILL)
        return decode(payload)

    wire.decode = fatal


def commit_offsets_first():
    poll = Reader.poll

    def hasty(reader, wait_ms):
        batches = poll(reader, wait_ms)
        reader.commit({each: records[-1].offset + 1 for each, records in batches.items()})
        return batches

    Reader.poll = hasty
