"""Capability against the reader's specifications."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varisource.model import VariationModel
from varisource.report.drawings import Drawings, SurfaceDrawings
from varisource.report.figures import Figure
from varisource.report.rendering import label_of
from varisource.scans import Array, Scan
from varisource.scoring.assessment import Assessment
from varisource.scoring.readings import Readings
from varisource.spc.capability import capability, once_each
from varisource.spc.features import unit_of, values_of
from varisource.spc.tolerances import Tally
from varisource.units import quantity
from varisource_schemas.capability import Capability, Specification

_DIGITS = 10  # a limit is shown as it was given
_WORST_PARTS = 3


@dataclass(frozen=True)
class PartMap:
    label: str
    is_out: bool
    words: str
    figure: Figure


@dataclass(frozen=True)
class CapabilityView:
    specification: Specification
    unit: str
    found: Capability
    rescans: int
    shares_out: Figure | None  # for deviation, as are the parts
    worst_parts: list[PartMap]

    @property
    def limits(self) -> str:
        if self.specification.quantity == "envelope":
            return "how far the curve leaves it: at most 0"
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
    drawings: Drawings,
) -> list[CapabilityView]:
    if not specifications:
        return []
    tally, views = Tally(), []
    columns = values_of(model, specifications, scans, assessed, tally)
    readings, reference = Readings.of(assessed, scans), model.limits_.reference
    for each, values in zip(specifications, columns, strict=True):
        once, shares = once_each(values, readings, reference), tally.shares_out(each)
        found, rescans = capability(once, each), len(scans) - len(once)
        figure, worst = None, []
        if shares is not None and isinstance(drawings, SurfaceDrawings):
            figure, worst = drawings.shares_out(shares), _worst(each, values, scans, drawings)
        views.append(CapabilityView(each, unit_of(model, each), found, rescans, figure, worst))
    return views


def _worst(
    tolerance: Specification, values: Array, scans: Sequence[Scan], drawings: SurfaceDrawings
) -> list[PartMap]:
    """The parts furthest out, or else the one nearest to it."""
    maps: list[PartMap] = []
    for row in np.argsort(values if tolerance.high is None else -values)[:_WORST_PARTS].tolist():
        if np.isnan(values[row]):
            break
        found = PartMap(label_of(scans[row], row), *drawings.deviation(scans[row], tolerance))
        if found.is_out or not maps:
            maps.append(found)
    return maps
