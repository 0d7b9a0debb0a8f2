"""Messages that were not stored as scans."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from varisource_schemas.base import Reply, Request
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_schemas.streams import STREAM_NAME_PATTERN

Cause = Literal[
    "malformed", "conflict", "mismatch", "unknown_stream", "blob", "archived", "internal"
]


class Refusal(Reply):
    cause: Cause = Field(
        description="malformed: not a scan message. conflict: another measurement is stored for "
        "this part and time. mismatch: of another kind than the stream, or another layout than the "
        "model's baseline. blob: the blob that it refers to is missing, altered or out of reach. "
        "unknown_stream: its stream didn't exist. archived: its stream was archived. "
        "internal: varisource failed on it."
    )
    message: str


class Rejection(Refusal):
    id: int
    stream: str = Field(description="The name it came under; empty if it had none.")
    origin: str = Field(description="`http:` and a hash, or `kafka:topic:partition:offset:hash`.")
    part_id: str | None
    received_at: datetime
    size: int = Field(description="Of the message, in bytes.")
    payload: str = Field(description="The start of the message, as text.")
    sequence: int | None = Field(description="The scan that it has since been stored as.")


class ReplayRequest(Request):
    """By default, all of the stream's open rejections."""

    ids: list[Annotated[int, Field(ge=1, lt=2**63)]] | None = Field(
        default=None, max_length=MAX_PAGE_ITEMS
    )
    cause: Cause | None = None
    filed_under: str | None = Field(
        default=None,
        pattern=f"^$|{STREAM_NAME_PATTERN}",
        description="Take those that came under this name, which no stream has; empty for none.",
    )


class Replayed(Reply):
    stored: int
    duplicate: int = Field(description="Stored already, so they only stop being open.")
    rejected: int = Field(description="Still open, each with its present cause.")


class Loss(Reply):
    """Kafka no longer had the offset that the workers were to read next."""

    id: int
    noticed_at: datetime
    topic: str
    partition: int
    expected_offset: int
    resumed_offset: int = Field(
        description="If it is higher, retention deleted the messages between. If not, the "
        "partition was cut short or made anew, and an unknown number is lost."
    )
