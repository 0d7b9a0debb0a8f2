"""Where each statistic stands of late: its exponentially weighted moving average (EWMA)."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, ConfigDict

from varisource_schemas.parts import Score

WEIGHT = 0.2


class Trend(BaseModel):
    """The state after some parts. It depends on their order, but not on how they were batched."""

    model_config = ConfigDict(frozen=True)

    parts: int = 0
    flagged: int = 0
    coordinates: list[float] = []  # they start at 0, the typical part
    residual: float | None = None  # it starts at the first part's

    def after(self, scores: Iterable[Score]) -> Self:
        parts, flagged = self.parts, self.flagged
        levels, residual = self.coordinates, self.residual
        for score in scores:
            parts += 1
            flagged += score.flag
            if score.coordinates is None or score.residual is None:
                continue
            pairs = zip(levels or [0.0] * len(score.coordinates), score.coordinates, strict=True)
            levels = [level + WEIGHT * ((value or 0.0) - level) for level, value in pairs]
            residual = score.residual if residual is None else residual
            residual += WEIGHT * (score.residual - residual)
        return type(self)(parts=parts, flagged=flagged, coordinates=levels, residual=residual)
