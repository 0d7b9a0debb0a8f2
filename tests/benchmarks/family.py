"""True sources on shapes that no method was developed on."""

import time

import numpy as np
import pandas as pd

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.measures import pair_sources, squared_error
from varisource import VariationModel, VarisourceError
from varisource.simulate.family import REPORT_SEEDS, draw_shape

PARTS = 1000
MOVE = 6  # standard deviations


def moves_read_right(model, shape, parts, pairs):
    """For each true source: whether its move, either way, reads 5σ to 7σ on its own coordinate
    and under 1σ on every other. A reading is the change of the median over 200 parts."""
    rng, sources = np.random.default_rng(0), parts.sources[:200]
    spread = model.transform(parts.scans).std(axis=0)
    before = np.median(model.transform(parts.scans[:200]), axis=0)
    right = pairs < model.n_sources_
    for source in np.flatnonzero(right):
        for move in (-MOVE, MOVE):
            moved = shape.measure(sources + move * np.eye(shape.n_sources)[source], rng)
            read = np.abs(np.median(model.transform(moved.scans), axis=0) - before) / spread
            others = np.delete(read, pairs[source])
            right[source] &= abs(read[pairs[source]] - MOVE) <= 1 and (others < 1).all()
    return right


def recover_drawn(method, seed):
    """A row for each true source of one shape. A refused fit has found none of them."""
    shape = draw_shape(seed)
    seen, unseen = (shape.sample(PARTS, 2 * seed + offset) for offset in (0, 1))
    rows = pd.DataFrame({"seed": seed, "textured": shape.textured}, index=range(shape.n_sources))
    started = time.process_time()
    try:
        model = VariationModel(method=method).fit(seen.scans)
    except VarisourceError:
        lost = {"match": 0.0, "uncertain": False, "moves": False, "error": np.inf}
        return rows.assign(seconds=np.nan, right_count=False, **lost)
    rows["seconds"] = time.process_time() - started
    pairs, matches = pair_sources(model.transform(unseen.scans), unseen.sources)
    uncertain = [source.uncertain for source in model.sources_] + [False] * shape.n_sources
    return rows.assign(
        right_count=model.n_sources_ == shape.n_sources,
        match=matches,
        uncertain=np.array(uncertain)[pairs],
        moves=moves_read_right(model, shape, unseen, pairs),
        error=squared_error(model, unseen) / shape.floor,
    )


def figures(sources):
    """By measure: its target, and what `sources`, the rows of `recover_drawn`, reach."""
    shapes = sources.groupby("seed").min()
    wrong, right = sources[sources.match < 0.9], sources[sources.match > 0.98]

    def share(chosen):
        return f"{chosen.mean():.0%} ({chosen.sum()} of {len(chosen)})"

    return {
        "Weakest match, median": ("0.99", f"{shapes.match.median():.3f}"),
        "Shapes with a weakest match of 0.95 or more": ("80%", share(shapes.match >= 0.95)),
        "Right count": ("90%", share(shapes.right_count)),
        "Sources below 0.9 that are not called uncertain": ("under 5%", share(~wrong.uncertain)),
        "Sources above 0.98 that are called uncertain": ("under 15%", share(right.uncertain)),
        "Error over the floor, white noise, median": (
            "2",
            f"{shapes.error[~shapes.textured].median():.1f}",
        ),
        "Shapes on which every 6σ move reads right": ("80%", share(shapes.moves)),
        "Sources whose 6σ move reads right": ("", share(sources.moves)),
        "Fitting, median CPU seconds": ("", f"{shapes.seconds.median():.1f}"),
    }


def print_family():
    methods = "auto", "pca"
    columns = [
        figures(pd.concat(run_all(recover_drawn, [(method, seed) for seed in REPORT_SEEDS])))
        for method in methods
    ]
    print_table(
        f"{len(REPORT_SEEDS)} shapes drawn at random",
        ["measure", "target", *(f"`{method}`" for method in methods)],
        [
            [measure, target, *(column[measure][1] for column in columns)]
            for measure, (target, _) in columns[0].items()
        ],
    )
