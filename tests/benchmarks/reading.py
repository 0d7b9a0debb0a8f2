"""Reading a large table, beside pyarrow's own reader on the same file in the same run."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tests.benchmarks.harness import print_table, run_parts
from varisource import read

PARTS = 200_000
TURNS = 3


def write_table(path, points, described):
    """A row per part: an id, and readings to four decimals. `described` adds a time and tags."""
    rng, rows = np.random.default_rng(0), np.arange(PARTS)
    columns = {"part_id": [f"P{row:06}" for row in rows]}
    if described:
        columns["measured_at"] = np.datetime64("2025-01-01T00:00:00") + 7 * rows
        columns |= {"cavity": rows % 4 + 1, "lot": [f"L{row // 5000}" for row in rows]}
    for x in np.arange(points) / 10:
        columns[f"{x:.1f}"] = (2 + np.sin(x) + rng.normal(0, 0.05, PARTS)).round(4)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def tables():
    rows = []
    for points, described in (200, True), (200, False), (50, True), (50, False):
        with TemporaryDirectory() as folder:
            write_table(path := Path(folder, "parts.csv"), points, described)
            works = partial(read, path), partial(pyarrow.csv.read_csv, path)
            # In turns, since the machine's speed wanders.
            ours, theirs = np.min([[*map(seconds, works)] for _ in range(TURNS)], axis=0)
            size = f"{path.stat().st_size / 1e6:.0f} MB"
        columns = f"{points} readings, id" + ", time, 2 tags" * described
        rows.append([columns, size, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}"])
    print_table(
        f"Reading {PARTS:,} parts; pyarrow's threads: {pa.cpu_count()}",
        ["columns", "file", "`read`", "`pyarrow.csv.read_csv`", "ratio"],
        rows,
    )


def main(parts):
    run_parts({"tables": tables}, parts)
