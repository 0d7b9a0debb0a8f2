"""The parameters by which a chart or a capability study chooses its parts."""

from pydantic import Field

from varisource_schemas.base import Request, Time
from varisource_schemas.sizes import MAX_TAGS
from varisource_services.api.filters import TagFilter
from varisource_services.store.parts import PartFilter


class Selection(Request):
    """By time and tag only: choosing parts by their own values would bias what is shown."""

    since: Time | None = Field(default=None, description="Measured at or after.")
    until: Time | None = Field(default=None, description="Measured before.")
    tag: list[TagFilter] = Field(
        default=[], max_length=MAX_TAGS, description="`name:value`; all must match."
    )

    @property
    def filter(self) -> PartFilter:
        return PartFilter(self.since, self.until, self.tag)
