"""Choosing the scans that a model is fitted on."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from varisource_schemas.base import MeasuredAt, Reply, Request, Time, storable
from varisource_schemas.sizes import (
    MAX_BASELINE_PARTS,
    MAX_PART_ID_LENGTH,
    MAX_TAGS,
    MIN_BASELINE_PARTS,
)
from varisource_schemas.tags import TagName, Tags, TagValue

MAX_EXCLUDED_PARTS = 10_000
MAX_EXCLUDED_RANGES = 100
MAX_TAG_CHOICES = 100

_tags: TypeAdapter[dict[str, TagValue]] = TypeAdapter(Tags)


def _as_stored(value: object) -> TagValue:
    """By the rules for a scan's tags, so that 3.0 finds the tag 3."""
    try:
        return _tags.validate_python({"value": value})["value"]
    except (KeyError, ValidationError):
        raise ValueError("must be a tag's value: short text, a number, true or false") from None


_Value = Annotated[TagValue, BeforeValidator(_as_stored)]
_Values = Annotated[list[_Value], Field(min_length=1, max_length=MAX_TAG_CHOICES)]
_PartId = Annotated[str, Field(max_length=MAX_PART_ID_LENGTH), AfterValidator(storable)]
_Sequence = Annotated[int, Field(ge=1, le=10**15)]
TagChoices = Annotated[
    dict[TagName, _Values], Field(max_length=MAX_TAGS, examples=[{"cavity": [1, 2]}])
]


class TimeRange(Request):
    """A scan must meet every bound. A time with no zone is read in the stream's."""

    since: Time | None = Field(default=None, description="Measured at or after.")
    until: Time | None = Field(default=None, description="Measured before.")
    first_sequence: _Sequence | None = Field(default=None, description="This scan or a later one.")
    last_sequence: _Sequence | None = Field(default=None, description="This or an earlier one.")


class Exclusions(Request):
    """A scan that meets any of these is left out."""

    part_ids: list[_PartId] = Field(default=[], max_length=MAX_EXCLUDED_PARTS)
    ranges: list[TimeRange] = Field(default=[], max_length=MAX_EXCLUDED_RANGES)
    tags: TagChoices = Field(default={}, description="Any of these values, of any of these names.")
    flagged: bool = Field(
        default=False,
        description="By the score that a scan is shown with. This also cuts off the tails of good "
        "parts, and so tightens the new limits.",
    )


class BaselineChoice(TimeRange):
    """By default, every scan that is stored when the training is requested."""

    tags: TagChoices = Field(default={}, description="For each name, one of its values.")
    exclude: Exclusions = Exclusions()
    latest: int | None = Field(
        default=None,
        ge=MIN_BASELINE_PARTS,
        le=MAX_BASELINE_PARTS,
        description="Of the scans that remain, keep this many: the last to arrive.",
    )


class BaselineScan(Reply):
    sequence: int
    part_id: str
    measured_at: MeasuredAt
