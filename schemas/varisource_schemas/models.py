"""A stream's models. The model file holds all that scoring needs; this describes it."""

from datetime import datetime

from pydantic import ConfigDict, Field

from varisource_schemas.base import Reply


class SourceSummary(Reply):
    """Also carries the other fields of the library's `Source`, such as its read-outs."""

    model_config = ConfigDict(extra="allow")

    number: int
    name: str
    share: float = Field(description="Of the baseline's variance.")
    sigma: float


class LeftOutScan(Reply):
    sequence: int
    part_id: str | None
    reason: str


class ModelDescription(Reply):
    method: str
    first_sequence: int = Field(description="The baseline's first scan.")
    last_sequence: int = Field(description="The baseline's last scan.")
    left_out: list[LeftOutScan] = Field(description="Those in that range that were unfit.")
    unexplained: float = Field(description="The share of the variation, on unseen parts.")
    provisional: bool
    notes: list[str]
    sources: list[SourceSummary]


class ModelVersion(ModelDescription):
    id: int
    created_at: datetime
    active: bool
