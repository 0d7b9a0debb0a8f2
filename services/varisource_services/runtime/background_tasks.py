"""What is done while nobody asks: diagnoses, webhooks, an ear for silent lines, and retention."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

import structlog

from varisource_services.alarms import describing
from varisource_services.alarms.silence import SilenceWatch
from varisource_services.backup.retention import Retention
from varisource_services.errors import UnavailableError
from varisource_services.notifying.courier import Courier
from varisource_services.scoring import Scorers
from varisource_services.store import alarms
from varisource_services.store.alarms import AlarmFilter
from varisource_services.store.database import Database
from varisource_services.store.queries import Window
from varisource_services.store.tables import now

DELIVERY_SECONDS = 1.0
SILENCE_SECONDS = 2.0
DIAGNOSIS_SECONDS = 5.0
RETENTION_SECONDS = 600.0
LEFTOVERS_SECONDS = 86_400.0
TROUBLE_SECONDS = 5.0
STOP_SECONDS = 5.0
DIAGNOSES_PER_ROUND = 200
_REST = 3  # times as long as a diagnosis took, since scoring shares the process

log = structlog.get_logger()


class BackgroundTasks:
    """Any number can share a database, and an idle one takes no write lock.

    Each duty has a thread, so that a slow receiver or diagnosis holds up no other.
    """

    def __init__(
        self, database: Database, scorers: Scorers, keep_scans_days: int | None = None
    ) -> None:
        self._database, self._scorers = database, scorers
        self._stopping = threading.Event()
        courier = Courier(database, partial(describing.describe, database, scorers))
        silence = SilenceWatch(database)
        retention = Retention(database, keep_scans_days, self._stopping)
        duties: list[tuple[str, Callable[[], object], float]] = [
            ("webhooks", courier.deliver_due, DELIVERY_SECONDS),
            ("silence", lambda: silence.check(now()), SILENCE_SECONDS),
            ("diagnoses", self._diagnose, DIAGNOSIS_SECONDS),
            ("leftovers", retention.tidy, LEFTOVERS_SECONDS),
        ]
        if keep_scans_days:
            duties.append(("retention", retention.sweep, RETENTION_SECONDS))
        self._threads = [
            threading.Thread(target=self._repeat, args=duty, name=duty[0], daemon=True)
            for duty in duties
        ]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """A delivery that is cut short is sent again once its lease has run out."""
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _repeat(self, name: str, duty: Callable[[], object], seconds: float) -> None:
        wait = 0.0
        while not self._stopping.wait(wait):
            wait = max(TROUBLE_SECONDS, seconds / 100)  # a daily duty is too heavy to hurry
            try:
                duty()
            except UnavailableError as error:
                log.warning("upkeep is waiting", duty=name, cause=str(error))
            except Exception:
                log.exception("upkeep crashed", duty=name)
            else:
                wait = seconds

    def _diagnose(self) -> None:
        newest = Window(DIAGNOSES_PER_ROUND, newest_first=True)
        with self._database.read() as connection:
            due = alarms.due(connection, AlarmFilter(), newest)
        for alarm_id in due:
            began = time.monotonic()
            describing.refresh(self._database, self._scorers, alarm_id)
            if self._stopping.wait(_REST * (time.monotonic() - began)):
                return
