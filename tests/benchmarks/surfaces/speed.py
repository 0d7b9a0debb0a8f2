"""One 640×480 frame at a time to its coordinates, beside the plain Open3D sequence to its pose.

Open3D is spared the hard parts: it is told the table's plane and the exact mean shape, and starts
within 3° and 3 mm of the true pose. Its best sequence is the quickest of those tried that is about
as accurate as varisource, or if none is, as the most accurate of them.
"""

import time

import numpy as np
from scipy.spatial.transform import Rotation

from tests.benchmarks.harness import print_table
from varisource import VariationModel
from varisource.prepare.surfaces.geometry import motion, open3d
from varisource.simulate import housing
from varisource.simulate.kinect import KinectLine

BASELINE, FRAMES = 200, 100
CLEARANCE_MM = 3.5
VOXELS_MM = 2, 3, 4, 6, 8
AS_ACCURATE = 1.2  # times the error


class PlainOpen3d:
    def __init__(self, line, voxel_mm, crop_first):
        self.o3d, self.line, self.voxel_mm, self.crop_first = open3d(), line, voxel_mm, crop_first
        x, y = np.mgrid[-92:92:0.5, -60:60:0.5]
        points = np.stack([x, y, housing.heights(x, y, np.zeros(3))], axis=2).reshape(-1, 3)
        cloud = self.o3d.geometry.PointCloud(self.o3d.utility.Vector3dVector(points))
        self.target = self._standing(cloud).voxel_down_sample(voxel_mm)
        self.target.estimate_normals()

    def pose(self, scan, start):
        """x, y and the angle."""
        o3d, line, lens = self.o3d, self.line, self.line.intrinsics
        camera = o3d.camera.PinholeCameraIntrinsic(
            line.width, line.height, lens.fx, lens.fy, lens.cx, lens.cy
        )
        cloud = o3d.geometry.PointCloud.create_from_depth_image(
            o3d.geometry.Image(scan.views[0].depth), camera, np.linalg.inv(line.camera), 1, 5000
        )
        if self.crop_first:
            cloud = self._standing(cloud).voxel_down_sample(self.voxel_mm)
        else:
            cloud = self._standing(cloud.voxel_down_sample(self.voxel_mm))
        cloud.estimate_normals()
        icp = o3d.pipelines.registration
        guess = motion(Rotation.from_euler("z", start[2]).as_matrix(), np.append(start[:2], 0))
        found = icp.registration_icp(
            cloud, self.target, 6, np.linalg.inv(guess), icp.TransformationEstimationPointToPlane()
        )
        back = np.linalg.inv(found.transformation)
        return back[0, 3], back[1, 3], np.arctan2(back[1, 0], back[0, 0])

    def _standing(self, cloud):
        box = self.o3d.geometry.AxisAlignedBoundingBox([-1e3, -1e3, CLEARANCE_MM], [1e3] * 3)
        return cloud.crop(box)


def pose_errors(poses, placements):
    """Root mean squares, in mm and degrees, after the best change of frames at either end."""
    turn = np.exp(1j * (poses[:, 2] - placements[:, 2]))
    place, true = poses[:, :2] @ [1, 1j], placements[:, :2] @ [1, 1j]
    frames = np.column_stack([np.ones(len(true)), true, np.exp(1j * placements[:, 2])])
    left = place - frames @ np.linalg.lstsq(frames, place)[0]
    return np.sqrt(np.mean(np.abs(left) ** 2)), np.degrees(np.angle(turn / turn.mean()).std())


def timed(pose_of, frames):
    pose_of(0)
    started = time.process_time()
    poses = np.array([pose_of(index) for index in range(FRAMES)])
    return (time.process_time() - started) / FRAMES, *pose_errors(poses, frames.placements)


def main():
    line = KinectLine()
    model = VariationModel(line.n_sources).fit(line.sample(BASELINE, seed=0).scans)
    frames = line.sample(FRAMES, seed=1)
    nudges = np.random.default_rng(0).uniform(-1, 1, (FRAMES, 3)) * [3, 3, np.radians(3)]

    def ours(index):
        row = model.assess([frames.scans[index]]).iloc[0]
        return row.pose_x, row.pose_y, np.radians(row.pose_turn)

    def plain(voxel_mm, crop_first):
        sequence, starts = PlainOpen3d(line, voxel_mm, crop_first), frames.placements + nudges
        return timed(lambda index: sequence.pose(frames.scans[index], starts[index]), frames)

    judged = timed(ours, frames)
    started = time.process_time()
    for scan in frames.scans:
        model.transform([scan])
    results = {
        "varisource, to coordinates": ((time.process_time() - started) / FRAMES, *judged[1:]),
        "varisource, with all its checks": judged,
        "Open3D, 2 mm voxels": plain(2, False),
        "Open3D, 4 mm voxels": plain(4, False),
    } | {f"Open3D, table cropped first, {mm} mm voxels": plain(mm, True) for mm in VOXELS_MM}
    (own, *errors), _, *rivals = results.values()
    worse = np.array([max(np.divide(rival[1:], errors)) for rival in rivals])
    equals = np.flatnonzero(worse <= AS_ACCURATE * max(1, worse.min()))
    best = min(equals, key=lambda index: rivals[index][0])
    print_table(
        f"A 640×480 frame, in CPU time, over {FRAMES} frames; the camera gives 30 a second",
        ["way", "ms", "frames a second", "times as long", "offset error, mm", "turn error, °"],
        [
            [name, f"{1e3 * s:.1f}", f"{1 / s:.0f}", f"{s / own:.1f}", f"{mm:.2f}", f"{turn:.3f}"]
            for name, (s, mm, turn) in results.items()
        ],
    )
    print_table(
        "Against Open3D's best sequence at equal accuracy",
        ["sequence", "times as long", "target"],
        [[list(results)[2 + best], f"{rivals[best][0] / own:.1f}", 3]],
    )
