"""What the monitor remembers between batches, and what it reports."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from varisource.spc.watch.lot_levels import OpenLot
from varisource_schemas.diagnoses import AlarmKind


class Signal(BaseModel):
    """What the charts saw as they raised an alarm. The diagnosis knows better."""

    model_config = ConfigDict(frozen=True)

    raised: int
    began: int
    kind: AlarmKind
    source: int | None
    side: int = 1
    group: tuple[str, str] | None = None  # the tag and value, if a chart of those parts raised it
    aside: list[int] = []  # channels that were already off, under an earlier alarm
    on_top: bool = False  # it came while the process was already off


@dataclass(frozen=True)
class Change:
    kind: Literal["raised", "ended"]
    number: int
    signal: Signal


class Episode(BaseModel):
    """Its times count the parts that the monitor has seen."""

    signal: Signal
    since: int
    channels: list[int]
    off: list[int] = []  # charts that have signalled and not recovered
    ends: int | None = None
    closed: bool = False
    totals: list[int] = []  # of the series, as the process first settled
    drifted_at: int | None = None  # when a source of it last moved further out


class FollowUp(BaseModel):
    """The level that the process has settled at during an alarm, and the charts against it."""

    settled_at: int
    totals: list[int]
    squares: list[int]
    sums: list[int]
    zero_at: list[int]
    latest: list[list[int]] = []  # the series of the last few parts


class Memory(BaseModel):
    """What foretells the next part."""

    earlier: list[list[float]] = []  # the latest parts' normal scores
    lots: list[OpenLot] = []
    cycle: list[float] = []  # the cost of each place in a repeating pattern
    recent: dict[str, int] = {}  # the latest parts' ids, and how often each was scanned


class MonitorState(Memory):
    parts: int = 0
    sums: list[int] = []  # of each chart: towards its signal or, while it is off, its recovery
    zero_at: list[int] = []  # the number of the last part that left each sum at zero
    episodes: list[Episode] = []
    follow_up: FollowUp | None = None
