"""A stored model, applied to scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import structlog

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.prepare.prepared import POSE_COLUMNS
from varisource.scans import Array, Scan
from varisource.spc.flags import UNSCORED_SEVERITY
from varisource.spc.spots import SPOT_COLUMNS
from varisource_schemas.parts import Pose, Score, Spot
from varisource_services.errors import LostScanError
from varisource_services.store import models
from varisource_services.store.database import Database
from varisource_services.store.surfaces import StoredViews, in_memory

CHUNK_SCANS = 256

log = structlog.get_logger()


@dataclass(frozen=True)
class Scorer:
    model_id: int
    model: VariationModel

    @classmethod
    def load(cls, database: Database, model_id: int) -> Self:
        """Always from the file, so that whoever downloads it gets the same numbers."""
        with database.read() as connection:
            file = models.read_file(connection, model_id)
        return cls(model_id, VariationModel.from_bytes(file))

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
            *(_or_none(assessed[name].to_numpy()) for name in ("t2", "residual", "missing")),
            *(assessed[name].tolist() for name in ("severity", "flag", "reason")),
            strict=True,
        )
        return [
            Score(
                model=self.model_id,
                coordinates=place if placed else None,
                t2=t2,
                residual=residual,
                missing=missing,
                severity=severity,
                flag=flag,
                reason=reason,
            )
            for place, placed, t2, residual, missing, severity, flag, reason in columns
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


def _or_none(values: Array) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, np.array(None)))
