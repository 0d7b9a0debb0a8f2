"""What `send` and the demo need beyond a line's client: streams, alarms and the readers' scans."""

from collections.abc import Iterator
from contextlib import contextmanager

from varisource.errors import VarisourceError
from varisource.scans import Scan
from varisource_schemas.alarms import Alarm
from varisource_schemas.base import Page
from varisource_schemas.capability import Specification
from varisource_schemas.client import ClientError, HttpSender, OutgoingScan
from varisource_schemas.containment import Containment
from varisource_schemas.models import ModelVersion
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

    def create(self, settings: StreamSettings) -> Stream | None:
        """None if it exists, though someone else may have created it only just now."""
        try:
            body = settings.model_dump(mode="json", exclude_defaults=True)
            return self._call(Stream, "PUT", json=body, params={"based_on": 0})
        except ClientError as error:
            if error.status != 409 or self.find() is None:
                raise
            return None

    def alarms(self) -> list[Alarm]:
        """The latest, oldest first."""
        return self._call(Page[Alarm], "GET", "/alarms").items[::-1]

    def specify(self, name: str, definition: Specification) -> None:
        self._request("PUT", f"/specifications/{name}", json=definition.model_dump(mode="json"))

    def hold(self, alarm: int, reason: str) -> None:
        self._request(
            "POST", "/decisions", json={"action": "hold", "alarm": alarm, "reason": reason}
        )

    def containment(self, alarm: int) -> Containment:
        return self._call(Containment, "GET", f"/alarms/{alarm}/containment")

    def channels(self, model: int) -> tuple[str, ...]:
        found = self._call(ModelVersion, "GET", f"/models/{model}").channels
        return tuple(each.name for each in found or () if not each.derived)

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
    part_id, time = scan.part_id or "", scan.measured_at
    return OutgoingScan(
        part_id,
        time,
        scan.z,
        scan.x,
        tags=scan.tags,
        history=history,
        views=scan.views,
        channels=scan.channels,
    )
