"""Chart periods, and limits that are taken anew."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from varisource_schemas.alarms import Note
from varisource_schemas.base import Reply, Request
from varisource_schemas.baselines import BaselineChoice
from varisource_schemas.charts import ControlLimits
from varisource_schemas.jobs import Job
from varisource_schemas.models import LeftOutScan

PeriodCause = Literal["model", "rollback", "limits", "paused", "resumed"]


class LimitsRequest(Request):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"baseline": {"latest": 500}, "reason": "New nozzle."}]}
    )

    baseline: BaselineChoice = Field(description="Good parts, made since the deliberate change.")
    reason: Note


class LimitsOrigin(Reply):
    taken_by: str
    reason: str
    baseline: BaselineChoice
    parts: int = Field(description="How many scans the limits rest on.")
    spans: list[tuple[int, int]] = Field(
        description="The chosen scans, less `left_out`: each run's first and last sequence number."
    )
    excluded: int = Field(description="How many scans `baseline.exclude` kept out.")
    left_out: list[LeftOutScan] = Field(description="Chosen scans that the model couldn't score.")
    set_aside: int = Field(description="How many more were gross outliers, or repeated another.")
    accepted_alarms: list[int] = Field(default=[], description="Those that the limits ended.")


class ChartPeriod(Reply):
    """A span of the stream with one model and one set of limits."""

    id: int
    cause: PeriodCause = Field(description="What started it.")
    started_at: datetime | None
    first_sequence: int
    last_sequence: int | None = Field(
        description="Null for the current period, and below `first_sequence` for an empty one."
    )
    parts: int = Field(description="Live scans.")
    flagged: int
    model: int
    sources: list[int] = Field(description="Their numbers, in the order of `limits.sources`.")
    limits_id: int = Field(description="The same for periods that share their limits.")
    limits: ControlLimits
    origin: LimitsOrigin | None = Field(description="Null where the limits are the model's own.")


class Retraining(Reply):
    """The model no longer describes the chosen parts, so a new one is being trained on them."""

    message: str = Field(description="Why, and what happens next.")
    job: Job
