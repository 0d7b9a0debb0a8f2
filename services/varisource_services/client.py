"""What `send` and the demo need beyond a line's client: streams, alarms and the readers' scans."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import numpy as np

from varisource.errors import VarisourceError
from varisource.scans import Scan
from varisource_schemas import view_arrays
from varisource_schemas.alarms import Alarm
from varisource_schemas.base import Page
from varisource_schemas.client import ClientError, HttpSender, OutgoingScan
from varisource_schemas.scans import UNDATED_FROM, UNDATED_UNTIL
from varisource_schemas.streams import Stream, StreamSettings


class StreamClient(HttpSender):
    def get(self) -> Stream:
        return self._call(Stream, "GET")

    def find(self) -> Stream | None:
        try:
            return self.get()
        except ClientError as error:
            if error.status != 404:
                raise
            return None

    def set_up(self, settings: StreamSettings) -> Stream:
        return self._call(Stream, "PUT", json=settings.model_dump(mode="json"))

    def alarms(self) -> list[Alarm]:
        """The latest, oldest first."""
        return self._call(Page[Alarm], "GET", "/alarms").items[::-1]

    def model_file(self, model: int) -> bytes:
        return self._request("GET", f"/models/{model}/file").content


@contextmanager
def client_errors_as_ours() -> Iterator[None]:
    """The line's client can't import our errors, which the command line shows as one line."""
    try:
        yield
    except ClientError as error:
        raise VarisourceError(str(error)) from error


def outgoing(scan: Scan, history: bool = False) -> OutgoingScan:
    measured_at = scan.measured_at or _stand_in_time(scan)
    part_id = scan.part_id or ""
    return OutgoingScan(
        part_id, measured_at, scan.z, scan.x, tags=scan.tags, history=history, views=scan.views
    )


def _stand_in_time(scan: Scan) -> datetime:
    """It follows from the readings alone: a repeat gets the same, and a new scan another."""
    readings = np.nan_to_num(scan.z).astype("<f8").tobytes()
    if scan.views:
        readings = view_arrays.pack(scan.views)[1]
    number = int.from_bytes(hashlib.sha256(readings).digest()[:8])
    tick = timedelta(microseconds=1)
    return UNDATED_FROM + tick * (number % ((UNDATED_UNTIL - UNDATED_FROM) // tick))
