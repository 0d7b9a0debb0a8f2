"""Waiting out a service, a broker or a PLC that is away."""

import logging
import threading
from collections.abc import Callable
from itertools import chain, repeat

from varisource_schemas.client.errors import ClientError, retried

log = logging.getLogger(__name__)


class Link:
    """Says each problem once, and says when it is over."""

    def __init__(self, name: str, stopping: threading.Event) -> None:
        self.name, self.is_up = name, False
        self._stopping = stopping
        self._problem: str | None = None

    def keep(self, session: Callable[[], None]) -> None:
        """Start `session` anew after each `ClientError`, until it returns.

        Only a mistake at the very start is raised. Later, nobody is there to see it, and the
        other link still has work to do.
        """
        retried(
            lambda: None if self._stopping.is_set() else session(),
            chain([0.1], repeat(1)),
            self._may_pass,
        )

    def works(self) -> None:
        if not self.is_up:
            log.info("Connected to %s.", self.name)
        self.is_up = True

    def _may_pass(self, error: ClientError) -> bool:
        if not (error.temporary or self.is_up or self._problem):
            return False
        if self.is_up or str(error) != self._problem:
            log.warning("%s Trying again.", error)
        self.is_up, self._problem = False, str(error)
        return True
