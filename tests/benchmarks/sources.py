"""Recovering known sources: `auto` on the suite, the other methods, and harder cases."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.decomposition import FastICA

from tests.benchmarks import hardships
from tests.benchmarks.family import print_family
from tests.benchmarks.hardships import FURTHER_SHAPES, GASKET
from tests.benchmarks.harness import SEEDS, print_table, run_all, run_parts
from tests.benchmarks.measures import pair_sources, shift_response, squared_error, weakest_match
from tests.benchmarks.steering import print_channels, print_tags
from varisource import VariationModel, VarisourceError
from varisource.models.methods import METHODS
from varisource.simulate.shapes import SHAPES

PARTS = 3000
DISTRIBUTIONS = ("uniform", "normal")
SUITE = [case for case in product(SHAPES, DISTRIBUTIONS) if case != ("roll", "normal")]


def samples(name, distribution, seed):
    shape = (SHAPES | FURTHER_SHAPES)[name]
    return shape, *(shape.sample(PARTS, seed + offset, distribution) for offset in (0, 1000))


def recover(name, distribution, seed):
    shape, seen, unseen = samples(name, distribution, seed)
    model = VariationModel(random_state=seed).fit(seen.scans)
    pairs, matches = pair_sources(model.transform(unseen.scans), unseen.sources)
    right_count = model.n_sources_ == shape.n_sources
    own = other = np.nan
    if distribution == "normal" and right_count:
        own, other = shift_response(model, shape, unseen, pairs)
    return {
        "shape": name,
        "sources": distribution,
        "match": matches.min(),
        "error": squared_error(model, unseen) / shape.floor,
        "right_count": right_count,
        "uncertain": any(source.uncertain for source in model.sources_),
        "own": own,
        "other": other,
    }


def print_recovery(title, cases, seeds=SEEDS):
    runs = pd.DataFrame(run_all(recover, [(*case, seed) for case in cases for seed in seeds]))
    print_table(
        f"{title}, worst of {len(seeds)} seeds",
        [
            *("shape", "sources", "weakest match", "error / floor", "right count"),
            *("called uncertain", "3σ shift: own", "3σ shift: others"),
        ],
        [
            [
                *case,
                f"{group.match.min():.3f}",
                f"{group.error.max():.2f}",
                f"{group.right_count.sum()} of {len(group)}",
                f"{group.uncertain.sum()} of {len(group)}",
                *(f"{v:.2f}σ" if v == v else "" for v in (group.own.min(), group.other.max())),
            ]
            for case, group in runs.groupby(["shape", "sources"], sort=False)
        ],
    )


def compare(method, name, distribution):
    shape, seen, unseen = samples(name, distribution, 0)
    try:
        model = VariationModel(shape.n_sources, method.removesuffix(" + ica")).fit(seen.scans)
    except VarisourceError:
        return "refused"
    coordinates = model.transform(unseen.scans)
    if method.endswith(" + ica"):
        ica = FastICA(random_state=0, max_iter=2000).fit(model.transform(seen.scans))
        coordinates = ica.transform(coordinates)
    error = squared_error(model, unseen) / shape.floor
    return f"{weakest_match(coordinates, unseen.sources):.2f} / {error:,.{int(error < 100)}f}"


def other_methods():
    methods = ["pca + ica", *(method for method in METHODS if method != "auto")]
    cells = run_all(compare, [(method, *case) for case in SUITE for method in methods])
    print_table(
        "Other methods, told the number of sources: weakest match / error over floor, one seed",
        ["shape", "sources", *(f"`{method}`" for method in methods)],
        [
            [*case, *row]
            for case, row in zip(SUITE, np.reshape(cells, (len(SUITE), -1)), strict=True)
        ],
    )


def hardship(case, seed):
    rng = np.random.default_rng(seed)
    seen, unseen = (GASKET.sample(PARTS, seed + offset) for offset in (0, 1000))
    if case == "four cavities":
        seen, unseen = (hardships.from_cavities(PARTS, rng) for _ in range(2))
    if case.startswith("six levels"):
        seen = hardships.at_levels(1000, 2 if "both" in case else 1, rng)
    baseline, new = seen.scans, unseen.scans
    match case:
        case "100 parts":
            baseline = baseline[:100]
        case "2% gross outliers":
            baseline = hardships.with_outliers(baseline, rng)
        case "10% dropouts":
            baseline, new = (hardships.with_dropouts(scans, rng) for scans in (baseline, new))
        case "a fifth missing in new parts":
            new = hardships.with_gaps(new, rng)
        case "a fifth missing in all parts":
            baseline, new = (hardships.with_gaps(scans, rng) for scans in (baseline, new))
    model = VariationModel(random_state=seed).fit(baseline)
    match = weakest_match(model.transform(new), unseen.sources)
    return match, model.n_sources_ == GASKET.n_sources, len(model.summary_.left_out)


def hard_baselines():
    cases = ("100 parts", "2% gross outliers", "10% dropouts", "four cavities")
    cases += ("six levels of one source", "six levels of both")
    cases += ("a fifth missing in new parts", "a fifth missing in all parts")
    runs = np.reshape(run_all(hardship, product(cases, SEEDS)), (len(cases), len(SEEDS), -1))
    print_table(
        f"The gasket under hardship, worst of {len(SEEDS)} seeds",
        ["case", "weakest match", "right count", "parts left out"],
        [
            [
                case,
                f"{match.min():.3f}",
                f"{right.sum():.0f} of {len(SEEDS)}",
                f"{out.min():.0f} to {out.max():.0f}",
            ]
            for case, (match, right, out) in zip(cases, runs.mT, strict=True)
        ],
    )


def straight_error(method, n_parts, seed):
    shape, seen, unseen = samples("straight", "normal", seed)
    model = VariationModel(None if method == "auto" else shape.n_sources, method, seed)
    return squared_error(model.fit(seen.scans[:n_parts]), unseen)


def against_pca():
    sizes = (100, PARTS)
    errors = run_all(straight_error, product(("auto", "pca"), sizes, SEEDS))
    auto, pca = np.reshape(errors, (2, len(sizes), -1))
    print_table(
        f"Straight sources, worst of {len(SEEDS)} seeds",
        ["parts", "`auto`'s error over `pca`'s"],
        [[size, f"{ratios.max():.2f}"] for size, ratios in zip(sizes, auto / pca, strict=True)],
    )


def main(parts):
    further = [
        case for case in product(FURTHER_SHAPES, DISTRIBUTIONS) if case != ("runout", "normal")
    ]
    available = {
        "family": print_family,
        "tags": print_tags,
        "channels": print_channels,
        "suite": lambda: print_recovery("`auto` on the suite", SUITE),
        "methods": other_methods,
        "hardships": hard_baselines,
        "further": lambda: print_recovery("`auto` on further shapes", further, range(3)),
        "straight": against_pca,
    }
    run_parts(available, parts)
