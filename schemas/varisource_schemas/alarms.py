"""Alarms: each is one change in the process, from its first sign until a person closes it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from varisource_schemas.base import Reply, Request, storable, with_example
from varisource_schemas.diagnoses import Diagnosis
from varisource_schemas.shapes import AnyShape

MAX_NOTE_LENGTH = 2_000

AlarmState = Literal["open", "acknowledged", "closed"]
Progress = Literal["pending", "sharpening", "final", "failed"]
Note = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NOTE_LENGTH),
    AfterValidator(storable),
]


class Alarm(Diagnosis):
    """One change in the process, however many parts and charts it touches.

    Only live scans on a running stream raise one. Its diagnosis rests on up to 1,000 live parts
    before the change and 1,000 after the alarm, and stops growing once the alarm ends or is closed,
    or the model or limits change. A late tag or a logged event has it worked out again, so `kind`
    and `source` can change. For a silent line, the `first_` fields are those of the last part
    before the silence.
    """

    id: int
    stream: str
    state: AlarmState
    diagnosis: Progress = Field(
        description="pending: shown as it stood, while a newer one is due. sharpening: current, "
        "and later parts will add to it. final: no later part will. failed: only what was known "
        "before is shown."
    )
    source_name: str | None = Field(description="If a person has named `source`.")
    period: int | None = Field(description="Null for a line that went silent before any model.")
    model: int | None
    raised_sequence: int
    raised_at: datetime
    ended_sequence: int | None = Field(
        description="Where the process was back to normal, or its change was accepted."
    )
    ended_at: datetime | None
    repeats: int | None = Field(
        description="An alarm for the same change: one left open by an earlier period, or one "
        "that was closed at most 200 scans before this change began."
    )
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    closed_at: datetime | None
    closed_by: str | None
    cause: str | None
    action: str | None
    accepted: bool = Field(
        default=False,
        description="New limits made its change the normal, which ended and closed it.",
    )


class AlarmShapes(Reply):
    before: AnyShape | None
    after: AnyShape | None
    pattern: AnyShape | None = Field(description="What the sources don't explain.")


class AlikeAlarm(Alarm):
    likeness: float = Field(description="From 0 to 1.")


class AlarmDetail(Alarm):
    shapes: AlarmShapes | None = Field(description="Null where there is nothing to draw.")
    alike: list[AlikeAlarm] = Field(
        description="Earlier alarms of the stream that looked alike: those with a cause and an "
        "action first, and of those the likest."
    )


class Closing(Request):
    model_config = with_example({"cause": "Nozzle 3 was bent.", "action": "Replaced it."})

    cause: Note
    action: Note
