"""What became of the scans that were sent, in words."""

import re
from collections import Counter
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
        """By status."""
        return Counter(outcome.status for outcome in self.outcomes)

    @property
    def flagged(self) -> int:
        """Of those that were scored just now."""
        return sum(o.status == "scored" and bool(o.score and o.score.flag) for o in self.outcomes)

    @property
    def retagged(self) -> int:
        return sum(outcome.retagged for outcome in self.outcomes)

    def summary(self) -> str:
        if not self.outcomes:
            return f"Kafka confirmed {counted(self.confirmed, 'scan')}."
        counts = self.counts
        retagged = f" ({self.retagged:,} with new tags)" if self.retagged else ""
        streams = Counter(outcome.stream for outcome in self.outcomes if outcome.stream)
        shares = "".join(f"\n  {count:,} in stream {name}" for name, count in streams.items())
        return (
            f"Sent {counted(len(self.outcomes), 'scan')}: {counts['scored']:,} scored "
            f"({self.flagged:,} flagged), {counts['waiting']:,} waiting, "
            f"{counts['duplicate']:,} duplicate{retagged}, {counts['rejected']:,} rejected."
            f"{shares}"
        )

    def problems(self) -> list[str]:
        """A line for each kind, with its first case. Messages that differ in numbers are one."""
        kinds: dict[str, list[str]] = {}
        for outcome in self.outcomes:
            if refusal := outcome.rejection:
                case = f"as {refusal.cause}, such as part {outcome.part_id}: {refusal.message}"
                kinds.setdefault(re.sub(r"\d+", "", refusal.message), []).append(case)
        lines = [f"{len(cases):,} rejected {cases[0]}" for cases in kinds.values()]
        if self.too_large:
            lines.append(str(DeliveryError(self.too_large, self.undelivered)))
        return [printable(line) for line in lines]
