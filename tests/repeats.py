"""Repeat scans of gaskets, as a gauge study takes them."""

from itertools import product

import numpy as np
import pandas as pd

from varisource import Scan
from varisource.simulate.shapes import SHAPES

PARTS = SHAPES["gasket"].sample(10, seed=3, distribution="normal").scans
OPERATORS = "ABC"


def repeats(parts=10, operators=3, trials=3, noise=0.002, seed=0):
    """`noise` is the scanner's sigma, or one for each point."""
    rng = np.random.default_rng(seed)
    return [
        Scan(
            PARTS[part] + noise * rng.normal(size=PARTS.shape[1]),
            part_id=f"P{part + 1}",
            tags={"operator": operator, "trial": trial + 1},
        )
        for trial, operator, part in product(range(trials), OPERATORS[:operators], range(parts))
    ]


def as_csv(scans):
    labels = pd.DataFrame({"part_id": scan.part_id, **scan.tags} for scan in scans)
    readings = pd.DataFrame([scan.z for scan in scans]).add_prefix("z")
    return pd.concat([labels, readings], axis=1).to_csv(index=False)
