"""Chapters 4 and 5: do `alternating` and `regularized` separate sources better than `nlpca`?"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from tests.benchmarks.dissertation import data
from tests.benchmarks.harness import SEEDS, print_table, run_all
from tests.benchmarks.measures import squared_error, weakest_match
from varisource import RecipeOptions, VariationModel
from varisource.measures import mean_squared_tvcs, midpoint_tvcs, reflected_tvcs, vss

_PENALTIES = {"T": "tangent", "C": "correlation", "K": "kurtosis"}
_METHODS = ["nlpca", "alternating", "regularized"]
_PAIRS = ["regularized T+C", "regularized C+K", "regularized T+K"]


@dataclass(frozen=True)
class Network:
    """The published settings of one experiment, within a budget of updates."""

    hidden: int
    batch_size: int
    updates: int
    weights: tuple[float, float, float] | None = None  # λ_T, λ_C, λ_K; None: not published

    def fit(self, variant, scans, seed):
        method, _, chosen = variant.partition(" ")
        options = {"hidden": self.hidden, "batch_size": self.batch_size, "updates": self.updates}
        if method == "alternating":
            options["updates"] *= 2  # as in section 4.4, since each code learns half the time
        if method == "regularized" and self.weights:
            variance = scans.var(axis=0).sum()
            for (letter, name), weight in zip(_PENALTIES.items(), self.weights, strict=True):
                options[name] = weight / variance if letter in (chosen or "TCK") else 0.0
        options = None if method == "auto" else options
        recipe = RecipeOptions(despike=False)  # a digit's strokes are spikes along the image's rows
        return VariationModel(2, method, seed, recipe=recipe, method_options=options).fit(scans)


_SMALL = Network(75, 150, 4000, (0.01, 0.01, 0.001))
_LARGE = Network(200, 200, 12_000, (1, 0.1, 1))
_BOWL = Network(25, 500, 800)
_THREES = Network(150, 750, 600)
_ZEROS = Network(800, 150, 600, (10, 10, 1))

ROLLS = {
    "small": (data.Roll(), _SMALL),
    "normal": (data.Roll(normal=True), _SMALL),
    "large": (data.Roll((1.5 * np.pi, 4.5 * np.pi), (0, 30)), _LARGE),
    **{f"noise {noise}": (data.Roll(noise=noise), _SMALL) for noise in (0.1, 0.25, 0.5, 1, 2)},
}


def on_roll(name, variant, seed):
    (roll, network), rng = ROLLS[name], np.random.default_rng(seed)
    fitted, tested = roll.sample(rng), roll.sample(rng)
    model = network.fit(variant, fitted.scans, seed)
    angle = vss(model, tested.scans, data.roll_tangents(tested.sources))
    return angle, squared_error(model, tested)


def on_bowl(variant, seed):
    fitted, tested = data.BOWL.sample(3000, seed), data.BOWL.sample(1000, seed + 100)
    model = _BOWL.fit(variant, fitted.scans, seed)
    return (
        reflected_tvcs(model, tested.scans, data.BOWL_MIRROR),
        weakest_match(model.transform(tested.scans), tested.sources),
        squared_error(model, tested),
    )


def on_digits(digit, test_share, network, variant, seed):
    fitted, tested = data.digits(digit, test_share)
    model = network.fit(variant, fitted, seed)
    rebuilt = np.nan_to_num(model.inverse_transform(model.transform(tested)))
    error = ((rebuilt - tested) ** 2).sum(axis=1).mean()
    return midpoint_tvcs(model, tested), mean_squared_tvcs(model, tested), error


def auto():
    results = np.reshape(run_all(on_roll, product(ROLLS, ["auto"], SEEDS)), (len(ROLLS), -1, 2))
    rows = [[name, *map(_spread, each.T)] for name, each in zip(ROLLS, results, strict=True)]
    print_table(_title("`auto` on the rolls"), ["roll", "VSS, degrees", "error"], rows)


def rolls():
    rows = []
    for name in ROLLS:
        variants = _METHODS + _PAIRS * (name == "small")
        rows += [[name, *row] for row in _compare(partial(on_roll, name), variants)]
    print_table(_title("Rolls"), ["roll", "method", "VSS, degrees", "beats `nlpca`", "error"], rows)


def bowl():
    header = ["method", "reflected TVCS", "beats `nlpca`", "weakest match", "error"]
    print_table(_title("Bowl"), header, _compare(on_bowl, _METHODS))


def mnist():
    if not data.MNIST.exists():
        print(f"\nMNIST is skipped: {data.MNIST} is missing.")
        return
    rows = []
    for name, *experiment in [("threes", 3, 0.2, _THREES), ("zeros", 0, 0.3, _ZEROS)]:
        rows += [[name, *row] for row in _compare(partial(on_digits, *experiment), _METHODS)]
    header = ["digits", "method", "midpoint TVCS", "beats `nlpca`", "mean squared TVCS", "SSE"]
    print_table(_title("MNIST"), header, rows)


def _compare(run, variants):
    """A row per variant. The first is `nlpca`, and `run` gives the measure of mixing first.

    On one seed, all variants get the same parts and the same starting weights.
    """
    results = np.reshape(run_all(run, product(variants, SEEDS)), (len(variants), len(SEEDS), -1))
    rows = []
    for variant, each in zip(variants, results, strict=True):
        wins = f"{(each[:, 0] < results[0, :, 0]).sum()} of {len(SEEDS)}"
        mixing, *others = map(_spread, each.T)
        rows.append([f"`{variant}`", mixing, "–" if variant == "nlpca" else wins, *others])
    return rows


def _title(subject):
    return f"{subject}: median (lowest to highest) of {len(SEEDS)} seeds"


def _spread(values):
    return f"{np.median(values):.3g} ({values.min():.3g} to {values.max():.3g})"
