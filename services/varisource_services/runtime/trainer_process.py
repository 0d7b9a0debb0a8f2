"""The trainer of `serve`, in a process of its own."""

import os
import sys
import threading
from contextlib import AbstractContextManager
from functools import partial

from varisource_services.retrying import Task, running
from varisource_services.runtime.children import run_child
from varisource_services.runtime.logs import configure_logging
from varisource_services.settings import Settings
from varisource_services.store.database import Database
from varisource_services.training.trainer import Trainer


def trainer_process(database: Database, log_level: int) -> AbstractContextManager[None]:
    """If it dies, another is started."""
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) - 1))}  # one core is the API's
    environment, stopping = threads | os.environ | database.as_environment(), threading.Event()
    run = partial(run_child, [__name__, str(log_level)], environment, stopping)
    return running([Task("training", run)], stopping)


def main() -> None:
    os.nice(5)  # scoring comes first
    configure_logging(int(sys.argv[1]))
    settings = Settings()
    trainer = Trainer(Database.from_settings(settings), settings.device)
    threading.Thread(target=_exit_with_parent, args=[trainer], daemon=True).start()
    trainer.run()


def _exit_with_parent(trainer: Trainer) -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    try:
        os.read(sys.stdin.fileno(), 1)
        trainer.hand_back()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
