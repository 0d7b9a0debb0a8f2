from datetime import UTC, datetime

import numpy as np
import pytest

from varisource_schemas.charts import Chart, ChartPoint
from varisource_services.demo.finding import find_drift


def charts(slope):
    values = np.random.default_rng(0).normal(size=(2, 600))
    values[1, 400:] += slope * np.arange(200)
    time = datetime(2025, 3, 1, tzinfo=UTC)
    return [
        Chart(
            statistic=f"source_{source}",
            source=source,
            model=1,
            parts=0,
            flagged=0,
            trend=None,
            period=1,
            low=-3,
            high=3,
            points=[
                ChartPoint(sequence=n, part_id=str(n), measured_at=time, value=value, flag=False)
                for n, value in enumerate(row, start=1)
            ],
        )
        for source, row in enumerate(values, start=1)
    ]


def test_a_drift_is_given_with_its_source_size_and_start():
    drift = find_drift(charts(slope=-0.02), baseline_end=300)
    assert drift.source == 2
    assert drift.sigmas == pytest.approx(-3.7, abs=0.5)
    assert int(drift.first_part_id) == pytest.approx(400, abs=20)


def test_a_steady_line_has_no_drift():
    assert find_drift(charts(slope=0), baseline_end=300) is None
