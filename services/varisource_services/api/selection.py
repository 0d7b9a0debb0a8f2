"""The parameters by which a chart or a capability study chooses its parts."""

from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from varisource_schemas.base import Request, Time
from varisource_schemas.sizes import MAX_TAG_NAME_LENGTH, MAX_TAG_TEXT_LENGTH, MAX_TAGS
from varisource_services.store.search import PartFilter

_Tag = Annotated[str, StringConstraints(max_length=MAX_TAG_NAME_LENGTH + 1 + MAX_TAG_TEXT_LENGTH)]


class Selection(Request):
    """By time and tag only: choosing parts by their own values would bias what is shown."""

    since: Time | None = Field(default=None, description="Measured at or after.")
    until: Time | None = Field(default=None, description="Measured before.")
    tag: list[_Tag] = Field(
        default=[], max_length=MAX_TAGS, description="`name:value`; all must match."
    )

    @property
    def filter(self) -> PartFilter:
        return PartFilter(self.since, self.until, self.tag)

    @field_validator("tag")
    @classmethod
    def _name_and_value(cls, tags: list[str]) -> list[str]:
        if not all(":" in tag for tag in tags):
            raise ValueError("must be name:value, such as cavity:3")
        return tags
