"""The trainer that `TrainerProcess` starts. It lives until its standard input closes."""

import os
import sys
import threading

from varisource_services.runtime.logs import configure_logging
from varisource_services.settings import Settings
from varisource_services.store.database import Database
from varisource_services.training.trainer import Trainer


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
