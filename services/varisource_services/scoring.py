"""A stored model, applied to scans."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from threading import Condition
from typing import Any, Self

import numpy as np
import structlog
from cachetools import LRUCache, cached

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.prepare.channels.layout import sent_channels, slots_of
from varisource.scans import Array, Scan
from varisource.scoring.assessment import NOT_SCORED, UNSCORED_SEVERITY, Assessment
from varisource.scoring.statistics import STORED
from varisource.spc.features import as_subject
from varisource.spc.verdicts import Inspector
from varisource.spc.watch.monitor import Monitor
from varisource_schemas.charts import ControlLimits
from varisource_schemas.models import ModelChannel
from varisource_schemas.parts import Pose, Score, Spot
from varisource_schemas.rules import RulesVersion
from varisource_schemas.shapes import AnyShape, ChannelShape, NamedCurve, Shape, Surface
from varisource_services.errors import LostScanError
from varisource_services.store import models, periods, rules
from varisource_services.store.database import Database
from varisource_services.store.periods import Period
from varisource_services.store.raw import StoredViews, in_memory, unless_lost

CACHED_BYTES = 2**30
_IN_MEMORY, _LEAST_BYTES = 4, 2**18  # times its file's size, and for its charts and rules
_CACHED_VERSIONS = 4  # of one model's limits, and of its rules

log = structlog.get_logger()


@dataclass(frozen=True)
class Scorer:
    model_id: int
    model: VariationModel
    file_bytes: int = 0
    _monitors: dict[int, Monitor] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def load(cls, database: Database, model_id: int) -> Self:
        """Always from the file, so that whoever downloads it gets the same numbers."""
        with database.read() as connection:
            file = models.read_file(connection, model_id)
        return cls(model_id, VariationModel.from_bytes(file), len(file))

    def monitor(self, budget: int) -> Monitor:
        """The charts on this model's limits. They take some milliseconds to set up."""
        if (monitor := self._monitors.get(budget)) is None:
            monitor = Monitor(self.model.limits_, self.model.source_numbers_, budget)
            self._monitors.clear()
            self._monitors[budget] = monitor
        return monitor

    def score(self, scans: Sequence[Scan], flag_crashes: bool = True) -> list[Score]:
        """A scan that can't be scored is flagged, and holds up no other.

        Without `flag_crashes`, a fault of our own is raised, for a caller that can try again later.
        """
        if not scans:
            return []
        if isinstance(scans[0].views, StoredViews):
            return [self._score_stored(scan, flag_crashes) for scan in scans]
        try:
            return self._as_scores(self.model.assessment(scans))
        except Exception as error:
            if not (flag_crashes or isinstance(error, VarisourceError)):
                raise
            if half := len(scans) // 2:
                return self.score(scans[:half], flag_crashes) + self.score(
                    scans[half:], flag_crashes
                )
            if isinstance(error, VarisourceError):
                return [self._unscored(self.model.mismatch(scans[0]) or str(error))]
            log.exception("scoring failed", model=self.model_id)
            return [self._unscored(f"internal error ({type(error).__name__})")]

    def _score_stored(self, scan: Scan, flag_crashes: bool) -> Score:
        """One surface is in memory at a time, and an outage in reading it is raised."""
        try:
            scan = in_memory(scan)
        except LostScanError as error:
            return self._unscored(str(error))
        return self.score([scan], flag_crashes)[0]

    def shape(self, values: Array) -> AnyShape:
        """`values` (points,) lie at the model's `x_`."""
        model, units, z = self.model, self.model.units_, or_none(values)
        if model.kind_ == "surface":
            return Surface(model=self.model_id, unit=units.z, deviation=z)
        curves = [
            NamedCurve(
                name=each.name,
                x=each.recipe.points.tolist(),
                z=z[each.points],
                x_unit=units.of(each.name).x,
                unit=units.of(each.name).z,
            )
            for each in slots_of(model.recipe_)
        ]
        if units.channels:
            return ChannelShape(model=self.model_id, channels=curves)
        return Shape(model=self.model_id, **dict(curves[0]))

    def _as_scores(self, assessed: Assessment) -> list[Score]:
        placed = np.asarray(np.isfinite(assessed.coordinates).all(axis=1))
        fields: dict[str, list[Any]] = {
            "coordinates": _by_number(assessed.coordinates, assessed.sources, placed),
            **{name: or_none(values) for name, values in assessed.statistics.items()},
            **{name: assessed[name].tolist() for name in ("severity", "flag", "reason")},
        }
        if assessed.adjusted is not None:
            adds = (assessed.adjusted != assessed.coordinates).any(axis=1)
            adds |= bool(self.model.limits_.accepted)
            fields["adjusted"] = _by_number(assessed.adjusted, assessed.sources, placed & adds)
        for name, applied in assessed.applied.items():
            is_own = assessed.scored & (applied != getattr(self.model.limits_, name))
            fields[f"{name}_limit"] = or_none(np.where(is_own, applied, np.nan))
        if assessed.poses.shape[1]:
            fields |= {"pose": _each(Pose, assessed.poses), "spot": _spots(assessed)}
        rows = zip(*fields.values(), strict=True)
        return [Score(model=self.model_id, **dict(zip(fields, row, strict=True))) for row in rows]

    def _unscored(self, cause: str) -> Score:
        nothing: dict[str, Any] = dict.fromkeys(["coordinates", *STORED])
        reason = NOT_SCORED + cause
        return Score(
            model=self.model_id, severity=UNSCORED_SEVERITY, flag=True, reason=reason, **nothing
        )


class _Loaded:
    """A model, with what is made from it and would keep it in memory."""

    def __init__(self, database: Database, model_id: int) -> None:
        self.scorer = Scorer.load(database, model_id)
        self.with_limits = lru_cache(_CACHED_VERSIONS)(partial(_limited, database, self.scorer))
        self.inspector = lru_cache(_CACHED_VERSIONS)(partial(_inspector, database, self.scorer))


class Scorers:
    """Those that were used of late, as many as fit in `most_bytes`. No model, set of limits or of
    rules ever changes."""

    def __init__(self, database: Database, most_bytes: int = CACHED_BYTES) -> None:
        def size(loaded: _Loaded) -> int:
            return min(_IN_MEMORY * loaded.scorer.file_bytes + _LEAST_BYTES, most_bytes)

        keep = cached(LRUCache[Any, _Loaded](most_bytes, size), condition=Condition())
        self._loaded = keep(lambda model_id: _Loaded(database, model_id))

    def __call__(self, model_id: int) -> Scorer:
        """With the model's own limits."""
        return self._loaded(model_id).scorer

    def of(self, period: Period) -> Scorer:
        """With the period's limits."""
        return self._loaded(period.model_id).with_limits(period.limits_id)

    def inspector(self, stream_id: int, model_id: int, version: int | None) -> Inspector | None:
        return None if version is None else self._loaded(model_id).inspector(stream_id, version)


def _limited(database: Database, own: Scorer, limits_id: int) -> Scorer:
    with database.read() as connection:
        taken = periods.taken_limits(connection, limits_id)
    return Scorer(own.model_id, own.model.with_limits(taken)) if taken else own


def _inspector(database: Database, scorer: Scorer, stream_id: int, version: int) -> Inspector:
    with database.read() as connection:
        found = rules.get(connection, stream_id, version)
    return inspector_of(scorer, found)


def inspector_of(scorer: Scorer, version: RulesVersion) -> Inspector:
    unconfirmed = {
        name: f"{as_subject(version.specifications[name])} was specified for model {model}, and "
        f"may mean something else in model {scorer.model_id}. Confirm specification {name}."
        for name, model in version.models.items()
        if model != scorer.model_id
    }
    return Inspector(scorer.model, version, unconfirmed, version.version)


def judged(inspector: Inspector | None, scan: Scan, score: Score) -> Score:
    if inspector is None:
        return score
    # A coordinate that only a missing channel shows is a guess, and is null in `adjusted`.
    pairs = zip(score.coordinates or (), score.adjusted or score.coordinates or (), strict=True)
    shown = {n: value for n, (value, adjusted) in enumerate(pairs, 1) if adjusted is not None}
    scan = unless_lost(scan) or Scan()
    return score.model_copy(update=vars(inspector.judge(scan, shown, score.reason)))


def control_limits(model: VariationModel) -> ControlLimits:
    """What is stored and shown of the limits that the model judges by."""
    limits = model.limits_
    worded = {"adjusted_for": [each.tag for each in limits.accepted], "accepted": model.accepted_}
    return ControlLimits(**dict(limits) | worded)


def channels_of(model: VariationModel) -> list[ModelChannel] | None:
    units, sent = model.units_.channels, sent_channels(model.recipe_)
    return [
        ModelChannel(
            name=each.name,
            unit=own.z,
            x_unit=own.x,
            noise=each.noise,
            derived=each.name not in sent,
        )
        for each in slots_of(model.recipe_)
        if (own := units.get(each.name))
    ] or None


def _by_number(
    coordinates: Array, sources: Sequence[int], placed: Array
) -> list[list[float | None] | None]:
    """Each part's list has source n at n − 1. Only the parts that are `placed` have one."""
    spread = np.full((len(coordinates), max(sources)), None)
    spread[:, np.array(sources) - 1] = np.where(
        np.isfinite(coordinates), coordinates, np.array(None)
    )
    return [each if ok else None for each, ok in zip(spread.tolist(), placed, strict=True)]


def _each(kind: type[Pose | Spot], rows: Array) -> list[Pose | Spot | None]:
    return [
        kind(**dict(zip(kind.model_fields, row, strict=False))) if np.isfinite(row).all() else None
        for row in rows.tolist()
    ]


def _spots(assessed: Assessment) -> list[Pose | Spot | None]:
    sizes, holes = or_none(assessed.spot_sizes), assessed.holes.tolist()
    return [
        spot and spot.model_copy(update={"size": size, "hole": hole})
        for spot, size, hole in zip(_each(Spot, assessed.spots), sizes, holes, strict=True)
    ]


def or_none(values: Array) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, np.array(None)))
