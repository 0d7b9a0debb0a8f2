"""How much of each source, and of the residual, the tags of stored parts explain."""

import sys
from dataclasses import replace

import numpy as np

from varisource.spc.causes.drivers import drivers
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_schemas.sources import SourceDrivers, StreamDrivers
from varisource_services.errors import ConflictError
from varisource_services.store import models, parts, streams
from varisource_services.store.database import Database
from varisource_services.store.parts import CoordinateRange, PartFilter, Search
from varisource_services.store.queries import Window, pieces


def find_drivers(database: Database, name: str, only: PartFilter, most: int) -> StreamDrivers:
    """On one model's scores: two models' would differ in step with any tag that follows time."""
    with database.read() as connection:
        stream = streams.get(connection, name)
        if not (model_id := only.model or stream.active_model):
            raise ConflictError(f"Stream {name!r} has no active model yet, and so no sources.")
        sources = models.get(connection, stream.id, model_id).sources
        has_coordinates = CoordinateRange(sources[0].number, -sys.float_info.max, None)
        only = replace(only, model=model_id, coordinates=[*only.coordinates, has_coordinates])
        latest = Window(most, newest_first=True)
        sequences = sorted(Search.plan(connection, stream, only).page(connection, latest)[0])
        some = pieces(sequences, MAX_PAGE_ITEMS)
        rows = [
            row for each in some for row in parts.load_fields(connection, stream, each, model_id)
        ]
    times = [row["measured_at"] for row in rows if row["measured_at"]]
    if len(times) == len(rows):
        rows.sort(key=lambda row: row["measured_at"])  # history arrives out of its turn
    tags = [row["tags"] for row in rows]

    def of_source(number: int) -> list[float]:
        shown = ((row["adjusted"] or row["coordinates"])[number - 1] is not None for row in rows)
        return [
            row["coordinates"][number - 1] if is_shown else np.nan
            for row, is_shown in zip(rows, shown, strict=True)
        ]

    return StreamDrivers(
        model=model_id,
        parts=len(rows),
        first_sequence=min(sequences, default=None),
        last_sequence=max(sequences, default=None),
        first_measured_at=min(times, default=None),
        last_measured_at=max(times, default=None),
        sources=[
            SourceDrivers(
                number=source.number,
                name=source.name,
                drivers=drivers(np.array(of_source(source.number), float), tags),
            )
            for source in sources
        ],
        residual=drivers(np.array([row["residual"] for row in rows], float), tags),
    )
