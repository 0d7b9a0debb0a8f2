"""Tables 3.1 to 3.4: the error to the noiseless scan (Eq. 3.12)."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from tests.benchmarks.dissertation.data import BOWL, Beads, gasket
from tests.benchmarks.harness import SEEDS, print_table, run_all
from tests.benchmarks.measures import squared_error
from varisource import VariationModel

_PUBLISHED_SEEDS = range(3)
_TEST_PARTS = 2000
_ONE_SOURCE = {"hidden": [25, 25, 150]}


@dataclass(frozen=True)
class Cell:
    beads: Beads
    n_parts: int
    published: dict[str, float]  # by method
    deep_options: dict = field(default_factory=dict)
    on_training_parts: bool = False


def _table_3_4(draw, n_parts, manifold, deep):
    published = {"deep": deep, "manifold": manifold}
    return Cell(gasket(draw, draw, noise=0.03), n_parts, published, on_training_parts=True)


CELLS = {
    "3.1": Cell(
        gasket("levels", "fixed"),
        12_000,
        {"deep": 0.002012, "reindexed-pca": 0.003087, "pca": 0.047566},
        _ONE_SOURCE,
    ),
    "3.2": Cell(
        gasket("levels", "uniform"),
        12_000,
        {"deep": 0.013034, "reindexed-pca": 0.017472, "pca": 0.118022},
    ),
    "3.3": Cell(
        Beads(BOWL, ("levels", "fixed")), 12_000, {"deep": 0.00654, "pca": 1.31961}, _ONE_SOURCE
    ),
    "3.4 unique, 200": _table_3_4("uniform", 200, 0.0140, 0.0130),
    "3.4 replicated, 200": _table_3_4("levels", 200, 0.0164, 0.0123),
    "3.4 unique, 1,000": _table_3_4("uniform", 1000, 0.0079, 0.0070),
    "3.4 replicated, 1,000": _table_3_4("levels", 1000, 0.0082, 0.0049),
}


def error(name, method, seed):
    cell, rng = CELLS[name], np.random.default_rng(seed)
    parts = cell.beads.sample(cell.n_parts, rng)
    options = cell.deep_options if method == "deep" else None
    model = VariationModel(cell.beads.n_sources, method, seed, method_options=options)
    model.fit(parts.scans)
    tested = parts if cell.on_training_parts else cell.beads.sample(_TEST_PARTS, rng)
    return squared_error(model, tested)


def auto():
    errors = np.reshape(run_all(error, product(CELLS, ["auto"], SEEDS)), (len(CELLS), -1))
    rows = []
    for (name, cell), each in zip(CELLS.items(), errors, strict=True):
        published = cell.published["deep"]
        below = "yes" if each.mean() < published else "no"
        rows.append([name, published, f"{each.mean():.4f}", f"{each.max():.4f}", below])
    header = ["table", "published autoencoder", "`auto`, mean", "worst seed", "mean is below"]
    print_table(f"Chapter 3: `auto` over {len(SEEDS)} seeds", header, rows)


def published_methods():
    methods = ["deep", "reindexed-pca", "pca", "manifold"]
    runs = [
        (name, method)
        for name, cell in CELLS.items()
        for method in methods
        if method in cell.published or cell.on_training_parts
    ]
    errors = run_all(error, [(*run, seed) for run in runs for seed in _PUBLISHED_SEEDS])
    means = dict(zip(runs, np.reshape(errors, (len(runs), -1)).mean(axis=1), strict=True))

    def entry(name, method):
        if (name, method) not in means:
            return "–"
        published = CELLS[name].published.get(method)
        return f"{means[name, method]:.4f}" + (f" ({published})" if published else "")

    print_table(
        f"Chapter 3: mean of {len(_PUBLISHED_SEEDS)} seeds (published)",
        ["table", *(f"`{method}`" for method in methods)],
        [[name, *(entry(name, method) for method in methods)] for name in CELLS],
    )
