"""One of the several curves that a scan may hold, such as a press's force beside its travel."""

from dataclasses import dataclass

from varisource_schemas.views import Array

NOISE_UNIT = "× noise"  # of a residual over channels, each of which counts in its own noise


@dataclass(frozen=True, eq=False)
class Channel:
    """Readings `z` (points,) with NaN for a dropout, at positions `x` (points,).

    Without `x`, the positions are the sample numbers. A unit that is "" is not stated.
    """

    z: Array
    x: Array | None = None
    unit: str = ""
    x_unit: str = ""
