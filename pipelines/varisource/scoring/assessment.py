"""Judging single parts against the limits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from varisource.scans import Array
from varisource.scoring.adjustment import Tags, adjust
from varisource.scoring.severity import on_scale
from varisource.scoring.statistics import (
    STATISTICS,
    STORED,
    Flagged,
    FlagLimits,
    Scores,
    adjusted_name,
    source_name,
)
from varisource.units import Units
from varisource_schemas.parts import Pose, Spot

UNSCORED_SEVERITY = 10.0
NOT_SCORED = "not scored: "
LOOKS_LIKE = "; looks like "  # ends the reason of a part that another part number's model accepts
# Those of every table of scores, after the sources. Users' programs rely on the first six.
_FIRST = ("t2", "residual", "severity", "flag", "missing", "local")
COLUMNS = (*_FIRST, *(name for name in STORED if name not in _FIRST), "reason")
POSE_COLUMNS = tuple(f"pose_{name}" for name in Pose.model_fields)
SPOT_COLUMNS = tuple(f"spot_{name}" for name in Spot.model_fields)
_MAX_SEVERITY = 1e12
_CLEARLY = 1.5


class Columns(Protocol):
    """An `Assessment`, or the DataFrame that `VariationModel.assess` makes of it."""

    def __iter__(self) -> Iterator[str]: ...

    def __getitem__(self, name: str, /) -> Any: ...


@dataclass(frozen=True)
class Assessment:
    """What a model makes of some parts. Its columns can also be had by name."""

    sources: Sequence[int]  # their numbers, in the order of the coordinates
    coordinates: Array  # (parts, sources), NaN for a part that can't be scored
    adjusted: Array | None  # as charted: less its tags' accepted effects, and NaN for a guess
    statistics: Mapping[str, Array]  # (parts,) for each that is stored
    applied: Mapping[str, Array]  # (parts,) limits, for those whose limit allows for the part
    severity: Array  # (parts,): of the rarest statistic; above 1, as a multiple of its limit
    reasons: Array  # (parts,): why it is flagged, or ""
    poses: Array  # (parts, 6) for surfaces, or (parts, 0)
    spots: Array  # (parts, any): the place of the local residual, and then its depth
    spot_sizes: Array  # (parts,): its longest width on a surface, if it is beyond the limit
    holes: Array  # (parts,) bool: whether it is a hole

    @property
    def flags(self) -> Array:
        return self.severity > 1

    @property
    def scored(self) -> Array:
        return np.asarray(~np.isnan(self.statistics["t2"]))

    def only(self, rows: Array) -> Self:
        statistics, applied = (
            {n: v[rows] for n, v in each.items()} for each in (self.statistics, self.applied)
        )
        adjusted = None if self.adjusted is None else self.adjusted[rows]
        whole = self.severity, self.reasons, self.poses, self.spots, self.spot_sizes, self.holes
        others = (each[rows] for each in whole)
        return type(self)(
            self.sources, self.coordinates[rows], adjusted, statistics, applied, *others
        )

    @cached_property
    def columns(self) -> dict[str, Array]:
        own = {"severity": self.severity, "flag": self.flags, "reason": self.reasons}
        columns = dict(zip(map(source_name, self.sources), self.coordinates.T, strict=True))
        columns |= {name: own[name] if name in own else self.statistics[name] for name in COLUMNS}
        if self.poses.shape[1]:
            values = [*self.poses.T, *self.spots.T, self.spot_sizes, self.holes]
            columns |= zip(POSE_COLUMNS + SPOT_COLUMNS, values, strict=True)
        columns |= {f"{name}_limit": values for name, values in self.applied.items()}
        if self.adjusted is not None:
            columns |= zip(map(adjusted_name, self.sources), self.adjusted.T, strict=True)
        return columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]


def judge(
    scores: Scores,
    tags: Tags,
    limits: FlagLimits,
    sources: Sequence[int],
    units: Units,
    homes: Sequence[str] = (),
) -> Assessment:
    """`sources` are their numbers, in the order of the coordinates, and `homes` their channels."""
    coordinates, adjusted = scores.coordinates, None
    if limits.accepted:
        adjusted = adjust(coordinates, tags, limits.accepted, limits.centre, limits.covariance)
        scores = replace(scores, coordinates=adjusted)
    values = vars(scores) | {"t2": limits.t2_of(scores.coordinates)}
    if units.channels:  # a source may show only in one that is missing
        guessed = scores.guessed(np.diag(limits.covariance))
        adjusted, some = np.where(guessed, np.nan, scores.coordinates), guessed.any(axis=1)
        values["t2"][some] = limits.t2_of(scores.coordinates[some], scores.blur[some])
    unscored = np.isnan(values["t2"])
    ratios = np.stack([each.multiple_of_limit(scores, limits) for each in STATISTICS])
    scales = (limits.severities.get(each.name) for each in STATISTICS)
    severities = list(map(on_scale, ratios, scales)) if limits.severities else ratios
    severity = np.fmax.reduce(severities).clip(max=_MAX_SEVERITY)
    severity[unscored] = severity[unscored].clip(min=UNSCORED_SEVERITY)

    reasons = np.full(len(severity), "", dtype=object)
    for part in np.flatnonzero(severity > 1).tolist():
        case = Flagged(scores.only(part), tags[part], limits, sources, units, homes)
        beyond = [STATISTICS[n] for n in np.argsort(-ratios[:, part]) if ratios[n, part] > 1]
        names = {each.name for each in beyond}
        # Far out the model is a guess, and what it leaves there may be its own error.
        is_slight = abs(case.part.spots[-1]) < _CLEARLY * case.part.reach
        if "t2" in names and is_slight and not case.part.holes:
            beyond = [each for each in beyond if each.name != "local"]
        causes = (each.reason(case) for each in beyond if each.implied_by not in names)
        reasons[part] = "; ".join(dict.fromkeys(causes))
        if unscored[part]:
            cause = scores.failures[part] or reasons[part] or "its readings are out of all range"
            reasons[part] = NOT_SCORED + cause
    stored = {name: values[name] for name in STORED}
    judged = {"t2": limits.t2_of(scores.coordinates, scores.blur), "residual": scores.standardised}
    applied = {name: getattr(limits, name) * _over(values[name], judged[name]) for name in judged}
    whole = severity, reasons, scores.poses, scores.spots, scores.spot_sizes, scores.holes
    return Assessment(sources, coordinates, adjusted, stored, applied, *whole)


def _over(measured: Array, judged: Array) -> Array:
    return np.divide(measured, judged, out=np.ones(len(judged)), where=judged > 0)


def source_columns(table: Columns, prefix: str = "source") -> list[str]:
    return [name for name in table if re.fullmatch(rf"{prefix}_[0-9]+", str(name))]


def charted_columns(table: Columns) -> list[str]:
    """Those of the coordinates that the limits are about."""
    return source_columns(table, "adjusted") or source_columns(table)


def without_guesses(table: Columns, name: str) -> Array:
    """(parts,): a column, with NaN where it is a coordinate that the scan doesn't show."""
    charted = dict(zip(source_columns(table), charted_columns(table), strict=True)).get(name, name)
    return np.where(np.isnan(table[charted]), np.nan, table[name])


def stacked(table: Columns, names: Sequence[str]) -> Array:
    """(parts, names)."""
    return np.array([table[name] for name in names], dtype=np.float64).T
