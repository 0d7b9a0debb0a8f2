"""How a call fails, and how one is tried again."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from varisource_schemas.streams import STREAM_NAME_PATTERN
from varisource_schemas.wire import OutgoingScan

NAMED_SCANS = 5

Result = TypeVar("Result")


class ClientError(Exception):
    """`temporary` says that the same call may succeed later. `status` is HTTP's, if any."""

    def __init__(self, message: str, *, temporary: bool = False, status: int | None = None) -> None:
        super().__init__(message)
        self.temporary, self.status = temporary, status


class DeliveryError(ClientError):
    """All but the `undelivered` scans are safe. Those may have arrived; a repeat is harmless."""

    def __init__(self, cause: ClientError, undelivered: Sequence[OutgoingScan]) -> None:
        names = ", ".join(repr(str(scan.part_id)[:64]) for scan in undelivered[:NAMED_SCANS])
        if len(undelivered) > NAMED_SCANS:
            names += f" and {len(undelivered) - NAMED_SCANS:,} more"
        message = f"{cause} Not delivered: {names}."
        super().__init__(message, temporary=cause.temporary, status=cause.status)
        self.cause, self.undelivered = cause, list(undelivered)


class TooLargeError(DeliveryError):
    """These scans are over the broker's limit, and all the others were delivered."""


def retried(
    call: Callable[[], Result], pauses: Iterable[float], may_pass: Callable[[ClientError], bool]
) -> Result:
    """Repeat the call after each of the pauses, in seconds, while its error may pass."""
    for pause in pauses:
        try:
            return call()
        except ClientError as error:
            if not may_pass(error):
                raise
        time.sleep(pause)
    return call()


def check_stream_name(stream: str) -> str:
    if not re.fullmatch(STREAM_NAME_PATTERN, stream):
        raise ClientError(
            f"{stream!r} can't name a stream. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )
    return stream
