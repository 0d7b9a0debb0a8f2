"""A stream's sources: the names that people give them, and the tags that drive them."""

import unicodedata
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from varisource_schemas.base import Reply, Request, storable, with_example
from varisource_schemas.drivers import Driver

MAX_SOURCE_NAME_LENGTH = 80
DEFAULT_DRIVER_PARTS = 5_000
MAX_DRIVER_PARTS = 20_000


def _one_line(name: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in name):
        raise ValueError("must be one line, with no control characters")
    return name


class Naming(Request):
    model_config = with_example({"name": "nozzle offset"})

    name: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_SOURCE_NAME_LENGTH),
        AfterValidator(storable),
        AfterValidator(_one_line),
    ]


class SourceName(Reply):
    number: int
    name: str


class SourceDrivers(SourceName):
    drivers: list[Driver] = Field(description="The clear ones first, and of those the largest.")


class StreamDrivers(Reply):
    """Each tag is taken by itself, so the shares of tags that move together don't add up."""

    model: int
    parts: int = Field(description="How many scored parts this rests on.")
    first_sequence: int | None
    last_sequence: int | None
    first_measured_at: datetime | None
    last_measured_at: datetime | None
    sources: list[SourceDrivers]
    residual: list[Driver]
