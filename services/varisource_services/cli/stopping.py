"""Ending a long-running command cleanly."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C or SIGTERM unwinds the block and counts as success. A second one kills at once."""

    def stop(*_: object) -> None:
        for number in SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    for number in SIGNALS:
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt):
        yield
