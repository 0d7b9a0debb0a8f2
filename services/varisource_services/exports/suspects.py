"""An alarm's parts, as a list to sort them by."""

import json
from collections.abc import Iterable, Iterator, Sequence

from varisource_schemas.containment import ListedPart

COLUMNS = (
    "part_id",
    "measured_at",
    "sequence",
    "state",
    "suspect",
    "verdict",
    "held_under",
    "tags",
)


def rows(pieces: Iterable[Sequence[ListedPart]]) -> Iterator[list[list[object]]]:
    for piece in pieces:
        yield list(map(_row, piece))


def _row(part: ListedPart) -> list[object]:
    held = ", ".join(f"alarm {each}" if each else "hand" for each in part.held_under)
    tags = json.dumps(part.tags, ensure_ascii=False)
    return [*(getattr(part, name) for name in COLUMNS[:-2]), held, tags]
