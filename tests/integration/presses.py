"""Strokes of a press, with a force and a travel on clocks of their own."""

from datetime import timedelta

import numpy as np
import pandas as pd

from tests.integration.harness import HEIGHTS, START
from varisource_schemas.client import Channel, OutgoingScan

CLOCK = np.arange(HEIGHTS.shape[1]) / 4


def channels(number):
    force, travel = (40 * HEIGHTS[number]).round(3), HEIGHTS[number].cumsum()[::2].round(3)
    return {
        "force": Channel(force, CLOCK, "kN", "s"),
        "travel": Channel(travel, CLOCK[::2], "mm", "s"),
    }


def stroke(number, own=None):
    return OutgoingScan(
        f"p{number}", START + timedelta(minutes=number), channels=own or channels(number)
    )


def long_table(strokes):
    """As CSV text, with empty cells between the travel's readings."""

    def rows(scan):
        columns = {f"{n} [{c.unit}]": pd.Series(c.z, c.x) for n, c in scan.channels.items()}
        table = pd.DataFrame(columns).reset_index(names="time [s]")
        return table.assign(part_id=scan.part_id, measured_at=scan.measured_at.isoformat())

    return pd.concat(map(rows, strokes)).to_csv(index=False)
