"""Surfaces: simulated Kinect frames, a real carton's cloud, and speed beside plain Open3D."""

from tests.benchmarks.harness import run_parts
from tests.benchmarks.surfaces import carton, kinect, speed


def main(parts):
    run_parts({"kinect": kinect.main, "carton": carton.main, "speed": speed.main}, parts)
