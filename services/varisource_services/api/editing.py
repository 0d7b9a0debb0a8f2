"""What the routes that change something share."""

from typing import Annotated

from fastapi import Query

BasedOn = Annotated[
    int | None,
    Query(
        ge=0,
        le=10**15,
        description="The stream's `revision` as it was read, or 0 if there was no stream. If what "
        "this change rests on has changed since, it gets 409 `stale`, with who did what.",
    ),
]
