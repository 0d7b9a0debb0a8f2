"""Score outside the stream's lock; number and store under it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from varisource.errors import ModelFileError
from varisource_schemas.blobs import BlobError
from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import Outcome
from varisource_schemas.wire import ReceivedScan, ReceivedSurface
from varisource_services.errors import UnavailableError
from varisource_services.ingest import lookalikes, routing
from varisource_services.ingest.arrivals import Arrival, crashed
from varisource_services.ingest.readiness import Readiness
from varisource_services.ingest.recording import Prepared, Share, file_rejections, foresee, record
from varisource_services.ingest.routing import Plan
from varisource_services.metrics import Metrics
from varisource_services.scoring import Scorers, judged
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
        # As each was at its last scan. Preparing for a station or a surface writes, so they are
        # always read first.
        self._familiar: dict[str, StreamState] = {}

    def ingest(self, name: str | StreamState, arrivals: Sequence[Arrival]) -> list[Outcome]:
        """Return an outcome for each, once all are on disk as scans or rejections.

        If this raises, the database or blob store is at fault. Some may be stored, and all can be
        sent again.
        """
        return self.begin(name, arrivals)()

    def ingest_as_before(self, name: str, arrivals: Sequence[Arrival]) -> list[Outcome] | None:
        """As `ingest`, with no look at the stream before its lock. None, with nothing stored, if
        it is not as it was at its last scan."""
        return self._begin_together({name: arrivals})().get(name)

    def begin_each(self, arrivals: Sequence[Arrival]) -> Callable[[], object]:
        """As `begin`, with each going to the stream that it came under.

        Those with no stream share one transaction, since each may have a name of its own.
        """
        names = familiar = set(self._familiar.copy())
        if any(each.stream not in familiar for each in arrivals):
            with self.database.read() as connection:
                names = familiar | streams.names(connection)
        by_stream: dict[str | None, list[Arrival]] = {}
        for each in arrivals:
            by_stream.setdefault(each.stream if each.stream in names else None, []).append(each)
        together = {name: own for name, own in by_stream.items() if name and name in familiar}
        store_together = self._begin_together(together)
        begun = [self.begin(name, own) for name, own in by_stream.items() if name not in together]

        def finish() -> None:
            stored = store_together()
            for name, own in together.items():
                if name not in stored:
                    self.ingest(name, own)
            for store in begun:
                store()

        return finish

    def _begin_together(
        self, by_stream: Mapping[str, Sequence[Arrival]]
    ) -> Callable[[], dict[str, list[Outcome]]]:
        """One transaction for the familiar streams. It leaves out any that has changed, is locked
        or crashes, and `ingest` must then deal with that."""
        planned: dict[str, Share] = {}
        for name, arrivals in by_stream.items():
            if seen := self._familiar.get(name):
                with suppress(Exception):
                    planned[name] = seen, self._prepare(seen, arrivals).batch

        def finish() -> dict[str, list[Outcome]]:
            try:
                stored = self._store_unchanged(planned) if planned else {}
            except UnavailableError:
                raise
            except Exception:
                stored = {}
            for name, arrivals in by_stream.items():
                if name in stored:
                    self._count(name, arrivals, stored[name])
                else:
                    self._familiar.pop(name, None)
            return stored

        return finish

    def _store_unchanged(self, planned: Mapping[str, Share]) -> dict[str, list[Outcome]]:
        with self.readiness.storing(), self.database.write() as connection:
            shares = [
                (stream, batch)
                for stream in streams.lock_each(connection, list(planned))
                for seen, batch in [planned[stream.name]]
                if stream.terms == seen.terms
            ]
            outcomes = record(connection, shares, self.scorers)
        return {stream.name: own for (stream, _), own in zip(shares, outcomes, strict=True)}

    def _count(self, name: str, arrivals: Sequence[Arrival], outcomes: Sequence[Outcome]) -> None:
        self._metrics.count(name, outcomes, [each.delivery.arrived_at for each in arrivals])

    def begin(
        self, name: str | StreamState | None, arrivals: Sequence[Arrival]
    ) -> Callable[[], list[Outcome]]:
        """Do the scoring of `ingest` now, and return the storing, for another thread to do.

        A stream that has just been read spares reading it again. It is checked under the lock.
        """
        stream, plan = name if isinstance(name, StreamState) else None, None
        if isinstance(name, str):
            with self.database.read() as connection:
                stream = streams.find(connection, name)
        if stream:
            with suppress(Exception):  # it comes again in storing, which deals with it
                plan = self._prepare(stream, arrivals)

        def finish() -> list[Outcome]:
            with self.readiness.storing():
                if stream is None:
                    outcomes = self._reject(arrivals)
                else:
                    outcomes = self._store_around_crashes(stream, arrivals, plan)
            self._count(stream.name if stream else "", arrivals, outcomes)
            return outcomes

        return finish

    def foresee(self, stream: StreamState, arrivals: Sequence[Arrival]) -> list[Outcome]:
        """What `ingest` would return just now. Nothing is stored."""
        batch = _unpacked(stream, arrivals)
        plan = Plan(batch, [(stream, batch)])
        if stream.is_station:
            plan = routing.plan_ahead(self.database, stream, batch)
        for each, share in plan.shares:
            self._prepare_share(each, share, keep_blobs=False)
        with self.database.read() as connection:
            return routing.in_order(plan, [foresee(connection, each) for each in plan.shares])

    def try_out(
        self, stream: StreamState, model: int | None, arrivals: Sequence[Arrival]
    ) -> list[Outcome]:
        """Score, and store nothing. With no `model`, a station takes each part number's."""
        batch = _unpacked(stream, arrivals)
        if model:
            return self._try_out(stream, model, batch)
        plan = routing.plan_by_tag(self.database, stream, batch)
        tried = (self._try_out(each, each.active_model, share) for each, share in plan.shares)
        return routing.in_order(plan, tried)

    def _try_out(
        self, stream: StreamState, model: int | None, batch: list[Prepared]
    ) -> list[Outcome]:
        return [
            Outcome.of(
                "scored" if each.score else "rejected",
                each.arrival.part_id,
                each.score,
                rejection=None if each.score else each.refusal or _no_model(stream.name),
            )
            for each in self._score(stream, model, batch)
        ]

    def _store_around_crashes(
        self,
        stream: StreamState,
        arrivals: Sequence[Arrival],
        plan: Plan | None = None,
        again: bool = False,
    ) -> list[Outcome]:
        """Halve a batch that crashes, and park the scan that does so twice by itself."""
        try:
            return self._store(stream, arrivals, plan)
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
        self, seen: StreamState, arrivals: Sequence[Arrival], plan: Plan | None
    ) -> list[Outcome]:
        while True:
            plan = plan or self._prepare(seen, arrivals)
            with self.database.write() as connection:
                stream = streams.find(connection, seen.name, lock=True)
                if stream and stream.terms == seen.terms:
                    if not stream.is_station:
                        if stream.settings.kind == "profile":
                            self._familiar[stream.name] = stream
                        return record(connection, [(stream, plan.batch)], self.scorers)[0]
                    if (
                        outcomes := routing.store(connection, stream, plan, self.scorers)
                    ) is not None:
                        return outcomes
            if stream is None:
                return self._reject(arrivals)
            # What the scans were prepared under has changed since.
            seen, plan = stream, None

    def _prepare(self, stream: StreamState, arrivals: Sequence[Arrival]) -> Plan:
        batch = _unpacked(stream, arrivals)
        _refuse_if_archived(stream, batch)
        if stream.is_station:
            plan = routing.plan(self.database, stream, batch)
        else:
            plan = Plan(batch, [(stream, batch)])
        for each, share in plan.shares:
            self._prepare_share(each, share)
        return plan

    def _prepare_share(
        self, stream: StreamState, batch: list[Prepared], keep_blobs: bool = True
    ) -> None:
        _refuse_if_archived(stream, batch)
        if stream.settings.kind == "profile":
            self._score(stream, stream.active_model, batch)
            return
        # A repeat or a conflict needs neither a registration nor a blob.
        with self.database.read() as connection:
            sent = (each.new.identity for each in batch if each.new)
            known = scans.find_known(connection, {stream.id: sent})[stream.id]
        fresh = [
            each
            for each in batch
            if (new := each.new) and (new.an_hour_on or new.identity not in known)
        ]
        folder = stream.station or stream.name  # where a line that sends by reference has put it
        self._score(stream, stream.active_model, fresh)
        for each in fresh if keep_blobs else []:
            if isinstance(scan := each.arrival.scan, ReceivedSurface) and not each.refusal:
                try:
                    each.kept = raw.keep_surface(self.database, folder, scan)
                except BlobError as error:
                    message = f"Its blob {error}. Mend that, and replay."
                    each.refusal = Refusal(cause="blob", message=message)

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
        # At a station, another layout may be another part number. That is flagged, not refused.
        for each, scan in [] if stream.part_number else sound:
            if mismatch := scorer.model.mismatch(scan):
                each.refusal = Refusal(cause="mismatch", message=mismatch)
        sound = [(each, scan) for each, scan in sound if not each.refusal]
        taken = [scan for _, scan in sound]
        scores = scorer.score(taken, flag_crashes=False)
        if stream.part_number:
            scores = lookalikes.named(self.database, self.scorers, stream, taken, scores)
        inspector = self.scorers.inspector(stream.id, model, stream.rules)
        for (each, scan), score in zip(sound, scores, strict=True):
            each.score = judged(inspector, scan, score)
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


def _refuse_if_archived(stream: StreamState, batch: Sequence[Prepared]) -> None:
    if stream.state == "archived":
        message = f"Stream {stream.name!r} is archived. Resume it, and replay the rejections."
        for each in batch:
            each.refusal = each.refusal or Refusal(cause="archived", message=message)


def _no_model(name: str) -> Refusal:
    message = f"Stream {name!r} has no active model yet. Send its baseline first."
    return Refusal(cause="mismatch", message=message)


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
