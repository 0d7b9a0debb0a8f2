"""Whether the line may pass a part: its specifications and, if the rules say so, its flag."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.prepare.inputs import as_parts, as_scans
from varisource.scans import Array, Scan
from varisource.scoring.assessment import NOT_SCORED, Columns, without_guesses
from varisource.spc import features
from varisource.spc.bounds import Excursion
from varisource.spc.features import Measured
from varisource.spc.surface_features import SurfaceGauge
from varisource.spc.tolerances import Deviations
from varisource.units import place_on_profile, quantity
from varisource_schemas.capability import Specification
from varisource_schemas.rules import Rules
from varisource_schemas.verdicts import FLAG_RULE, NO_RULES, Judgement, Verdict, VerdictReason

_DIGITS, _ALL_DIGITS = 4, 17


def judge(
    model: VariationModel, rules: Rules, scans: Sequence[Scan] | Array, assessed: Columns
) -> list[Judgement]:
    """`assessed` is what the model made of `scans`, row for row."""
    for each in rules.specifications.values():
        features.check(model, each)
    scans = as_scans(as_parts(scans))
    if len(scans) != len(reasons := list(assessed["reason"])):
        raise VarisourceError(f"There are {len(scans):,} scans, but {len(reasons):,} scores.")
    sources = {each.source: each.quantity for each in rules.specifications.values() if each.source}
    columns = {number: without_guesses(assessed, name) for number, name in sources.items()}
    inspector = Inspector(model, rules)
    return [
        inspector.judge(scan, {n: each[row] for n, each in columns.items()}, reasons[row])
        for row, scan in enumerate(scans)
    ]


class Inspector:
    """Rules, set up for one model. One that can't be applied lets no part pass."""

    def __init__(
        self,
        model: VariationModel,
        rules: Rules,
        unusable: Mapping[str, str] = MappingProxyType({}),
        version: int | None = None,
    ) -> None:
        """`unusable` says of some specifications, by name, why they must not be applied."""
        self._model, self._rules, self._version = model, rules, version
        every = rules.specifications
        self._faults = {n: features.fault(model, each) for n, each in every.items()} | {**unusable}
        usable = {name: each for name, each in every.items() if not self._faults[name]}
        self._on_scans = {name: each for name, each in usable.items() if not each.source}
        self._gauge = features.gauge_of(model)

    @np.errstate(all="ignore")  # absurd readings overflow, and give no value
    def judge(self, scan: Scan, coordinates: Mapping[int, float | None], flagged: str) -> Judgement:
        """`coordinates` are by source, and `flagged` is the reason for its flag, or else empty."""
        measured: dict[str, Measured] = {}
        if self._on_scans and not self._model.mismatch(scan):
            found = self._gauge.read(scan, list(self._on_scans.values()))
            measured = dict(zip(self._on_scans, found, strict=True))
        quantities, reasons = {}, []
        for name, each in self._rules.specifications.items():
            own = coordinates.get(each.source) if each.source else measured.get(name)
            own = math.nan if own is None or self._faults[name] else own
            quantities[name] = value if math.isfinite(value := float(own)) else None
            if quantities[name] is None:
                message = self._faults[name] or _lack(each)
                reasons.append(VerdictReason(rule=name, verdict="none", message=message))
            elif breach := self._breach(each, own):
                reasons.append(VerdictReason(rule=name, verdict="fail", message=breach))
        reasons += self._of_the_whole(flagged)
        reasons.sort(key=lambda each: (each.verdict != "fail", each.rule is not None))
        verdict: Verdict = reasons[0].verdict if reasons else "pass"
        return Judgement(
            verdict=verdict,
            verdict_reasons=tuple(reasons),
            rules=self._version,
            quantities=quantities or None,
        )

    def _of_the_whole(self, flagged: str) -> list[VerdictReason]:
        flagged = flagged.removesuffix(".")
        if not (self._rules.specifications or self._rules.fail_flagged):
            return [NO_RULES]
        if flagged.startswith(NOT_SCORED):
            return [VerdictReason(rule=None, verdict="none", message=f"It was {flagged}.")]
        if flagged and self._rules.fail_flagged:
            message = f"It is flagged: {flagged}."
            return [VerdictReason(rule=FLAG_RULE, verdict="fail", message=message)]
        return []

    def _breach(self, specification: Specification, found: Measured) -> str | None:
        value, (low, high) = float(found), specification.limits
        limit = low if low is not None and value < low else high
        if limit is None or (limit == high and value <= limit):
            return None
        what, unit = (
            features.as_subject(specification),
            features.unit_of(self._model, specification),
        )
        if isinstance(found, Deviations) and isinstance(self._gauge, SurfaceGauge):
            return f"{what} is out of tolerance. {self._gauge.nominal.in_words(found)}"
        if isinstance(found, Excursion):
            units = features.units_of(self._model, specification.channel)
            place = place_on_profile(found.x, units, _DIGITS)
            there = f"at {place} it is {_against(found.z, found.limit, unit)}"
            return f"The curve leaves {features.in_words(specification)}: {there}."
        return f"{what} is {_against(value, limit, unit)}."


def in_words(reasons: Iterable[VerdictReason]) -> str:
    return " ".join(each.message for each in reasons)


def tally(count: Counter[str]) -> str:
    return f"Verdicts: {count['pass']:,} pass, {count['fail']:,} fail, {count['none']:,} none."


def _against(value: float, limit: float, unit: str) -> str:
    """With as many digits as it takes to tell the two apart."""
    digits = _DIGITS
    while digits < _ALL_DIGITS and (value - limit) * (_to(value, digits) - _to(limit, digits)) <= 0:
        digits += 1
    side = "above" if value > limit else "below"
    return f"{_shown(value, unit, digits)}, {side} the limit of {_shown(limit, unit, digits)}"


def _to(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _shown(value: float, unit: str, digits: int) -> str:
    """A large whole number keeps all its digits."""
    return quantity(value, unit, min(max(digits, len(f"{abs(value):.0f}")), _ALL_DIGITS))


def _lack(specification: Specification) -> str:
    cause = "readings that it needs are missing"
    if specification.source:
        cause = "the scan gives no coordinate on it"
    return f"{features.as_subject(specification)} can't be checked: {cause}."


def as_columns(judgements: Sequence[Judgement], names: Iterable[str]) -> dict[str, list[object]]:
    """For a table of scores. `names` are those of the specifications."""
    return {
        "verdict": [each.verdict for each in judgements],
        "verdict_reasons": [in_words(each.verdict_reasons) for each in judgements],
        **{column_of(n): [(each.quantities or {}).get(n) for each in judgements] for n in names},
    }


def column_of(name: str) -> str:
    """Of a specification's quantity."""
    return f"spec_{name}"
