"""What the monitor remembers between batches, and what it reports."""

from dataclasses import dataclass
from typing import Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from varisource.calibration.groups import Track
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
    aside: list[int] = []  # statistics that were already off, under an earlier alarm
    on_top: bool = False  # it came while the process was already off

    def last_before(self, raised: int) -> int:
        """The last part that still belongs to an earlier alarm, which was raised at that part."""
        return max(self.began - 1, raised)


@dataclass(frozen=True)
class Change:
    kind: Literal["raised", "ended"]
    number: int
    signal: Signal


class Episode(BaseModel):
    """Its times count the parts that the monitor has seen."""

    signal: Signal
    since: int
    statistics: list[int] = Field(validation_alias=AliasChoices("statistics", "channels"))  # 0.1.0
    lost: list[int] = []  # statistics that a later alarm has taken over
    off: list[int] = []  # charts that have signalled and not recovered
    ends: int | None = None
    closed: bool = False


class Aftermath(BaseModel):
    """Where the process has stood since the latest alarm, to tell a further change from it."""

    settled_at: int
    totals: list[int]  # of each chart's statistic, until then
    counts: list[int]  # of the parts in those
    level: list[float] = []  # of each standardised statistic, as it settled
    latest: list[list[float]] = []  # the standardised statistics of the parts since the last step
    numbers: list[int] = []  # of those parts


class Memory(BaseModel):
    """What foretells the next part."""

    earlier: list[list[float]] = []  # the latest parts' normal scores
    lots: list[OpenLot] = []
    cycle: Track = Track()
    recent: dict[str, int] = {}  # the latest parts' ids, and how often each was scanned


class MonitorState(Memory):
    parts: int = 0
    sums: list[int] = []  # of each chart: towards its signal or, while it is off, its recovery
    zero_at: list[int] = []  # the number of the last part that left each sum at zero
    episodes: list[Episode] = []
    aftermath: Aftermath | None = None
