"""Surfaces: a family of parts, Kinect frames, a real carton, and speed beside plain Open3D."""

from tests.benchmarks.harness import run_parts
from tests.benchmarks.surfaces import carton, family, kinect, memory, speed, streamed


def main(parts):
    modules = (family, kinect, carton, speed, memory, streamed)
    run_parts({each.__name__.rpartition(".")[2]: each.main for each in modules}, parts)
