"""Sources, pose and faults, on parts and sensors that no method was developed on.

While developing, `print_figures([judge(seed) for seed in range(4)])`.
"""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.measures import pair_sources
from varisource import VariationModel, VarisourceError
from varisource.prepare.surfaces.geometry import motion, moved, some, turns
from varisource.scoring.statistics import STORED
from varisource.simulate.surface_family import REPORT_SEEDS, Fault, draw_part

BASELINE, UNSEEN = 250, 200
# Depth in multiples of the noise, width in readings, and how many of each kind.
SIZES = {"small": (4, 3, 10), "large": (8, 6, 5)}
# The beginnings of the kinds of read-out that name each movement.
NAMES = {
    "shift": ("move_x", "move_y"),
    "height": ("region", "bulge", "size_z", "move_z"),
    "size": ("size_x", "size_y", "size"),
    "bow": ("bow",),
    "twist": ("twist",),
}


@dataclass(frozen=True)
class Judged:
    seed: int
    kind: str
    causes: pd.DataFrame  # movement, match, name, right_feature, right_movement
    parts: pd.DataFrame  # `assess`'s columns, with fault, size, placed and depth_error
    sources: int = 0
    pose_share: float = np.nan
    seconds: float = np.nan


def judge(seed, part=None, model=None, **options):
    """Fits `VariationModel(**options)` unless given a model. A refused fit has found nothing."""
    part = part or draw_part(seed)
    scans = None if model else part.sample(BASELINE, 3 * seed).scans
    started = time.process_time()
    try:
        model = model or VariationModel(**options).fit(scans)
    except VarisourceError as error:
        lost = {"match": 0.0, "name": str(error), "right_feature": False, "right_movement": False}
        causes = pd.DataFrame({"movement": [cause.movement for cause in part.causes], **lost})
        return Judged(seed, part.body.kind, causes, pd.DataFrame())
    seconds = time.process_time() - started
    unseen, to_part = part.sample(UNSEEN, 3 * seed + 1), np.linalg.inv(to_model_frame(part, model))
    good = model.assess(unseen.scans)
    coordinates = good.filter(regex=r"^source_\d+$").to_numpy()
    scored = ~np.isnan(coordinates).any(axis=1)
    coordinates, truth = coordinates[scored], unseen.sources[scored]
    causes = judge_causes(part, model, *pair_sources(coordinates, truth), to_part)
    parts = pd.concat([good.assign(fault="", size=""), judge_faults(part, model, seed, to_part)])
    share = pose_share(coordinates, truth, unseen.placements[scored])
    return Judged(seed, part.body.kind, causes, parts, model.n_sources_, share, seconds)


def to_model_frame(part, model):
    """(4, 4): from the part's own frame to that of the model's spots, both having z up."""
    typical = some(model.recipe_.shapes(model.decode(np.zeros((1, model.n_sources_))))[0], 600)
    vertices, fits = part.body.vertices, []
    tree, (x, y) = KDTree(vertices), np.linalg.eigh(np.cov(typical[:, :2].T))[1][:, 1]
    for rotation in turns(np.array([0, np.pi]) - np.arctan2(y, x)):
        points = typical @ rotation.T
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        rise = vertices[:, 2].max() - points[:, 2].max()
        to_part = motion(rotation, np.append(-middle[:2], rise))
        for _ in range(30):
            points = moved(typical, to_part)
            distances, nearest = tree.query(points)
            ours, theirs = (each[:, :2] @ [1, 1j] for each in (points, vertices[nearest]))
            turn = turns(np.angle([np.vdot(ours - ours.mean(), theirs - theirs.mean())]))[0]
            to_part = motion(turn, (vertices[nearest] - points @ turn.T).mean(axis=0)) @ to_part
        fits.append((np.mean(distances**2), to_part))
    return np.linalg.inv(min(fits, key=lambda fit: fit[0])[1])


def pose_share(coordinates, sources, placements):
    """The largest share of a coordinate's variance that the pose explains beyond the true causes,
    less what so many terms explain by chance."""

    def left(*terms):
        design = np.column_stack([np.ones(len(sources)), *terms])
        weights, _, rank, _ = np.linalg.lstsq(design, coordinates)
        return ((coordinates - design @ weights) ** 2).sum(axis=0) / (len(design) - rank)

    angles = placements[:, 2:] * np.arange(1, 5)
    pose = placements[:, :2], np.sin(angles), np.cos(angles)
    explained = left(sources, sources**2) - left(sources, sources**2, *pose)
    return float((explained / left()).clip(0, 1).max())


def judge_causes(part, model, pairs, matches, to_part):
    rows = []
    for cause, pair, match in zip(part.causes, pairs, matches, strict=True):
        name, feature, movement = "", False, False
        if pair < model.n_sources_:
            name, leading = model.sources_[pair].name, model.sources_[pair].readouts[0]
            movement = leading.kind.startswith(NAMES[cause.movement])
            if cause.feature is None:
                feature = leading.at is None and movement
            elif leading.at is not None:
                place = moved(np.array([[*leading.at[:2], 0]]), to_part)[0, :2]
                feature = feature_at(part, place) == cause.feature
        rows.append((cause.movement, match, name, feature, feature and movement))
    columns = ["movement", "match", "name", "right_feature", "right_movement"]
    return pd.DataFrame(rows, columns=columns)


def feature_at(part, place):
    """The nearest, if `place` is on it or within two readings of its foot."""

    def beyond(feature):
        x, y = np.abs(place - feature.place)
        return np.hypot(x, max(y - feature.reach, 0)) - feature.radius - feature.edge / 2

    nearest = min(part.body.features, key=beyond)
    return nearest if beyond(nearest) <= 2 * part.sensor.spacing else None


def judge_faults(part, model, seed, to_part):
    rng, tables = np.random.default_rng(3 * seed + 2), []
    for size, (depth, width, count) in SIZES.items():
        for kind in part.faults:
            faulty = part.sample(count, int(rng.integers(2**32)), Fault(kind, depth, width))
            table, planted = model.assess(faulty.scans), pd.DataFrame(faulty.faults)
            spots = moved(table[["spot_x", "spot_y", "spot_z"]].to_numpy(), to_part)
            off = np.linalg.norm((spots - np.stack(planted.place))[:, :2], axis=1)
            placed = table.flag & (off <= planted.length / 2 + part.sensor.spacing)
            error = (table.spot_depth / planted.depth - 1).where(placed & (kind != "bend"))
            tables.append(table.assign(fault=kind, size=size, placed=placed, depth_error=error))
    return pd.concat(tables)


def auc(parts, statistic):
    """Of all faults against the good parts. A part with no value counts as the worst."""
    if parts.empty:
        return 0.5
    return roc_auc_score(parts.fault != "", parts[statistic].rank(na_option="bottom"))


def figures(results):
    """Rows of a measure, what `results` of `judge` reach, and the target."""
    causes, parts = (pd.concat(getattr(r, name) for r in results) for name in ("causes", "parts"))
    aucs = {n: np.mean([auc(r.parts, n) for r in results]) for n in ("severity", *STORED)}
    severity, best = aucs.pop("severity"), max(aucs, key=aucs.get)
    small, shares = parts[parts["size"] == "small"], [r.pose_share for r in results]
    weakest = np.median([r.causes.match.min() for r in results])

    def share(chosen):
        return f"{chosen.mean():.1%} ({chosen.sum()} of {len(chosen)})"

    def depth(size):
        errors = parts[parts["size"] == size].depth_error.dropna()
        return f"{errors.abs().median():.0%}, with a bias of {errors.median():+.0%}"

    return [
        ["Models fitted", share(pd.Series([not r.parts.empty for r in results])), ""],
        ["AUC of severity, mean", f"{severity:.3f}", "0.95"],
        ["AUC of the best single statistic", f"{aucs[best]:.3f} (`{best}`)", "at most 0.02 more"],
        ["Good parts flagged", share(parts[parts.fault == ""].flag), "at most 1%"],
        ["Small faults flagged", share(small.flag), "85%"],
        *[[f"– {kind}", share(own.flag), ""] for kind, own in small.groupby("fault", sort=False)],
        ["Small faults flagged at their place", share(small.placed.astype(bool)), ""],
        ["Large faults flagged", share(parts[parts["size"] == "large"].flag), ""],
        *[[f"Error of the stated depth, {size}, median", depth(size), "20%"] for size in SIZES],
        ["Largest share of a source that pose explains", f"{np.nanmax(shares):.1%}", "under 10%"],
        ["Right count", share(pd.Series([r.sources == len(r.causes) for r in results])), ""],
        ["Weakest match, median", f"{weakest:.3f}", "0.97"],
        ["Right feature named", share(causes.right_feature), "90%"],
        ["Right feature and movement named", share(causes.right_movement), ""],
        ["Fitting, median CPU seconds", f"{np.nanmedian([r.seconds for r in results]):.0f}", ""],
    ]


def print_figures(results):
    print_table(
        "Part by part",
        ["seed", "part", "causes", "sources", "weakest match", "pose", "named", "AUC"],
        [
            [
                *(r.seed, r.kind, len(r.causes), r.sources, f"{r.causes.match.min():.3f}"),
                *(f"{r.pose_share:.1%}", r.causes.right_feature.sum()),
                f"{auc(r.parts, 'severity'):.3f}",
            ]
            for r in results
        ],
    )
    sizes = "; ".join(
        f"{name} faults are {depth} times the noise deep and {width} readings across"
        for name, (depth, width, _) in SIZES.items()
    )
    title = f"{len(results)} parts drawn at random, with {BASELINE} scans to fit; {sizes}"
    print_table(title, ["measure", "measured", "target"], figures(results))


def main():
    print_figures(run_all(judge, [(seed,) for seed in REPORT_SEEDS]))
