"""A client of the REST API, for `send` and the demo."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, TypeVar

import httpx
import numpy as np
from pydantic import BaseModel, ValidationError

from varisource.errors import VarisourceError
from varisource.scans import Scan
from varisource_schemas.base import ErrorReply, Page
from varisource_schemas.charts import Chart
from varisource_schemas.scans import UNDATED_FROM, UNDATED_UNTIL, Outcome
from varisource_schemas.streams import Stream, StreamSettings

BATCH_SCANS = 500
BATCH_BYTES = 4 * 2**20
LOOPBACK = ("localhost", "127.0.0.1", "::1")
RETRY_SECONDS = (0.5, 1, 2)

Contract = TypeVar("Contract", bound=BaseModel)


class RequestError(VarisourceError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class StreamClient:
    """Every request here is safe to repeat, so one that finds the service away is tried again."""

    def __init__(self, url: str, token: str, stream: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise RequestError(f"{url!r} is not a URL. It must start with http:// or https://.")
        if not token.isprintable():
            raise RequestError("The token holds a line break or another control character.")
        self._url, self._path = url, f"/v1/streams/{stream}"
        try:
            headers = {b"Authorization": f"Bearer {token}".encode()}
            remote = httpx.URL(url).host not in LOOPBACK  # a plant's proxy can't reach those
            self._http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=remote)
        except httpx.InvalidURL as error:
            raise RequestError(f"{url!r} is not a URL: {error}.") from error

    def close(self) -> None:
        self._http.close()

    def get(self) -> Stream:
        return self._call(Stream, "GET")

    def find(self) -> Stream | None:
        try:
            return self.get()
        except RequestError as error:
            if error.status == 404:
                return None
            raise

    def set_up(self, settings: StreamSettings) -> Stream:
        return self._call(Stream, "PUT", json=settings.model_dump(mode="json"))

    def send(self, scans: Iterable[Scan], history: bool = False) -> Iterator[list[Outcome]]:
        """Yield the outcomes batch by batch, as they are stored."""
        for batch in _batches(map(_encode, scans)):
            body = f'{{"history":{json.dumps(history)},"scans":[{",".join(batch)}]}}'
            yield self._call(Page[Outcome], "POST", "/scans", content=body).items

    def charts(self) -> list[Chart]:
        return self._call(Page[Chart], "GET", "/charts").items

    def model_file(self, model: int) -> bytes:
        return self._request("GET", f"/models/{model}/file").content

    def _call(self, reply: type[Contract], method: str, path: str = "", **body: Any) -> Contract:
        return self._parse(reply, self._request(method, path, **body))

    def _request(self, method: str, path: str, **body: Any) -> httpx.Response:
        for pause in (*RETRY_SECONDS, None):
            try:
                response = self._http.request(method, self._path + path, **body)
                if response.status_code != 503 or pause is None:
                    break
            except httpx.TransportError as error:
                if pause is None:
                    raise RequestError(
                        f"{self._url} can't be reached: {error}. Is varisource serve running?"
                    ) from error
            time.sleep(pause)
        if not response.is_success:
            problem = self._parse(ErrorReply, response).error
            raise RequestError(f"{self._url}: {problem.message}", response.status_code)
        return response

    def _parse(self, reply: type[Contract], response: httpx.Response) -> Contract:
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise RequestError(
                f"{self._url} doesn't answer as varisource does (status {response.status_code}). "
                "Check the URL."
            ) from None


def _encode(scan: Scan) -> str:
    """Unchecked, so that a bad scan is rejected by the service, which keeps a record of it."""
    message = {
        "part_id": scan.part_id,
        "measured_at": (scan.measured_at or _stand_in_time(scan)).isoformat(),
        "tags": dict(scan.tags),
        "z": np.where(np.isfinite(scan.z), scan.z, np.array(None)).tolist(),
    }
    if scan.x is not None:
        message["x"] = scan.x.tolist()
    return json.dumps(message, separators=(",", ":"))


def _stand_in_time(scan: Scan) -> datetime:
    """It follows from the readings alone: a repeat gets the same, and a new scan another."""
    readings = np.nan_to_num(scan.z).astype("<f8").tobytes()
    number = int.from_bytes(hashlib.sha256(readings).digest()[:8])
    tick = timedelta(microseconds=1)
    return UNDATED_FROM + tick * (number % ((UNDATED_UNTIL - UNDATED_FROM) // tick))


def _batches(messages: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for message in messages:
        if batch and (len(batch) == BATCH_SCANS or size + len(message) > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += len(message)
    if batch:
        yield batch
