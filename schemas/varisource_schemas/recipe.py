"""The choices a user can make about how a scan becomes a vector."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Levelling = Literal["none", "offset", "line"]
Alignment = Literal["none", "start", "shape"]
Lengths = Literal["auto", "fixed", "variable"]
Sampling = Literal["auto", "grid", "normals"]
Range = tuple[float, float]


class _Steps(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for name in "crop", "crop_x", "crop_y", "crop_z", "x", "y", "z":
            if (ends := vars(self).get(name)) and ends[0] >= ends[1]:
                axis = "x" if name == "crop" else name[-1]
                raise ValueError(f"{name} must run from a lower {axis} to a higher one")
        return self


class Region(_Steps):
    """A box on the registered part. It has no bounds along an axis that is left out."""

    x: Range | None = None
    y: Range | None = None
    z: Range | None = None


class SurfaceOptions(_Steps):
    """Whatever is left out is decided from the baseline. Lengths are in the model's unit."""

    crop_x: Range | None = Field(None, description="Keep only this range of the scan's x.")
    crop_y: Range | None = Field(None, description="Keep only this range of the scan's y.")
    crop_z: Range | None = Field(None, description="Keep only this range of the scan's z or depth.")
    table: bool | None = Field(
        None, description="Whether the part lies on a table or fixture plane, to be removed."
    )
    registration: bool | None = Field(
        None,
        description="Whether to align each scan with the reference part. Turn it off for "
        "fixtured parts, whose position is a source. By default it is on, except for height "
        "maps with no table and plates whose outline and height repeat.",
    )
    datum: tuple[Region, ...] = Field(
        (),
        max_length=32,
        description="Regions of the registered part that hold it in place. By default the datum "
        "is the largest area that is rigid.",
    )
    sampling: Sampling = Field(
        "auto",
        description="Compare heights on a grid, or distances along the reference's normals, "
        "which is the default for steep walls or a nominal mesh.",
    )
    max_points: int = Field(
        20_000, ge=100, le=250_000, description="The most places at which parts are compared."
    )


class RecipeOptions(_Steps):
    """Most steps are off by default, since each removes something that may be a real source."""

    crop: Range | None = Field(None, description="Keep only this range of x, after any alignment.")
    level: Levelling = Field(
        "none",
        description="Bring the outer tenths of each profile to zero, by removing an offset, "
        "or an offset and a tilt.",
    )
    align: Alignment = Field(
        "none",
        description="Count x from each scan's first reading, or move the scan by up to 30% of its "
        "length to match the typical shape.",
    )
    despike: bool | None = Field(
        None,
        description="Mask single readings far from their neighbours. By default this is done if "
        "large spikes are common in the baseline.",
    )
    reindex: bool = Field(
        False,
        description="Resample a bead at equal steps of arc length between the two places where "
        "it meets its base, so that a shift or a widening becomes nearly linear.",
    )
    lengths: Lengths = Field(
        "auto",
        description="Whether a curve that ends early has missing readings (fixed) or is a "
        "shorter curve (variable). By default the baseline decides.",
    )
    no_reading: tuple[float, ...] = Field(
        (), max_length=32, description="Values that mean no reading, besides the built-in codes."
    )
    builtin_codes: bool = Field(
        True,
        description="Whether sensors' usual codes, such as -32768 and -99.9999, mean no reading. "
        "Turn it off where they are real values.",
    )
    surface: SurfaceOptions = Field(
        SurfaceOptions(), description="The steps for depth frames, clouds and height maps."
    )
