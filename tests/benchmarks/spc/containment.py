"""Whether an alarm's list of suspects holds every part that moved, and how many others."""

import numpy as np

from tests.benchmarks.harness import print_table
from tests.unit.spc.test_containment import FAULTS, parts, suspects
from varisource import VariationModel

RUNS = 200


def containment():
    model, rows = VariationModel(2, "pca").fit(parts(np.zeros(800), 0)), []
    for name, sigmas in FAULTS.items():
        moved = sigmas > 0
        found = np.array([suspects(model, parts(sigmas, seed)) for seed in range(1, RUNS + 1)])
        whole, others = found[:, moved].all(axis=1).mean(), found[:, ~moved].sum(axis=1)
        rows.append([name, moved.sum(), f"{whole:.1%}", f"{np.median(others):.0f}"])
    header = ["change", "parts that moved", "runs with all of them listed", "others listed, median"]
    print_table(f"Suspect parts in {RUNS} runs of 800", header, rows)
