"""What is done while nobody asks: diagnoses, webhooks, silent lines, charts and retention."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from varisource_services.alarms import describing
from varisource_services.alarms.silence import SilenceWatch
from varisource_services.backup.retention import Retention
from varisource_services.charts.packing import pack_full_blocks
from varisource_services.notifying.courier import Courier
from varisource_services.retrying import Task, running
from varisource_services.scoring import Scorers
from varisource_services.store.database import Database
from varisource_services.store.tables import now

DELIVERY_SECONDS = 1.0
SILENCE_SECONDS = 2.0
DIAGNOSIS_SECONDS = 5.0
PACKING_SECONDS = 10.0
RETENTION_SECONDS = 600.0
LEFTOVERS_SECONDS = 86_400.0
TROUBLE_SECONDS = 5.0
STOP_SECONDS = 5.0


def background_tasks(
    database: Database, scorers: Scorers, keep_scans_days: int | None = None
) -> AbstractContextManager[None]:
    """Any number of processes can run them on one database, and idle ones take no write lock.

    A delivery that is cut short on leaving is sent again once its lease has run out.
    """
    stopping = threading.Event()
    courier = Courier(database, partial(describing.describe, database, scorers))
    silence = SilenceWatch(database)
    retention = Retention(database, keep_scans_days, stopping)
    diagnose = partial(describing.refresh_newest, database, scorers, stopping)
    tasks = [
        _task("sending webhooks", courier.deliver_due, DELIVERY_SECONDS),
        _task("listening for silence", lambda: silence.check(now()), SILENCE_SECONDS),
        _task("diagnosing", diagnose, DIAGNOSIS_SECONDS),
        _task("packing charts", partial(pack_full_blocks, database, stopping), PACKING_SECONDS),
        _task("removing leftovers", retention.tidy, LEFTOVERS_SECONDS),
    ]
    if keep_scans_days:
        tasks.append(_task("retention", retention.sweep, RETENTION_SECONDS))
    return running(tasks, stopping, STOP_SECONDS)


def _task(name: str, run: Callable[[], object], seconds: float) -> Task:
    pause = max(TROUBLE_SECONDS, seconds / 100)  # a daily task is too heavy to hurry
    return Task(name, run, seconds, (pause, pause))
