"""What changed on the line, worked out from the charts that the API serves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varisource.scans import Array
from varisource_schemas.charts import Chart

RECENT_PARTS = 30
CLEAR_MOVE = 5.0  # standard errors of the recent mean


@dataclass(frozen=True)
class Drift:
    source: int
    coordinate: float  # the mean of the recent parts
    sigmas: float
    first_part_id: str


def find_drift(charts: Sequence[Chart], baseline_end: int) -> Drift | None:
    """Of the sources that have clearly left their baseline, the one that moves the part most."""
    drifts = []
    for chart in charts:
        if chart.source is None:
            continue
        points = [point for point in chart.points if point.value is not None]
        values = np.array([point.value for point in points])
        in_baseline = np.array([point.sequence <= baseline_end for point in points])
        centre, sigma = values[in_baseline].mean(), values[in_baseline].std()
        recent = float(values[-RECENT_PARTS:].mean())
        first = points[_start_of_ramp(values - centre)].part_id
        drifts.append(Drift(chart.source, recent, (recent - centre) / sigma, first))
    clear = [drift for drift in drifts if abs(drift.sigmas) * np.sqrt(RECENT_PARTS) > CLEAR_MOVE]
    # By distance, not by σ: a small source may move many of its σ as a side effect.
    return max(clear, key=lambda drift: abs(drift.coordinate), default=None)


def _start_of_ramp(offsets: Array) -> int:
    """The least-squares start of a line that is flat at 0 and then rises or falls."""
    steps = np.arange(len(offsets))
    ramps = np.maximum(steps - steps[:-1, None], 0)  # (starts, parts)
    return int(np.argmax((ramps @ offsets) ** 2 / (ramps**2).sum(axis=1)))
