"""Capability against the reader's specifications."""

from collections.abc import Sequence
from dataclasses import dataclass

from varisource.model import VariationModel
from varisource.report.figures import Figure
from varisource.scans import Scan
from varisource.scoring.assessment import Assessment
from varisource.scoring.readings import Readings
from varisource.spc.capability import capability, once_each
from varisource.spc.features import unit_of, values_of
from varisource.units import quantity
from varisource_schemas.capability import Capability, Specification

_DIGITS = 10  # a limit is shown as it was given


@dataclass(frozen=True)
class CapabilityView:
    specification: Specification
    unit: str
    found: Capability
    rescans: int

    @property
    def limits(self) -> str:
        low, high = self.specification.low, self.specification.high
        if low is None or high is None:
            side, limit = ("at most", high) if low is None else ("at least", low)
            return f"{side} {quantity(limit or 0, self.unit, _DIGITS)}"
        return f"{quantity(low, '', _DIGITS)} to {quantity(high, self.unit, _DIGITS)}"

    @property
    def figure(self) -> Figure:
        return {
            "kind": "capability",
            "capability": self.found.model_dump(mode="json"),
            "definition": self.specification.model_dump(mode="json"),
            "label": self.specification.label,
            "unit": self.unit,
        }


def capability_views(
    model: VariationModel,
    specifications: Sequence[Specification],
    scans: Sequence[Scan],
    assessed: Assessment,
) -> list[CapabilityView]:
    if not specifications:
        return []
    columns = values_of(model, specifications, scans, assessed)
    readings, reference = Readings.of(assessed, scans), model.limits_.reference
    counted = (once_each(values, readings, reference) for values in columns)
    return [
        CapabilityView(
            each, unit_of(model, each), capability(values, each), len(scans) - len(values)
        )
        for each, values in zip(specifications, counted, strict=True)
    ]
