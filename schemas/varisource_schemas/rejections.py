"""Messages that were not stored as scans."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from varisource_schemas.base import Reply, Request
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_schemas.streams import STREAM_NAME_PATTERN

STRAY = "*"  # stands for every name that no stream has

Cause = Literal[
    "malformed", "conflict", "mismatch", "unknown_stream", "blob", "archived", "internal"
]


class Refusal(Reply):
    cause: Cause = Field(
        description="malformed: not a scan message. conflict: another measurement is stored for "
        "this part and time. mismatch: of another kind than the stream, or another layout than the "
        "model's baseline, or with no part number that its station takes. "
        "blob: the blob that it refers to is missing, altered or out of reach. "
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
    sequence: int | None = Field(
        description="The scan that it has since been stored as; at a station, in the stream of "
        "its part number."
    )
    stored_in: str | None = Field(
        default=None, description="That scan's stream. Null where release 0.1.0 stored it."
    )


_Id = Annotated[int, Field(ge=1, lt=2**63)]
_FiledUnder = Annotated[str, Field(pattern=rf"^\*?$|{STREAM_NAME_PATTERN}")]


class _Choice(Request):
    ids: list[_Id] | None = Field(default=None, max_length=MAX_PAGE_ITEMS)
    cause: Cause | None = None
    until_id: _Id | None = Field(default=None, description="None that came after this one.")


class ReplayRequest(_Choice):
    """By default, all of the stream's open rejections."""

    filed_under: _FiledUnder | None = Field(
        default=None,
        description="Take those that came under this name, whatever stream they name: empty for "
        "no name, * for every name that no stream has. Another stream's are taken only by `ids`.",
    )
    history: bool = Field(default=False, description="Keep them off the charts, as old scans.")


class DismissRequest(_Choice):
    """Open rejections to delete for good: some `ids`, or all that match up to `until_id`."""

    filed_under: _FiledUnder | None = Field(
        default=None,
        description="Only those that came under this name: empty for no name, * for every name "
        "that no stream has.",
    )

    @model_validator(mode="after")
    def _leaves_new_ones(self) -> Self:
        if self.ids is None and self.until_id is None:
            raise ValueError("give ids or until_id, so that none is deleted unseen")
        return self


class Dismissed(Reply):
    dismissed: int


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
