"""What is known about one change in the process."""

from typing import Literal

from pydantic import Field

from varisource_schemas.base import MeasuredAt, Reply, only_if_given
from varisource_schemas.tags import TagValue

DEFAULT_BUDGET = 10_000  # good parts per false alarm
BUDGET_RANGE = (100, 100_000_000)

AlarmKind = Literal[
    "shift", "drift", "scatter", "residual", "unscored", "dropouts", "untagged", "silence"
]
Log = Literal["agrees", "partly", "unmoved", "unfollowed", "unclear", "missing"]


class Suspect(Reply):
    kind: Literal["group", "onset", "tracks", "event"] = Field(
        description="group: the parts with this value changed more than the others. onset: the "
        "tag took this value just as the change began. tracks: a number that moved with the "
        "change. event: logged just as it began."
    )
    tag: str = Field(description='The tag, or "event".')
    value: TagValue = Field(description="For `tracks` its mean since; for an event, its kind.")
    p_value: float = Field(description="Corrected for every tag, value and event that was tried.")
    evidence: str = Field(description="In words.")


class Move(Reply):
    """What one source did."""

    source: int
    before: float = Field(description="The coordinate of the usual part.")
    after: float = Field(description="Its mean since the start, or where a drift has got to.")
    sigmas: float = Field(description="The difference, in standard deviations of good parts.")
    scatter: float = Field(description="The standard deviation since, over that of good parts.")
    words: str = Field(
        description='Its part of the change in the scans, such as "peak 0.14 mm to the right".'
    )


class Pattern(Reply):
    """The strongest place of a new shape that the sources don't explain."""

    at: list[float] = Field(description="x, or on a surface x, y and z.")
    channel: str | None = only_if_given("Where the scans have channels. Its units apply.")
    depth: float = Field(description="Signed, in the scan's unit. A dent or dip is negative.")
    extent: float = Field(description="Its width at half that depth.")
    share: float = Field(description="Of the rise in the squared residual that all parts share.")
    hole: bool = Field(default=False, description="Readings are missing there, and `depth` is 0.")


class Knob(Reply):
    """What a moved source says of the tag that steers it. Numbers are in the tag's own unit."""

    source: int
    tag: str
    log: Log = Field(
        description="Whether the logged tag moved as the scans did: it agrees, explains them "
        "partly, is unmoved (which points to its actuator or its sensor), is unclear from so few "
        "parts, or is missing. If it is unfollowed, the log moved and the scans did not."
    )
    as_if: float | str = Field(description="The value or the group that the parts look like now.")
    at_least: float | None = Field(
        default=None, description="What `as_if` comes to if a loose log is a noisy measure."
    )
    logged: float | str | None = Field(description="Its logged value now.")
    usual: float | None = Field(
        default=None, description="Null for groups, and for an accepted log that is `unmoved`."
    )
    direction: Literal["raise", "lower"] | None = Field(
        default=None, description="To bring the process back. Null for groups and if `unmoved`."
    )
    amount: float | None = Field(default=None, description="By how much; null beyond `span`.")
    margin: float | None = Field(default=None, description="Half of its 95% interval.")
    span: tuple[float, float] | None = Field(
        default=None, description="The baseline's lowest and highest value; null for groups."
    )
    independent: bool = Field(default=False, description="If not, this rests on association.")
    together: list[str] = Field(description="Tags that moved with this one in the baseline.")
    also_moved: list[str] = Field(default=[], description="Suspects that do the same to parts.")


class Diagnosis(Reply):
    kind: AlarmKind
    sentence: str
    source: int | None = Field(description="The source that moved most, if one did.")
    first_sequence: int = Field(description="The first part of the change, as best is known.")
    first_part_id: str
    first_measured_at: MeasuredAt
    last_sequence: int | None = Field(default=None, description="Once the change is over.")
    start_range: tuple[int, int] = Field(description="The sequence numbers it likely began within.")
    parts: int = Field(description="How many parts since the start this rests on.")
    moves: list[Move] = Field(description="That of `source`, then any other that clearly moved.")
    change: str = Field(
        default="",
        description="The whole physical change from the scans just before to those since. It is "
        "empty for scatter, for a dent or a bump, and where no scans could be compared.",
    )
    misfit: bool = Field(
        default=False, description="Whether the scans and the source's chart disagree on it."
    )
    residual_ratio: float | None = Field(description="The median residual since, over the usual.")
    share: float | None = Field(
        description="Of the parts since: unscored, with dropouts, or with a residual far too high."
    )
    pattern: Pattern | None
    suspects: list[Suspect] = Field(description="The likeliest first.")
    group_only: bool = Field(
        default=False, description="The first suspect is a group, and no other shows a change."
    )
    knobs: list[Knob] = Field(
        default=[], description="For each moved source that a tag steers, until the change is over."
    )
    advice: str = Field(description="What to do next; may be empty.")
