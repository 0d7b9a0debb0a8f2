"""How much of a source's variation a tag explains."""

from typing import Literal

from pydantic import Field

from varisource_schemas.base import Reply
from varisource_schemas.tags import TagValue


class Level(Reply):
    value: TagValue = Field(description="A group, or the mean of a band of numbers.")
    parts: int
    mean: float


class Driver(Reply):
    tag: str
    kind: Literal["groups", "number"]
    share: float = Field(description="Of the variance, less what chance would give this tag.")
    p_value: float = Field(description="Corrected for the number of tags.")
    clear: bool = Field(description="It is more than chance, and large enough to matter.")
    parts: int
    levels: list[Level] = Field(description="Of many groups, the highest and the lowest.")
