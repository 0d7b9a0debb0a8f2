"""Known sources on real geometry: a Kinect's cloud of a milk carton, in any pose."""

import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tests.benchmarks.harness import SHARED_DATA, print_table
from tests.benchmarks.measures import pair_sources
from varisource import VariationModel, read

BASELINE, UNSEEN = 300, 200
LARGEST, NOISE, KEPT = 0.004, 0.0005, 0.7  # in metres, as the cloud is


def cartons(count, seed, folder=SHARED_DATA):
    """Clouds and their sources: a bulge towards the camera, and a sideways bend of the length."""
    points = read(folder / "formats" / "milk.pcd")[0].views[0].xyz.reshape(-1, 3).astype(float)
    towards = -points.mean(axis=0) / np.linalg.norm(points.mean(axis=0))
    points -= points.mean(axis=0)
    long = np.linalg.svd(points, full_matrices=False)[2][0]
    long *= np.sign(long[1])
    along = points @ long / np.abs(points @ long).max()
    middle = points[np.linalg.norm(points - 0.04 * long - 0.03 * towards, axis=1).argmin()]
    bulge = np.exp(-((points - middle) ** 2).sum(axis=1) / 0.04**2)[:, None] * towards
    sideways = np.cross(long, towards)
    bend = along[:, None] ** 2 * sideways / np.linalg.norm(sideways)

    rng, clouds = np.random.default_rng(seed), []
    sources = rng.uniform(-1, 1, (count, 2))
    for first, second in sources * LARGEST:
        cloud = rng.permutation(points + first * bulge + second * bend)[: int(KEPT * len(points))]
        cloud += rng.normal(0, NOISE, cloud.shape)
        turn = Rotation.from_quat(rng.normal(size=4))
        clouds.append(turn.apply(cloud) + rng.uniform(-0.1, 0.1, 3))
    return clouds, sources


def through_files(clouds):
    with tempfile.TemporaryDirectory() as folder:
        for number, cloud in enumerate(clouds):
            trimesh.PointCloud(cloud).export(Path(folder) / f"{number:04d}.ply")
        return list(read(folder))


def main():
    scans = through_files(cartons(BASELINE, seed=0)[0])
    started = time.process_time()
    model = VariationModel().fit(scans)
    seconds = time.process_time() - started
    clouds, sources = cartons(UNSEEN, seed=1)
    scores = model.assess(through_files(clouds))
    registered = scores.pose_x.notna().to_numpy()
    coordinates = scores.filter(regex=r"^source_\d+$").to_numpy()[registered]
    bulge, bend = pair_sources(coordinates, sources[registered])[1]
    print_table(
        f"The milk carton: {BASELINE} PLY files to fit, {UNSEEN} unseen",
        ["figure", "measured", "target"],
        [
            ["registered", f"{registered.mean():.1%}", ""],
            ["sources found", model.n_sources_, 2],
            ["match, bulge", f"{bulge:.3f}", "≥ 0.95"],
            ["match, bend", f"{bend:.3f}", "≥ 0.95"],
            ["good parts flagged", f"{scores.flag.mean():.1%}", ""],
            ["CPU time to fit", f"{seconds:.0f} s", ""],
        ],
    )
    print(f"\n{model.recipe_.describe()}")
