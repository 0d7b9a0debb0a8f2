"""A stored model, applied to scans."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Self

import numpy as np
import pandas as pd
import structlog

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.prepare.prepared import POSE_COLUMNS
from varisource.scans import Array, Scan
from varisource.scoring.flags import UNSCORED_SEVERITY
from varisource.scoring.local_on_surfaces import SPOT_COLUMNS
from varisource.spc.watch.monitor import Monitor
from varisource_schemas.parts import Pose, Score, Spot
from varisource_services.errors import LostScanError
from varisource_services.store import models, periods
from varisource_services.store.database import Database
from varisource_services.store.periods import Period
from varisource_services.store.raw import StoredViews, in_memory

CHUNK_SCANS = 256
CACHED_MODELS = 64
_STATISTICS = ("t2", "residual", "local", "missing")

log = structlog.get_logger()


@dataclass(frozen=True)
class Scorer:
    model_id: int
    model: VariationModel
    _monitors: dict[int, Monitor] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def load(cls, database: Database, model_id: int) -> Self:
        """Always from the file, so that whoever downloads it gets the same numbers."""
        with database.read() as connection:
            file = models.read_file(connection, model_id)
        return cls(model_id, VariationModel.from_bytes(file))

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
            assessed = self.model.assess(scans)
            scores = self._as_scores(assessed)
            return _placed(scores, assessed) if scans[0].views else scores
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

    def _as_scores(self, assessed: pd.DataFrame) -> list[Score]:
        numbers = np.array([source.number for source in self.model.sources_])
        found = np.column_stack([assessed[f"source_{number}"] for number in numbers])
        coordinates = np.full((len(found), numbers.max()), None)
        coordinates[:, numbers - 1] = found
        columns = zip(
            coordinates.tolist(),
            np.isfinite(found).all(axis=1).tolist(),
            *(or_none(assessed[name].to_numpy()) for name in _STATISTICS),
            *(assessed[name].tolist() for name in ("severity", "flag", "reason")),
            strict=True,
        )
        return [
            Score(
                model=self.model_id,
                coordinates=place if placed else None,
                t2=t2,
                residual=residual,
                local=local,
                missing=missing,
                severity=severity,
                flag=flag,
                reason=reason,
            )
            for place, placed, t2, residual, local, missing, severity, flag, reason in columns
        ]

    def _unscored(self, cause: str) -> Score:
        return Score(
            model=self.model_id,
            coordinates=None,
            t2=None,
            residual=None,
            missing=None,
            severity=UNSCORED_SEVERITY,
            flag=True,
            reason=f"not scored: {cause}",
        )


class Scorers:
    """Those that were used of late. Neither a model nor a set of limits ever changes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_model = lru_cache(CACHED_MODELS)(partial(Scorer.load, database))
        self._by_limits = lru_cache(CACHED_MODELS)(self._load)

    def __call__(self, model_id: int) -> Scorer:
        """With the model's own limits."""
        return self._by_model(model_id)

    def of(self, period: Period) -> Scorer:
        """With the period's limits."""
        return self._by_limits(period.model_id, period.limits_id)

    def _load(self, model_id: int, limits_id: int) -> Scorer:
        own = self(model_id)
        with self._database.read() as connection:
            taken = periods.taken_limits(connection, limits_id)
        return Scorer(model_id, own.model.with_limits(taken)) if taken else own


def _placed(scores: Sequence[Score], assessed: pd.DataFrame) -> list[Score]:
    """With the pose and the spot of each surface that has them."""

    def found(kind: type[Pose | Spot], columns: Sequence[str]) -> list[Pose | Spot | None]:
        return [
            kind(**dict(zip(kind.model_fields, row, strict=True)))
            if np.isfinite(row).all()
            else None
            for row in assessed[list(columns)].to_numpy().tolist()
        ]

    rows = zip(scores, found(Pose, POSE_COLUMNS), found(Spot, SPOT_COLUMNS), strict=True)
    return [score.model_copy(update={"pose": pose, "spot": spot}) for score, pose, spot in rows]


def or_none(values: Array) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, np.array(None)))
