"""What the plant's other systems read from the results topic."""

from typing import Literal

from pydantic import Field

from varisource_schemas.parts import StoredScan


class Result(StoredScan):
    """A live scan's score. It may come twice: `id` tells repeats apart."""

    version: Literal[1] = 1
    stream: str
    id: str = Field(
        description="It follows from the scan alone, so it holds across a restore, where "
        "`sequence` doesn't.",
    )
