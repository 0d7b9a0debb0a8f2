import os
import time
from collections.abc import Iterable, Sequence
from typing import Self

from kafka import KafkaProducer, errors

from varisource_schemas.client.errors import (
    ClientError,
    DeliveryError,
    TooLargeError,
    check_stream_name,
)
from varisource_schemas.client.producers import REFUSALS, abandon, connect
from varisource_schemas.client.uploads import BlobWriter, open_blob_writer
from varisource_schemas.kafka import KafkaSettings
from varisource_schemas.sizes import MAX_MESSAGE_BYTES, USUAL_BROKER_BYTES
from varisource_schemas.wire import OutgoingScan, encode, encode_reference

WINDOW_SCANS = 500
WINDOW_BYTES = 4 * 2**20

# Kafka's "no timestamp": the broker then goes by its own clock, where a line's may be wrong.
_NO_TIMESTAMP = -1
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)

Message = tuple[OutgoingScan, bytes]
Failure = tuple[OutgoingScan, Exception]


class KafkaSender:
    """Keyed by stream, so that its scans stay in order. It connects at the first `send`.

    `timeout` is the seconds to wait for the broker at each step. Not for several threads at once.
    A scan that is too large for a broker goes through the blob store at `blob_url`, by default
    VARISOURCE_BLOB_URL. That may be the service's own URL, which needs a `token`.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        stream: str,
        timeout: float = 30,
        *,
        blob_url: str | None = None,
        token: str | None = None,
    ) -> None:
        self._settings, self._stream, self._timeout = settings, check_stream_name(stream), timeout
        try:
            self._options = settings.client_options()
        except ValueError as error:
            raise ClientError(str(error)) from None
        self._producer: KafkaProducer | None = None
        self._blob_url = blob_url or os.getenv("VARISOURCE_BLOB_URL")
        self._token = token or os.getenv("VARISOURCE_TOKEN", "")
        self._blobs: BlobWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Nothing is left to wait for, since `send` does. The next `send` connects anew."""
        producer, self._producer = self._producer, None
        if producer is not None:
            abandon(producer)
        blobs, self._blobs = self._blobs, None
        if blobs is not None:
            blobs.close()

    def send(self, scans: Iterable[OutgoingScan]) -> None:
        """Return once all in-sync replicas have every scan, or raise `DeliveryError`."""
        scans = list(scans)
        failures: list[Failure] = []
        done = 0
        while done < len(scans):
            try:
                window = self._window(scans[done : done + WINDOW_SCANS])
            except ClientError as away:
                raise DeliveryError(away, [scan for scan, _ in failures] + scans[done:]) from away
            done += len(window)
            failures += self._deliver_what_fits(window)
            if error := next((e for _, e in failures if not isinstance(e, _TOO_LARGE)), None):
                undelivered = [scan for scan, _ in failures] + scans[done:]
                raise DeliveryError(self._explain(error), undelivered) from error
        if failures:
            cause = ClientError(
                f"Too large for the topic {self._settings.scans_topic}. Raise its "
                f"max.message.bytes (varisource takes {MAX_MESSAGE_BYTES:,}), or set "
                f"VARISOURCE_BLOB_URL, so that scans of {USUAL_BROKER_BYTES:,} bytes or more go "
                "by reference."
            )
            raise TooLargeError(cause, [scan for scan, _ in failures]) from failures[0][1]

    def _window(self, scans: Iterable[OutgoingScan]) -> list[Message]:
        """As many of the first scans as may be unconfirmed at once, with their messages."""
        window, size = [], 0
        for scan in scans:
            payload = encode(scan)
            size += len(payload)
            if len(payload) >= USUAL_BROKER_BYTES and self._blob_url:
                blobs = self._blobs or open_blob_writer(self._blob_url, self._token, self._stream)
                self._blobs = blobs
                payload = encode_reference(scan, blobs.put(scan.stream or self._stream, payload))
            window.append((scan, payload))
            if size >= WINDOW_BYTES:
                break
        return window

    def _deliver_what_fits(self, window: Sequence[Message]) -> list[Failure]:
        """One scan that is too large fails all behind it as well, so those go again singly."""
        failures = self._deliver(window)
        if len(failures) < 2 or not any(isinstance(error, _TOO_LARGE) for _, error in failures):
            return failures
        suspects, failures = [scan for scan, _ in failures], []
        payloads = dict(window)
        for at, scan in enumerate(suspects):
            for _, error in self._deliver([(scan, payloads[scan])]):
                if not isinstance(error, _TOO_LARGE):
                    return failures + [(rest, error) for rest in suspects[at:]]
                failures.append((scan, error))
        return failures

    def _deliver(self, window: Sequence[Message]) -> list[Failure]:
        """Return the scans that the broker did not confirm, in order."""
        topic = self._settings.scans_topic
        try:
            producer = self._producer = self._producer or connect(self._options, self._timeout)
            producer.partitions_for(topic)  # so that a missing topic is waited for only once
        except errors.KafkaError as error:
            self.close()
            return [(scan, error) for scan, _ in window]
        futures = {}
        failed: dict[int, Exception] = {}
        for at, (scan, payload) in enumerate(window):
            key = (scan.stream or self._stream).encode()
            try:
                futures[at] = producer.send(topic, payload, key, timestamp_ms=_NO_TIMESTAMP)
            except _TOO_LARGE as error:
                failed[at] = error
            except errors.KafkaError as error:
                failed |= dict.fromkeys(range(at, len(window)), error)
                break
        deadline = time.monotonic() + self._timeout
        for at, future in futures.items():
            try:
                future.get(max(round(deadline - time.monotonic(), 1), 0))
            except errors.KafkaError as error:
                failed[at] = error
        if failed:
            self.close()  # it would repeat the error for ever, or deliver these behind newer scans
        return [(window[at][0], failed[at]) for at in sorted(failed)]

    def _explain(self, error: Exception) -> ClientError:
        where, topic = f"Kafka at {self._settings.bootstrap}", self._settings.scans_topic
        cause = " ".join(str(error).rpartition(f"{type(error).__name__}: ")[2].split()).rstrip(".")
        if isinstance(error, REFUSALS):
            return ClientError(f"{where} refuses: {cause} ({type(error).__name__}).")
        if isinstance(error, errors.KafkaConnectionError):
            message = f"{where} can't be reached: {cause}. Check the address, TLS and SASL."
        else:
            message = f"{where} did not confirm: {cause}. Check that it runs, with a topic {topic}."
        return ClientError(message, temporary=True)
