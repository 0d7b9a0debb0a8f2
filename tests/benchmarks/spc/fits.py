"""Models that the parts of this benchmark share. Each is fitted once a run."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from varisource import VariationModel, load
from varisource.simulate.shapes import SHAPES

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
