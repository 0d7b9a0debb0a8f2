"""What a recipe makes of scans."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from varisource.scans import Array

# Where a part lies, against the reference: offsets in the model's unit, and angles in degrees.
POSE_COLUMNS = ("pose_x", "pose_y", "pose_z", "pose_turn", "pose_tilt_x", "pose_tilt_y")


@dataclass(frozen=True)
class Prepared:
    vectors: Array  # (parts, features), NaN where there is no reading
    outside: Array  # (parts,): share of each scan's readings that the grid has no place for
    poses: Array | None = None  # (parts, 6) for surfaces, NaN for one that didn't register
    failures: Mapping[int, str] = field(default_factory=dict)  # by row: why its vector is all NaN
    bare: Array | None = None  # (parts,): share of a whole surface, walls too, with no reading
    strays: Array | None = None  # (parts, 5) for surfaces, as `StraySearch.measure` gives them
    # By row, where a masked spike is unlike the baseline's: the vector with that spike left in.
    unmasked: Mapping[int, Array] = field(default_factory=dict)
