"""Stored scans and their scores."""

from datetime import datetime

from pydantic import Field

from varisource_schemas.base import Reply
from varisource_schemas.tags import TagValue
from varisource_schemas.verdicts import Judgement


class Pose(Reply):
    """Where a part lay, against the reference: offsets in the model's unit, angles in degrees."""

    x: float
    y: float
    z: float
    turn: float
    tilt_x: float
    tilt_y: float


class Spot(Reply):
    """The place, on the reference, and the signed size of the most unusual local residual."""

    x: float
    y: float
    z: float
    depth: float
    size: float | None = Field(
        default=None, description="Its longest width at half its depth, if it is beyond the limit."
    )
    hole: bool = Field(default=False, description="Readings are missing there, and `depth` is 0.")


class Score(Judgement):
    """A scan that can't be scored is flagged, with a reason and no coordinates."""

    model: int
    coordinates: list[float | None] | None = Field(
        description="Source 1 first. A number that this model doesn't use has null."
    )
    t2: float | None
    residual: float | None
    local: float | None = Field(
        default=None, description="The strength of the most unusual patch of the residual."
    )
    missing: float | None = Field(description="The share of points with no reading.")
    severity: float = Field(description="Above 1, the scan is flagged.")
    flag: bool
    reason: str = Field(description="Why it is flagged; empty if it isn't.")
    pose: Pose | None = Field(default=None, description="Of a surface that registered.")
    spot: Spot | None = Field(default=None, description="Of a surface that was scored.")
    adjusted: list[float | None] | None = Field(
        default=None,
        description="`coordinates`, less what is accepted as normal for the scan's tags. T² and "
        "the control charts are of these. A source that only a missing channel "
        "shows is null in it. The list is null where it would add nothing.",
    )
    t2_limit: float | None = Field(
        default=None,
        description="The limit that was applied to `t2`, such as a wider one for a scan with "
        "dropouts. Null where that is the limit as it stands. For a score that release 0.1.0 "
        "stored, it is the least that the applied limit can have been.",
    )
    residual_limit: float | None = Field(default=None, description="Likewise, for `residual`.")


class StoredScan(Judgement):
    """The fields from `model` on are those of a score, and null while the scan has none."""

    part_id: str
    sequence: int = Field(description="Its place in the stream's order of arrival, from 1.")
    measured_at: datetime | None = Field(description="Null if it came with no time.")
    tags: dict[str, TagValue]
    history: bool
    model: int | None
    coordinates: list[float | None] | None
    t2: float | None
    residual: float | None
    local: float | None = None
    missing: float | None
    severity: float | None
    flag: bool | None
    reason: str | None
    pose: Pose | None = None
    spot: Spot | None = None
    adjusted: list[float | None] | None = None
    t2_limit: float | None = None
    residual_limit: float | None = None


class Part(StoredScan):
    """A part's latest scan."""

    other_scans: list[StoredScan] = Field(description="Its earlier scans, latest first.")
    scores: list[Score] = Field(description="Under each model that has scored it, oldest first.")
