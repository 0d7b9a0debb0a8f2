"""From the spool to the service, in order, and each outcome back to the door that waits for it."""

import codecs
import json
import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakValueDictionary

from varisource_schemas.bridge.link import Link
from varisource_schemas.bridge.spool import Spool
from varisource_schemas.client.errors import ClientError
from varisource_schemas.client.over_http import HttpSender, bodies, json_body
from varisource_schemas.scans import Outcome
from varisource_schemas.sizes import MAX_BODY_BYTES
from varisource_schemas.verdicts import Verdict
from varisource_schemas.wire import is_binary
from varisource_schemas.wire.framing import fields_of

IDLE_SECONDS = 2  # between checks of the service, which also keep the connection open
LARGEST_MESSAGE = MAX_BODY_BYTES - len(json_body([])[2])
REFUSED_BODY = (400, 413)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    """What the line is told."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    late: bool = False

    @classmethod
    def of(cls, outcome: Outcome) -> "Answer":
        if outcome.rejection:
            return cls("none", (f"It was rejected. {outcome.rejection.message}",))
        if outcome.score is None:
            return cls("none", ("It waits for the stream's first model.",))
        return cls(outcome.verdict, tuple(each.message for each in outcome.score.verdict_reasons))


LATE = Answer("none", ("There was no verdict in time. The scan is kept.",), late=True)


@dataclass(eq=False)
class Ticket:
    """A scan that is on the disk. `due` is by `time.monotonic`."""

    due: float
    part_id: object = None
    measured_at: object = None
    judged: Future[Answer] = field(default_factory=Future)

    def answer(self) -> Answer | None:
        """None while there is still time. Ask just before telling the line, and no more after."""
        if time.monotonic() >= self.due:
            answer = LATE
        elif self.judged.done():
            answer = self.judged.result()
        else:
            return None
        if answer.verdict != "pass":
            log.info("Part %.80r: %s. %s", self.part_id, answer.verdict, " ".join(answer.reasons))
        return answer


class Forwarder:
    def __init__(self, sender: HttpSender, spool: Spool, stopping: threading.Event) -> None:
        self.spool = spool
        self._sender, self._stopping = sender, stopping
        self._link = Link("the service", stopping)
        self._tickets: WeakValueDictionary[int, Ticket] = WeakValueDictionary()
        self._added = threading.Condition()
        self._has_backlog = False

    @property
    def is_ready(self) -> bool:
        """The service answers, and a new scan would not have to wait behind a backlog."""
        return self._link.is_up and not (self._has_backlog and self.spool.count)

    def submit(self, payload: bytes, due: float, fingerprint: bytes | None = None) -> Ticket:
        """Once it returns, the scan may be acknowledged. It may raise `ClientError`."""
        ticket = Ticket(due)
        if len(payload) <= LARGEST_MESSAGE:
            fields = fields_of(payload)
            if fields is None:
                message = _wrapped(payload)
            else:
                message = payload.removeprefix(codecs.BOM_UTF8)
                ticket.part_id, ticket.measured_at = map(fields.get, ("part_id", "measured_at"))
            if len(message) <= LARGEST_MESSAGE:
                with self._added:
                    self._tickets[self.spool.add(message, fingerprint)] = ticket
                    self._added.notify()
                return ticket
        too_large = f"A request takes at most {MAX_BODY_BYTES >> 20} MiB."
        ticket.judged.set_result(self._set_aside(payload, too_large))
        return ticket

    def run(self) -> None:
        self._link.keep(self._forward)

    def wake(self) -> None:
        with self._added:
            self._added.notify()

    def _forward(self) -> None:
        self._check_service()
        while not self._stopping.is_set():
            with self._added:
                if not self.spool.count:
                    self._link.works()
                    self._added.wait(IDLE_SECONDS)
                batch = self.spool.oldest()
                self._has_backlog = len(batch) < self.spool.count
            if batch:
                self._send(batch)
                self._link.works()
            else:
                self._check_service()

    def _check_service(self) -> None:
        """An empty batch tries the token and the stream, and stores nothing."""
        self._sender.post(*json_body([]))

    def _send(self, waiting: dict[int, bytes]) -> None:
        """As many of the first as go into one request."""
        count, media_type, body = next(bodies(waiting.values()))
        batch = dict(islice(waiting.items(), count))
        try:
            answers = list(map(Answer.of, self._sender.post(count, media_type, body)))
        except ClientError as error:
            if error.status not in REFUSED_BODY:
                raise
            if count > 1:
                for number, message in batch.items():
                    self._send({number: message})
                return
            self._check_service()  # or else it is not this message that is refused
            answers = [self._set_aside(message, str(error)) for message in batch.values()]
        for number, answer in zip(batch, answers, strict=True):
            if ticket := self._tickets.pop(number, None):
                ticket.judged.set_result(answer)
        self.spool.remove_through(max(batch))

    def _set_aside(self, message: bytes, cause: str) -> Answer:
        log.warning("%s The message is kept as %s.", cause, self.spool.set_aside(message))
        return Answer("none", (cause,))


def _wrapped(payload: bytes) -> bytes:
    """What is no JSON object would spoil its batch. So wrapped, it is stored as a rejection."""
    if is_binary(payload):
        return payload
    return json.dumps({"not_a_scan_message": payload.decode("latin-1")}).encode()
