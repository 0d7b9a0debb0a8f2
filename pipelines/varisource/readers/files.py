"""Finds the files behind DATA and hands each to its reader."""

import os

import numpy as np

from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.scans import Scan, mask_no_readings


def read(data: str | os.PathLike[str], options: ReadOptions | None = None) -> Reading:
    """Read a clean CSV with one row per part and positions as headers."""
    import pandas as pd

    table = pd.read_csv(data, dtype={"part_id": str})
    samples = [name for name in table if name.lstrip("-")[:1].isdigit()]
    x = np.array(samples, dtype=float)
    heights = mask_no_readings(table[samples].to_numpy(dtype=float))
    scans = []
    for z, tags in zip(heights, table.drop(columns=samples).to_dict("records"), strict=True):
        end = int(np.flatnonzero(~np.isnan(z)).max(initial=-1)) + 1
        time = tags.pop("measured_at", None)
        part_id = tags.pop("part_id", str(len(scans) + 1))
        when = pd.Timestamp(time).to_pydatetime() if time else None
        scans.append(Scan(z[:end], x[:end], part_id, when, tags))
    return Reading(scans, [f"layout: one row per part, {len(scans)} scans"])
