"""One part type at one measuring station, or a station that has a stream for each."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, field_validator

from varisource_schemas.base import Reply, Request, storable, with_example
from varisource_schemas.changes import change_of
from varisource_schemas.diagnoses import BUDGET_RANGE, DEFAULT_BUDGET
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.sizes import (
    DEFAULT_FLAG_RATE,
    DEFAULT_PART_NUMBERS,
    FLAG_RATE_RANGE,
    MAX_BASELINE_PARTS,
    MAX_PART_NUMBERS,
    MAX_SOURCES,
    MAX_TAG_TEXT_LENGTH,
    MAX_TAGS,
    MAX_UNIT_LENGTH,
    MIN_BASELINE_PARTS,
)
from varisource_schemas.steering import Causes, Movements
from varisource_schemas.tags import TagName

MAX_STREAM_NAME_LENGTH = 64
STREAM_NAME_PATTERN = rf"^[A-Za-z0-9][A-Za-z0-9._-]{{0,{MAX_STREAM_NAME_LENGTH - 1}}}$"
MOST_PACE_SECONDS = 30 * 24 * 3600

StreamName = Annotated[str, Field(pattern=STREAM_NAME_PATTERN)]
Unit = Annotated[str, Field(max_length=MAX_UNIT_LENGTH), AfterValidator(storable)]
PartNumber = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TAG_TEXT_LENGTH),
    AfterValidator(storable),
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Kind = Literal["profile", "surface"]
RunState = Literal["running", "paused", "archived"]
JobState = Literal["queued", "running", "failed", "done", "cancelled"]


class StreamSettings(Request):
    model_config = with_example({"kind": "profile", "unit": "mm", "baseline_parts": 1000})

    kind: Kind = "profile"
    unit: Unit = Field(default="", description="Of z. Surfaces are converted to it, or to mm.")
    x_unit: Unit | None = Field(default=None, description="Of x. If null, that of z if a length.")
    baseline_parts: int = Field(
        default=1000,
        ge=MIN_BASELINE_PARTS,
        le=MAX_BASELINE_PARTS,
        description="How many scans to collect before training.",
    )
    time_zone: str = Field(default="UTC", max_length=64, description="For times with no zone.")
    recipe: RecipeOptions = RecipeOptions()
    method: str = Field(default="auto", max_length=32)
    n_sources: int | None = Field(
        default=None, ge=1, le=MAX_SOURCES, description="By default the data decide."
    )
    seed: Seed = 0
    alarm_budget: int = Field(
        default=DEFAULT_BUDGET,
        ge=BUDGET_RANGE[0],
        le=BUDGET_RANGE[1],
        description="One false alarm in this many good parts, all charts together.",
    )
    flag_rate: float = Field(
        default=DEFAULT_FLAG_RATE,
        ge=FLAG_RATE_RANGE[0],
        le=FLAG_RATE_RANGE[1],
        description="The share of good parts that are flagged. It takes effect with the next "
        "model or the next new limits.",
    )
    fail_flagged: bool = Field(
        default=False,
        description="A flagged part gets the verdict `fail`, and so does `flag_rate` of good ones.",
    )
    adjust_for: list[TagName] | None = Field(
        default=None,
        max_length=MAX_TAGS,
        description="The tags whose effect is accepted as normal. If null, the model chooses. "
        "It takes effect with the next model or the next new limits.",
    )
    causes: Causes | None = Field(
        default=None,
        description="The tags that steer sources. If null, the model chooses. It takes effect with "
        "the next model, and follows a promotion that changes it.",
    )
    movements: Movements = Field(
        default=[], description="Each is made a source. It takes effect as `causes` does."
    )
    expected_pace: float | None = Field(
        default=None,
        gt=0,
        le=MOST_PACE_SECONDS,
        description="Seconds between parts. With it, a line raises an alarm when it has been "
        "silent for this times ln(`alarm_budget`), and for at least 60 seconds. Parts that arrive "
        "at random leave such a gap once per budget. The wait starts again after a restart or an "
        "outage of the database, but stopped Kafka workers look like a silent line.",
    )
    part_number_tag: TagName | None = Field(
        default=None,
        description="It makes the stream a station: each value of this tag gets a stream of its "
        "own, with its own model, limits and specifications. Values are compared as text, so 7 and "
        '"7" are one part number, and "007" is another.',
    )
    own_part_number: PartNumber | None = Field(
        default=None,
        description="The value whose scans stay in the station's own stream, as those from before "
        "it was a station did.",
    )
    max_part_numbers: int = Field(
        default=DEFAULT_PART_NUMBERS,
        ge=1,
        le=MAX_PART_NUMBERS,
        description="A station rejects further values while this many are not archived.",
    )

    @field_validator("time_zone")
    @classmethod
    def _zone_exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("must be an IANA time zone, such as Europe/Berlin") from None
        return name

    def to_utc(self, time: datetime) -> datetime:
        """A time with no zone is read in the stream's."""
        zoned = time if time.tzinfo else time.replace(tzinfo=ZoneInfo(self.time_zone))
        return zoned.astimezone(UTC)


def _ignored(instead: str) -> Any:
    about = f"Ignored, so that what was read can be sent back. {instead}"
    return Field(default=None, exclude=True, description=about)


class StreamChange(change_of(StreamSettings)):  # type: ignore[misc]
    """A setting that is left out stays as it is, and null resets one. So too within `recipe`."""

    model_config = StreamSettings.model_config

    revision: int | None = _ignored("The check is `based_on`.")
    station: str | None = _ignored("It follows from `part_number_tag`.")
    part_number: str | None = _ignored("It comes from the scans, or from `own_part_number`.")


class Training(Reply):
    """The job that gives a stream its first active model.

    It is queued when scan number `baseline_parts` is stored, and scores the waiting scans before it
    activates the model. If the baseline gives no model, it is tried again once more scans arrive,
    on the latest `baseline_parts`, after a pause that doubles from 1 second to 5 minutes. For
    surfaces, the trainer must score faster than the line scans, or it never catches up.
    """

    job: int
    state: JobState
    progress: float = Field(description="From 0 to 1.")
    step: str
    error: str | None = Field(description="Why the last try failed, until one succeeds.")


class Stream(StreamSettings):
    model_config = ConfigDict(extra="ignore", json_schema_extra=None)

    name: str
    station: str | None = Field(
        default=None, description="Of a part number's stream. A station has its own name here."
    )
    part_number: str | None = Field(default=None, description="Whose scans the station sends here.")
    state: RunState
    open_alarms: int = Field(description="Those not yet closed, acknowledged or not.")
    last_scan_at: datetime | None = Field(description="The latest time of measurement of a scan.")
    scans: int
    scored: int
    active_model: int | None
    provisional: bool = Field(description="The model's baseline was small or unstable.")
    training: Training | None = Field(description="Null while the baseline is being collected.")


class StreamDetail(Stream):
    revision: int = Field(description="Send it as `based_on` with a change that rests on this.")
