"""What the plant's other systems read from the results topic."""

from typing import Literal

from pydantic import Field

from varisource_schemas.parts import StoredScan


class Result(StoredScan):
    """A live scan's score. It may come twice: `id` tells repeats apart."""

    version: Literal[1] = 1
    stream: str
    station: str | None = Field(default=None, description="If the stream belongs to one.")
    part_number: str | None = Field(default=None, description="The stream's, at that station.")
    id: str = Field(
        description="It follows from the scan alone, so it holds across a restore, where "
        "`sequence` doesn't.",
    )
