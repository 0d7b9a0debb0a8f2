"""Suspect parts, and what people decide about them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from varisource_schemas.alarms import Note
from varisource_schemas.base import Reply, Request, with_example
from varisource_schemas.scans import PartId
from varisource_schemas.tags import TagFilter, TagValue
from varisource_schemas.verdicts import Verdict

MAX_NAMED_PARTS = 10_000

Action = Literal["hold", "release", "scrap"]
Disposition = Literal["suspect", "held", "released", "scrapped"]
_Number = Annotated[int, Field(ge=1, le=10**15)]


class PartChoice(Request):
    """Among the parts of a list. All must match."""

    state: Disposition | None = None
    suspect: bool | None = Field(default=None, description="False: the alarm doesn't point to it.")
    verdict: Verdict | None = Field(default=None, description="Of the part's last live scan.")
    tag: TagFilter | None = Field(default=None, description="`name:value`.")
    first_sequence: _Number | None = None
    last_sequence: _Number | None = None


class DecisionRequest(Request):
    model_config = with_example({"action": "hold", "alarm": 1, "reason": "To be sorted."})

    action: Action
    reason: Note
    alarm: _Number | None = Field(default=None, description="Alone, it means all of its parts.")
    parts: list[PartId] | None = Field(
        default=None, min_length=1, max_length=MAX_NAMED_PARTS, description="Only these, by id."
    )
    only: PartChoice | None = Field(
        default=None,
        description="Only these. A hold with `first_sequence` takes any part from there on, "
        "suspect or not.",
    )

    @property
    def reaches_beyond(self) -> bool:
        return self.action == "hold" and bool(self.only and self.only.first_sequence)

    @property
    def is_whole(self) -> bool:
        return not self.parts and self.only in (None, PartChoice())

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if self.parts and self.only:
            raise ValueError("give parts or only, not both")
        if not self.alarm and self.is_whole:
            raise ValueError("say which parts: give alarm, parts or only")
        if self.action == "hold" and not (self.alarm or self.parts or self.reaches_beyond):
            raise ValueError("a hold with no alarm needs parts, or only.first_sequence")
        return self


class Decision(Reply):
    id: int
    action: Action
    alarm: int | None
    reason: str
    parts: int = Field(description="How many it has applied to.")
    standing: bool = Field(description="A hold that also takes the alarm's suspects as they come.")
    decided_at: datetime
    decided_by: str


class ListedPart(Reply):
    """A part, by its first scan on the list. Its verdict is that of its last live scan."""

    part_id: str
    sequence: int
    measured_at: datetime | None
    tags: dict[str, TagValue]
    verdict: Verdict
    state: Disposition = Field(description="Under this alarm.")
    suspect: bool = Field(description="Whether the alarm's diagnosis, as it stands, points to it.")
    held_under: list[int | None] = Field(description="Each alarm that holds it; null is by hand.")


class PartMark(Reply):
    part_id: str
    sequence: int
    measured_at: datetime | None


class Recovery(Reply):
    kind: Literal["going_on", "unconfirmed", "back", "followed", "accepted"] = Field(
        description="back: the charts ended it, or it was closed and at least 100 parts raised no "
        "alarm. unconfirmed: it is closed, and too few parts have been charted since. "
        "followed: another alarm covers the parts that would confirm it."
    )
    sentence: str
    last_sequence: int | None = Field(description="Of the parts that this rests on.")


class Containment(Reply):
    alarm: int
    sentence: str = Field(description="Which parts are suspect.")
    first_sequence: int
    last_sequence: int | None = Field(description="Null while the change goes on.")
    tag: str | None = Field(description="If only the parts with one `value` of it are suspect.")
    value: TagValue | None
    last_good: PartMark | None = Field(description="The last before them with no flag or failure.")
    suspects: int
    states: dict[Disposition, int] = Field(description="Of those, and of all others decided on.")
    verdicts: dict[Verdict, int] = Field(description="Of the same parts.")
    held_not_suspect: int
    standing: bool = Field(description="All were held, so suspects are held as they come.")
    recovery: Recovery


class PartState(Reply):
    """What a station further down needs to know."""

    part_id: str
    stream: str
    may_pass: bool = Field(description="Its verdict is pass, and it is clear or released.")
    state: Disposition | Literal["clear"] = Field(
        description="suspect: an alarm that is not closed, or whose hold stands, points to it, and "
        "nobody has decided."
    )
    verdict: Verdict = Field(description="Of its latest scan.")
    failed_before: bool = Field(description="An earlier scan of it failed.")
    alarms: list[int] = Field(description="Those under which it is held or suspect.")
    message: str
