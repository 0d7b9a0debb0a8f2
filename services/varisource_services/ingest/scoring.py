"""A stored model, applied to scans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import structlog

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.scans import Scan
from varisource_schemas.parts import Score
from varisource_services.store import models
from varisource_services.store.database import Database

CHUNK_SCANS = 256
UNSCORED_SEVERITY = 10.0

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

    def score(self, scans: Sequence[Scan]) -> list[Score]:
        """Never raises: a scan that can't be scored is flagged, and holds up no other."""
        chunks = (scans[start : start + CHUNK_SCANS] for start in range(0, len(scans), CHUNK_SCANS))
        return [score for chunk in chunks for score in self._score_or_split(chunk)]

    def _score_or_split(self, scans: Sequence[Scan]) -> list[Score]:
        try:
            return [self._as_score(row) for row in self.model.assess(scans).to_dict("records")]
        except Exception as error:
            if len(scans) > 1:
                half = len(scans) // 2
                return self._score_or_split(scans[:half]) + self._score_or_split(scans[half:])
            if isinstance(error, VarisourceError):
                return [self._unscored(self.model.mismatch(scans[0]) or str(error))]
            log.exception("scoring failed", model=self.model_id)
            return [self._unscored(f"internal error ({type(error).__name__})")]

    def _as_score(self, row: dict[str, Any]) -> Score:
        numbered = {s.number: row[f"source_{s.number}"] for s in self.model.sources_}
        coordinates = [numbered.get(number) for number in range(1, max(numbered) + 1)]
        return Score(
            model=self.model_id,
            coordinates=coordinates if all(map(math.isfinite, numbered.values())) else None,
            t2=_finite(row["t2"]),
            residual=_finite(row["residual"]),
            missing=_finite(row["missing"]),
            severity=row["severity"],
            flag=row["flag"],
            reason=row["reason"],
        )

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


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
