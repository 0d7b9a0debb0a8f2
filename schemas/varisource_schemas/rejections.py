"""Scans that were not stored as scans."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from varisource_schemas.base import Reply

Cause = Literal["malformed", "conflict", "mismatch"]


class Refusal(Reply):
    cause: Cause = Field(
        description="malformed: not a scan message. conflict: another measurement is stored for "
        "this part and time. mismatch: of another layout than the model's baseline."
    )
    message: str


class Rejection(Refusal):
    id: int
    part_id: str | None
    received_at: datetime
    size: int = Field(description="Of the message, in bytes.")
    payload: str = Field(description="The start of the message, as text.")
