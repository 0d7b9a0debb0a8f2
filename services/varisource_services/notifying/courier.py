"""Takes deliveries from the outbox to their receivers. Any number can share a database."""

import random
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from queue import SimpleQueue

import structlog

from varisource_schemas.alarms import Alarm
from varisource_services.errors import UnavailableError
from varisource_services.notifying import mailing, messages, posting, signing
from varisource_services.notifying.addresses import DeliveryError
from varisource_services.notifying.mailing import RecipientsError
from varisource_services.notifying.posting import RefusedError
from varisource_services.retrying import join_all
from varisource_services.store import deliveries, webhooks
from varisource_services.store.database import Database
from varisource_services.store.deliveries import HeldDelivery
from varisource_services.store.sealing import NoKeyError

PATIENCE_SECONDS = 2.0
# Between tries: about a day in all.
WAITS = tuple(
    timedelta(seconds=seconds)
    for seconds in (5, 30, 120, 300, 900, 1800, 3600, 7200, 14_400, 25_200, 36_000)
)
JITTER = 0.1
PRUNE_SECONDS = 600.0
ACTOR = "(webhooks)"

log = structlog.get_logger()


class Courier:
    """Each webhook is served by a thread of its own, so that a slow one holds up no other."""

    def __init__(self, database: Database, describe: Callable[[int], Alarm]) -> None:
        self._database, self._describe = database, describe
        self._rounds: dict[str, threading.Thread] = {}
        self._delivered: SimpleQueue[int] = SimpleQueue()
        self._problems: dict[str, str] = {}
        self._next_pruning = time.monotonic()

    def deliver_due(self) -> int:
        """Return how many messages have arrived since the last call. For one thread to call.

        It waits `PATIENCE_SECONDS` at most. What takes longer goes on in the background.
        """
        if time.monotonic() >= self._next_pruning:
            self._next_pruning = time.monotonic() + PRUNE_SECONDS
            self._prune()
        self._escalate()
        with self._database.read() as connection:
            due = deliveries.webhooks_due(connection)
            problems = webhooks.problems(connection, self._database.key)
        for name, problem in problems.items() - self._problems.items():
            log.error("a webhook needs its key", webhook=name, cause=problem)
        self._problems = problems
        busy = {name: thread for name, thread in self._rounds.items() if thread.is_alive()}
        new = {
            name: threading.Thread(target=self._serve, args=[name], name="courier", daemon=True)
            for name in due
            if name not in busy and problems.get(name) != webhooks.LOCKED
        }
        self._rounds = busy | new
        for thread in new.values():
            thread.start()
        join_all(new.values(), PATIENCE_SECONDS)
        return len([self._delivered.get() for _ in range(self._delivered.qsize())])

    def wait(self) -> None:
        """Until the deliveries in hand have arrived or failed."""
        join_all(self._rounds.values())

    def _escalate(self) -> None:
        with self._database.read() as connection:
            is_due = deliveries.is_escalation_due(connection)
        if is_due:
            with self._database.write() as connection:
                deliveries.escalate(connection, ACTOR)

    def _prune(self) -> None:
        with self._database.read() as connection:
            crowded = deliveries.webhooks_with_too_many(connection)
        for webhook in crowded:
            with self._database.write() as connection:
                deliveries.prune(connection, ACTOR, webhook)

    def _serve(self, webhook: str) -> None:
        """If this is cut short, the lease runs out and the delivery is tried again."""
        try:
            while True:
                with self._database.write() as connection:
                    held = deliveries.claim(connection, webhook)
                if held is None:
                    return
                self._attempt(held)
        except UnavailableError as error:
            log.warning("courier is waiting", webhook=webhook, cause=str(error))

    def _attempt(self, held: HeldDelivery) -> None:
        try:
            if body := held.body or self._fix_body(held):
                self._send(held, body.encode())
        except RefusedError as error:
            self._fail(held, str(error), error.pause, is_gone=error.is_gone)
        except RecipientsError as error:
            with self._database.write() as connection:
                deliveries.note_reached(connection, held, error.reached)
            self._fail(held, str(error), is_final=error.is_final)
        except (DeliveryError, NoKeyError, UnavailableError) as error:
            self._fail(held, str(error))
        except Exception as error:  # its text is not logged, since it could quote the URL
            self._fail(held, f"Internal error ({type(error).__name__}).")

    def _fix_body(self, held: HeldDelivery) -> str | None:
        """None if the delivery is no longer this courier's."""
        try:
            alarm = None if held.alarm_id is None else self._describe(held.alarm_id)
        except Exception:
            log.exception("an alarm could not be described", alarm=held.alarm_id)
            raise
        body = messages.compose(held, alarm)
        with self._database.write() as connection:
            return body if deliveries.fix_body(connection, held, body) else None

    def _send(self, held: HeldDelivery, body: bytes) -> None:
        url, secret = webhooks.unseal(self._database.key, held.stored_url, held.stored_secret)
        if held.kind == "email":
            mailing.send(url, held, body)
        else:
            headers = signing.signed_headers(secret, held.key, int(time.time()), body)
            posting.post(url, headers if held.kind == "signed" else {}, body)
        with self._database.write() as connection:
            deliveries.succeed(connection, held)
        self._delivered.put(held.id)

    def _fail(
        self,
        held: HeldDelivery,
        cause: str,
        pause: timedelta | None = None,
        *,
        is_gone: bool = False,
        is_final: bool = False,
    ) -> None:
        """A trial has one try, since someone is waiting for the answer."""
        last = is_final or held.alarm_id is None or held.tries > len(WAITS)
        wait = None if last else WAITS[held.tries - 1] * random.uniform(1 - JITTER, 1 + JITTER)
        what = "delivery given up" if last else "delivery failed"
        log.warning(what, webhook=held.webhook, delivery=held.id, tries=held.tries, cause=cause)
        with self._database.write() as connection:
            if is_gone:
                webhooks.stop(connection, ACTOR, held)
            elif pause:
                webhooks.pause(connection, held, pause)
            deliveries.fail(connection, held, cause, wait)
