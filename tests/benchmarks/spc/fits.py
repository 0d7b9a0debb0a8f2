"""Models that the parts of this benchmark share. Each is fitted once a run."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.spc.runs import good_sources
from varisource import VariationModel, load
from varisource.simulate.shapes import SHAPES

NAMES = ("gasket", "thread", "rib")
FITS = {3000: 2, 1000: 4, 200: 8}  # by the size of the baseline

# Through the environment, so that the worker processes find the same folder.
if "BENCH_FITS" not in os.environ:
    os.environ["BENCH_FITS"] = tempfile.mkdtemp(prefix="varisource-fits-")
    atexit.register(shutil.rmtree, os.environ["BENCH_FITS"])


def kept(name, fit):
    path = Path(os.environ["BENCH_FITS"]) / f"{name}.model"
    if not path.exists():
        fit().save(path)
    return load(path)


def fitted(shape, distribution, parts, seed, method="auto"):
    def fit():
        scans = SHAPES[shape].sample(parts, seed, distribution).scans
        return VariationModel(method=method, random_state=seed).fit(scans)

    return kept(f"{shape}-{distribution}-{parts}-{seed}-{method}", fit)


def model_for(name, parts, seed, autocorrelation):
    """Of normal sources."""
    if not autocorrelation:
        return fitted(name, "normal", parts, seed)

    def fit():
        shape, rng = SHAPES[name], np.random.default_rng(seed)
        baseline = shape.measure(good_sources(shape, parts, rng, autocorrelation), rng)
        return VariationModel(random_state=seed).fit(baseline.scans)

    return kept(f"{name}-lag-{autocorrelation}-{parts}-{seed}", fit)
