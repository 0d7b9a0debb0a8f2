"""The demo's lines, and what goes wrong on each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from varisource.simulate.drifting import DriftingLine
from varisource.simulate.housing_line import HousingLine
from varisource.simulate.line import GasketLine


@dataclass(frozen=True)
class Story:
    title: str
    kind: Literal["profile", "surface"]
    line: Callable[[int, int], DriftingLine]  # from the numbers of steady and of drifting parts
    baseline_parts: int
    steady_parts: int
    drifting_parts: int
    opening: str
    fault: str
    truth: str


STORIES = {
    "gasket": Story(
        title="Gasket line",
        kind="profile",
        line=GasketLine,
        baseline_parts=1000,
        steady_parts=200,
        drifting_parts=300,
        opening="A nozzle lays gasket beads, and a laser scans {count:,} good ones.",
        fault="the nozzle works loose",
        truth="the nozzle drifted {mm:g} mm to the right",
    ),
    "kinect": Story(
        title="Kinect line",
        kind="surface",
        line=HousingLine,
        baseline_parts=200,
        steady_parts=30,
        drifting_parts=90,
        opening="Moulded housings land on a table any way round, "
        "and a Kinect takes a depth frame of {count:,} good ones.",
        fault="a pin in the mould backs out",
        truth="the boss grew steadily until it was {mm:g} mm taller",
    ),
}
