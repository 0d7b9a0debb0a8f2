"""What the plant's other systems read from the results topic."""

from typing import Literal

from varisource_schemas.parts import StoredScan


class Result(StoredScan):
    """A live scan's score. It may come twice: `stream` and `sequence` tell repeats apart."""

    version: Literal[1] = 1
    stream: str
