"""Packing blocks as they fill, so that the first look at a long chart need not."""

import threading
import time

from varisource_services.charts.reading import keep
from varisource_services.charts.series import periods_of
from varisource_services.store import charts, streams
from varisource_services.store.database import Database

BLOCKS_AT_ONCE = 4


def pack_full_blocks(database: Database, stopping: threading.Event) -> None:
    """It rests as long as it works, since a large import leaves hundreds at once."""
    with database.read() as connection:
        names = charts.streams_to_pack(connection)
    for name in names:
        with database.read() as connection:
            if (stream := streams.find(connection, name)) is None or stream.period is None:
                continue
            spans = charts.unpacked(connection, stream)
            periods = periods_of(connection, stream, None, spans)
        for at in range(0, len(spans), BLOCKS_AT_ONCE):
            began = time.monotonic()
            with database.read() as connection:
                full = {
                    span[-1]: charts.make_block(connection, stream.id, periods, span)
                    for span in spans[at : at + BLOCKS_AT_ONCE]
                }
            keep(database, stream, full)
            if stopping.wait(time.monotonic() - began):
                return
