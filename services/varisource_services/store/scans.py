"""Raw scans, kept bit for bit."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeAlias

import numpy as np
from sqlalchemy import ColumnElement, Connection, and_, insert, select, update

from varisource.scans import Array, Scan
from varisource_schemas.parts import Score
from varisource_schemas.tags import TagValue
from varisource_services.store import tags
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import measurements, scans, scores, streams

Identity: TypeAlias = tuple[str, datetime]

SCAN_COLUMNS = scans.c["sequence", "part_id", "measured_at", "history"]
SCORE_COLUMNS = [
    scores.c.model_id.label(name) if name == "model" else scores.c[name]
    for name in Score.model_fields
]


@dataclass(frozen=True, eq=False)
class NewScan:
    part_id: str
    measured_at: datetime  # in UTC
    tags: Mapping[str, TagValue]
    scan: Scan

    @property
    def identity(self) -> Identity:
        return self.part_id, self.measured_at

    @cached_property
    def digest(self) -> bytes:
        """Equal for equal measurements, however their numbers were spelt."""
        # Adding zero turns −0 into 0.
        z = self.scan.z + 0.0
        x = np.arange(len(z)) if self.scan.x is None else self.scan.x + 0.0
        return hashlib.sha256(_pack(x) + _pack(z)).digest()


@dataclass(frozen=True)
class KnownScan:
    sequence: int
    digest: bytes
    score: Score | None


def scored_by(model_id: int | None = None) -> ColumnElement[bool]:
    """The condition on which `scores` joins `scans`; by default, for the score that is shown."""
    return and_(
        scores.c.stream_id == scans.c.stream_id,
        scores.c.sequence == scans.c.sequence,
        scores.c.model_id == (model_id or scans.c.model_id),
    )


def find_known(
    connection: Connection, stream: StreamState, identities: Iterable[Identity]
) -> dict[Identity, KnownScan]:
    wanted = set(identities)
    if not wanted:
        return {}
    times = [time for _, time in wanted]
    rows = connection.execute(
        select(*SCAN_COLUMNS, scans.c.digest, *SCORE_COLUMNS)
        .outerjoin_from(scans, scores, scored_by())
        .where(
            scans.c.stream_id == stream.id,
            scans.c.part_id.in_({part_id for part_id, _ in wanted}),
            scans.c.measured_at.between(min(times), max(times)),
        )
    ).mappings()
    return {
        identity: KnownScan(
            row["sequence"], row["digest"], Score(**row) if row["model"] is not None else None
        )
        for row in rows
        if (identity := (row["part_id"], row["measured_at"])) in wanted
    }


def append(
    connection: Connection, stream: StreamState, by_sequence: Mapping[int, NewScan], history: bool
) -> None:
    """Store scans that are numbered on from the stream's last. Needs the stream's lock."""
    if not by_sequence:
        return
    connection.execute(
        insert(scans).values(stream_id=stream.id, history=history, model_id=stream.active_model),
        [
            {"sequence": n, "part_id": new.part_id, "measured_at": new.measured_at}
            | {"digest": new.digest}
            for n, new in by_sequence.items()
        ],
    )
    connection.execute(
        insert(measurements).values(stream_id=stream.id),
        [
            {"sequence": n, "z": _pack(new.scan.z)}
            | {"x": None if new.scan.x is None else _pack(new.scan.x)}
            for n, new in by_sequence.items()
        ],
    )
    tags.add(connection, stream.id, {n: new.tags for n, new in by_sequence.items()})
    connection.execute(
        update(streams).where(streams.c.id == stream.id).values(last_sequence=max(by_sequence))
    )


def load(connection: Connection, stream_id: int, first: int, last: int) -> dict[int, Scan]:
    """Return the scans from sequence number `first` to `last`, in order, without tags."""
    rows = connection.execute(
        select(measurements, scans.c.part_id, scans.c.measured_at)
        .join_from(measurements, scans)
        .where(measurements.c.stream_id == stream_id, measurements.c.sequence.between(first, last))
        .order_by(measurements.c.sequence)
    )
    return {
        row.sequence: Scan(
            z=_unpack(row.z),
            x=None if row.x is None else _unpack(row.x),
            part_id=row.part_id,
            measured_at=row.measured_at,
        )
        for row in rows
    }


def _pack(values: Array) -> bytes:
    return values.astype("<f8", copy=False).tobytes()


def _unpack(packed: bytes) -> Array:
    return np.frombuffer(packed, "<f8").astype(np.float64)
