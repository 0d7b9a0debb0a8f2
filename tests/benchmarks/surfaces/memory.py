"""The peak memory of a large fit, against the size of its data."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tests.benchmarks.harness import print_table
from tests.benchmarks.measures import weakest_match
from tests.benchmarks.speed import peak_kilobytes
from varisource import RecipeOptions, Scan, VariationModel
from varisource_schemas.views import HeightMap

PARTS, SIDE = 5000, 256
AXIS = np.linspace(-50, 50, SIDE)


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
    started = time.perf_counter()
    model = VariationModel(recipe=recipe).fit(given(heights))
    seconds, peak = time.perf_counter() - started, 1024 * peak_kilobytes()
    unseen, sources = plates(300, 1)
    match = weakest_match(model.transform(given(unseen)), sources)
    sizes = f"{model.n_features_in_:,}", f"{peak / 2**20:,.0f} MiB", f"{peak / heights.nbytes:.2f}"
    return form, *sizes, f"{seconds:.0f} s", f"{match:.3f}"


def main():
    """Each fit runs alone in a new process, whose peak includes the data and all the imports."""
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        rows = [pool.submit(fit, form).result() for form in ("a table", "height maps")]
    print_table(
        f"Fitting {PARTS:,} parts × {SIDE**2:,} points",
        ["given as", "points compared", "peak", "over the data", "time", "weakest match"],
        rows,
    )
