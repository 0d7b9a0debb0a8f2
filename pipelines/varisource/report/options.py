"""What the reader of a report may choose."""

from collections.abc import Sequence
from dataclasses import dataclass

from varisource.errors import VarisourceError
from varisource.spc.causes.history import Event
from varisource.spc.charts.process import check_subgroup
from varisource.spc.charts.rules import run_rules
from varisource_schemas.capability import MAX_SPECIFICATIONS, Specification
from varisource_schemas.diagnoses import BUDGET_RANGE, DEFAULT_BUDGET


@dataclass(frozen=True)
class ReportOptions:
    budget: int = DEFAULT_BUDGET  # good parts for each false alarm
    rules: Sequence[str] = ()  # run rules, or sets of them, to mark on the charts
    subgroup: int = 5  # of the X̄ charts
    events: Sequence[Event] = ()
    specifications: Sequence[Specification] = ()

    def __post_init__(self) -> None:
        run_rules(self.rules)
        check_subgroup(self.subgroup, 2)
        least, most = BUDGET_RANGE
        if not least <= self.budget <= most:
            raise VarisourceError(
                f"The budget must be {least:,} to {most:,} parts for each false alarm, "
                f"not {self.budget:,}."
            )
        if len(self.specifications) > MAX_SPECIFICATIONS:
            raise VarisourceError(f"A report takes at most {MAX_SPECIFICATIONS} specifications.")
