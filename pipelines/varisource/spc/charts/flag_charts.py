"""The charts of single parts against the limits that flag them, as the report and API show them."""

from dataclasses import dataclass

from scipy import stats

from varisource.calibration.limits import Limits
from varisource.model import VariationModel
from varisource.scoring.statistics import STORED, source_name
from varisource_schemas.channels import NOISE_UNIT


@dataclass(frozen=True)
class FlagChart:
    source: int | None
    title: str
    unit: str
    low: float | None  # only a source has one; its pair is a usual range, and flags nothing
    high: float | None  # None where the statistic has no limit
    centre: float | None  # of good parts: a source's mean, or a skewed statistic's median


def flag_charts(model: VariationModel) -> dict[str, FlagChart]:
    """By statistic: each source, and then each of the others that is stored."""
    limits, units, charts = model.limits_, model.source_units_, {}
    title = "adjusted coordinate" if limits.accepted else "coordinate"
    for number, bounds, mean in zip(
        model.source_numbers_, limits.sources, limits.centre, strict=True
    ):
        charts[source_name(number)] = FlagChart(number, title, units[number], *bounds, mean)
    for name, each in STORED.items():
        charts[name] = FlagChart(
            None,
            each.label,
            each.unit_given(NOISE_UNIT if model.recipe_.channels else model.units_.z),
            None,
            getattr(limits, name),
            _median(limits, name),
        )
    return charts


def _median(limits: Limits, statistic: str) -> float | None:
    if statistic == "t2":
        return float(stats.chi2.median(len(limits.centre)))
    behaviour = getattr(limits.reference, statistic, None)
    return behaviour.median if behaviour else None
