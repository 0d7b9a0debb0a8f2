"""What became of the scans that were sent, in words."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from varisource.readers.reading import counted
from varisource_schemas.client import ClientError, DeliveryError, OutgoingScan
from varisource_schemas.scans import Outcome
from varisource_services.terminal import printable


@dataclass(frozen=True)
class Receipt:
    """The service gives `outcomes`. Kafka only confirms, or finds a scan `too_large`."""

    outcomes: list[Outcome] = field(default_factory=list)
    confirmed: int = 0
    undelivered: list[OutgoingScan] = field(default_factory=list)
    too_large: ClientError | None = None

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(
            self.outcomes + other.outcomes,
            self.confirmed + other.confirmed,
            self.undelivered + other.undelivered,
            self.too_large or other.too_large,
        )

    @property
    def counts(self) -> Counter[str]:
        """By status, but with "unscored" for a scan that was stored with no coordinates."""
        return Counter(map(_fate, self.outcomes))

    @property
    def flagged(self) -> int:
        """Of those that were scored just now."""
        return sum(_fate(o) == "scored" and bool(o.score and o.score.flag) for o in self.outcomes)

    @property
    def retagged(self) -> int:
        return sum(outcome.retagged for outcome in self.outcomes)

    def summary(self) -> str:
        if not self.outcomes:
            return f"Kafka confirmed {counted(self.confirmed, 'scan')}."
        counts = self.counts
        retagged = f" ({self.retagged:,} with new tags)" if self.retagged else ""
        unscored = f"{counts['unscored']:,} not scored, " if counts["unscored"] else ""
        reasons = "".join(f"\n  {line}" for line in self.why_unscored())
        streams = Counter(outcome.stream for outcome in self.outcomes if outcome.stream)
        shares = "".join(f"\n  {count:,} in stream {name}" for name, count in streams.items())
        return (
            f"Sent {counted(len(self.outcomes), 'scan')}: {counts['scored']:,} scored "
            f"({self.flagged:,} flagged), {unscored}{counts['waiting']:,} waiting, "
            f"{counts['duplicate']:,} duplicate{retagged}, {counts['rejected']:,} rejected."
            f"{shares}{reasons}"
        )

    def problems(self) -> list[str]:
        lines = _by_kind(
            (f"rejected as {refusal.cause}", outcome.part_id, refusal.message)
            for outcome in self.outcomes
            if (refusal := outcome.rejection)
        )
        if self.too_large:
            lines.append(printable(str(DeliveryError(self.too_large, self.undelivered))))
        return lines

    def why_unscored(self) -> list[str]:
        return _by_kind(
            ("flagged", outcome.part_id, outcome.score.reason)
            for outcome in self.outcomes
            if outcome.score and _fate(outcome) == "unscored"
        )


def _fate(outcome: Outcome) -> str:
    in_vain = outcome.status == "scored" and outcome.score and outcome.score.coordinates is None
    return "unscored" if in_vain else outcome.status


def _by_kind(cases: Iterable[tuple[str, str | None, str]]) -> list[str]:
    """A line for each kind, with its first case. Messages that differ in numbers are one."""
    kinds: dict[str, list[str]] = {}
    for fate, part_id, message in cases:
        case = f"{fate}, such as part {part_id}: {message}"
        kinds.setdefault(re.sub(r"\d+", "", message), []).append(case)
    return [printable(f"{len(alike):,} {alike[0]}") for alike in kinds.values()]
