"""Surfaces: simulated Kinect frames, a real carton's cloud, and speed beside plain Open3D."""

from tests.benchmarks.harness import run_parts
from tests.benchmarks.surfaces import carton, kinect, memory, speed, streamed


def main(parts):
    modules = (kinect, carton, speed, memory, streamed)
    run_parts({each.__name__.rpartition(".")[2]: each.main for each in modules}, parts)
