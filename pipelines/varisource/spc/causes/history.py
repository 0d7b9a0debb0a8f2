"""All that is known of a run of parts besides their scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from varisource.ordering import order_of_times
from varisource.scans import Array, Scan, TagValue
from varisource.scoring.assessment import Columns
from varisource.scoring.readings import Readings


@dataclass(frozen=True)
class Event:
    """Something that people did to the line, such as a tool change."""

    at: datetime
    kind: str
    note: str = ""


@dataclass(frozen=True)
class History:
    readings: Readings
    part_ids: Sequence[str]
    times: Sequence[datetime | None]
    tags: Sequence[Mapping[str, TagValue]]
    reasons: Sequence[str]
    events: Sequence[Event] = ()

    @classmethod
    def of(cls, scans: Sequence[Scan], assessed: Columns, events: Sequence[Event] = ()) -> Self:
        return cls(
            Readings.of(assessed, scans),
            [scan.part_id or str(number) for number, scan in enumerate(scans, start=1)],
            [scan.measured_at for scan in scans],
            [scan.tags for scan in scans],
            list(assessed["reason"]),
            events,
        )

    def __getitem__(self, rows: slice) -> Self:
        columns = self.part_ids[rows], self.times[rows], self.tags[rows], self.reasons[rows]
        return type(self)(self.readings[rows], *columns, self.events)

    def only(self, rows: Array) -> Self:
        """These rows, in their order."""
        columns: list[Any] = [self.part_ids, self.times, self.tags, self.reasons]
        columns = [*([column[row] for row in rows.tolist()] for column in columns), self.events]
        return type(self)(self.readings[rows], *columns)

    def in_time_order(self) -> Self:
        """Parts may arrive late, or a buffer newest first. Without times they stay as they came."""
        return self.only(order_of_times(self.times))
