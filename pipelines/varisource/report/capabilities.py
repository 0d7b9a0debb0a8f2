"""Capability against the reader's specifications."""

from collections.abc import Sequence
from dataclasses import dataclass

from varisource.model import VariationModel
from varisource.report.figures import Figure
from varisource.scans import Scan
from varisource.scoring.assessment import Assessment
from varisource.spc.capability import capability
from varisource.spc.features import unit_of, values_of
from varisource_schemas.capability import Capability, Specification


@dataclass(frozen=True)
class CapabilityView:
    specification: Specification
    unit: str
    found: Capability

    @property
    def limits(self) -> str:
        low, high = self.specification.low, self.specification.high
        if low is None or high is None:
            words = f"at most {high:.10g}" if low is None else f"at least {low:.10g}"
        else:
            words = f"{low:.10g} to {high:.10g}"
        return f"{words} {self.unit}".strip()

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
    return [
        CapabilityView(each, unit_of(model, each), capability(values, each))
        for each, values in zip(specifications, columns, strict=True)
    ]
