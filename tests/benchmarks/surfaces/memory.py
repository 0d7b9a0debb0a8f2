"""The peak memory of a large fit, and of scoring a large cloud, against the size of the data."""

import multiprocessing
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.benchmarks.harness import print_table
from tests.benchmarks.measures import weakest_match
from tests.benchmarks.speed import peak_kilobytes
from varisource import RecipeOptions, Scan, VariationModel
from varisource.simulate.surface_family import plate_with_a_shifting_rib
from varisource_schemas.views import Cloud, HeightMap

PARTS, SIDE = 5000, 256
AXIS = np.linspace(-50, 50, SIDE)
CLOUDS = 32


def plates(count, seed):
    """(parts, rows, columns) in float32: a boss that shifts and grows, a bow, and 1% dropouts."""
    rng = np.random.default_rng(seed)
    sources, heights = rng.uniform(-1, 1, (count, 3)), np.empty((count, SIDE, SIDE), np.float32)
    for z, (shift, height, bow) in zip(heights, sources, strict=True):
        boss = np.outer(np.exp(-((AXIS / 15) ** 2)), np.exp(-(((AXIS - 5 * shift) / 15) ** 2)))
        z[:] = (8 + height) * boss + 0.5 * bow * (AXIS[:, None] / 50) ** 2
        z += 0.05 * rng.standard_normal(z.shape, np.float32)
        z.flat[rng.integers(z.size, size=z.size // 100)] = np.nan
    return heights, sources


def fit(form):
    def given(heights):
        if form == "a table":
            return heights.reshape(len(heights), -1)
        return [Scan(views=(HeightMap(z, AXIS, AXIS),)) for z in heights]

    heights, _ = plates(PARTS, 0)
    recipe = None if form == "a table" else RecipeOptions(surface={"max_points": 2 * SIDE**2})
    started = time.process_time()
    model = VariationModel(recipe=recipe).fit(given(heights))
    seconds, peak = time.process_time() - started, 1024 * peak_kilobytes()
    unseen, sources = plates(300, 1)
    match = weakest_match(model.transform(given(unseen)), sources)
    sizes = f"{model.n_features_in_:,}", f"{peak / 2**20:,.0f} MiB", f"{peak / heights.nbytes:.2f}"
    return form, *sizes, f"{seconds:.0f} s", f"{match:.3f}"


def dense_clouds(with_table):
    """A model's file, and one more scan: organised and on a table, or of the part alone."""
    part = plate_with_a_shifting_rib(None if with_table else (1, 2))
    finer = 5 if with_table else 11  # for about a million points
    pixels = tuple(finer * count for count in part.sensor.pixels)
    sensor = replace(part.sensor, spacing=part.sensor.spacing / finer, pixels=pixels)
    part, scans = replace(part, sensor=sensor), []
    for seed in range(CLOUDS + 1):
        xyz = part.sample(1, seed).scans[0].views[0].xyz
        kept = xyz if with_table else xyz[xyz @ sensor.camera[2, :3] + sensor.camera[2, 3] > 1]
        scans.append(Scan(views=(Cloud(kept, 1e-3),)))
    return VariationModel(1, "pca").fit(scans[1:]).to_bytes(), scans[0]


def score(model_file, scan):
    """Bytes a point, beyond the scan. The process's peak misses memory that is used again, and
    Python's count misses Open3D's and SciPy's own, so the larger of the two counts."""
    model, points = VariationModel.from_bytes(model_file), scan.views[0].xyz.size // 3
    assert model.assessment([scan]).scored.all()  # loads what is lazy
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts afresh
    before = peak_kilobytes()
    tracemalloc.start()
    model.assessment([scan])
    peak = max(tracemalloc.get_traced_memory()[1], 1024 * (peak_kilobytes() - before))
    return f"{points:,}", f"{peak / points:.0f}", "at most 50"


def alone(function, *arguments):
    """In a new process, whose peak includes the data and all the imports."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_scoring():
    clouds = {"organised, with its table": True, "of the part alone": False}
    rows = [[name, *alone(score, *dense_clouds(table))] for name, table in clouds.items()]
    print_table("Scoring one cloud", ["cloud", "points", "bytes a point", "target"], rows)


def main():
    print_scoring()
    rows = [alone(fit, form) for form in ("a table", "height maps")]
    print_table(
        f"Fitting {PARTS:,} parts × {SIDE**2:,} points",
        ["given as", "points compared", "peak", "over the data", "CPU time", "weakest match"],
        rows,
    )
