"""Ending a long-running command cleanly."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from varisource.errors import VarisourceError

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


@contextmanager
def failing_if_stopped(result: str) -> Iterator[None]:
    """For work that has an end: a signal unwinds it too, but counts as failure."""
    with until_stopped():
        yield
        return
    raise VarisourceError(f"Stopped. {result}")
