"""Score outside the stream's lock; number and store under it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from varisource.errors import ModelFileError
from varisource_schemas.blobs import BlobError
from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import Outcome
from varisource_schemas.wire import ReceivedScan, ReceivedSurface
from varisource_services.errors import UnavailableError
from varisource_services.ingest.arrivals import Arrival, crashed
from varisource_services.ingest.readiness import Readiness
from varisource_services.ingest.recording import Prepared, file_rejections, record
from varisource_services.metrics import Metrics
from varisource_services.scoring import Scorers
from varisource_services.store import raw, scans, streams
from varisource_services.store.database import Database
from varisource_services.store.scans import NewScan
from varisource_services.store.streams import StreamState

_MESSAGES = {"profile": ReceivedScan, "surface": ReceivedSurface}

log = structlog.get_logger()


class Ingestor:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self.database = database
        self._metrics = metrics
        self.scorers = Scorers(database)
        self.readiness = Readiness(database)

    def ingest(self, name: str, arrivals: Sequence[Arrival]) -> list[Outcome]:
        """Return an outcome for each, once all are on disk as scans or rejections.

        If this raises, the database or blob store is at fault. Some may be stored, and all can be
        sent again.
        """
        return self.begin(name, arrivals)()

    def begin_each(self, arrivals: Sequence[Arrival]) -> Callable[[], object]:
        """As `begin`, with each going to the stream that it came under.

        Those with no stream share one transaction, since each may have a name of its own.
        """
        with self.database.read() as connection:
            names = streams.names(connection)
        by_stream: dict[str | None, list[Arrival]] = {}
        for each in arrivals:
            by_stream.setdefault(each.stream if each.stream in names else None, []).append(each)
        begun = [self.begin(name, its_own) for name, its_own in by_stream.items()]
        return lambda: [finish() for finish in begun]

    def begin(self, name: str | None, arrivals: Sequence[Arrival]) -> Callable[[], list[Outcome]]:
        """Do the scoring of `ingest` now, and return the storing, for another thread to do."""
        stream = batch = None
        if name:
            with self.database.read() as connection:
                stream = streams.find(connection, name)
        if stream:
            with suppress(Exception):  # it comes again in storing, which deals with it
                batch = self._prepare(stream, arrivals)

        def finish() -> list[Outcome]:
            with self.readiness.storing():
                if stream is None:
                    outcomes = self._reject(arrivals)
                else:
                    outcomes = self._store_around_crashes(stream, arrivals, batch)
            arrived_at = [arrival.delivery.arrived_at for arrival in arrivals]
            self._metrics.count(stream.name if stream else "", outcomes, arrived_at)
            return outcomes

        return finish

    def try_out(
        self, stream: StreamState, model: int, arrivals: Sequence[Arrival]
    ) -> list[Outcome]:
        """Score, and store nothing."""
        return [
            Outcome(
                status="rejected" if each.refusal else "scored",
                part_id=each.arrival.part_id,
                score=each.score,
                rejection=each.refusal,
            )
            for each in self._score(stream, model, _unpacked(stream, arrivals))
        ]

    def _store_around_crashes(
        self,
        stream: StreamState,
        arrivals: Sequence[Arrival],
        batch: list[Prepared] | None = None,
        again: bool = False,
    ) -> list[Outcome]:
        """Halve a batch that crashes, and park the scan that does so twice by itself."""
        try:
            return self._store(stream, arrivals, batch)
        except UnavailableError:
            raise
        except Exception as error:
            refusal = crashed(error)
            if again:
                log.exception("scan parked", stream=stream.name, message=arrivals[0].delivery.key)
        if half := len(arrivals) // 2:
            first = self._store_around_crashes(stream, arrivals[:half])
            return first + self._store_around_crashes(stream, arrivals[half:])
        if arrivals[0].refusal:
            return self._reject(arrivals, refusal)
        # With its refusal it isn't scored again, but may still prove to be a duplicate.
        parked = [replace(arrivals[0], refusal=refusal)] if again else arrivals
        return self._store_around_crashes(stream, parked, again=not again)

    def _store(
        self, seen: StreamState, arrivals: Sequence[Arrival], batch: list[Prepared] | None
    ) -> list[Outcome]:
        while True:
            batch = batch or self._prepare(seen, arrivals)
            with self.database.write() as connection:
                stream = streams.find(connection, seen.name, lock=True)
                if stream and _terms(stream) == _terms(seen):
                    return record(connection, stream, batch, self.scorers)
            if stream is None:
                return self._reject(arrivals)
            # What the scans were prepared under has changed since.
            seen, batch = stream, None

    def _prepare(self, stream: StreamState, arrivals: Sequence[Arrival]) -> list[Prepared]:
        batch = _unpacked(stream, arrivals)
        if stream.state == "archived":
            for each in batch:
                each.refusal = each.refusal or _archived(stream.name)
            return batch
        if stream.settings.kind == "profile":
            return self._score(stream, stream.active_model, batch)
        # A repeat or a conflict needs neither a registration nor a blob.
        with self.database.read() as connection:
            known = scans.find_known(connection, stream, (e.new.identity for e in batch if e.new))
        fresh = [
            each
            for each in batch
            if (new := each.new) and (new.an_hour_on or new.identity not in known)
        ]
        for each in self._score(stream, stream.active_model, fresh):
            if isinstance(scan := each.arrival.scan, ReceivedSurface) and not each.refusal:
                try:
                    each.kept = raw.keep_surface(self.database, stream.name, scan)
                except BlobError as error:
                    message = f"Its blob {error}. Mend that, and replay."
                    each.refusal = Refusal(cause="blob", message=message)
        return batch

    def _score(
        self, stream: StreamState, model: int | None, batch: list[Prepared]
    ) -> list[Prepared]:
        sound = [(each, each.new.scan) for each in batch if each.new and not each.refusal]
        if not (model and sound):
            return batch
        period = stream.period if model == stream.active_model else None
        try:
            scorer = self.scorers.of(period) if period else self.scorers(model)
        except ModelFileError as error:
            for each, _ in sound:
                each.refusal = Refusal(cause="internal", message=f"Model {model} is {error}")
            return batch
        for each, scan in sound:
            if mismatch := scorer.model.mismatch(scan):
                each.refusal = Refusal(cause="mismatch", message=mismatch)
        sound = [(each, scan) for each, scan in sound if not each.refusal]
        scores = scorer.score([scan for _, scan in sound], flag_crashes=False)
        for (each, _), score in zip(sound, scores, strict=True):
            each.score = score
        if period:  # so that the charts aren't set up under the lock
            scorer.monitor(stream.settings.alarm_budget)
        return batch

    def _reject(self, arrivals: Sequence[Arrival], refusal: Refusal | None = None) -> list[Outcome]:
        """By default, for want of a stream."""
        outcomes = [
            Outcome(
                status="rejected",
                part_id=each.part_id,
                rejection=each.refusal or refusal or _no_stream(each),
            )
            for each in arrivals
        ]
        with self.database.write() as connection:
            file_rejections(connection, arrivals, outcomes)
        return outcomes


def _terms(stream: StreamState) -> tuple[object, ...]:
    """All that preparing a scan depends on. The limits stand for their model too."""
    limits_id = stream.period and stream.period.limits_id
    return stream.id, limits_id, stream.settings, stream.state == "archived"


def _unpacked(stream: StreamState, arrivals: Sequence[Arrival]) -> list[Prepared]:
    settings, batch = stream.settings, []
    taken = _MESSAGES[settings.kind]
    for each in arrivals:
        if (scan := each.scan) and type(scan) is taken:
            batch.append(
                Prepared(each, NewScan.of(scan, settings, each.delivery.history), each.refusal)
            )
        else:
            batch.append(Prepared(each, None, each.refusal or _other_kind(stream, scan)))
    return batch


def _other_kind(stream: StreamState, scan: ReceivedScan | None) -> Refusal:
    (kind,) = (kind for kind, message in _MESSAGES.items() if type(scan) is message)
    return Refusal(
        cause="mismatch",
        message=f"The scan is a {kind}, but stream {stream.name!r} takes {stream.settings.kind}s. "
        f'Send it to a stream of the kind "{kind}".',
    )


def _archived(name: str) -> Refusal:
    message = f"Stream {name!r} is archived. Resume it, and replay its rejections."
    return Refusal(cause="archived", message=message)


def _no_stream(arrival: Arrival) -> Refusal:
    name = arrival.stream
    if name and name != arrival.part_id:
        message = (
            f"There is no stream {name!r}. Create it and replay, or replay into the right one."
        )
    else:
        cause = (
            f"There is no stream {name!r}, which is its part id" if name else "It names no stream"
        )
        message = f"{cause}. Give the stream's name as the record's key, or as `stream`."
    return Refusal(cause="unknown_stream", message=message)
