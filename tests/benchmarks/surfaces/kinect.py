"""Sources, pose and planted faults, from 640×480 frames of a part put down any way round."""

import time

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from tests.benchmarks.harness import print_table
from tests.benchmarks.measures import pair_sources
from varisource import VariationModel
from varisource.simulate.housing import SOURCES
from varisource.simulate.kinect import Dent, KinectLine
from varisource.simulate.shapes import NORMAL_SIGMA

BASELINE, UNSEEN, FAULTY = 1000, 1000, 200


def pose_share(coordinates, placements):
    """The largest share of a source's variance that the offsets and the angle explain."""
    angle = placements[:, 2:] * [1, 2]
    pose = np.hstack([placements[:, :2], np.sin(angle), np.cos(angle)])
    return max(LinearRegression().fit(pose, each).score(pose, each) for each in coordinates.T)


def to_model_frame(line, recipe):
    """(3, 2): takes (x, y, 1) in the part's own frame to the model's, found from deep dents."""
    rng, places = np.random.default_rng(0), np.array([[0, -25], [10, 25], [-65, 0], [50, -15]])
    plain = [line.scan(np.zeros(3), rng) for _ in places]
    dented = [line.scan(np.zeros(3), rng, dent=Dent(*place, 12, 8)) for place in places]
    lost = np.nan_to_num(recipe.prepare(plain).vectors - recipe.prepare(dented).vectors)
    found = [np.average(recipe.samples[:, :2], 0, each * (each > 4)) for each in lost]
    return np.linalg.lstsq(np.column_stack([places, np.ones(len(places))]), found)[0]


def main():
    line, rng = KinectLine(), np.random.default_rng(3)
    scans = line.sample(BASELINE, seed=0).scans
    started = time.process_time()
    model = VariationModel().fit(scans)
    seconds = time.process_time() - started
    del scans

    unseen = line.sample(UNSEEN, seed=1)
    good = model.assess(unseen.scans)
    registered = good.pose_x.notna().to_numpy()
    coordinates = good.filter(regex=r"^source_\d+$").to_numpy()[registered]
    matches = pair_sources(coordinates, unseen.sources[registered])[1]

    def faulty(faults):
        return pd.concat(
            model.assess([line.scan(rng.normal(0, NORMAL_SIGMA, 3), rng, **f)]) for f in faults
        )

    width, depth = 5 * line.pixel_mm, 5 * line.noise_mm
    places = rng.uniform([-75, -32], [55, 32], (FAULTY, 2))
    dented = faulty({"dent": Dent(*place, width, depth)} for place in places)
    planted = np.column_stack([places, np.ones(FAULTY)]) @ to_model_frame(line, model.recipe_)
    off = np.linalg.norm(dented[["spot_x", "spot_y"]].to_numpy() - planted, axis=1)
    gone = faulty([{"missing": 0.2}] * FAULTY)
    print_table(
        f"Kinect frames: {BASELINE:,} to fit, {UNSEEN:,} unseen, {FAULTY} of each fault",
        ["figure", "measured", "target"],
        [
            ["registered", f"{registered.mean():.1%}", "≥ 99%"],
            ["sources found", model.n_sources_, line.n_sources],
            *[[f"match, {n}", f"{m:.3f}", "≥ 0.95"] for n, m in zip(SOURCES, matches, strict=True)],
            [
                "largest share of a source that pose explains",
                f"{pose_share(coordinates, unseen.placements[registered]):.1%}",
                "< 5%",
            ],
            ["good parts flagged", f"{good.flag.mean():.1%}", ""],
            [
                f"dent {width:.1f} mm across and {depth:.1f} mm deep, flagged within its rim",
                f"{(dented.flag.to_numpy() & (off < width / 2)).mean():.1%}",
                "≥ 90%",
            ],
            ["a fifth of the surface gone, flagged", f"{gone.flag.mean():.1%}", "100%"],
            ["CPU time to fit", f"{seconds:.0f} s", ""],
        ],
    )
