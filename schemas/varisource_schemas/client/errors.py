import re
from collections.abc import Sequence

from varisource_schemas.streams import STREAM_NAME_PATTERN
from varisource_schemas.wire import OutgoingScan

NAMED_SCANS = 5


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


def check_stream_name(stream: str) -> str:
    if not re.fullmatch(STREAM_NAME_PATTERN, stream):
        raise ClientError(
            f"{stream!r} can't name a stream. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )
    return stream
