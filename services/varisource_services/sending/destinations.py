"""Where `send` puts scans: the service, or the Kafka topic in front of it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import typer
from pydantic import ValidationError

from varisource.errors import VarisourceError
from varisource.progress import Progress
from varisource.readers import ReadOptions
from varisource.scans import Scan
from varisource_schemas.base import explain
from varisource_schemas.client import (
    ClientError,
    DeliveryError,
    KafkaSender,
    KafkaSettings,
    TooLargeError,
)
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.streams import StreamSettings
from varisource_services.client import StreamClient, outgoing
from varisource_services.sending.receipts import Receipt
from varisource_services.sending.zones import local_zone
from varisource_services.terminal import printable

SCANS_PER_STEP = 500


class Destination(ABC):
    """Each call may raise `ClientError`, and is safe to repeat.

    One that knows nothing of streams has nothing to check, create or describe.
    """

    name: str
    zone: ZoneInfo | None = None  # of the stream, where `check` can see it

    def check(self, options: ReadOptions) -> ReadOptions:
        """Find out what can be found before any file is read, and how to read for the stream."""
        return options

    @abstractmethod
    def send(self, scans: Sequence[Scan]) -> Receipt:
        """If `check` found the stream missing, this creates one of the scans' kind."""

    def send_in_steps(self, scans: Sequence[Scan], progress: Progress) -> Receipt:
        """A `DeliveryError` names the scans that were never tried, too."""
        receipt = Receipt()
        for start in range(0, len(scans), SCANS_PER_STEP):
            progress(start / len(scans), "Sending")
            end = start + SCANS_PER_STEP
            try:
                receipt += self.send(scans[start:end])
            except DeliveryError as error:
                untried = map(outgoing, scans[end:])
                missing = [*receipt.undelivered, *error.undelivered, *untried]
                raise DeliveryError(error.cause, missing) from error
        return receipt

    def describe(self) -> str | None:
        """The stream's state, where it can be seen from here."""
        return None

    @abstractmethod
    def close(self) -> None: ...


def open_destination(
    stream: str,
    url: str | None,
    bootstrap: str | None,
    token: str,
    settings: Mapping[str, object],
    history: bool,
    blob_url: str | None = None,
) -> Destination:
    """An option outranks both variables, since a host may have both set."""
    if url is None and bootstrap is None:
        url, bootstrap = os.getenv("VARISOURCE_URL"), os.getenv("VARISOURCE_KAFKA_BOOTSTRAP")
    if bool(url) == bool(bootstrap):
        raise VarisourceError("Say where to send, with either --url or --kafka.")
    if bootstrap and settings:
        raise VarisourceError(
            "A stream can't be set up through Kafka. Leave out the options for a new stream, "
            "and create it first with PUT /v1/streams/STREAM or with --url."
        )
    if url and blob_url:
        raise VarisourceError("--blob-url is for --kafka. With --url, the service has the store.")
    if url and not token.strip():
        raise VarisourceError("A token is needed. Give --token, or set VARISOURCE_TOKEN.")
    try:
        if url:
            return ToService(url, token, stream, StreamSettings.model_validate(settings), history)
        return ToKafka(KafkaSettings(bootstrap=bootstrap), stream, history, blob_url, token)
    except ValidationError as error:
        what = "" if url else "Kafka settings: "
        raise VarisourceError(what + explain(error.errors())) from None


class ToService(Destination):
    def __init__(
        self, url: str, token: str, stream: str, wanted: StreamSettings, history: bool
    ) -> None:
        self.name = f"stream {stream} at {url}"
        self._client = StreamClient(url, token, stream)
        self._stream, self._wanted, self._history = stream, wanted, history
        self._missing = self._send_only = False
        self._options = ReadOptions()

    def check(self, options: ReadOptions) -> ReadOptions:
        self._options = options
        try:
            existing = self._client.get()
        except ClientError as error:
            if error.status not in (403, 404):
                raise
            self._missing, self._send_only = error.status == 404, error.status == 403
            if self._send_only and self._wanted.model_fields_set:
                raise VarisourceError(
                    "This token can't set a stream up. Leave out the options for a new stream, "
                    "or use an engineer's token."
                ) from None
            if self._missing:
                given = "time_zone" in self._wanted.model_fields_set
                self.zone = ZoneInfo(self._wanted.time_zone if given else local_zone())
            return options
        self._missing, self.zone = False, ZoneInfo(existing.time_zone)
        for field in sorted(self._wanted.model_fields_set):
            if (actual := getattr(existing, field)) != getattr(self._wanted, field):
                raise VarisourceError(
                    f"Stream {self._stream} exists, and its {field} is {actual!r}. "
                    "Leave that option out, or send to another stream."
                )
        if existing.active_model and not options.channels:
            options = replace(options, channels=self._client.channels(existing.active_model))
        return options.for_recipe(existing.recipe.builtin_codes)

    def send(self, scans: Sequence[Scan]) -> Receipt:
        if self._missing:
            self.check(self._options)  # while a folder was watched, someone may have set it up
        if self._missing:
            kind = "surface" if scans[0].views else "profile"
            recipe = RecipeOptions(builtin_codes=self._options.builtin_codes)
            found = {"kind": kind, "time_zone": str(self.zone), "recipe": recipe}
            if self._client.create(self._wanted.model_copy(update=found)):
                self._missing = False
                typer.echo(f"Created stream {self._stream}, in the time zone {self.zone}.")
            else:
                self.check(self._options)
        return Receipt(self._client.send(outgoing(scan, self._history) for scan in scans))

    def describe(self) -> str | None:
        if self._send_only:
            return None
        stream = self._client.get()
        scans = f"{stream.scans:,}"
        if tag := stream.part_number_tag:
            return printable(f"Station {stream.name} has a stream and a model for each {tag}.")
        if stream.active_model:
            kind = "provisional model" if stream.provisional else "model"
            return f"Stream {stream.name} has {scans} scans, and {kind} {stream.active_model}."
        if stream.training is None:
            return f"The baseline has {scans} of the {stream.baseline_parts:,} scans it needs."
        if stream.training.state == "cancelled":
            return "Training was cancelled. The scans wait until a model is promoted."
        if stream.training.error:
            return f"Training failed, and is tried again as parts arrive: {stream.training.error}"
        return "The model is being trained; the waiting scans are scored when it is done."

    def close(self) -> None:
        self._client.close()


class ToKafka(Destination):
    def __init__(
        self, settings: KafkaSettings, stream: str, history: bool, blob_url: str | None, token: str
    ) -> None:
        self.name = f"stream {stream} on topic {settings.scans_topic} at {settings.bootstrap}"
        self._sender = KafkaSender(settings, stream, blob_url=blob_url, token=token)
        self._history = history

    def send(self, scans: Sequence[Scan]) -> Receipt:
        try:
            self._sender.send(outgoing(scan, self._history) for scan in scans)
        except TooLargeError as error:
            return Receipt([], len(scans) - len(error.undelivered), error.undelivered, error.cause)
        return Receipt(confirmed=len(scans))

    def close(self) -> None:
        self._sender.close()
