"""What all the contracts share."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.config import JsonDict
from pydantic_core import ErrorDetails

Item = TypeVar("Item")

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold the NUL character")  # PostgreSQL can't store it
    if _SURROGATE.search(text):
        raise ValueError("must not hold half of a surrogate pair")
    return text


def _dated(time: object) -> object:
    """Pydantic would take 20250314 for seconds since 1970."""
    if isinstance(time, datetime) or re.match(r"\d{4}-\d\d-\d\d", str(time)):
        return time
    raise ValueError("must be an ISO 8601 time, such as 2025-03-14T09:26:53Z")


def _convertible(time: datetime) -> datetime:
    if not datetime.min.year < time.year < datetime.max.year:
        raise ValueError("the year is out of range")  # it could overflow on the way to UTC
    return time


Time = Annotated[
    datetime, Field(strict=False), BeforeValidator(_dated), AfterValidator(_convertible)
]


def known_time(time: datetime | None) -> datetime | None:
    """Nothing was measured on 1 January 1970: that is how a clock with no time reads."""
    if time and time.year < 1971:
        day = (time.astimezone(UTC) if time.tzinfo else time).date()
        return None if day == date(1970, 1, 1) else time
    return time


MeasuredAt = Annotated[datetime | None, AfterValidator(known_time)]


class Request(BaseModel):
    """Sent to the service. An unknown field is refused, so that a misspelt one loses no data."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class StrictRequest(Request):
    """No value is converted: "1" is not a number."""

    model_config = ConfigDict(strict=True)


def with_example(example: JsonDict) -> ConfigDict:
    """The `model_config` of a request whose example the API's docs show."""
    return ConfigDict(json_schema_extra={"examples": [example]})


def only_if_given(description: str) -> Any:
    """A field that is left out where it is null, for clients that refuse what they don't know."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class Reply(BaseModel):
    """Sent by the service. An unknown field is ignored, so that old clients keep working."""

    model_config = ConfigDict(frozen=True)


class Page(Reply, Generic[Item]):
    items: list[Item]
    next: str | None = Field(default=None, description="Pass as `cursor` for the next page.")


class Problem(Reply):
    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="One line, for people.")


class ErrorReply(Reply):
    """The body of every 4xx and 5xx."""

    error: Problem


def explain(errors: Sequence[ErrorDetails]) -> str:
    """Put validation errors on one line, by place and cause, without echoing the input."""
    lines = []
    for error in errors[:3]:
        place = "".join(
            f"[{step}]" if isinstance(step, int) else f".{ascii(step[:40])[1:-1]}"
            for step in error["loc"]
        )
        cause = error["msg"].removeprefix("Value error, ")
        lines.append(f"{place.removeprefix('.')}: {cause}" if place else cause)
    return "; ".join(lines) + "."
