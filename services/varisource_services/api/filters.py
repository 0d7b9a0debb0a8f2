"""The parameters that choose parts, for lists, exports, charts and studies."""

import math
import re
from typing import Annotated

from fastapi import Depends, Query
from pydantic import AfterValidator, Field, StringConstraints

from varisource_schemas.base import Request, Time
from varisource_schemas.shapes import MAX_SOURCE_NUMBER
from varisource_schemas.sizes import MAX_TAGS
from varisource_schemas.tags import TagFilter
from varisource_schemas.verdicts import Verdict
from varisource_services.store.parts import CoordinateRange, PartFilter

MAX_RANGES = 64
_LARGEST_MODEL_ID = 2**31 - 1
_TAGS = (
    "`name:value`. Each name must match, with any of the values given for it. A number matches "
    "however it is written."
)
_NUMBER = r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
_RANGE = re.compile(rf"([0-9]+):({_NUMBER})?:({_NUMBER})?")


def _read_range(text: str) -> CoordinateRange:
    match = _RANGE.fullmatch(text)
    if not match or not (match[2] or match[3]):
        raise ValueError("must be source:low:high, such as 2:-0.1:0.1, or 2:0.1: for an open end")
    if not 1 <= int(match[1]) <= MAX_SOURCE_NUMBER:
        raise ValueError(f"sources are numbered from 1 to {MAX_SOURCE_NUMBER}")
    low, high = (float(end) if end else None for end in match.groups()[1:])
    if not all(math.isfinite(end or 0) for end in (low, high)):
        raise ValueError("an end is too large; leave it out")
    if low is not None and high is not None and low > high:
        raise ValueError("the low end must come first")
    return CoordinateRange(int(match[1]), low, high)


def _readable_range(text: str) -> str:
    _read_range(text)
    return text


_Range = Annotated[str, StringConstraints(max_length=64), AfterValidator(_readable_range)]
ChosenModel = Annotated[
    int | None,
    Query(ge=1, le=_LARGEST_MODEL_ID, description="Use this model in place of the usual one."),
]


async def _part_filter(
    since: Annotated[Time | None, Query(description="Measured at or after.")] = None,
    until: Annotated[Time | None, Query(description="Measured before.")] = None,
    tag: Annotated[
        list[TagFilter] | None,
        Query(max_length=MAX_TAGS, description=_TAGS),
    ] = None,
    flag: bool | None = None,
    verdict: Verdict | None = None,
    coordinate: Annotated[
        list[_Range] | None,
        Query(
            max_length=MAX_RANGES,
            description="`source:low:high`, ends included; one may be empty. All must match.",
            examples=[["1:-0.1:0.1"]],
        ),
    ] = None,
    part_id: str | None = None,
    model: ChosenModel = None,
) -> PartFilter:
    ranges = [_read_range(text) for text in coordinate or ()]
    return PartFilter(since, until, tag or (), flag, part_id, ranges, model=model, verdict=verdict)


Filter = Annotated[PartFilter, Depends(_part_filter)]


class Selection(Request):
    """By time and tag only: choosing parts by their own values would bias what is shown."""

    since: Time | None = Field(default=None, description="Measured at or after.")
    until: Time | None = Field(default=None, description="Measured before.")
    tag: list[TagFilter] = Field(default=[], max_length=MAX_TAGS, description=_TAGS)

    @property
    def filter(self) -> PartFilter:
        return PartFilter(self.since, self.until, self.tag)
