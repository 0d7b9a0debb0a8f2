"""Faults of the gasket that no source explains, beside PCA's T² and SPE."""

import numpy as np
from sklearn.decomposition import PCA

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.real import t2_and_spe
from tests.benchmarks.spc.fits import fitted
from varisource.simulate.shapes import SHAPES

GASKET = SHAPES["gasket"]
BASELINE_PARTS, GOOD_PARTS, FAULTY_PARTS = 3000, 50_000, 5000
FITS = 2
MOST_COMPONENTS = 30


def faulty(distribution, seed):
    """Dented parts, and underfilled ones."""
    parts = GASKET.sample(FAULTY_PARTS, 2000 + seed, distribution)
    centres = np.random.default_rng(seed).uniform(0.3, 0.7, (FAULTY_PARTS, 1))
    dents = 0.15 * np.exp(-(((GASKET.x - centres) / 0.03) ** 2))
    return parts.scans - dents, parts.scans - 0.08 * parts.clean


def pca_caught(pca, good, faults, rate):
    """Its limits come from the very good parts that it is judged on, to flag `rate` of them."""
    usual = t2_and_spe(pca, good)
    ordered = np.sort(usual, axis=0)

    def extremity(statistics):
        return np.max([np.searchsorted(ordered[:, n], statistics[:, n]) for n in (0, 1)], axis=0)

    limit = np.quantile(extremity(usual), 1 - rate)
    return [(extremity(t2_and_spe(pca, scans)) > limit).mean() for scans in faults]


def caught(distribution, seed):
    """The share of good parts flagged, then for each fault ours, PCA's best and its components."""
    model = fitted("gasket", distribution, BASELINE_PARTS, seed)
    baseline = GASKET.sample(BASELINE_PARTS, seed, distribution).scans
    good = GASKET.sample(GOOD_PARTS, 1000 + seed, distribution).scans
    faults, rate = faulty(distribution, seed), model.assess(good).flag.mean()
    counts = range(1, MOST_COMPONENTS + 1)
    theirs = np.array([pca_caught(PCA(n).fit(baseline), good, faults, rate) for n in counts])
    ours = [model.assess(scans).flag.mean() for scans in faults]
    return np.array([[rate, rate], ours, theirs.max(axis=0), theirs.argmax(axis=0) + 1]).T


def faults():
    rows = []
    for distribution in ("uniform", "normal"):
        results = np.array(run_all(caught, [(distribution, seed) for seed in range(FITS)]))
        for fault, figures in zip(("dent", "underfill"), results.swapaxes(0, 1), strict=True):
            rate, ours, theirs, _ = figures.mean(axis=0)
            counts = "/".join(f"{count:.0f}" for count in np.unique(figures[:, 3]))
            rows.append(
                [distribution, fault, f"{rate:.2%}", f"{ours:.1%}", f"{theirs:.1%}", counts]
            )
    print_table(
        f"Faulty gaskets flagged, over {FITS} fits of {BASELINE_PARTS:,} parts",
        ["sources", "fault", "good parts, both", "varisource", "PCA", "its best components"],
        rows,
    )
