"""What people did on the line. Events show on the charts and count as suspects."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from varisource_schemas.base import Reply, Request, Time, storable, with_example

MAX_NOTE_LENGTH = 1_000

EventKind = Literal[
    "tool_change", "recalibration", "changeover", "maintenance", "material_change", "other"
]


class EventRequest(Request):
    model_config = with_example({"kind": "tool_change", "note": "New nozzle 3"})

    kind: EventKind
    note: Annotated[str, Field(max_length=MAX_NOTE_LENGTH), AfterValidator(storable)] = ""
    at: Time | None = Field(
        default=None, description="By default now. A time with no zone is read in the stream's."
    )


class LineEvent(Reply):
    id: int
    kind: EventKind
    note: str
    at: datetime
    sequence: int | None = Field(
        description="Of the first part measured at or after it; null until there is one."
    )
    logged_at: datetime
    logged_by: str
