"""Parts and 3D sensors drawn at random, so that a method can't learn its benchmark by heart.

    part = draw_part(3)
    good = part.sample(250, seed=0)
    dented = part.sample(20, seed=1, fault=Fault("dent", depth=4, width=3))

Lengths are in mm. The part's frame has its long side along x, and the table at z = 0.
"""

from varisource.simulate.surface_family.bodies import Body, Cause, Feature
from varisource.simulate.surface_family.drawing import (
    DEVELOPMENT_SEEDS,
    REPORT_SEEDS,
    draw_part,
    plate_with_a_shifting_rib,
)
from varisource.simulate.surface_family.faults import Fault, FaultKind, PlantedFault
from varisource.simulate.surface_family.scanning import DrawnPart, ScannedParts
from varisource.simulate.surface_family.sensor import Sensor

__all__ = [
    "DEVELOPMENT_SEEDS",
    "REPORT_SEEDS",
    "Body",
    "Cause",
    "DrawnPart",
    "Fault",
    "FaultKind",
    "Feature",
    "PlantedFault",
    "ScannedParts",
    "Sensor",
    "draw_part",
    "plate_with_a_shifting_rib",
]
