"""The trainer that `TrainerProcess` starts. It lives until its standard input closes."""

import os
import sys
import threading
from collections.abc import Callable

from varisource_services.logs import configure_logging
from varisource_services.settings import Settings
from varisource_services.store.database import Database


def main() -> None:
    on_exit: list[Callable[[], None]] = []
    threading.Thread(target=_exit_with_parent, args=[on_exit], daemon=True).start()
    os.nice(5)  # scoring comes first
    configure_logging(int(sys.argv[1]))

    # This takes seconds, during which the parent must already be watched.
    from varisource_services.trainer.worker import Trainer

    trainer = Trainer(Database.from_settings(Settings()))
    on_exit.append(trainer.hand_back)
    trainer.run()


def _exit_with_parent(on_exit: list[Callable[[], None]]) -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    try:
        os.read(sys.stdin.fileno(), 1)
        for action in on_exit:
            action()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
