"""The demo's lines, and what goes wrong on each."""

from dataclasses import dataclass
from typing import Literal

from varisource.simulate.drifting import DriftingLine
from varisource.simulate.gasket_line import LOOSE_NOZZLE, GasketLine
from varisource.simulate.housing_line import HousingLine
from varisource.simulate.mould_line import SHOTS_PER_TOOL, SLIPPED_CAVITY, MouldLine
from varisource.simulate.press_line import PressLine


@dataclass(frozen=True)
class Story:
    title: str
    kind: Literal["profile", "surface"]
    line: type[DriftingLine]
    baseline_parts: int
    steady_parts: int
    drifting_parts: int
    faulty_parts: int  # from the start of the drift to the end of the story
    opening: str
    fault: str
    truth: str
    specification: str | None  # without one, a flagged part fails


STORIES = {
    "gasket": Story(
        title="Gasket line",
        kind="profile",
        line=GasketLine,
        baseline_parts=1000,
        steady_parts=100,
        drifting_parts=1,
        faulty_parts=160,
        opening="Four nozzles lay gasket beads, and a laser scans {count:,} good ones.",
        fault="one nozzle works loose",
        truth=f"nozzle {LOOSE_NOZZLE} moved {{drift:g}} mm to the right",
        specification="peak_position=1.35..2.65",
    ),
    "mould": Story(
        title="Mould line",
        kind="profile",
        line=MouldLine,
        baseline_parts=1000,
        steady_parts=320,
        drifting_parts=1,
        faulty_parts=160,
        opening=f"Four unequal cavities mould a sealing lip, with a tool that wears out in "
        f"{SHOTS_PER_TOOL} shots, and a laser scans {{count:,}} good ones.",
        fault="the insert of one cavity slips",
        truth=f"cavity {SLIPPED_CAVITY} moved {{drift:g}} mm to the right",
        specification="peak_position=2.8..5.2",
    ),
    "press": Story(
        title="Press line",
        kind="profile",
        line=PressLine,
        baseline_parts=400,
        steady_parts=60,
        drifting_parts=1,
        faulty_parts=60,
        opening="A press seats bushes, and records force, travel and its settings for {count:,} "
        "good ones.",
        fault="someone turns the holding pressure up",
        truth="the holding pressure rose by {drift:g} bar",
        specification="force:window(1.35..1.5)=15..20",
    ),
    "kinect": Story(
        title="Kinect line",
        kind="surface",
        line=HousingLine,
        baseline_parts=200,
        steady_parts=30,
        drifting_parts=40,
        faulty_parts=80,
        opening="Moulded housings land on a table any way round, "
        "and a Kinect takes a depth frame of {count:,} good ones.",
        fault="a pin in the mould backs out",
        truth="the boss grew {drift:g} mm taller over 40 parts",
        specification=None,
    ),
}
